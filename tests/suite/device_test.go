//go:build linux || windows

package suite

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// goroutineIsLocked reports whether the caller is locked to its thread, which only a traceback tells.
func goroutineIsLocked() bool {
	header, _, _ := bytes.Cut(debug.Stack(), []byte("\n"))
	return bytes.Contains(header, []byte("locked to thread"))
}

// onOwnThread runs f on a thread other than a locked caller's, and waits for it. That thread has no context current.
func onOwnThread(f func()) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		f()
	})
	done.Wait()
}

func TestDevicesAreListedAsTheyOpen(t *testing.T) {
	watchLeaks(t)
	list := must(core.Devices())(t)
	require.NotEmpty(t, list)
	uuids := map[core.UUID]bool{}
	for i, info := range list {
		assert.Equal(t, i, info.Ordinal)
		assert.Regexp(t, `^[[:print:]]+$`, info.Name)
		assert.Regexp(t, `^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, info.UUID.String())
		uuids[info.UUID] = true
	}
	assert.Len(t, uuids, len(list))

	d := keep(core.OpenDevice(0))(t)
	assert.Equal(t, list[0], d.Info())
	assert.Equal(t, must(cuda.DeviceGet(0))(t), d.Handle())
	assert.Equal(t, list[0].Major, must(d.Attribute(cuda.DeviceAttributeComputeCapabilityMajor))(t))
	assert.Equal(t, 32, must(d.Attribute(cuda.DeviceAttributeWarpSize))(t))
	free, total, err := d.MemoryInfo()
	require.NoError(t, err)
	assert.Equal(t, list[0].TotalMemory, total)
	assert.Positive(t, free)
	assert.LessOrEqual(t, free, total)
}

func TestDeviceListMakesNoContextAndMayBeEmpty(t *testing.T) {
	needSim(t)
	watchLeaks(t)
	sim.StartTrace()
	assert.Len(t, must(core.Devices())(t), int(must(cuda.DeviceGetCount())(t)))
	assert.NotContains(t, sim.StopTrace(), "cuDevicePrimaryCtxRetain")
	sim.Fail(simdriver.Fault{Nth: 1, Symbol: "cuInit", Code: int(cuda.ErrNoDevice)})
	assert.Empty(t, must(core.Devices())(t))
}

func TestDeviceDoBindsTheContextOnlyWhileItRuns(t *testing.T) {
	r := newRig(t)
	require.ErrorIs(t, r.device.Do(func() error {
		assert.True(t, goroutineIsLocked())
		assert.Equal(t, r.device.Context(), must(cuda.CtxGetCurrent())(t))
		return os.ErrInvalid
	}), os.ErrInvalid)
	assert.False(t, goroutineIsLocked())

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	assert.PanicsWithValue(t, "boom", func() { _ = r.device.Do(func() error { panic("boom") }) })
	assert.Zero(t, must(cuda.CtxGetCurrent())(t))
}

func TestDevicesAlternateOnOneThread(t *testing.T) {
	needSim(t)
	r := newRig(t)
	devices := []*core.Device{r.device, keep(core.OpenDevice(1))(t)}
	for _, outer := range devices {
		require.NoError(t, outer.Do(func() error {
			for i := range uint32(4) {
				d := devices[i%2]
				s, event := keep(d.NewStream(nil))(t), keep(d.NewEvent(nil))(t)
				b := upload(t, must(d.DefaultResource())(t), d.DefaultStream(), sequence(0, 8))
				require.NoError(t, newAdder(t, d).add(s, b, i))
				require.NoError(t, event.Record(s))
				require.NoError(t, d.DefaultStream().WaitEvent(event))
				assert.Equal(t, sequence(i, 8), download(t, d.DefaultStream(), b))
				require.NoError(t, s.Sync(t.Context()))
				assert.Equal(t, outer.Context(), must(cuda.CtxGetCurrent())(t))
			}
			return nil
		}))
	}
}

func TestDeviceDefaultResourceWorksWithAndWithoutPools(t *testing.T) {
	for name, pools := range map[string]bool{"pools": true, "no pools": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if !pools {
				needSim(t)
				require.NoError(t, sim.OverrideAttribute(0, int(cuda.DeviceAttributeMemoryPoolsSupported), 0))
			}
			resource := must(r.device.DefaultResource())(t)
			pool, isPool := resource.(*core.Pool)
			assert.Equal(t, pools, isPool)
			require.NoError(t, pool.Close(), "which leaves it open")
			assert.Equal(t, sequence(3, 9), download(t, r.stream, upload(t, resource, r.stream, sequence(3, 9))))
		})
	}
}

func TestDeviceStreamAndPoolMayCloseBeforeTheirBuffers(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		other := keep(keep(core.OpenDevice(0))(t).NewStream(nil))(t)
		buffers := []core.Buffer[uint32]{
			upload(t, resource, r.stream, sequence(1, 64)),
			upload(t, resource, r.device.DefaultStream(), sequence(1, 64)),
		}
		pool, _ := resource.(*core.Pool)
		require.NoError(t, errors.Join(r.device.Close(), pool.Close(), r.pool.Close(), r.stream.Close()))
		for _, b := range buffers {
			assert.Equal(t, sequence(1, 64), download(t, other, b))
		}
	})
}

func TestDeviceContextIsBoundForADriverThatInsists(t *testing.T) {
	needSim(t)
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		sim.SetStrict(true)
		t.Cleanup(func() { wait(t, r.stream) })
		other, event, a := keep(r.device.NewStream(nil))(t), keep(r.device.NewEvent(nil))(t), newAdder(t, r.device)
		require.ErrorIs(t, cuda.StreamQuery(other.Handle()), cuda.ErrInvalidContext)
		src, dst := upload(t, resource, r.stream, sequence(0, 32)), must(core.Alloc[uint32](resource, other, 32))(t)
		graph := keep(r.stream.Capture(func() error {
			return errors.Join(other.WaitStream(r.stream), a.add(other, dst, 1))
		}))(t)
		require.NoError(t, errors.Join(
			dst.Fill(r.stream, 7), dst.CopyFrom(r.stream, src, nil), dst.CopyFrom(r.stream, src, &core.CopyOptions{PreferOverlap: true}),
			a.add(r.stream, dst, 2), r.stream.HostFunc(func() {}), graph.Launch(r.stream),
			event.Record(r.stream), other.WaitEvent(event), event.Sync(t.Context()), other.Sync(t.Context()), errOf(other.Priority()),
		))
		assert.Equal(t, sequence(3, 32), download(t, other, dst))
		require.NoError(t, dst.CloseOn(r.stream))
	})
}
