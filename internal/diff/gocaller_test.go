package diff

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

func explained(t *testing.T, before, after *model.Release) map[string]string {
	t.Helper()
	report := Compare(before, after)
	require.NoError(t, report.ExplainForGo(library.Default(), before, after))
	sentences := map[string]string{}
	for _, c := range report.Changes {
		sentences[string(c.Change)+" "+c.Name] = c.Go
	}
	return sentences
}

func TestAGoCallerKeepsCompilingAcrossAMajorRelease(t *testing.T) {
	assert.Subset(t, explained(t, release(t, "12.9"), release(t, "13.0")), map[string]string{
		"removed cuCtxCreate_v2":        "cuda.CtxCreate stays, marked Deprecated.",
		"repointed cuMemAdvise":         "cuda.MemAdvise still calls cuMemAdvise; cuda.MemAdviseV2 calls cuMemAdvise_v2.",
		"added cuCtxSynchronize_v2":     "cuda.CtxSynchronizeV2 calls it. It returns a VersionError before CUDA 13.0.",
		"removed CU_TARGET_COMPUTE_101": "cuda.TargetCompute101 stays, marked Deprecated.",

		"added CUdevSmResource.minSmPartitionSize": "It is cuda.DevSMResource.MinSMPartitionSize, documented as since 13.0; no call checks that.",
	})
}

func TestGoingBackDeprecatesNothing(t *testing.T) {
	assert.Equal(t, "cuda.CtxSynchronizeV2 stays. It returns a VersionError before CUDA 13.0.",
		explained(t, release(t, "13.0"), release(t, "12.9"))["removed cuCtxSynchronize_v2"])
}

func TestAnUnseenReleaseIsExplained(t *testing.T) {
	future := release(t, "13.2")
	future.Version = 99000
	returns := func(params ...model.Param) model.Signature {
		return model.Signature{Result: "CUresult", Params: params}
	}
	at := slices.IndexFunc(future.Functions, func(f model.Function) bool { return f.Symbol == "cuCtxResetPersistingL2Cache" })
	future.Functions[at].Signature = returns(model.Param{Name: "n", Type: "int"})
	future.Functions = append(future.Functions,
		model.Function{Symbol: "cuFill", Signature: returns(model.Param{Name: "p", Type: "int *"})},
		model.Function{Symbol: "cuWide", Signature: returns(model.Param{Name: "x", Type: model.Unsupported})},
	)
	got := explained(t, release(t, "13.2"), future)
	assert.Equal(t, "cuda.FillRaw calls it with C-shaped parameters until it is reviewed. It returns a VersionError before CUDA 99.0.", got["added cuFill"])
	assert.Regexp(t, `^cuWide is not bound: .+`, got["added cuWide"])
	assert.Regexp(t, `^cuda.CtxResetPersistingL2Cache has the old signature and cuda.CtxResetPersistingL2Cache\w+ the new one`,
		got["changed cuCtxResetPersistingL2Cache"])
}
