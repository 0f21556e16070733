package bundle

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/gpu"
)

func TestAProgramThatCannotBeOpened(t *testing.T) {
	_, err := OpenGo[Site](nil, &Program{Format: 1})
	require.ErrorIs(t, err, errors.ErrUnsupported)
	require.ErrorContains(t, err, "run go generate on Linux or Windows")
	changed := GoKernel{Name: "move", Func: func(gpu.Thread, []struct{ X, Y float32 }) {}, Parameters: "[]{X float64;Y float64;};"}
	_, err = OpenGo[Site](nil, &Program{Format: 1, Archive: "code", Kernels: []GoKernel{changed}})
	require.ErrorContains(t, err, "the types that move takes have changed since go generate")
	_, err = OpenGo[Site](nil, &Program{Format: 2})
	require.ErrorContains(t, err, "has format 2")
}

// The words are those of format 1, which compiled code writes.
func TestAGPUsReportBecomesAPanic(t *testing.T) {
	k := GoKernel{Name: "saxpy", Sites: []Site{{}, {"a.go", 7, "index out of range [%x] with length %y"}}}
	assert.Equal(t, &gpu.Panic{
		Message: "index out of range [3] with length 2", File: "a.go", Line: 7, Kernel: "saxpy",
		Block: gpu.Dim3{X: math.MaxInt32, Y: 2, Z: 65534}, Thread: gpu.Dim3{X: 4, Y: 5, Z: 6},
	}, k.describe([6]uint64{1, 3, 2, math.MaxInt32 | 2<<32 | 65534<<48, 4 | 5<<32 | 6<<48}))
	require.ErrorContains(t, k.describe([6]uint64{2}), "report is damaged")
}
