//go:build linux && amd64

package gokernels

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const unrolled = `package main

import "github.com/cudagen/cudagen/core/gpu"

//cudagen:kernel
func k(t gpu.Thread, x, y []int32) {
	//cudagen:unroll %s
	for i := range t.Each(len(x)) {
		y[i] = x[i]
	}
}
`

func TestTheUnrollDirective(t *testing.T) {
	m := newModule(t, "")
	for rounds, want := range map[string]string{"": `_Pragma("unroll")`, "3": `_Pragma("unroll 3")`} {
		m.write("kernels.go", fmt.Sprintf(unrolled, rounds))
		translation, err := m.translate()
		require.NoError(t, err)
		assert.Contains(t, translation.Kernels[0].Source, want)
		assert.Equal(t, 1, strings.Count(translation.Kernels[0].Source, "for (;;)"), "a marked loop has no second copy")
	}
	m.write("kernels.go", fmt.Sprintf(unrolled, "0"))
	_, err := m.translate()
	require.ErrorContains(t, err, "kernels.go:7:2: //cudagen:unroll takes nothing, or a number of rounds from 1 to 64")
}

// Asked to unroll this with no number, NVRTC can write hundreds of copies, and take minutes.
func TestALoopWithTwoWaysOutIsUnrolledByItsNumberOfRounds(t *testing.T) {
	m := newModule(t, "")
	m.write("kernels.go", strings.Replace(unrolled, "//cudagen:unroll %s", `var local [12]int
	for i, n := 0, len(x); n > 0 && i < 12; i, n = i+1, n-3 {
		local[i] = n
	}
	x = x[local[len(y)&7]:]`, 1))
	translation, err := m.translate()
	require.NoError(t, err)
	assert.Contains(t, translation.Kernels[0].Source, `_Pragma("unroll 13")`)
}
