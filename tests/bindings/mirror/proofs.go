package mirror

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// symbols is how many C functions each package binds, in all releases together.
var symbols = map[string]int{
	"cublas": 517, "cublaslt": 52, "cuda": 499, "cufft": 58, "curand": 29, "nccl": 73, "nvjitlink": 14, "nvml": 393, "nvrtc": 31,
}

// proofs lists the probe's tests that need nothing but the mirror libraries, and so run on every platform.
var proofs = []string{
	"TestLayoutsAndConstantsMatchC",
	"TestEveryFunctionPassesItsArguments",
	"TestEveryFunctionSurvivesAMovedStack",
	"TestEveryFunctionReportsFailure",
	"TestEveryFunctionRefusesBadArguments",
	"TestFunctionsOfAnotherLayoutAreRefused",
	"TestEmptyArraysAreNULL",
	"TestCallsDoNotAllocate",
	"TestPointersInArgumentsSurviveAMovedStack",
	"TestUnregisteringReleasesACallback",
	"TestPanicInACallbackReachesTheCaller",
	"TestUnknownCodesPrint",
	"TestLoadWorksAfterAFailure",
}

// Prove runs those tests, and checks that the ones of every function have left none out.
func (p Probe) Prove(t *testing.T) {
	for _, proof := range proofs {
		t.Run(strings.TrimPrefix(proof, "Test"), func(t *testing.T) {
			if out := p.Pass(t, proof); strings.HasPrefix(proof, "TestEveryFunction") {
				for _, api := range p.Has {
					assert.Contains(t, out, fmt.Sprintf(" %s has %d symbols,", api, symbols[api]))
				}
			}
		})
	}
}
