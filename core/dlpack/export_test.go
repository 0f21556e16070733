package dlpack

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
)

// briefly is a context for a wait that must not end.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func (r rig) view(tensor *Tensor, n int) core.Buffer[int32] {
	return keep(core.Wrap[int32](r.theirs, tensor.data, n, nil))(r)
}

func TestTheConsumerWaitsForTheExportersStream(t *testing.T) {
	r := newRig(t)
	for _, consumer := range []cuda.Stream{r.theirs.Handle(), 0, cuda.StreamLegacy, cuda.StreamPerThread} {
		b, waiter := r.upload(1), r.device.DefaultStream()
		if consumer == r.theirs.Handle() {
			waiter = r.theirs
		}
		resume := coretest.Stall(t, r.ours)
		tensor := must(Export(b, r.ours, consumer, nil))(t)
		require.ErrorIs(t, waiter.Sync(briefly(t)), context.DeadlineExceeded, consumer)
		resume()
		r.end(tensor)
	}
}

func TestNoWaitDoesNotFollowTheExportersStream(t *testing.T) {
	r := newRig(t)
	b := r.upload(1)
	resume := coretest.Stall(t, r.theirs)
	tensor := must(Export(b, r.theirs, NoWait, nil))(t)
	require.NoError(t, r.device.DefaultStream().Sync(t.Context()))
	resume()
	r.end(tensor)
}

func TestNoWaitDoesNotWaitForMemoryThatTheHostCanRead(t *testing.T) {
	for _, kind := range []core.MemoryKind{core.PinnedMemory, core.ManagedMemory} {
		t.Run(kind.String(), func(t *testing.T) {
			r := newRig(t)
			b := keep(core.Alloc[int32](r.device.PlainResource(kind), r.ours, 1))(t)
			require.NoError(t, errors.Join(b.Fill(r.ours, 1), r.ours.Sync(t.Context())))
			resume := coretest.Stall(t, r.ours)
			require.NoError(t, b.Fill(r.ours, 5))
			tensor := must(Export(b, r.ours, NoWait, nil))(t)
			require.ErrorIs(t, r.ours.Sync(briefly(t)), context.DeadlineExceeded, "the fill is still pending")
			require.NoError(t, r.device.DefaultStream().Sync(t.Context()))
			resume()
			require.NoError(t, r.ours.Sync(t.Context()))
			assert.Equal(t, deviceTypes[kind], tensor.device)
			assert.Equal(t, []int32{5}, r.download(r.theirs, r.view(tensor, 1)))
			r.end(tensor)
		})
	}
}

func TestMemoryThatTheHostCanReadIsReady(t *testing.T) {
	r := newRig(t)
	b := keep(core.Alloc[int32](r.device.PlainResource(core.PinnedMemory), r.ours, 1))(t)
	time.AfterFunc(20*time.Millisecond, coretest.Stall(t, r.ours))
	require.NoError(t, b.Fill(r.ours, 5))
	defer r.end(must(Export(b, r.ours, 0, nil))(t))
	assert.Equal(t, []int32{5}, must(b.UnsafeHost())(t))
}

func TestATensorOutlivesWhatItCameFrom(t *testing.T) {
	r := newRig(t)
	d := must(core.OpenDevice(r.device.Info().Ordinal))(t)
	tracer := core.NewLeakTracer(&core.TraceOptions{Device: d})
	defer tracer.Stop()
	s, pool := must(d.NewStream(nil))(t), must(d.NewPool(nil))(t)
	b := must(core.Alloc[int32](pool, s, 2))(t)
	require.NoError(t, b.Fill(s, 9))
	tensor := must(Export(b, s, r.theirs.Handle(), nil))(t)
	for _, closeIt := range []func() error{b.Close, pool.Close, s.Close, d.Close} {
		require.NoError(t, closeIt())
	}
	runtime.GC()
	assert.Equal(t, []int32{9, 9}, r.download(r.theirs, r.view(tensor, 2)))
	r.end(tensor)
	assert.Empty(t, tracer.Objects())
}

func TestTheFreeFollowsTheConsumersWorkAndBlocksNobody(t *testing.T) {
	r := newRig(t)
	b := r.upload(1)
	tensor := must(Export(b, r.ours, r.theirs.Handle(), nil))(t)
	require.NoError(t, b.Close())
	resume := coretest.Stall(t, r.theirs)
	tensor.Delete()
	require.ErrorIs(t, Flush(briefly(t)), context.DeadlineExceeded)
	require.NoError(t, r.ours.Sync(t.Context()))
	assert.True(t, slices.ContainsFunc(r.tracer.Objects(), func(o core.Object) bool { return o.Kind == core.BufferObject }))
	resume()
	require.NoError(t, Flush(t.Context()))
	assert.Empty(t, r.tracer.Objects())
}

func TestATensorMayEndInsideAHostFunctionOrDuringACapture(t *testing.T) {
	r := newRig(t)
	b := r.upload(1)
	require.NoError(t, r.theirs.HostFunc(must(Export(b, r.ours, r.theirs.Handle(), nil))(t).Delete))
	require.NoError(t, r.theirs.Sync(t.Context()))
	require.NoError(t, Flush(t.Context()))

	tensor := must(Export(b, r.ours, r.theirs.Handle(), nil))(t)
	graph := must(r.theirs.Capture(func() error {
		tensor.Delete()
		require.ErrorIs(t, Flush(briefly(t)), context.DeadlineExceeded)
		_, err := Export(b, r.ours, r.theirs.Handle(), nil)
		require.ErrorIs(t, err, core.ErrCapturing)
		_, err = Export(b, r.theirs, 0, nil)
		require.ErrorIs(t, err, core.ErrCapturing)
		return nil
	}))(t)
	require.NoError(t, graph.Close())
	require.NoError(t, Flush(t.Context()))
}

// A process has room for about 2,000 callbacks.
func TestManyGoroutinesPassTensorsAround(t *testing.T) {
	r := newRig(t)
	b := r.upload(1)
	var running sync.WaitGroup
	for range 16 {
		running.Go(func() {
			for range 140 {
				tensor, err := Export(b, r.ours, r.theirs.Handle(), nil)
				back, _, importErr := Import[int32](tensor, r.theirs, nil)
				assert.NoError(t, errors.Join(err, importErr, back.Close()))
			}
		})
	}
	running.Wait()
	require.NoError(t, Flush(t.Context()))
	assert.Len(t, r.tracer.Objects(), 1)
}

func TestExportRefuses(t *testing.T) {
	r := newRig(t)
	b, closed := r.upload(1, 2), r.upload(1)
	require.NoError(t, closed.Close())
	try := func(b core.Buffer[int32], s *core.Stream, shape ...int) error {
		tensor, err := Export(b, s, r.theirs.Handle(), &ExportOptions{Shape: shape})
		assert.Nil(t, tensor)
		return err
	}
	require.ErrorIs(t, try(b, r.ours, 3), core.ErrMismatch)
	require.ErrorIs(t, try(b, r.ours, -1, -2), core.ErrRange)
	require.ErrorIs(t, try(b, r.ours, math.MaxInt, math.MaxInt, 2), core.ErrRange)
	require.ErrorIs(t, try(b, r.ours, make([]int, maxRank+1)...), core.ErrRange)
	require.ErrorIs(t, try(b, nil), core.ErrArgument)
	require.ErrorIs(t, try(core.Buffer[int32]{}, r.ours), core.ErrArgument)
	require.ErrorIs(t, try(closed, r.ours), core.ErrClosed)
	if coretest.Simulated() {
		peer := newRig(t)
		pool := keep(peer.device.NewPool(nil))(t)
		require.NoError(t, pool.SetPeerAccess(r.device, true))
		require.ErrorContains(t, try(keep(core.Alloc[int32](pool, peer.ours, 1))(t), r.ours), "the buffer is on device")
	}
}

func TestATestNeedsNoFlushAfterItHasDeletedATensor(t *testing.T) {
	for range 20 {
		t.Run("", func(t *testing.T) {
			d := coretest.Device(t)
			b := must(core.Alloc[int32](must(d.DefaultResource())(t), d.DefaultStream(), 1))(t)
			defer b.Close()
			must(Export(b, d.DefaultStream(), 0, nil))(t).Delete()
		})
	}
}
