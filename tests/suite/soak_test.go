//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

var soakOperations = flag.Int64("soak", 30_000, "how many operations TestSoak makes")

const soakers = 64

// soak is what the goroutines of TestSoak share.
type soak struct {
	*rig
	cache      *core.Cache
	adder      adder
	operations atomic.Int64
	checks     atomic.Int64
	captures   atomic.Int64
}

// do counts the calls whose errors it joins.
func (k *soak) do(errs ...error) error {
	k.operations.Add(int64(len(errs)))
	return errors.Join(errs...)
}

// round takes the value in total through two new buffers, adds 1 on the way, and puts it back. Any lost or misordered
// operation therefore stays in total until the next check.
func (k *soak) round(random *rand.Rand, s, side *core.Stream, total core.Buffer[uint32]) error {
	resource := pick(random, []core.MemoryResource{k.cache, k.cache, k.cache, k.pool})
	padded, err1 := core.Alloc[uint32](resource, s, total.Len()+random.IntN(4000))
	decoy, err2 := core.Alloc[uint32](resource, s, 1+random.IntN(4000))
	b, _ := padded.Slice(0, total.Len())
	err := k.do(err1, err2, b.CopyFrom(s, total, nil))
	switch n := random.IntN(400); {
	case n == 0:
		graph, failed := s.Capture(func() error { return k.do(decoy.Close(), k.adder.add(s, b, 1)) })
		k.captures.Add(1)
		err = errors.Join(err, k.do(failed, graph.Launch(s), graph.Close()))
	case n < 20:
		err = errors.Join(err, k.do(side.WaitStream(s), k.adder.add(side, b, 1), s.WaitStream(side)))
	case n < 100:
		err = errors.Join(err, k.do(decoy.Fill(s, 0xdead), k.adder.add(s, b, 1)))
	default:
		err = errors.Join(err, k.do(k.adder.add(s, b, 1)))
	}
	return errors.Join(err, k.do(b.CopyTo(s, total, nil), padded.Close(), decoy.Close()))
}

func (k *soak) work(seed uint64, until int64) (err error) {
	random := rand.New(rand.NewPCG(seed, 1))
	s, err1 := k.device.NewStream(nil)
	side, err2 := k.device.NewStream(nil)
	total, err3 := core.Alloc[uint32](k.pool, s, 32)
	defer func() { err = errors.Join(err, total.Close(), side.Close(), s.Close()) }()
	first, have := uint32(seed)<<24, make([]uint32, 32)
	err = k.do(err1, err2, err3, total.Upload(s, sequence(first, 32)))
	for err == nil && k.operations.Load() < until {
		for n := 1 + random.IntN(64); n > 0 && err == nil; n-- {
			first, err = first+1, k.round(random, s, side, total)
		}
		if err = errors.Join(err, k.do(total.Download(s, have))); err == nil && !slices.Equal(have, sequence(first, 32)) {
			err = fmt.Errorf("goroutine %d has %v, and should count up from %d", seed, have, first)
		}
		k.checks.Add(1)
	}
	return err
}

func runSoak(t *testing.T, operations int64) {
	r := newUntracedRig(t) // a tracer's lock would keep the goroutines from racing
	k := &soak{rig: r, cache: keep(core.NewCache(r.pool, nil))(t), adder: newAdder(t, r.device)}
	ctx, stop := context.WithCancel(t.Context())
	var workers, background sync.WaitGroup
	background.Go(func() {
		for ctx.Err() == nil {
			runtime.GC()
		}
	})
	background.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			assert.NoError(t, errors.Join(errOf(r.pool.Stats()), r.pool.ResetPeaks(), r.pool.Trim(0)))
		}
	})
	for seed := range uint64(soakers) {
		workers.Go(func() { assert.NoError(t, k.work(seed, operations)) })
	}
	workers.Wait()
	stop()
	background.Wait()
	assert.Zero(t, k.cache.Stats().Live)
	assert.Positive(t, k.captures.Load())
	t.Logf("%d operations, %d checks of the data, %d captures", k.operations.Load(), k.checks.Load(), k.captures.Load())
}

// footprint is what the process holds. Threads and files are counted on Linux.
type footprint struct {
	DeviceBytes, HeapBytes     int64
	Goroutines, Threads, Files int
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // which empties every sync.Pool
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func measureFootprint(t *testing.T, d *core.Device) footprint {
	time.Sleep(100 * time.Millisecond) // for threads to end
	free, total, err := d.MemoryInfo()
	require.NoError(t, err)
	threads, _ := os.ReadDir("/proc/self/task")
	files, _ := os.ReadDir("/proc/self/fd")
	return footprint{int64(total - free), liveHeap(), runtime.NumGoroutine(), len(threads), len(files)}
}

// startThreads makes the runtime start n threads. It keeps those that it has started, so only a leak then needs more.
func startThreads(n int) {
	var locked, done sync.WaitGroup
	locked.Add(n)
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

func TestSoak(t *testing.T) {
	watchDriver(t)
	d := keep(core.OpenDevice(0))(t)
	startThreads(soakers + 4*runtime.GOMAXPROCS(0))
	t.Run("warm-up", func(t *testing.T) { runSoak(t, max(*soakOperations/100, 30_000)) }) // the driver keeps what it sets up
	before := measureFootprint(t, d)
	t.Run("soak", func(t *testing.T) { runSoak(t, *soakOperations) })
	after := measureFootprint(t, d)
	t.Logf("before: %+v, after: %+v", before, after)
	var slack int64
	if onGPU {
		slack = 2 << 20 // one page: the figure includes the driver's own memory, which it takes in pages and keeps
	}
	assert.LessOrEqual(t, after.DeviceBytes, before.DeviceBytes+slack)
	assert.Less(t, after.HeapBytes, before.HeapBytes+256<<10)
	assert.LessOrEqual(t, after.Goroutines, before.Goroutines)
	assert.LessOrEqual(t, after.Threads, before.Threads)
	assert.LessOrEqual(t, after.Files, before.Files)
}
