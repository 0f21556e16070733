package coretest_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// made notes the line that makes an object.
type made struct {
	object io.Closer
	where  string
	err    error
}

func here[T io.Closer](object T, err error) made {
	_, file, line, _ := runtime.Caller(1)
	return made{object, fmt.Sprintf("%s:%d: ", file, line), err}
}

func TestALeakFailsTheTestWithItsLine(t *testing.T) {
	for kind, leak := range map[string]func(r rig) made{
		"buffer": func(r rig) made { return here(core.Alloc[byte](r.pool, r.stream, 100)) },
		"stream": func(r rig) made { return here(r.device.NewStream(nil)) },
		"event":  func(r rig) made { return here(r.device.NewEvent(nil)) },
		"pool":   func(r rig) made { return here(r.device.NewPool(nil)) },
		"module": func(r rig) made { return here(r.device.LoadModule(ptx(map[string]string{"k": interpreted}))) },
		"graph":  func(r rig) made { return here(r.stream.Capture(func() error { return r.stream.HostFunc(func() {}) })) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var m made
			said := failure(t, func(tb testing.TB) { m = leak(newRig(tb)) })
			require.NoError(t, m.err)
			assert.Contains(t, said, m.where+"the "+kind)
			require.NoError(t, m.object.Close())
			assert.Empty(t, failures(t, func(tb testing.TB) { require.NoError(tb, leak(newRig(tb)).object.Close()) }))
		})
	}
}

func TestWhatIsNotMadeFromTheTestsDeviceLeaksToo(t *testing.T) {
	for kind, leak := range map[string]func(d *core.Device) made{
		"device":     func(d *core.Device) made { return here(core.OpenDevice(d.Info().Ordinal)) },
		"dependency": func(*core.Device) made { return here(core.NewDependency(nil), nil) },
		"stream": func(d *core.Device) made {
			again := must(core.OpenDeviceByUUID(d.Info().UUID))(t)
			defer again.Close()
			return here(again.NewStream(nil))
		},
	} {
		var m made
		said := failure(t, func(tb testing.TB) { m = leak(coretest.Device(tb)) })
		assert.Contains(t, said, m.where+"the "+kind)
		require.NoError(t, m.object.Close())
	}
}

func TestADeviceThatIsOpenedAgainIsStillTheTests(t *testing.T) {
	needSimulator(t)
	other := newRig(t)
	var m made
	said := failure(t, func(tb testing.TB) {
		d := coretest.Device(tb)
		again := keep(core.OpenDevice(d.Info().Ordinal))(tb)
		r := rig{tb, again, keep(again.NewStream(nil))(tb), keep(again.NewPool(nil))(tb)}
		coretest.StandIn(tb, d, "k", sets(5))
		assert.EqualValues(t, 5, r.result(r.kernel("k", beyond), 0))
		coretest.FailNextAlloc(tb, d)
		upload(other, 1.0)
		_, err := core.Alloc[byte](r.pool, r.stream, 1)
		require.ErrorIs(tb, err, cuda.ErrOutOfMemory)
		m = here(again.NewEvent(nil))
	})
	assert.Contains(t, said, m.where+"the event")
	require.NoError(t, m.object.Close())
}

func TestWhenAllDevicesAreInUseATestWaitsForOne(t *testing.T) {
	needSimulator(t)
	var tests, first sync.WaitGroup
	gate := make(chan struct{})
	first.Add(simdriver.MaxDevices)
	for range simdriver.MaxDevices {
		tests.Go(func() {
			assert.Empty(t, failures(t, func(tb testing.TB) {
				func() {
					defer first.Done()
					coretest.Device(tb)
				}()
				<-gate
			}))
		})
	}
	first.Wait()
	before := *coretest.Patience
	*coretest.Patience = time.Millisecond
	assert.Contains(t, failure(t, func(tb testing.TB) { coretest.Device(tb) }), "all 256 simulated devices have been in use")
	*coretest.Patience = before
	for i := range 50 {
		tests.Go(func() {
			assert.Empty(t, failures(t, func(tb testing.TB) {
				r := newRig(tb)
				assert.Equal(t, []int64{int64(i)}, download(r, upload(r, int64(i))))
			}))
		})
	}
	time.Sleep(10 * time.Millisecond) // for most of them to be waiting
	close(gate)
	tests.Wait()
}

func TestLoadAddsNoAllocations(t *testing.T) {
	coretest.Load(t)
	d := keep(core.OpenDevice(0))(t)
	s, pool := keep(d.NewStream(nil))(t), keep(d.NewPool(nil))(t)
	count := func() float64 {
		return testing.AllocsPerRun(20, func() {
			b, _ := core.Alloc[byte](pool, s, 1)
			_ = b.Close()
		})
	}
	t.Run("", func(t *testing.T) { coretest.Device(t) })
	untraced := count()
	coretest.Device(t)
	assert.Less(t, untraced, count())
}

func TestTheUsersTracerIsLeftAlone(t *testing.T) {
	tracer := core.NewLeakTracer(nil)
	defer tracer.Stop()
	upload(newRig(t), 1.0)
	assert.True(t, slices.ContainsFunc(tracer.Objects(), func(o core.Object) bool { return o.Kind == core.BufferObject }))
}

func TestATestMayCloseItsDevice(t *testing.T) {
	require.NoError(t, coretest.Device(t).Close())
}

func TestMisuseOfTheDriverFailsOnlyTheTestThatDidIt(t *testing.T) {
	needSimulator(t)
	assert.Contains(t, failure(t, func(tb testing.TB) {
		d := coretest.Device(tb)
		require.Error(tb, d.Do(func() error { return cuda.MemFree(0x1000) }))
		assert.Empty(t, failures(t, func(tb testing.TB) { coretest.Device(tb) }))
	}), "double free or unknown pointer")
}

func TestADeviceIsUsedAgainAsNew(t *testing.T) {
	needSimulator(t)
	var ordinals []int
	for range 2 {
		t.Run("", func(t *testing.T) {
			r := newRig(t)
			ordinals = append(ordinals, r.device.Info().Ordinal)
			free, total, err := r.device.MemoryInfo()
			require.NoError(t, err)
			assert.Equal(t, []uint64{8 << 30, 8 << 30}, []uint64{free, total})
			pool := keep(r.device.DefaultPool(core.DeviceMemory))(t)
			assert.Zero(t, must(pool.Stats())(t))
			require.NoError(t, pool.Configure(func(s *core.PoolSettings) { s.ReleaseThreshold = 1 << 40 }))
			keep(core.Alloc[byte](pool, r.stream, 1<<20))(t)
			coretest.LimitMemory(t, r.device, 0)
		})
	}
	assert.Equal(t, ordinals[0], ordinals[1])
}

// Every test has its device, limit, stand-in and refusal before any of them goes on.
func TestParallelTestsDoNotMeet(t *testing.T) {
	needSimulator(t)
	var seen sync.Map
	for i := range int32(40) {
		t.Run("", func(t *testing.T) {
			r, launches := newRig(t), 0
			_, twice := seen.LoadOrStore(r.device.Info().UUID, true)
			assert.False(t, twice)
			coretest.LimitMemory(t, r.device, uint64(1000+i))
			coretest.FailNextAlloc(t, r.device)
			coretest.StandIn(t, r.device, "k", func(_ core.LaunchConfig, x []int32, n int32) { launches, x[0] = launches+1, n+i })
			t.Parallel()
			_, err := core.Alloc[byte](r.pool, r.stream, 1)
			require.ErrorIs(t, err, cuda.ErrOutOfMemory)
			require.NoError(t, must(core.Alloc[byte](r.pool, r.stream, int(1000+i)))(t).Close())
			k := r.kernel("k", beyond)
			for n := range int32(10) {
				assert.Equal(t, n+i, r.result(k, n))
			}
			assert.Equal(t, 10, launches)
		})
	}
}

func TestPeerAccessConcernsOnePair(t *testing.T) {
	needSimulator(t)
	a, b, c := coretest.Device(t), coretest.Device(t), coretest.Device(t)
	require.NoError(t, a.Do(func() error {
		require.NoError(t, cuda.CtxEnablePeerAccess(b.Context(), 0))
		require.ErrorIs(t, cuda.CtxDisablePeerAccess(c.Context()), cuda.ErrPeerAccessNotEnabled)
		return cuda.CtxEnablePeerAccess(c.Context(), 0)
	}))
}

func TestStall(t *testing.T) {
	r := newRig(t)
	x, other := upload[int32](r, 0), keep(r.device.NewStream(nil))(t)
	resume := coretest.Stall(t, r.stream)
	require.NoError(t, x.Fill(r.stream, 7))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, r.stream.Sync(ctx), context.DeadlineExceeded)
	require.NoError(t, other.Sync(t.Context()))
	resume()
	resume()
	assert.Equal(t, []int32{7}, download(r, x))

	coretest.Stall(t, r.stream)
	t.Cleanup(func() { assert.NoError(t, r.stream.Sync(context.Background()), "a stall ends before the cleanups") })
}

func TestStallsEndInAnyOrder(t *testing.T) {
	r := newRig(t)
	other := keep(r.device.NewStream(nil))(t)
	defer coretest.Stall(t, r.stream)()
	coretest.Stall(t, other)()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	require.NoError(t, other.Sync(ctx))
}

func TestWhatWouldHangFails(t *testing.T) {
	defer func(before time.Duration) { *coretest.Patience = before }(*coretest.Patience)
	*coretest.Patience = 50 * time.Millisecond
	assert.Contains(t, failure(t, func(tb testing.TB) {
		r := newRig(tb)
		defer coretest.Stall(tb, r.stream)()
		require.NoError(tb, r.stream.Sync(tb.Context()))
	}), "something must have been waiting")

	gate := make(chan struct{})
	defer close(gate)
	assert.Contains(t, failure(t, func(tb testing.TB) {
		require.NoError(tb, coretest.Device(tb).DefaultStream().HostFunc(func() { <-gate }))
	}), "still running 50ms after the test")
}

func (r rig) resources() map[string]core.MemoryResource {
	return map[string]core.MemoryResource{
		"pool": r.pool, "plain": r.device.PlainResource(core.DeviceMemory), "default": must(r.device.DefaultResource())(r.tb),
	}
}

func TestLimitMemory(t *testing.T) {
	r := newRig(t)
	coretest.LimitMemory(t, r.device, 1000)
	for name, resource := range r.resources() {
		first := must(core.Alloc[byte](resource, r.stream, 600))(t)
		free, total, err := r.device.MemoryInfo()
		require.NoError(t, err)
		assert.Equal(t, []uint64{400, 1000}, []uint64{free, total}, name)
		_, err = core.Alloc[byte](resource, r.stream, 401)
		require.ErrorIs(t, err, cuda.ErrOutOfMemory, name)
		require.NoError(t, must(core.Alloc[byte](resource, r.stream, 400))(t).Close())
		require.NoError(t, first.Close())
	}
	keep(core.Alloc[byte](r.device.PlainResource(core.PinnedMemory), r.stream, 2000))(t)
	_, err := keep(core.Reserve[byte](r.stream, 1<<30))(t).GrowTo(1)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
}

func TestWhatARuinedDeviceCouldNotFreeIsForgotten(t *testing.T) {
	needSimulator(t)
	failure(t, func(tb testing.TB) {
		r := newRig(tb)
		require.NoError(tb, r.kernel("k", beyond).Launch(r.stream, one, upload[int32](r, 0), int32(1)))
		assert.Error(t, r.stream.Sync(tb.Context()))
	})
	r := newRig(t)
	free, total, err := r.device.MemoryInfo()
	require.NoError(t, err)
	assert.Equal(t, total, free)
	coretest.LimitMemory(t, r.device, 8)
	upload[int64](r, 1)
}

func TestFailNextAlloc(t *testing.T) {
	r, other := newRig(t), newRig(t)
	resources := r.resources()
	resources["cache"] = keep(core.NewCache(r.pool, nil))(t)
	resources["pinned"] = r.device.PlainResource(core.PinnedMemory)
	for name, resource := range resources {
		try := func() error {
			b, err := core.Alloc[byte](resource, r.stream, 256)
			require.NoError(t, b.Close())
			return err
		}
		require.NoError(t, try(), "which gives a cache a block to hand out")
		coretest.FailNextAlloc(t, r.device)
		coretest.FailNextAlloc(t, r.device)
		upload(other, 1.0)
		require.ErrorIs(t, try(), cuda.ErrOutOfMemory, name)
		require.ErrorIs(t, try(), cuda.ErrOutOfMemory, name)
		require.NoError(t, try(), name)
	}
	assert.Contains(t, failure(t, func(tb testing.TB) { coretest.FailNextAlloc(tb, coretest.Device(tb)) }), "no allocation followed")
	assert.Contains(t, failure(t, func(tb testing.TB) { coretest.FailNextAlloc(tb, nil) }), "not one that coretest.Device has given")
}

func TestTroubleEndsWithTheSubtestThatAskedForIt(t *testing.T) {
	needSimulator(t)
	r := newRig(t)
	limitAfter := func(bytes uint64) uint64 {
		assert.Contains(t, failure(t, func(tb testing.TB) {
			coretest.LimitMemory(tb, r.device, bytes)
			coretest.FailNextAlloc(tb, r.device)
		}), "no allocation followed")
		upload(r, 1.0)
		_, total, err := r.device.MemoryInfo()
		require.NoError(t, err)
		return total
	}
	assert.EqualValues(t, 8<<30, limitAfter(0))
	coretest.LimitMemory(t, r.device, 1000)
	assert.EqualValues(t, 1000, limitAfter(1))
}

func TestABubbleIsRefusedBeforeItCanCrashTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := &inner{TB: t}
		go coretest.Device(tb)
		synctest.Wait()
		assert.Contains(t, strings.Join(tb.said, ""), "cannot be used inside testing/synctest")
	})
}

func TestAWriteBesideABufferFailsTheTestThoughNobodyWaits(t *testing.T) {
	said := failure(t, func(tb testing.TB) {
		r := newRig(tb)
		b := upload[int32](r, 0)
		require.NoError(tb, r.stream.Do(func(w core.Work) error { return cuda.MemsetD8Async(b.Ptr()+4, 0, 1, w.Handle()) }, b.Bytes()))
	})
	assert.Regexp(t, `launched at \S+device_test.go:\d+, wrote at byte 4 of a buffer of 4 bytes, which was allocated at \S+rig_test.go`, said)
}
