package blas_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
)

type (
	matrix = blas.Matrix[float32]
	batch  = blas.Batch[float32]
)

func errorOf[T any](_ T, err error) error { return err }

func TestMisuseIsRefusedWithTheFigures(t *testing.T) {
	r := newRig(t)
	h, a, c := r.handle, filled[float32](r, 2, 3, 1), filled[float32](r, 2, 2, 7)
	wide, one := filled[float32](r, 1, 64, 1).Data, filled[float32](r, 1, 1, 7).Data
	closed := filled[float32](r, 2, 3, 1)
	require.NoError(t, closed.Data.Close())
	shut := r.onNewStream(nil).handle
	require.NoError(t, shut.Close())
	gemm := func(a matrix) error { return blas.Gemm(h, 1, a, a.T(), 0, c) }
	fused := func(c matrix, e blas.Epilogue[float32]) error { return blas.GemmFused(h, 1, a, a.T(), 0, c, e) }
	batched := func(in, out batch) error { return blas.GemmBatched(h, 1, in, batch{First: a.T(), Count: 1}, 0, out) }
	inWide := matrix{Rows: 2, Cols: 2, Data: wide}

	for _, c := range []struct {
		err, kind error
		text      string
	}{
		{blas.Gemm(h, 1, a, a, 0, c), core.ErrMismatch, "a (2×3) times b (2×3) does not give c (2×2)"},
		{blas.Gemm(h, 1, a.T(), a, 0, c), core.ErrMismatch, "a (3×2) times b (2×3) does not give c (2×2)"},
		{blas.Gemm(h, 1, a, a.T(), 0, filled(r, 2, 2, half.Float16(0))), core.ErrMismatch, "float32 cannot be written as Float16"},
		{gemm(matrix{Rows: 2, Cols: 3, Stride: 4, Data: a.Data}), core.ErrRange, "a is 2×3 with stride 4, which needs 7 elements, and its buffer has 6"},
		{gemm(matrix{Rows: 2, Cols: 3}), core.ErrRange, "needs 6 elements, and its buffer has 0"},
		{gemm(matrix{Rows: 2, Cols: 3, Stride: 2, Data: a.Data}), core.ErrArgument, "stride 2, which must be at least 3"},
		{gemm(matrix{Rows: 2, Cols: -3, Data: a.Data}), core.ErrRange, "a is 2×-3"},
		{gemm(matrix{Rows: 2, Cols: 1<<32 + 3, Data: a.Data}), core.ErrRange, "2×4294967299 with stride 0, and each must be from 0 to 2147483647"},
		{gemm(matrix{Rows: 2, Cols: 3, Stride: math.MaxInt, Data: a.Data}), core.ErrRange, "stride 9223372036854775807"},
		{gemm(c), core.ErrArgument, "overlaps a (2×2 with stride 2 at 0x"},
		{gemm(closed), core.ErrClosed, "the buffer is closed"},
		{batched(batch{First: a, Count: 2}, batch{First: inWide, Count: 2}), core.ErrRange, "a is 2 matrices that reach over 6 elements each, with step 6, and its buffer has 6"},
		{batched(batch{First: a, Count: 1}, batch{First: inWide, Count: 5, Step: 1 << 62}), core.ErrRange, "step 4611686018427387904"},
		{batched(batch{First: a, Count: 1}, batch{First: inWide, Count: 1<<32 + 1}), core.ErrRange, "count 4294967297"},
		{batched(batch{First: a, Count: 1}, batch{First: inWide, Count: 2, Step: -4}), core.ErrRange, "step -4"},
		{blas.GemmBatched(h, 1, batch{First: a}, batch{First: a.T()}, 0, batch{First: inWide}), core.ErrArgument, "a has Data and a Count of 0"},
		{blas.Gemm(h, 1, matrix{Data: a.Data}, matrix{Data: a.Data}, 0, matrix{Data: c.Data}), core.ErrArgument, "a has Data and neither Rows nor Cols"},
		{blas.Copy(h, matrix{Data: c.Data}, matrix{}), core.ErrArgument, "has Data and neither Rows nor Cols"},
		{batched(batch{First: a, Count: 1}, batch{First: inWide}), core.ErrArgument, "c has Data and a Count of 0"},
		{batched(batch{First: matrix{Rows: 2, Cols: 3}}, batch{First: inWide, Count: 2}), core.ErrMismatch, "batches of 0 and 1 matrices do not give one of 2"},
		{batched(batch{First: a, Count: 1}, batch{First: inWide, Count: 2, Step: 3}), core.ErrArgument, "overlap each other at step 3"},
		{fused(c, blas.Epilogue[float32]{Bias: one}), core.ErrMismatch, "the bias has 1 elements, and c (2×2)"},
		{fused(c, blas.Epilogue[float32]{Bias: must(c.Data.Slice(2, 4))}), core.ErrArgument, "overlaps the bias"},
		{fused(c.T(), blas.Epilogue[float32]{Bias: must(wide.Slice(0, 2))}), core.ErrArgument, "transposed c"},
		{fused(c, blas.Epilogue[float32]{Activation: 3}), core.ErrArgument, "3 is no activation"},
		{blas.Gemv(h, 1, a, wide, 0, one), core.ErrMismatch, "a (2×3) times x (64×1) does not give y (1×1)"},
		{blas.Axpy(h, 1, a.Data, c.Data), core.ErrMismatch, "x has 6 elements and y has 4"},
		{blas.Axpy(h, 1, c.Data, c.Data), core.ErrArgument, "overlaps x"},
		{blas.Dot(h, a.Data, c.Data, one), core.ErrMismatch, "x has 6 elements and y has 4"},
		{blas.Dot(h, wide, wide, c.Data), core.ErrMismatch, "the result has 4 elements"},
		{blas.Nrm2(h, c.Data, must(c.Data.Slice(3, 4))), core.ErrArgument, "overlaps x"},
		{blas.Copy(h, c, a), core.ErrMismatch, "dst is 2×2 and src is 2×3"},
		{blas.Copy(h, c, c.T()), core.ErrArgument, "overlaps src"},
		{errorOf(a.Slice(0, 2, 1, 4)), core.ErrRange, "slice [0:2, 1:4] of a 2×3 matrix"},
		{blas.Scal(nil, 2, one), core.ErrArgument, "the handle is nil"},
		{blas.Scal(new(blas.Handle), 2, one), core.ErrArgument, "never opened"},
		{blas.Scal(shut, 2, one), core.ErrClosed, "the handle is closed"},
		{blas.Copy(shut, matrix{}, matrix{}), core.ErrClosed, "the handle is closed"},
		{errorOf(blas.New(nil)), core.ErrArgument, "the stream is nil"},
		{errorOf(blas.NewWithOptions(r.stream, &blas.Options{WorkspaceSize: 100})), core.ErrRange, "100 bytes, and cuBLAS needs at least 65536"},
	} {
		if assert.ErrorContains(t, c.err, c.text) {
			assert.ErrorIs(t, c.err, c.kind)
		}
	}
	assert.Equal(t, []float64{7, 7, 7, 7}, download(r, c.Data))
}

func TestAnotherDevicesBufferIsRefused(t *testing.T) {
	if !coretest.Simulated() {
		t.Skip("needs two devices")
	}
	r, other := newRig(t), newRig(t)
	a := filled[float32](other, 2, 3, 1)
	err := blas.Gemm(r.handle, 1, a, a.T(), 0, filled[float32](r, 2, 2, 0))
	require.ErrorIs(t, err, core.ErrMismatch)
	assert.Regexp(t, `belongs to device \d+ and the stream to device \d+`, err)
}

func TestOverlapIsFoundExactly(t *testing.T) {
	r := newRig(t)
	memory, b := filled[float32](r, 1, 200, 0).Data, batch{First: filled[float32](r, 2, 2, 0), Count: 1}
	refused := 0
	const cases = 3000
	for range cases {
		count, rows := 1+r.random.IntN(3), 1+r.random.IntN(3)
		var uses [2][200]int
		var pair [2]batch
		for side := range pair {
			offset, stride, step := r.random.IntN(24), 3+r.random.IntN(8), 1+r.random.IntN(20)
			m := matrix{Rows: rows, Cols: 2, Stride: stride, Data: must(memory.Slice(offset, 200)), Transposed: r.random.IntN(2) == 0}
			pair[side] = batch{First: m, Count: count, Step: step}
			for n := range count * rows * 2 {
				i, j := n/2%rows, n%2
				if m.Transposed {
					i, j = j, i
				}
				uses[side][offset+n/2/rows*step+i*stride+j]++
			}
		}
		clash := false
		for i, writes := range uses[1] {
			clash = clash || writes > 1 || writes == 1 && uses[0][i] > 0
		}
		if err := blas.GemmBatched(r.handle, 1, pair[0], b, 0, pair[1]); clash {
			require.ErrorContains(t, err, "overlap", "%+v", pair)
			refused++
		} else {
			require.NoError(t, err, "%+v", pair)
		}
	}
	assert.InDelta(t, cases/2, refused, cases/4)
}
