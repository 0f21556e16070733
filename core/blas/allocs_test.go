//go:build !race

package blas_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/blas"
)

// The race detector makes sync.Pool drop what it is given.
func TestCallsOfCuBLASDoNotAllocate(t *testing.T) {
	t.Setenv("CUDAGEN_DEBUG", "0") // guards record where each call comes from
	r := newRig(t)
	h, whole, result := r.handle, filled[float32](r, 4, 8, 0), filled[float32](r, 1, 1, 0).Data
	a, c := must(whole.Slice(0, 4, 0, 4)), must(whole.Slice(0, 4, 4, 8))
	x, y := filled[float32](r, 1, 4, 0).Data, filled[float32](r, 1, 4, 0).Data
	rows := func(m matrix) batch {
		return batch{First: matrix{Rows: 2, Cols: 4, Stride: m.Stride, Data: m.Data}, Count: 2}
	}
	var err error
	assert.Zero(t, testing.AllocsPerRun(20, func() {
		err = cmp.Or(err, blas.Gemm(h, 1, a, a.T(), 0, c), blas.GemmBatched(h, 1, rows(a), batch{First: a, Count: 1}, 0, rows(c)),
			blas.GemmFused(h, 1, a, a, 0, c, blas.Epilogue[float32]{Bias: x, Activation: blas.GELU}),
			blas.Gemv(h, 1, a, x, 0, y), blas.Axpy(h, 1, x, y), blas.Scal(h, 1, x), blas.Dot(h, x, y, result), blas.Nrm2(h, x, result))
	}))
	require.NoError(t, err)
}
