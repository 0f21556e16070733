//go:build linux || windows

package suite

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestBufferIsFreedOnceOnTheStreamThatWasNamed(t *testing.T) {
	r := newRig(t)
	other, memory := keep(r.device.NewStream(nil))(t), &inventedMemory{ptr: 1 << 40}
	first, second := must(core.Alloc[byte](memory, r.stream, 1))(t), must(core.Alloc[byte](memory, r.stream, 1))(t)
	require.NoError(t, errors.Join(first.UseOn(other), first.Close(), first.CloseOn(other), second.CloseOn(other), second.Close()))
	require.Len(t, memory.freedOn, 2)
	assert.Same(t, r.stream, memory.freedOn[0])
	assert.Same(t, other, memory.freedOn[1])
}

// In each case a read of the buffer is held back while it is closed, and while whatever is allocated next is overwritten.
func TestBufferIsNotReusedUnderPendingWork(t *testing.T) {
	type scene struct {
		home, other *core.Stream
		b, result   core.Buffer[uint32]
	}
	for name, test := range map[string]struct {
		readOnOther bool
		readAndFree func(scene) error
	}{
		"on its own stream": {false, func(s scene) error { return errors.Join(s.b.CopyTo(s.home, s.result, nil), s.b.Close()) }},
		"closed on another": {false, func(s scene) error { return errors.Join(s.b.CopyTo(s.home, s.result, nil), s.b.CloseOn(s.other)) }},
		"used on another":   {true, func(s scene) error { return errors.Join(s.b.CopyTo(s.other, s.result, nil), s.b.Close()) }},
		"declared on another": {true, func(s scene) error {
			unseen := func() error { return cuda.MemcpyAsync(s.result.Ptr(), s.b.Ptr(), s.b.Size(), s.other.Handle()) }
			return errors.Join(s.b.UseOn(s.other), s.other.Device().Do(unseen), s.b.Close())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
				s := scene{home: r.stream, other: keep(r.device.NewStream(nil))(t)}
				reader := s.home
				if test.readOnOther {
					reader = s.other
				}
				s.b, s.result = upload(t, resource, s.home, sequence(1, 1024)), keep(core.Alloc[uint32](r.pool, reader, 1024))(t)
				stallBriefly(t, reader)
				require.NoError(t, test.readAndFree(s))
				for _, next := range []*core.Stream{s.home, s.other, r.device.DefaultStream()} {
					require.NoError(t, keep(core.Alloc[uint32](resource, next, 1024))(t).Fill(next, 0))
				}
				assert.Equal(t, sequence(1, 1024), download(t, reader, s.result))
			})
		})
	}
}

func TestBufferWaitsForItsAllocationOnAnotherStream(t *testing.T) {
	r := newRig(t)
	other, old := keep(r.device.NewStream(nil))(t), upload(t, r.pool, r.stream, sequence(0, 1024))
	stallBriefly(t, r.stream)
	require.NoError(t, errors.Join(old.Fill(r.stream, 1), old.Close()))
	b := keep(core.Alloc[uint32](r.pool, r.stream, 1024))(t)
	require.NoError(t, b.Fill(other, 2))
	wait(t, other, r.stream)
	assert.Equal(t, slices.Repeat([]uint32{2}, 1024), download(t, other, b))
}

func TestBufferOnOneStreamCostsNoOrdering(t *testing.T) {
	needSim(t)
	r := newRig(t)
	a, dst := newAdder(t, r.device), keep(core.Alloc[uint32](r.pool, r.stream, 4))(t)
	sim.StartTrace()
	b := must(core.Alloc[uint32](r.pool, r.stream, 4))(t)
	require.NoError(t, errors.Join(b.Fill(r.stream, 1), a.add(r.stream, b, 1), b.CopyTo(r.stream, dst, nil), b.Close()))
	assert.Equal(t, []string{"cuMemAllocFromPoolAsync", "cuMemsetD32Async", "cuLaunchKernel", "cuMemcpyAsync", "cuMemFreeAsync"}, sim.StopTrace())
}

func TestBufferLetsGoOfDeadStreams(t *testing.T) {
	r := newRig(t)
	a, b := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{0})
	const streams = 200
	for range streams {
		s := must(r.device.NewStream(nil))(t)
		require.NoError(t, errors.Join(a.add(s, b, 1), s.Sync(t.Context()), s.Close()))
	}
	assert.Equal(t, []uint32{streams}, download(t, r.stream, b))
	if sim != nil {
		assert.Less(t, sim.Live().Streams, int64(streams/4))
	}
}

func TestBufferClosesOnAThreadWithoutAContext(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for _, s := range []*core.Stream{r.stream, r.device.DefaultStream()} {
			b := must(core.Alloc[byte](resource, s, 1<<20))(t)
			ptr := b.Ptr()
			onOwnThread(func() { assert.NoError(t, b.Close()) })
			wait(t, s)
			if pool, ok := resource.(*core.Pool); ok {
				assert.Zero(t, must(pool.Stats())(t).Used)
			} else {
				require.ErrorIs(t, errOf(core.Wrap[byte](s, ptr, 1, nil)), core.ErrArgument, "the driver still knows the memory")
			}
		}
	})
}

// hooked calls before ahead of each free.
type hooked struct {
	core.MemoryResource
	before func(*core.Stream) error
}

func (h hooked) Allocate(s *core.Stream, size uint64) (core.Allocation, error) {
	a, err := h.MemoryResource.Allocate(s, size)
	free := a.Free
	a.Free = func(s *core.Stream, ptr cuda.DevicePtr, size uint64) error {
		return errors.Join(h.before(s), free(s, ptr, size))
	}
	return a, err
}

func TestAStreamThatIsClosedDuringAFreeStaysOpenForIt(t *testing.T) {
	r := newRig(t)
	s, event := keep(r.device.NewStream(nil))(t), keep(r.device.NewEvent(nil))(t)
	b := must(core.Alloc[byte](hooked{r.pool, func(on *core.Stream) error {
		return errors.Join(s.Close(), event.Record(on), on.Do(func(core.Work) error { return nil }), on.Sync(t.Context()))
	}}, s, 1))(t)
	require.NoError(t, b.Close())
	require.ErrorIs(t, s.Sync(t.Context()), core.ErrClosed)
}
