//go:build linux || windows

package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// service is weights that requests share.
type service struct {
	*rig
	cache   *core.Cache
	weights core.Buffer[uint32]
	adder   adder
}

func newService(t *testing.T) *service {
	r := newRig(t)
	s := &service{r, keep(core.NewCache(r.pool, nil))(t), upload(t, r.pool, r.stream, sequence(1, 100)), newAdder(t, r.device)}
	wait(t, r.stream)
	s.serve(t, 1) // whose kernels and pinned memory the driver may wait to load
	return s
}

// serve serves healthy requests, each on a stream of its own.
func (s *service) serve(t *testing.T, n int) {
	t.Helper()
	for range n {
		stream, have := must(s.device.NewStream(nil))(t), make([]uint32, 100)
		x := must(core.Alloc[uint32](s.cache, stream, 100))(t)
		require.NoError(t, errors.Join(x.CopyFrom(stream, s.weights, nil), s.adder.add(stream, x, 1), x.DownloadContext(promptly(t), stream, have), x.Close(), stream.Close()))
		require.Equal(t, sequence(2, 100), have)
	}
}

func TestAClosedStreamsStallOrFailureReachesNoOtherRequest(t *testing.T) {
	for name, trouble := range map[string]func(*testing.T, *core.Stream){
		"stall": func(t *testing.T, s *core.Stream) { stall(t, s) },
		"panic": func(t *testing.T, s *core.Stream) { require.NoError(t, s.HostFunc(func() { panic(errAborted) })) },
		"dependency": func(t *testing.T, s *core.Stream) {
			d := tracked(t)
			require.NoError(t, s.Do(func(w core.Work) error { defer d.Fail(errAborted); return w.DependOn(d) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(t)
			captureLogs(t)
			bad := must(s.device.NewStream(nil))(t)
			x := must(core.Alloc[uint32](s.cache, bad, 100))(t)
			trouble(t, bad)
			require.NoError(t, errors.Join(x.CopyFrom(bad, s.weights, nil), x.Close(), bad.Close()))
			s.serve(t, 100)
			require.NoError(t, errors.Join(s.stream.Sync(promptly(t)), s.weights.Close(), s.stream.Sync(promptly(t))))
		})
	}
}

func TestAFirstUseWaitsForNothingOnceTheAllocationHasFinished(t *testing.T) {
	s := newService(t)
	other := keep(s.device.NewStream(nil))(t)
	stall(t, s.stream)
	require.NoError(t, s.weights.DownloadContext(promptly(t), other, make([]uint32, 100)))
	s.serve(t, 3)
}

func TestEveryCallerOfDeviceSyncIsToldOfAClosedStreamsFailure(t *testing.T) {
	r := newRig(t)
	captureLogs(t)
	s := must(r.device.NewStream(nil))(t)
	resume := stall(t, s)
	require.NoError(t, errors.Join(s.HostFunc(func() { panic(errAborted) }), s.Close()))
	var group sync.WaitGroup
	for i := range 16 {
		if group.Go(func() { assert.ErrorIs(t, r.device.Sync(t.Context()), errAborted) }); i == 7 {
			awaitParked(t, 8)
			resume()
		}
	}
	group.Wait()
	require.NoError(t, errors.Join(r.stream.Sync(t.Context()), r.device.ClearFailure(), r.device.Sync(t.Context())))
}

func TestClearingTheDeviceHidesNoFailureFromAnOpenStream(t *testing.T) {
	r := newRig(t)
	captureLogs(t)
	require.NoError(t, r.stream.HostFunc(func() { panic(errAborted) }))
	require.ErrorIs(t, r.device.Sync(t.Context()), errAborted)
	require.NoError(t, r.device.ClearFailure())
	require.ErrorIs(t, r.stream.Sync(t.Context()), errAborted)
	require.NoError(t, errors.Join(r.stream.ClearFailure(), r.device.Sync(t.Context())))
}

func TestAClosedStreamsFailureDoesNotStayWithABuffer(t *testing.T) {
	r := newRig(t)
	captureLogs(t)
	pinned := r.device.PlainResource(core.PinnedMemory)
	holds := func(want uint32) func([]uint32) error {
		return func(host []uint32) error { assert.Equal(t, []uint32{want}, host); return nil }
	}
	shared := keep(core.Alloc[uint32](pinned, r.stream, 1))(t)
	wait(t, r.stream)
	for i := range uint32(6) { // the first stream to use it fails, and so does a later one
		s := keep(r.device.NewStream(nil))(t)
		if i%3 == 0 {
			require.NoError(t, errors.Join(s.HostFunc(func() { panic(errAborted) }), shared.Fill(s, i)))
			require.ErrorIs(t, shared.WithHost(holds(i)), errAborted)
		} else {
			require.NoError(t, errors.Join(shared.Fill(s, i), shared.WithHost(holds(i))), "request %d", i)
		}
		require.NoError(t, s.Close())
	}

	failed := keep(r.device.NewStream(nil))(t)
	own := keep(core.Alloc[uint32](pinned, failed, 1))(t)
	require.NoError(t, errors.Join(failed.HostFunc(func() { panic(errAborted) }), own.Fill(failed, 7), shared.Fill(failed, 7), failed.Close()))
	require.ErrorIs(t, r.device.Sync(t.Context()), errAborted)
	require.ErrorIs(t, own.WithHost(holds(7)), errAborted)
	require.NoError(t, errors.Join(r.device.ClearFailure(), own.WithHost(holds(7)), shared.WithHost(holds(7))))
}

func TestAWaiterIsToldOfAFailureThatAnotherHasCleared(t *testing.T) {
	r := newRig(t)
	d, resume := tracked(t), stall(t, r.stream)
	require.NoError(t, r.stream.Do(func(w core.Work) error { return w.DependOn(d) }))
	parked := inBackground(t, r.stream.Sync)
	d.Fail(errAborted)
	require.NoError(t, r.stream.ClearFailure())
	resume()
	require.ErrorIs(t, <-parked, errAborted)
	wait(t, r.stream)
}

func TestAHostFunctionsPanicBelongsToOneLaunchOfItsGraph(t *testing.T) {
	r := newRig(t)
	captureLogs(t)
	var runs atomic.Int32
	g := keep(r.stream.Capture(func() error {
		return r.stream.HostFunc(func() {
			if runs.Add(1) == 2 {
				panic(errAborted)
			}
		})
	}))(t)
	streams, resume := streamsBehind(t, r.stream, 3), stall(t, r.stream)
	for _, s := range streams {
		require.NoError(t, errors.Join(s.WaitStream(r.stream), g.Launch(s)))
	}
	resume()
	require.ErrorIs(t, streams[1].Sync(t.Context()), errAborted)
	wait(t, streams[0], streams[2], r.stream)
}

func TestVerifyAndHoldsWaitRunUnderNoLock(t *testing.T) {
	r := newRig(t)
	inside, proceed := make(chan struct{}), make(chan struct{})
	var first atomic.Bool
	d := keep(core.NewDependency(&core.DependencyOptions{Track: true, Verify: func() error {
		if !first.Swap(true) {
			close(inside)
			<-proceed
		}
		return nil
	}}), nil)(t)
	depend := func(w core.Work) error { return w.DependOn(d) }
	require.NoError(t, r.stream.Do(depend))
	var group sync.WaitGroup
	group.Go(func() {
		for d.Busy() {
			runtime.Gosched()
		}
	})
	<-inside
	require.NoError(t, errors.Join(r.stream.Do(depend), r.stream.Sync(promptly(t))))
	d.Fail(errAborted)
	close(proceed)
	group.Wait()

	hold, resume := must(upload(t, r.pool, r.stream, []byte{1}).Hold(r.stream))(t), stall(t, r.stream)
	for range 2 {
		group.Go(func() { assert.NoError(t, hold.Close()) })
	}
	awaitParked(t, 2)
	resume()
	group.Wait()
}

func TestNoTransferBehindASlowKernelHoldsUpAnothersDownload(t *testing.T) {
	for _, size := range []int{1, 4096, 4099, 256 << 10, 1 << 20, 4 << 20} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			s := newService(t)
			require.NoError(t, s.device.Prepare(8, nil))
			g, slow, data := newGate(t, s.rig), keep(s.device.NewStream(nil))(t), noise(1, size)
			b := must(keep(core.Alloc[byte](s.pool, slow, size+size%2))(t).Slice(size%2, size+size%2))(t) // odd ones are misaligned too
			g.hold(t, slow)
			if size <= 1<<20 {
				require.NoError(t, b.UploadContext(promptly(t), slow, data), "which does not wait")
			} else {
				require.ErrorIs(t, b.UploadContext(expiring(t), slow, data), context.DeadlineExceeded)
			}
			require.ErrorIs(t, b.DownloadContext(expiring(t), slow, make([]byte, size)), context.DeadlineExceeded)
			other := keep(s.device.NewStream(nil))(t)
			require.NoError(t, s.weights.DownloadContext(promptly(t), other, make([]uint32, 100)))
			if g.open(); size <= 1<<20 {
				sameBytes(t, data, download(t, slow, b))
			}
		})
	}
}

// The rule in CopyFrom's comment, and what gives the test above its force on the simulator.
func TestACopyBehindASlowKernelHoldsUpDownloads(t *testing.T) {
	needSim(t)
	s := newService(t)
	g, slow := newGate(t, s.rig), keep(s.device.NewStream(nil))(t)
	pinned := keep(core.Alloc[uint32](s.device.PlainResource(core.PinnedMemory), slow, 100))(t)
	defer g.open()
	g.hold(t, slow)
	require.NoError(t, pinned.CopyFrom(slow, s.weights, nil))
	require.ErrorIs(t, s.weights.DownloadContext(expiring(t), s.stream, make([]uint32, 100)), context.DeadlineExceeded)
}

func TestStreamsThatWerePreparedOrReusedWaitForNoKernel(t *testing.T) {
	s := newService(t)
	g := newGate(t, s.rig)
	require.NoError(t, s.device.Prepare(100, nil))
	g.hold(t, s.stream)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 3 {
			var streams []*core.Stream
			for range 100 {
				stream, err := s.device.NewStream(nil)
				streams = append(streams, stream)
				assert.NoError(t, err)
			}
			for _, stream := range streams {
				assert.NoError(t, stream.Close())
			}
		}
	}()
	select {
	case <-done:
	case <-promptly(t).Done():
		t.Error("making streams has waited for the kernel")
	}
	g.open()
	<-done
	require.ErrorIs(t, s.device.Prepare(-1, nil), core.ErrRange)
}

func TestABurstOfStreamsIsMadeInOneStep(t *testing.T) {
	needSim(t)
	r := newRig(t)
	g, before := newGate(t, r), sim.Calls("cuStreamCreateWithPriority")
	g.hold(t, r.stream)
	var group sync.WaitGroup
	var made atomic.Int32
	streams := make([]*core.Stream, 400)
	for i := range streams {
		group.Go(func() {
			var err error
			streams[i], err = r.device.NewStream(nil)
			made.Add(1)
			assert.NoError(t, err)
		})
	}
	require.Eventually(t, func() bool { return int(made.Load())+goroutinesIn("Handles[...]).Take") == len(streams) }, time.Minute, time.Millisecond)
	assert.Less(t, made.Load(), int32(36), "the driver waits for the kernel")
	g.open()
	require.Eventually(t, func() bool { return made.Load() >= 36 }, time.Minute, 10*time.Microsecond)
	assert.GreaterOrEqual(t, sim.Calls("cuStreamCreateWithPriority")-before, 370, "no request starts a kernel for the next stall to wait for")
	group.Wait()
	for _, s := range streams {
		require.NoError(t, s.Close())
	}
}

func TestAHandleIsReusedOnlyWhenItIsIdleAndOurs(t *testing.T) {
	r := newRig(t)
	handleOf := func(s *core.Stream) (handle cuda.Stream) {
		require.NoError(t, s.Do(func(w core.Work) error { handle = w.Handle(); return nil }))
		return handle
	}
	reused := func(options *core.StreamOptions, use func(*core.Stream)) bool {
		s := must(r.device.NewStream(nil))(t)
		handle := handleOf(s)
		use(s)
		require.NoError(t, s.Close())
		return handleOf(keep(r.device.NewStream(options))(t)) == handle
	}
	idle := func(s *core.Stream) { wait(t, s) }
	assert.True(t, reused(nil, idle))
	assert.False(t, reused(&core.StreamOptions{Priority: -1}, idle))
	assert.False(t, reused(nil, func(s *core.Stream) { s.Handle(); idle(s) }))
	assert.False(t, reused(nil, func(s *core.Stream) { keep(s.Capture(func() error { return nil }))(t); idle(s) }))
	assert.False(t, reused(nil, func(s *core.Stream) { stall(t, s) }))
}

func TestIdleHandlesAreBounded(t *testing.T) {
	needSim(t)
	r := newRig(t)
	before := sim.Live().Streams
	streams := make([]*core.Stream, 1500)
	for i := range streams {
		streams[i] = must(r.device.NewStream(nil))(t)
	}
	for _, s := range streams {
		require.NoError(t, s.Close())
	}
	assert.LessOrEqual(t, sim.Live().Streams-before, int64(512))
}

func TestARequestsStreamInheritsTheCachedBlocksOfAFinishedOne(t *testing.T) {
	s := newService(t)
	require.NoError(t, s.device.Sync(t.Context()), "so that no handle comes back halfway")
	busy := must(s.device.NewStream(nil))(t)
	cycle(t, s.cache, busy, 1)
	before := s.cache.Stats()
	s.serve(t, 50)
	assert.Equal(t, before.Misses+1, s.cache.Stats().Misses)
	require.NoError(t, errors.Join(busy.Close(), s.cache.Flush(), s.device.Sync(t.Context())))
	assert.Zero(t, must(s.pool.Stats())(t).Used-s.weights.Size())
}

func TestAnAllocationThatWouldFailWaitsForFreesThatWerePutOff(t *testing.T) {
	r := newRig(t)
	limited, user := core.NewLimitResource(r.pool, 100), keep(r.device.NewStream(nil))(t)
	b, resume := must(core.Alloc[byte](limited, r.stream, 100))(t), stall(t, user)
	require.NoError(t, errors.Join(b.Fill(user, 1), b.Close()))
	require.ErrorIs(t, errOf(core.Alloc[byte](limited, r.stream, 100)), cuda.ErrOutOfMemory, "but not for ever")

	result := make(chan error)
	go func() {
		for { // on a slow machine the free may take more than one call's patience
			if next, err := core.Alloc[byte](limited, r.stream, 100); !errors.Is(err, cuda.ErrOutOfMemory) {
				result <- errors.Join(err, next.Close())
				return
			}
		}
	}()
	require.Eventually(t, func() bool { return goroutinesIn("AwaitFree") == 1 }, time.Minute, time.Millisecond)
	resume()
	require.NoError(t, <-result)
}

func TestTheContextFormsEndBehindAStall(t *testing.T) {
	r := newRig(t)
	b, pinned := upload(t, r.pool, r.stream, []byte{1}), upload(t, r.device.PlainResource(core.PinnedMemory), r.stream, []byte{2})
	resume, out := stall(t, r.stream), new(bytes.Buffer)
	require.ErrorIs(t, errOf(b.UploadFromContext(expiring(t), r.stream, strings.NewReader("x"))), context.DeadlineExceeded)
	require.ErrorIs(t, errOf(b.DownloadToContext(expiring(t), r.stream, out)), context.DeadlineExceeded)
	require.ErrorIs(t, pinned.WithHostContext(expiring(t), func([]byte) error { return errAborted }), context.DeadlineExceeded)
	resume()
	must(b.DownloadToContext(t.Context(), r.stream, out))(t)
	assert.Equal(t, []byte{1}, out.Bytes())

	large := keep(core.Alloc[byte](r.pool, r.stream, stagedSize))(t)
	ctx, cancel := context.WithCancel(t.Context())
	n, err := large.DownloadToContext(ctx, r.stream, writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil }))
	require.ErrorIs(t, err, context.Canceled)
	assert.Less(t, n, int64(stagedSize))
}
