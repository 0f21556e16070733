package blas_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
)

// rig is a handle on a device of the test's own: a simulated one, or with CUDAGEN_GPU=1 the real one.
type rig struct {
	*testing.T
	device *core.Device
	stream *core.Stream
	pool   *core.Pool
	handle *blas.Handle
	random *rand.Rand
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, device: coretest.Device(t), random: rand.New(rand.NewPCG(1, 2))}
	r.pool = own(t, must(r.device.NewPool(nil)))
	return r.onNewStream(nil)
}

func (r rig) onNewStream(options *blas.Options) *rig {
	r.stream = own(r.T, must(r.device.NewStream(nil)))
	r.handle = own(r.T, must(blas.NewWithOptions(r.stream, options)))
	return &r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func own[T interface{ Close() error }](t *testing.T, c T) T {
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

// trials is how many seeded cases a test runs.
func trials() int {
	if coretest.Simulated() {
		return 60
	}
	return 80
}

// size is often empty or 1, and often a multiple of 8, for which the library has other kernels.
func (r *rig) size() int {
	most := 20
	if !coretest.Simulated() {
		most = 150
	}
	return []int{r.random.IntN(2), 8 * (1 + r.random.IntN(most/8)), 2 + r.random.IntN(most)}[min(r.random.IntN(4), 2)]
}

// factor is an alpha or a beta.
func (r *rig) factor() float64 { return []float64{0, 1, 1, -0.5, 2}[r.random.IntN(5)] }

// values are exact in every type, and so are sums of their products in float32.
func (r *rig) values(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(r.random.IntN(33)-16) / 8
	}
	return values
}

func upload[T blas.Float](r *rig, values []float64) core.Buffer[T] {
	host := make([]T, len(values))
	switch host := any(host).(type) {
	case []half.Float16:
		half.Narrow(host, values)
	case []half.BFloat16:
		half.Narrow(host, values)
	case []float64:
		copy(host, values)
	case []float32:
		for i, x := range values {
			host[i] = float32(x)
		}
	}
	b := own(r.T, must(core.Alloc[T](r.pool, r.stream, len(values))))
	require.NoError(r, b.Upload(r.stream, host))
	return b
}

func download[T blas.Float](r *rig, b core.Buffer[T]) []float64 {
	host, values := make([]T, b.Len()), make([]float64, b.Len())
	require.NoError(r, b.Download(r.stream, host))
	switch host := any(host).(type) {
	case []half.Float16:
		half.Widen(values, host)
	case []half.BFloat16:
		half.Widen(values, host)
	case []float64:
		copy(values, host)
	case []float32:
		for i, x := range host {
			values[i] = float64(x)
		}
	}
	return values
}

// epsilon is the relative distance between two neighbouring values.
func epsilon[T blas.Float]() float64 {
	switch any(*new(T)).(type) {
	case half.Float16:
		return 0x1p-10
	case half.BFloat16:
		return 0x1p-7
	case float32:
		return 0x1p-23
	}
	return 0x1p-52
}

// twin is a batch somewhere in a larger buffer, and what that whole buffer should hold.
type twin[T blas.Float] struct {
	blas.Batch[T]
	whole                core.Buffer[T]
	want                 []float64
	offset, stride, step int
}

// newTwin picks a layout: transposed or not, dense or padded, aligned or not, and its matrices in a row or interleaved.
func newTwin[T blas.Float](r *rig, count, rows, cols int) *twin[T] {
	m := blas.Matrix[T]{Rows: rows, Cols: cols}
	lines, length := rows, cols
	if r.random.IntN(2) == 0 {
		lines, length = cols, rows
		m = blas.Matrix[T]{Rows: cols, Cols: rows}.T()
	}
	w := &twin[T]{stride: length, step: lines * length}
	switch r.random.IntN(4) {
	case 0:
		w.offset, w.stride = r.random.IntN(9), length+r.random.IntN(9)
		w.step = lines*w.stride + r.random.IntN(3)
		m.Stride, w.Step = w.stride, w.step
	case 1:
		w.stride, w.step = max(count, 1)*length+8, length
		m.Stride, w.Step = w.stride, w.step
	}
	w.want = r.values(w.offset + count*w.step + lines*w.stride + 3)
	w.whole = upload[T](r, w.want)
	if count > 0 && rows+cols > 0 {
		m.Data = must(w.whole.Slice(w.offset, w.whole.Len()))
	}
	w.First, w.Count = m, count
	return w
}

func newVector[T blas.Float](r *rig, n int) *twin[T] {
	w := &twin[T]{offset: r.random.IntN(3), stride: 1}
	w.want = r.values(w.offset + n + 3)
	w.whole = upload[T](r, w.want)
	w.First, w.Count = blas.Matrix[T]{Rows: n, Cols: 1, Data: must(w.whole.Slice(w.offset, w.offset+n))}, 1
	return w
}

func (w *twin[T]) element(batch, i, j int) *float64 {
	if w.First.Transposed {
		i, j = j, i
	}
	return &w.want[w.offset+batch%w.Count*w.step+i*w.stride+j]
}

func (w *twin[T]) each(batch int, f func(i, j int, x *float64)) {
	for i := range w.First.Rows {
		for j := range w.First.Cols {
			f(i, j, w.element(batch, i, j))
		}
	}
}

// dense is one matrix with a last row and column of zeros, since gonum has no empty ones.
func (w *twin[T]) dense(batch int) *mat.Dense {
	m := mat.NewDense(w.First.Rows+1, w.First.Cols+1, nil)
	w.each(batch, func(i, j int, x *float64) { m.Set(i, j, *x) })
	return m
}

// spoil fills the matrices with NaN, which shows in the result if they are read.
func (w *twin[T]) spoil(r *rig) {
	for batch := range w.Count {
		w.each(batch, func(_, _ int, x *float64) { *x = math.NaN() })
	}
	require.NoError(r, w.whole.CopyFrom(r.stream, upload[T](r, w.want), nil))
}

// verify compares the whole buffer, so that a write beside the matrices shows too. slack is an absolute error that is allowed.
func (w *twin[T]) verify(r *rig, slack float64) {
	r.Helper()
	for i, got := range download(r, w.whole) {
		if want := w.want[i]; !(math.Abs(got-want) <= slack+2*epsilon[T]()*math.Abs(want)) {
			r.Errorf("element %d is %v, and should be %v: %+v at offset %d", i, got, want, w.Batch, w.offset)
			return
		}
	}
}
