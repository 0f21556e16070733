//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// streamsBehind returns streams that wait for one that is stalled, which takes no thread for each.
func streamsBehind(t *testing.T, stalled *core.Stream, n int) []*core.Stream {
	t.Helper()
	streams := make([]*core.Stream, n)
	for i := range streams {
		streams[i] = keep(stalled.Device().NewStream(nil))(t)
		require.NoError(t, streams[i].WaitStream(stalled))
	}
	return streams
}

func TestEveryKindOfWaitParksItsGoroutineAndHoldsNothingElseUp(t *testing.T) {
	r := newRig(t)
	const each = 30
	free, event := keep(r.device.NewStream(nil))(t), keep(r.device.NewEvent(nil))(t)
	data := noise(1, stagedSize)
	large := upload(t, r.pool, free, data)
	type work struct {
		s            *core.Stream
		small, large core.Buffer[byte]
		pinned       core.Buffer[byte]
	}
	waits := []func(w work) error{
		func(w work) error { return w.s.Sync(context.Background()) },
		func(w work) error { return w.s.Sync(t.Context()) },
		func(work) error { return event.Sync(context.Background()) },
		func(work) error { return r.device.Sync(context.Background()) },
		func(w work) error { return w.small.Download(w.s, make([]byte, w.small.Len())) },
		func(w work) error { return w.large.Upload(w.s, data[:w.large.Len()]) },
		func(w work) error { return w.pinned.WithHost(func([]byte) error { return nil }) },
		func(w work) error {
			return errOf(w.small.DownloadTo(w.s, writerFunc(func(p []byte) (int, error) { return len(p), nil })))
		},
	}
	all := make([]work, each*len(waits))
	pinned := upload(t, r.device.PlainResource(core.PinnedMemory), r.stream, []byte{1})
	for i := range all {
		s := keep(r.device.NewStream(nil))(t)
		all[i] = work{s: s, pinned: pinned, large: keep(core.Alloc[byte](r.pool, s, 1<<20+1))(t)}
		all[i].small = must(all[i].large.Slice(0, 256<<10))(t)
	}
	resume := stall(t, r.stream)
	require.NoError(t, event.Record(r.stream))
	threads := pprof.Lookup("threadcreate").Count()
	var group sync.WaitGroup
	defer group.Wait()
	defer resume()
	for i, w := range all {
		require.NoError(t, w.s.WaitEvent(event))
		group.Go(func() { assert.NoError(t, waits[i%len(waits)](w)) })
	}
	for _, w := range all[:each] {
		group.Go(func() { assert.NoError(t, waits[4](w)) })
	}
	awaitParked(t, len(all)+each)
	assert.Less(t, pprof.Lookup("threadcreate").Count()-threads, 48)

	sameBytes(t, data, download(t, free, large))
	sameBytes(t, data[:100], download(t, free, must(large.Slice(0, 100))(t)))
	keep(all[0].s.Capture(func() error { return nil }))(t) // which a lock held across a wait would hold up
	require.NoError(t, r.device.Err())
}

func TestAWaitNeverBlocksInTheDriver(t *testing.T) {
	needSim(t)
	r := newRig(t)
	b := upload(t, r.pool, r.stream, sequence(0, 10))
	require.NoError(t, must(core.Alloc[byte](r.pool, r.stream, 1))(t).Close())
	resume := stall(t, r.stream)
	sim.StartTrace()
	var group sync.WaitGroup
	group.Go(func() { assert.NoError(t, r.stream.Sync(context.Background())) })
	group.Go(func() { assert.NoError(t, b.Download(r.stream, make([]uint32, 10))) })
	awaitParked(t, 2)
	for _, symbol := range sim.StopTrace() {
		require.NotContains(t, symbol, "Synchronize")
		require.NotContains(t, symbol, "Memcpy", "behind a stall, a copy would block a hardware queue that other streams share")
	}
	synchronized := sim.Calls("cuEventSynchronize")
	resume()
	group.Wait()
	assert.Greater(t, sim.Calls("cuEventSynchronize"), synchronized, "which tells the pool of the free")

	wait(t, r.stream)
	synchronized, calls := sim.Calls("cuEventSynchronize"), sim.TotalCalls()
	time.Sleep(5 * time.Millisecond)
	assert.Equal(t, calls, sim.TotalCalls(), "the poller runs only while someone waits")
	wait(t, r.stream)
	assert.Equal(t, synchronized, sim.Calls("cuEventSynchronize"), "there is no free to tell of")
}

func TestABatchOrdersEachStreamOnceAndABufferFreesInLinearCalls(t *testing.T) {
	needSim(t)
	r := newRig(t)
	copies := make([]core.Copy[byte], 500)
	for i := range copies {
		copies[i].Dst, copies[i].Src = keep(core.Alloc[byte](r.pool, r.stream, 1))(t), keep(core.Alloc[byte](r.pool, r.stream, 1))(t)
	}
	before := sim.Calls("cuStreamWaitEvent")
	require.NoError(t, core.CopyBatch(keep(r.device.NewStream(nil))(t), copies))
	assert.Equal(t, 1, sim.Calls("cuStreamWaitEvent")-before)

	b := upload(t, r.pool, r.stream, []uint32{0})
	gate := keep(r.device.NewStream(nil))(t)
	resume := stall(t, gate)
	for _, s := range streamsBehind(t, gate, 300) {
		require.NoError(t, b.Fill(s, 1))
	}
	before = sim.TotalCalls()
	require.NoError(t, b.Close())
	assert.Less(t, sim.TotalCalls()-before, 300*15)
	next := keep(core.Alloc[uint32](r.pool, r.stream, 1))(t)
	require.NoError(t, next.Fill(r.stream, 2))
	resume()
	require.NoError(t, r.device.Sync(t.Context()))
	assert.Equal(t, []uint32{2}, download(t, r.stream, next))
}

func TestAPoolAmongManyStreamsSearchesOnlyWhereThatSavesMemory(t *testing.T) {
	r := newRig(t)
	needVersion(t, 12020)
	pool := keep(r.device.NewPool(capped(core.DeviceMemory, 64<<20)))(t)
	settings, streams := must(pool.Settings())(t), streamsBehind(t, r.stream, 80)
	for _, size := range []int{48 << 20, 1<<20 - 1} { // more in all than the cap, and no free is waited for
		for _, s := range streams {
			require.NoError(t, must(core.Alloc[byte](pool, s, size))(t).Close())
			require.NoError(t, r.device.Do(func() error {
				for errors.Is(cuda.StreamQuery(s.Handle()), cuda.ErrNotReady) {
					runtime.Gosched()
				}
				return nil
			}))
		}
	}
	assert.Zero(t, must(cuda.MemPoolGetAttribute(pool.Handle(), cuda.MemPoolAttrReuseAllowOpportunistic))(t))
	assert.Equal(t, settings, must(pool.Settings())(t))

	for _, s := range streams[:10] {
		require.NoError(t, must(core.Alloc[byte](r.pool, s, 48<<20))(t).Close())
		require.Eventually(t, func() bool { return cuda.StreamQuery(s.Handle()) == nil }, time.Minute, time.Millisecond)
	}
	assert.EqualValues(t, 64<<20, must(r.pool.Stats())(t).ReservedPeak)

	if sim != nil {
		wrapped := core.NewStatsResource(pool) // the quick path would take the one failure, and try again
		sim.Fail(simdriver.Fault{Nth: 1, Symbol: "cuMemAllocFromPoolAsync", Code: int(cuda.ErrOutOfMemory)})
		sim.StartTrace()
		keep(core.Alloc[byte](wrapped, r.stream, 1))(t)
		assert.Contains(t, sim.StopTrace(), "cuMemPoolSetAttribute", "a small allocation searches before it fails")
	}
}

func TestConcurrentChangesToAPoolAreAllKept(t *testing.T) {
	r := newRig(t)
	wrapped := keep(r.device.WrapPool(r.pool.Handle(), core.DeviceMemory))(t)
	require.NoError(t, r.pool.Configure(func(s *core.PoolSettings) { s.ReleaseThreshold = 0 }))
	var group sync.WaitGroup
	for i := range 64 {
		group.Go(func() {
			assert.NoError(t, []*core.Pool{r.pool, wrapped}[i%2].Configure(func(s *core.PoolSettings) {
				runtime.Gosched()
				s.ReleaseThreshold++
			}))
		})
	}
	group.Wait()
	assert.EqualValues(t, 64, must(r.pool.Settings())(t).ReleaseThreshold)
}

func TestUploadsBehindAStallLeavePinnedMemoryForOtherStreams(t *testing.T) {
	r := newRig(t)
	data, free := noise(1, 1<<20), keep(r.device.NewStream(nil))(t)
	b, other := upload(t, r.pool, r.stream, data), upload(t, r.pool, free, data)
	download(t, free, other)
	resume := stall(t, r.stream)
	result := inBackground(t, func(context.Context) (err error) {
		for i := 0; i < maxStaging/b.Len() && err == nil; i++ {
			err = b.Upload(r.stream, make([]byte, b.Len()))
		}
		return err
	})
	data = noise(2, 100)
	other = must(other.Slice(0, len(data)))(t)
	require.NoError(t, other.Upload(free, data))
	sameBytes(t, data, download(t, free, other))
	resume()
	require.NoError(t, <-result)
}
