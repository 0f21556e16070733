package blas_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
)

// everything submits one of each operation. Each run adds 30 to the first element of total.
func everything(r *rig) (submit func(*blas.Handle) error, total core.Buffer[float32]) {
	a, b, c := filled[float32](r, 4, 4, 1), filled[float32](r, 4, 4, 0), filled[float32](r, 4, 4, 0)
	x, y, result, total := filled[float32](r, 4, 1, 1).Data, filled[float32](r, 4, 1, 0).Data, filled[float32](r, 1, 1, 0).Data, filled[float32](r, 1, 1, 0).Data
	halves := func(m matrix) batch { return batch{First: matrix{Rows: 2, Cols: 4, Data: m.Data}, Count: 2} }
	return func(h *blas.Handle) error {
		return errors.Join(
			blas.Gemm(h, 1, a, a, 0, b), // 4
			blas.GemmFused(h, 0.25, a, b, 0, c, blas.Epilogue[float32]{Bias: x, Activation: blas.ReLU}), // 5
			blas.GemmBatched(h, 0.25, halves(c), batch{First: a, Count: 1}, 0, halves(b)),               // 5
			blas.Gemm(h, 1, matrix{Rows: 4}, matrix{Cols: 4}, 0.5, b),                                   // 2.5
			blas.Copy(h, c, b.T()),
			blas.Gemv(h, 1, c, x, 0, y), // 10
			blas.Scal(h, 0.5, y),        // 5
			blas.Dot(h, x, y, result),   // 20
			blas.Axpy(h, 1, result, total),
			blas.Nrm2(h, y, result), // 10
			blas.Axpy(h, 1, result, total),
		)
	}, total
}

// Run alone, it has the libraries start inside the capture too.
func TestAHandleCanLiveAndDieInsideACapture(t *testing.T) {
	r := &rig{T: t, device: coretest.Device(t)}
	r.pool, r.stream = own(t, must(r.device.NewPool(nil))), own(t, must(r.device.NewStream(nil)))
	submit, total := everything(r)
	graph, err := r.stream.Capture(func() error {
		h, err := blas.New(r.stream)
		return errors.Join(err, submit(h), h.Close())
	})
	require.NoError(t, err)
	defer graph.Close()
	assert.Equal(t, []float64{0}, download(r, total))
	require.NoError(t, errors.Join(graph.Launch(r.stream), graph.Launch(r.stream)))
	assert.InDeltaSlice(t, []float64{60}, download(r, total), 1e-4)
}

func TestEachGraphHoldsAWorkspaceOfItsOwn(t *testing.T) {
	const size = 1 << 20
	r := newRig(t)
	counted := core.NewStatsResource(r.pool)
	r = r.onNewStream(&blas.Options{Resource: counted, WorkspaceSize: size})
	submit, total := everything(r)
	assert.EqualValues(t, size, counted.Stats().Used)
	var graphs [2]*core.Graph
	for i := range graphs {
		graphs[i] = own(t, must(r.stream.Capture(func() error { return submit(r.handle) })))
	}
	assert.EqualValues(t, 3*size, counted.Stats().Used)
	require.NoError(t, errors.Join(submit(r.handle), r.handle.Close()))
	assert.EqualValues(t, 2*size, counted.Stats().Used)

	other := r.onNewStream(nil)
	require.NoError(t, other.stream.WaitStream(r.stream))
	for _, g := range graphs {
		require.NoError(t, errors.Join(g.Launch(other.stream), g.Close()))
	}
	assert.InDeltaSlice(t, []float64{90}, download(other, total), 1e-4)
	assert.Zero(t, counted.Stats().Used)
}

func TestACaptureByOtherCodeIsRefused(t *testing.T) {
	r := newRig(t)
	x := filled[float32](r, 1, 1, 1).Data
	require.NoError(t, r.device.Do(func() error {
		require.NoError(t, cuda.StreamBeginCapture(r.stream.Handle(), cuda.StreamCaptureModeRelaxed))
		assert.ErrorIs(t, blas.Scal(r.handle, 2, x), core.ErrCapturing)
		return cuda.GraphDestroy(must(cuda.StreamEndCapture(r.stream.Handle())))
	}))
}

// misaligned gives memory that starts 8 bytes into an allocation.
type misaligned struct{ core.MemoryResource }

func (m misaligned) Allocate(s *core.Stream, size uint64) (core.Allocation, error) {
	a, err := m.MemoryResource.Allocate(s, size+8)
	free := a.Free
	a.Ptr, a.Free = a.Ptr+8, func(s *core.Stream, ptr cuda.DevicePtr, size uint64) error { return free(s, ptr-8, size+8) }
	return a, err
}

func TestTheWorkspaceMayBeMisalignedSmallOrRefused(t *testing.T) {
	r := newRig(t)
	for _, size := range []int{1 << 20, 64 << 10} {
		r := r.onNewStream(&blas.Options{Resource: misaligned{r.pool}, WorkspaceSize: size})
		submit, total := everything(r)
		require.NoError(t, submit(r.handle), size)
		assert.InDeltaSlice(t, []float64{30}, download(r, total), 1e-4)
	}
	_, err := blas.NewWithOptions(r.stream, &blas.Options{Resource: core.NewLimitResource(r.pool, 100)})
	assert.ErrorIs(t, err, cuda.ErrOutOfMemory)
}

func TestNothingWaitsAndAllMayBeClosedWithWorkPending(t *testing.T) {
	r := newRig(t)
	a, c := filled[float32](r, 2, 3, 2), filled[float32](r, 2, 2, 0)
	require.NoError(t, blas.Gemm(r.handle, 1, a, a.T(), 0, c)) // loading the kernel may wait
	busy := r.onNewStream(nil)
	require.NoError(t, busy.stream.WaitStream(r.stream))
	resume := coretest.Stall(t, busy.stream)
	require.NoError(t, errors.Join(blas.Gemm(busy.handle, 1, a, a.T(), 1, c), a.Data.Close(), busy.handle.Close()))
	filled[float32](r, 2, 3, -1) // which would take a's memory, were that free
	resume()
	assert.Equal(t, []float64{24, 24, 24, 24}, download(busy, c.Data))
}

func TestManyGoroutinesShareHandlesBesideACapture(t *testing.T) {
	const goroutines, runs = 32, 5
	shared := newRig(t)
	recorder := shared.onNewStream(nil)
	record, recorded := everything(recorder)
	var work []func()
	for i := range goroutines {
		r := shared
		if i%2 == 0 {
			r = shared.onNewStream(&blas.Options{WorkspaceSize: 1 << 20})
		}
		submit, total := everything(r)
		work = append(work, func() {
			var err error
			for range runs {
				err = errors.Join(err, submit(r.handle))
			}
			got := make([]float32, 1)
			if err = errors.Join(err, total.Download(r.stream, got)); r != shared {
				err = errors.Join(err, r.handle.Close())
			}
			if assert.NoError(t, err) {
				assert.InDelta(t, 30*runs, got[0], 1e-3)
			}
		})
	}
	graph := own(t, must(recorder.stream.Capture(func() error {
		var all sync.WaitGroup
		defer all.Wait()
		for _, f := range work {
			all.Go(f)
		}
		return record(recorder.handle)
	})))
	require.NoError(t, graph.Launch(recorder.stream))
	assert.InDeltaSlice(t, []float64{30}, download(recorder, recorded), 1e-4)
}

func TestTheDefaultStreamWorks(t *testing.T) {
	r := newRig(t)
	r.stream = r.device.DefaultStream()
	submit, total := everything(r)
	require.NoError(t, submit(own(t, must(blas.New(r.stream)))))
	assert.InDeltaSlice(t, []float64{30}, download(r, total), 1e-4)
}

func TestAShapeThatComesAgainGetsItsOwnOperands(t *testing.T) {
	r := newRig(t)
	a, c, biases := filled[float32](r, 8, 8, 1), filled[float32](r, 8, 8, 0), upload[float32](r, r.values(200))
	for _, offset := range []int{0, 64, 1, 65, 0} { // as aligned as the one before, and not
		bias := must(biases.Slice(offset, offset+8))
		require.NoError(t, blas.GemmFused(r.handle, 1, a, a, 0, c, blas.Epilogue[float32]{Bias: bias}))
		assert.Zero(t, download(r, c.Data)[63]-download(r, bias)[7]-8, offset)
	}
}

func TestMoreShapesThanAreRemembered(t *testing.T) {
	const shapes = 1100
	r := newRig(t)
	ones, total := filled[float32](r, 1, shapes+2, 1).Data, filled[float32](r, 2, 2, 0)
	for i := range 2 * shapes {
		a := matrix{Rows: 2, Cols: 2, Stride: 2 + i%(shapes-1), Data: ones}
		require.NoError(t, blas.Gemm(r.handle, 1, a, a, 1, total))
	}
	assert.Equal(t, []float64{4 * shapes, 4 * shapes, 4 * shapes, 4 * shapes}, download(r, total.Data))
}
