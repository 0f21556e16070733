//go:build linux || windows

package suite

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestTheDriverRefusesAClosedStreamsHandle(t *testing.T) {
	r := newRig(t)
	b, s := upload(t, r.pool, r.stream, []uint32{1}), must(r.device.NewStream(nil))(t)
	require.NoError(t, errors.Join(r.stream.Sync(t.Context()), s.Close()))
	require.NoError(t, r.device.Do(func() error {
		a, ptr, n, delta := newAdder(t, r.device), b.Ptr(), uint32(1), uint32(1)
		for name, err := range map[string]error{
			"set":    cuda.MemsetD32Async(ptr, 2, 1, s.Handle()),
			"copy":   cuda.MemcpyAsync(ptr, ptr+2, 2, s.Handle()),
			"launch": cuda.LaunchKernel(a.kernel.Handle(), 1, 1, 1, 1, 1, 1, 0, s.Handle(), []unsafe.Pointer{unsafe.Pointer(&ptr), unsafe.Pointer(&n), unsafe.Pointer(&delta)}, nil),
			"record": cuda.EventRecord(keep(r.device.NewEvent(nil))(t).Handle(), s.Handle()),
			"wait":   cuda.StreamSynchronize(s.Handle()),
		} {
			assert.Error(t, err, name)
		}
		return cuda.CtxSynchronize()
	}))
	if sim != nil {
		assert.Len(t, sim.Violations(), 5)
	}
	assert.Equal(t, []uint32{1}, download(t, r.stream, b))
}

func TestOtherCodesCaptureIsNotServedFromACache(t *testing.T) {
	r := newRig(t)
	cache := keep(core.NewCache(r.pool, nil))(t)
	r.stream.Handle()
	ptr := cycle(t, cache, r.stream, 100)
	replayRawCapture(t, r.stream, cuda.StreamCaptureModeGlobal, func() {
		require.ErrorIs(t, errOf(core.Alloc[byte](cache, r.stream, 100)), core.ErrCapturing)
		require.ErrorIs(t, errOf(core.Alloc[byte](core.NewStatsResource(cache), r.stream, 100)), core.ErrCapturing)
	})
	assert.Equal(t, ptr, cycle(t, cache, r.stream, 100))
}

func TestWrapPoolRefusesTheWrongKindOnEveryDriver(t *testing.T) {
	r := newRig(t)
	pools := map[core.MemoryKind]*core.Pool{core.DeviceMemory: r.pool}
	if version >= 12020 {
		pools[core.PinnedMemory] = keep(r.device.NewPool(capped(core.PinnedMemory, 32<<20)))(t)
	}
	for actual, pool := range pools {
		for _, kind := range []core.MemoryKind{core.DeviceMemory, core.PinnedMemory, core.ManagedMemory} {
			if wrapped, err := r.device.WrapPool(pool.Handle(), kind); kind == actual {
				require.NoError(t, errors.Join(err, wrapped.Close()))
			} else {
				require.ErrorIs(t, err, core.ErrMismatch)
			}
		}
		assert.Zero(t, must(pool.Stats())(t).Used)
	}
}

// structPTX has one kernel, fetch(struct { uint32 pad; uint32 *from, *to; }).
const structPTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry fetch(.param .align 8 .b8 p[24]) {
	.reg .b32 %value; .reg .b64 %from, %to;
	ld.param.u64 %from, [p+8]; ld.param.u64 %to, [p+16]; ld.u32 %value, [%from]; st.u32 [%to], %value;
	ret;
}`

func TestABufferInsideAStructIsOrderedAndHeld(t *testing.T) {
	r := newRig(t)
	k, other := must(keep(r.device.LoadModule([]byte(structPTX)))(t).Kernel("fetch"))(t), keep(r.device.NewStream(nil))(t)
	from, to := upload(t, r.pool, r.stream, []uint32{5}), upload(t, r.pool, other, []uint32{0})
	var value [3]uint64
	launch := func(offset int) error {
		return k.LaunchArgs(other, core.Linear(1, 1), core.ValueArg(&value), core.MemberArg(&from, 8, 4), core.MemberArg(&to, offset, 4))
	}
	for _, offset := range []int{24, 17, -2, 1 << 20} {
		require.ErrorIs(t, launch(offset), core.ErrArgument, offset)
	}
	wait(t, r.stream)
	resume := stall(t, other)
	require.NoError(t, errors.Join(launch(16), from.Close()))
	require.ErrorIs(t, launch(16), core.ErrClosed)
	upload(t, r.pool, r.stream, []uint32{6})
	resume()
	assert.Equal(t, []uint32{5}, download(t, other, to))
	assert.Zero(t, value, "the caller's value is left alone")
}

func TestADeviceLocalIsMadeOnceAndClosedWithItsDevice(t *testing.T) {
	watchLeaks(t)
	var opened atomic.Int32
	local := core.NewDeviceLocal(func(d *core.Device) (*core.Event, error) {
		if opened.Add(1) == 1 {
			return nil, errAborted
		}
		return d.NewEvent(nil)
	})
	d := must(core.OpenDevice(0))(t)
	tracer := startTracer(t, nil)
	require.ErrorIs(t, errOf(local.Get(d)), errAborted)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { assert.NoError(t, errOf(local.Get(d))) })
	}
	group.Wait()
	event := must(local.Get(d))(t)
	assert.EqualValues(t, 2, opened.Load())
	assert.Empty(t, tracer.Objects())
	require.NoError(t, d.Close())
	assert.Zero(t, event.Handle())
	require.ErrorIs(t, errOf(local.Get(d)), core.ErrClosed)
}
