package blas_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
)

func TestProductsAgreeWithGonum(t *testing.T) {
	t.Run("float32", testProducts[float32, float32])
	t.Run("float64", testProducts[float64, float64])
	t.Run("Float16", testProducts[half.Float16, half.Float16])
	t.Run("BFloat16", testProducts[half.BFloat16, half.BFloat16])
	t.Run("Float16 to float32", testProducts[half.Float16, float32])
	t.Run("BFloat16 to float32", testProducts[half.BFloat16, float32])
}

func TestVectorsAndCopiesAgreeWithGonum(t *testing.T) {
	t.Run("float32", testVectors[float32])
	t.Run("float64", testVectors[float64])
	t.Run("Float16", testVectors[half.Float16])
	t.Run("BFloat16", testVectors[half.BFloat16])
}

// seeded runs a case many times, until it has failed.
func seeded(t *testing.T, name string, f func(*rig)) {
	t.Run(name, func(t *testing.T) {
		r := newRig(t)
		for i := 0; i < trials() && !t.Failed(); i++ {
			f(r)
		}
	})
}

// expectProduct picks the factors, and makes c expect what gonum gives.
func expectProduct[In, Out blas.Float](r *rig, a, b *twin[In], c *twin[Out]) (alpha, beta float64) {
	if alpha, beta = r.factor(), r.factor(); beta == 0 {
		c.spoil(r)
	}
	for batch := range c.Count {
		var product mat.Dense
		product.Mul(a.dense(batch), b.dense(batch))
		c.each(batch, func(i, j int, x *float64) {
			if *x *= beta; beta == 0 {
				*x = 0
			}
			*x += alpha * product.At(i, j)
		})
	}
	return alpha, beta
}

func testProducts[In, Out blas.Float](t *testing.T) {
	seeded(t, "Gemm", func(r *rig) {
		m, n, k := r.size(), r.size(), r.size()
		a, b, c := newTwin[In](r, 1, m, k), newTwin[In](r, 1, k, n), newTwin[Out](r, 1, m, n)
		alpha, beta := expectProduct(r, a, b, c)
		require.NoError(r, blas.Gemm(r.handle, alpha, a.First, b.First, beta, c.First))
		c.verify(r, 0)
	})
	seeded(t, "GemmBatched", func(r *rig) {
		m, n, k, count := r.size(), r.size(), r.size(), r.random.IntN(4)
		oneOrAll := func() int { return []int{1, count, count}[r.random.IntN(3)] }
		a, b, c := newTwin[In](r, oneOrAll(), m, k), newTwin[In](r, oneOrAll(), k, n), newTwin[Out](r, count, m, n)
		alpha, beta := expectProduct(r, a, b, c)
		require.NoError(r, blas.GemmBatched(r.handle, alpha, a.Batch, b.Batch, beta, c.Batch))
		c.verify(r, 0)
	})
	seeded(t, "Gemv", func(r *rig) {
		m, n := r.size(), r.size()
		a, x, y := newTwin[In](r, 1, m, n), newVector[In](r, n), newVector[Out](r, m)
		alpha, beta := expectProduct(r, a, x, y)
		require.NoError(r, blas.Gemv(r.handle, alpha, a.First, x.First.Data, beta, y.First.Data))
		y.verify(r, 0)
	})
	seeded(t, "GemmFused", func(r *rig) {
		m, n, k := r.size(), r.size(), r.size()
		a, b, c, bias := newTwin[In](r, 1, m, k), newTwin[In](r, 1, k, n), newTwin[Out](r, 1, m, n), newVector[Out](r, n)
		alpha, beta := expectProduct(r, a, b, c)
		slack := 0.0 // for a product that is rounded before the epilogue
		c.each(0, func(_, _ int, x *float64) { slack = max(slack, epsilon[Out]()*math.Abs(*x)) })
		e := blas.Epilogue[Out]{Activation: blas.Activation(r.random.IntN(3))}
		if !c.First.Transposed && r.random.IntN(4) > 0 {
			e.Bias = bias.First.Data
			c.each(0, func(_, j int, x *float64) { *x += *bias.element(0, j, 0) })
		}
		switch e.Activation {
		case blas.ReLU:
			c.each(0, func(_, _ int, x *float64) { *x = max(*x, 0) })
		case blas.GELU:
			c.each(0, func(_, _ int, x *float64) {
				v := *x
				*x = v / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(v+0.044715*v*v*v)))
			})
			slack += 1e-4 // the GPU's tanh is approximate
		}
		require.NoError(r, blas.GemmFused(r.handle, alpha, a.First, b.First, beta, c.First, e), "%+v\n%+v\n%+v\n%+v", a.First, b.First, c.First, e)
		if c.verify(r, slack); r.Failed() {
			r.Logf("%v %+v %+v %v %+v", alpha, a.First, b.First, beta, e)
		}
	})
}

func testVectors[T blas.Float](t *testing.T) {
	seeded(t, "Copy", func(r *rig) {
		m, n := r.size(), r.size()
		dst, src := newTwin[T](r, 1, m, n), newTwin[T](r, 1, m, n)
		dst.spoil(r)
		from := src.dense(0)
		dst.each(0, func(i, j int, x *float64) { *x = from.At(i, j) })
		require.NoError(r, blas.Copy(r.handle, dst.First, src.First))
		dst.verify(r, 0)
	})
	seeded(t, "vectors", func(r *rig) {
		n, alpha := r.size()*r.size(), r.factor()
		x, y, result := newVector[T](r, n), newVector[T](r, n), newVector[T](r, 1)
		xs, ys := x.want[x.offset:][:n], y.want[y.offset:][:n]

		require.NoError(r, blas.Dot(r.handle, x.First.Data, y.First.Data, result.First.Data))
		result.want[result.offset] = floats.Dot(xs, ys)
		result.verify(r, 0)

		require.NoError(r, blas.Nrm2(r.handle, x.First.Data, result.First.Data))
		result.want[result.offset] = math.Sqrt(floats.Dot(xs, xs))
		result.verify(r, 1e-5)

		require.NoError(r, blas.Axpy(r.handle, alpha, x.First.Data, y.First.Data))
		floats.AddScaled(ys, alpha, xs)
		y.verify(r, 0)

		require.NoError(r, blas.Scal(r.handle, alpha, x.First.Data))
		floats.Scale(alpha, xs)
		x.verify(r, 0)
	})
}

func TestSliceIsGonums(t *testing.T) {
	seeded(t, "float32", func(r *rig) {
		m, n := 1+r.size(), 1+r.size()
		whole := newTwin[float32](r, 1, m, n)
		i, j := r.random.IntN(m), r.random.IntN(n)
		k, l := i+1+r.random.IntN(m-i), j+1+r.random.IntN(n-j)
		dst := blas.Matrix[float32]{Rows: k - i, Cols: l - j, Data: upload[float32](r, make([]float64, (k-i)*(l-j)))}
		require.NoError(r, blas.Copy(r.handle, dst, must(whole.First.Slice(i, k, j, l))))
		assert.Equal(r, mat.DenseCopyOf(whole.dense(0).Slice(i, k, j, l)).RawMatrix().Data, download(r, dst.Data))
		assert.Zero(r, must(whole.First.Slice(m, m, j, n)).Rows)
	})
}

func filled[T blas.Float](r *rig, rows, cols int, value T) blas.Matrix[T] {
	m := blas.Matrix[T]{Rows: rows, Cols: cols, Data: own(r.T, must(core.Alloc[T](r.pool, r.stream, rows*cols)))}
	require.NoError(r, m.Data.Fill(r.stream, value))
	return m
}

func TestTF32IsOffUnlessAskedFor(t *testing.T) {
	const n, fine = 128, 1 + 0x1p-13 // which TF32 rounds to 1
	r := newRig(t)
	for want, r := range map[float64]*rig{n * fine: r, n: r.onNewStream(&blas.Options{TF32: true})} {
		a, b, c := filled[float32](r, n, n, fine), filled[float32](r, n, n, 1), filled[float32](r, n, n, 0)
		require.NoError(t, blas.Gemm(r.handle, 1, a, b, 0, c))
		assert.Zero(t, download(r, c.Data)[0]-want)
		require.NoError(t, blas.GemmFused(r.handle, 1, a, b, 0, c, blas.Epilogue[float32]{Activation: blas.ReLU}))
		assert.Zero(t, download(r, c.Data)[0]-want)
	}
}

// Each half of the sum is beyond the largest Float16, so it must not be kept in one, however the library splits the work.
func TestSixteenBitsAreSummedInFloat32(t *testing.T) {
	const k = 1 << 15
	r := newRig(t)
	a, b, c := filled(r, 8, k, half.ToFloat16(64.0)), filled(r, k, 8, half.ToFloat16(64.0)), filled(r, 8, 8, half.Float16(0))
	require.NoError(t, must(b.Data.Slice(8*k/2, 8*k)).Fill(r.stream, half.ToFloat16(-64.0)))
	require.NoError(t, blas.Gemm(r.handle, 1, a, b, 0, c))
	assert.Equal(t, make([]float64, 64), download(r, c.Data))
	require.NoError(t, blas.GemmFused(r.handle, 1, a, b, 0, c, blas.Epilogue[half.Float16]{Activation: blas.ReLU}))
	assert.Equal(t, make([]float64, 64), download(r, c.Data))
}

func TestEmptyMatricesNeedNoData(t *testing.T) {
	r := newRig(t)
	type matrix = blas.Matrix[float32]
	c := filled[float32](r, 2, 3, 5)
	require.NoError(t, blas.Gemm(r.handle, 1, matrix{Cols: 2}, c, 0, matrix{Cols: 3}))
	require.NoError(t, blas.Gemm(r.handle, math.NaN(), matrix{Rows: 2}, matrix{Cols: 3}, 2, c))
	assert.Equal(t, []float64{10, 10, 10, 10, 10, 10}, download(r, c.Data))
}

// The simulator would take minutes over these.
func TestSizesPastTwoToThe31(t *testing.T) {
	if coretest.Simulated() {
		t.Skip("needs a GPU")
	}
	const rows, cols = 1 << 16, 1<<15 + 8
	r, one := newRig(t), half.ToBFloat16(1.0)
	a, b := filled(r, rows, cols, 0*one), filled(r, rows, cols, one)
	last := func(m blas.Matrix[half.BFloat16]) core.Buffer[half.BFloat16] {
		return must(m.Data.Slice(m.Data.Len()-1, m.Data.Len()))
	}
	require.NoError(t, last(a).Fill(r.stream, one))
	result := filled(r, 1, 1, one).Data
	require.NoError(t, blas.Scal(r.handle, 3, a.Data))
	require.NoError(t, blas.Axpy(r.handle, 1, a.Data, b.Data))
	assert.Equal(t, []float64{4}, download(r, last(b)))
	require.NoError(t, blas.Dot(r.handle, a.Data, b.Data, result))
	assert.Equal(t, []float64{12}, download(r, result))
	require.ErrorIs(t, blas.Nrm2(r.handle, a.Data, result), core.ErrRange)
	require.NoError(t, blas.Nrm2(r.handle, must(a.Data.Slice(rows*cols-math.MaxInt32, rows*cols)), result))
	assert.Equal(t, []float64{3}, download(r, result))

	y := filled(r, rows, 1, one)
	require.NoError(t, blas.Gemv(r.handle, 1, a, filled(r, cols, 1, one).Data, 0, y.Data))
	assert.Equal(t, []float64{3}, download(r, last(y)))
	for _, width := range []int{cols, 2} {
		a.Rows, a.Cols, b.Rows, b.Cols = rows*cols/width, width, width, rows*cols/width
		require.NoError(t, last(b).Fill(r.stream, one))
		require.NoError(t, blas.Copy(r.handle, b, a.T()))
		assert.Equal(t, []float64{3}, download(r, last(b)))
		require.NoError(t, last(a).Fill(r.stream, one))
		require.NoError(t, blas.Copy(r.handle, a, b.T()))
		assert.Equal(t, []float64{3}, download(r, last(a)))
	}
	a.Rows, a.Cols = rows, cols
	left, right := filled(r, rows, 8, one), filled(r, 8, cols, one)
	require.NoError(t, blas.Gemm(r.handle, 1, left, right, 1, a))
	require.NoError(t, blas.GemmFused(r.handle, 1, left, right, 1, a, blas.Epilogue[half.BFloat16]{Bias: filled(r, 1, cols, one).Data}))
	assert.Equal(t, []float64{20}, download(r, last(a)))
}
