//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

var everyMemoryKind = []core.MemoryKind{core.DeviceMemory, core.PinnedMemory, core.ManagedMemory}

// forEachResource runs a test with a new pool, and with the plain resource, of each kind.
func forEachResource(t *testing.T, test func(*testing.T, *rig, core.MemoryResource)) {
	t.Helper()
	forEachPool(t, func(t *testing.T, r *rig, pool *core.Pool) { test(t, r, pool) })
	for _, kind := range everyMemoryKind {
		t.Run("plain "+kind.String(), func(t *testing.T) {
			r := newRig(t)
			test(t, r, r.device.PlainResource(kind))
		})
	}
}

// inventedMemory is a user's resource whose one address never reaches the driver. It records its frees.
type inventedMemory struct {
	ptr     cuda.DevicePtr
	freedOn []*core.Stream
}

func (m *inventedMemory) Allocate(*core.Stream, uint64) (core.Allocation, error) {
	return core.Allocation{Ptr: m.ptr, Free: func(s *core.Stream, ptr cuda.DevicePtr, _ uint64) error {
		m.freedOn = append(m.freedOn, s)
		if ptr != m.ptr {
			return fmt.Errorf("freeing %#x", uint64(ptr))
		}
		return nil
	}}, nil
}

func TestBufferHoldsStructsInEveryResource(t *testing.T) {
	type particle struct {
		Position [3]float32
		Alive    bool
		Mass     float64
	}
	values := []particle{{[3]float32{1, 2, 3}, true, 4}, {[3]float32{5, 6, 7}, false, 8}}
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		b := upload(t, resource, r.stream, values)
		assert.Equal(t, 2, b.Len())
		assert.Equal(t, uint64(48), b.Size())
		assert.Contains(t, t.Name(), b.Kind().String())
		assert.Equal(t, values, download(t, r.stream, b))
	})
}

func TestBufferUploadLetsTheSliceChangeAtOnce(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		b, values := keep(core.Alloc[uint32](resource, r.stream, 256))(t), sequence(1, 256)
		stallBriefly(t, r.stream)
		require.NoError(t, errors.Join(b.Fill(r.stream, 0), b.Upload(r.stream, values)))
		clear(values)
		assert.Equal(t, sequence(1, 256), download(t, r.stream, b))
	})
}

func TestBufferViewsShareMemoryOwnNothingAndCloseWithTheirParent(t *testing.T) {
	r := newRig(t)
	b := upload(t, r.pool, r.stream, sequence(0, 8))
	view := must(must(b.Slice(1, 7))(t).Slice(1, 5))(t)
	pairs := must(core.Reinterpret[[2]uint32](view))(t)
	require.NoError(t, errors.Join(view.Close(), pairs.CloseOn(r.stream), b.Bytes().Close()))
	assert.Equal(t, b.Ptr()+8, view.Ptr())
	assert.Equal(t, [][2]uint32{{2, 3}, {4, 5}}, download(t, r.stream, pairs))
	require.NoError(t, view.Bytes().Fill(r.stream, 0))
	assert.Equal(t, []uint32{0, 1, 0, 0, 0, 0, 6, 7}, download(t, r.stream, b))

	require.NoError(t, b.Close())
	require.ErrorIs(t, view.Fill(r.stream, 1), core.ErrClosed)
	assert.Zero(t, pairs.Ptr())
	assert.Equal(t, "Buffer[uint32](closed)", view.String())
}

func TestBufferThatIsClosedCannotReachItsSuccessor(t *testing.T) {
	r := newRig(t)
	for range 20 {
		stale := must(core.Alloc[uint32](r.pool, r.stream, 4))(t)
		require.NoError(t, stale.Close())
		next := upload(t, r.pool, r.stream, sequence(1, 4))
		require.ErrorIs(t, stale.Fill(r.stream, 0), core.ErrClosed)
		require.NoError(t, errors.Join(stale.Close(), stale.CloseOn(r.stream)))
		assert.Equal(t, sequence(1, 4), download(t, r.stream, next))
	}
}

func TestBufferAddressKeepsItsTopBit(t *testing.T) {
	r := newRig(t)
	b := keep(core.Alloc[uint64](&inventedMemory{ptr: 0xffff_8000_0000_0000}, r.stream, 100))(t)
	view := must(core.Reinterpret[uint16](must(b.Slice(2, 4))(t)))(t)
	assert.Equal(t, cuda.DevicePtr(0xffff_8000_0000_0010), view.Ptr())
	assert.Equal(t, "Buffer[uint16](8 elements of device memory at 0xffff800000000010)", view.String())
}

func TestBufferOfLengthZeroWorksEverywhere(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		other, a := keep(r.device.NewStream(nil))(t), newAdder(t, r.device)
		full := upload(t, resource, r.stream, sequence(0, 4))
		for _, b := range []core.Buffer[uint32]{
			must(core.Alloc[uint32](resource, r.stream, 0))(t), must(full.Slice(4, 4))(t), must(core.Wrap[uint32](r.stream, 0, 0, nil))(t),
		} {
			assert.Zero(t, must(core.Reinterpret[uint64](must(b.Slice(0, 0))(t)))(t).Len())
			for _, s := range []*core.Stream{r.stream, other, r.device.DefaultStream()} {
				require.NoError(t, errors.Join(
					b.Upload(s, nil), b.Download(s, nil), b.Fill(s, 1), b.UseOn(s), a.add(s, b, 1), b.CopyFrom(s, b, nil),
					b.CopyTo(s, b, &core.CopyOptions{SrcAccess: core.AccessDuringCall}),
				))
			}
			if b.Kind() != core.DeviceMemory {
				assert.Empty(t, must(b.UnsafeHost())(t))
				require.ErrorIs(t, b.WithHost(func([]uint32) error { return os.ErrInvalid }), os.ErrInvalid)
			}
			graph := must(r.stream.Capture(func() error { return b.Fill(r.stream, 1) }))(t)
			require.NoError(t, errors.Join(graph.Launch(other), graph.Close(), b.CloseOn(other)))
		}
		assert.Equal(t, sequence(0, 4), download(t, other, full))
	})
}

func TestBufferWithHostWaitsForEveryStreamAndHoldsOffClose(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		b, other := upload(t, resource, r.stream, sequence(0, 64)), keep(r.device.NewStream(nil))(t)
		if b.Kind() == core.DeviceMemory {
			require.ErrorIs(t, b.WithHost(func([]uint32) error { return nil }), core.ErrArgument)
			require.ErrorIs(t, errOf(b.UnsafeHost()), core.ErrArgument)
			return
		}
		a, view := newAdder(t, r.device), must(b.Slice(8, 64))(t)
		for i, s := range []*core.Stream{r.stream, other} {
			stallBriefly(t, s)
			require.NoError(t, a.add(s, b, 1))
			require.NoError(t, view.WithHost(func(host []uint32) error {
				assert.Equal(t, sequence(9+uint32(i), 56), host)
				return nil
			}))
		}
		must(view.UnsafeHost())(t)[0] = 99
		assert.Equal(t, uint32(99), download(t, other, b)[8])
		assert.Panics(t, func() { _ = b.WithHost(func([]uint32) error { panic("boom") }) })

		counted := core.NewStatsResource(resource)
		b = upload(t, counted, r.stream, sequence(5, 64))
		require.NoError(t, b.WithHost(func(host []uint32) error {
			require.NoError(t, b.Close())
			wait(t, r.stream)
			assert.Zero(t, counted.Stats().Frees)
			assert.Equal(t, sequence(5, 64), host)
			return nil
		}))
		assert.Equal(t, uint64(1), counted.Stats().Frees)
	})
}

func TestBufferWrapsAndClassifiesForeignMemory(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		foreign := upload(t, resource, r.stream, sequence(0, 64))
		borrowed := keep(core.Wrap[uint32](r.stream, foreign.Ptr()+16, 60, nil))(t)
		assert.Equal(t, foreign.Kind(), borrowed.Kind())
		assert.Equal(t, sequence(4, 60), download(t, r.stream, borrowed))
		require.NoError(t, borrowed.Close())
		assert.Equal(t, sequence(0, 64), download(t, r.stream, foreign))
		require.ErrorIs(t, errOf(core.Wrap[uint32](r.stream, foreign.Ptr(), 1<<40, func() error { panic("freed") })), core.ErrRange)
	})
}

func TestBufferThatOwnsForeignMemoryFreesItOnceAfterItsWork(t *testing.T) {
	r := newRig(t)
	var ptr cuda.DevicePtr
	require.NoError(t, r.device.Do(func() (err error) {
		ptr, err = cuda.MemAlloc(256)
		return err
	}))
	var worked atomic.Bool
	var frees []bool
	b := keep(core.Wrap[uint32](r.stream, ptr, 64, func() error {
		frees = append(frees, worked.Load())
		return errors.Join(cuda.MemFree(ptr), os.ErrInvalid)
	}))(t)
	other := keep(r.device.NewStream(nil))(t)
	stallBriefly(t, other)
	require.NoError(t, errors.Join(b.Fill(other, 1), other.HostFunc(func() { worked.Store(true) })))
	require.EqualError(t, b.Close(), os.ErrInvalid.Error())
	require.NoError(t, b.Close())
	assert.Equal(t, []bool{true}, frees)
}
