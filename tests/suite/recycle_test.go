//go:build linux || windows

package suite

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func TestAStreamThatHasUsedAPoolDoesNotKeepItAlive(t *testing.T) {
	needSim(t)
	r := newRig(t)
	before := sim.Live()
	for range 3 {
		pool := must(r.device.NewPool(capped(core.DeviceMemory, 32<<20)))(t)
		cycle(t, pool, r.stream, 10)
		sim.StartTrace()
		cycle(t, pool, r.stream, 10)
		assert.Equal(t, []string{"cuMemAllocFromPoolAsync", "cuMemFreeAsync"}, sim.StopTrace())
		require.NoError(t, pool.Close())
		require.ErrorIs(t, errOf(core.Alloc[byte](pool, r.stream, 10)), core.ErrClosed)
		assert.Equal(t, before.Pools, sim.Live().Pools)
	}
	cycle(t, r.pool, r.stream, 10)
	require.NoError(t, r.stream.Close())
	require.ErrorIs(t, errOf(core.Alloc[byte](r.pool, r.stream, 10)), core.ErrClosed)
}

func TestAClosedBufferDoesNotReachItsSuccessor(t *testing.T) {
	r := newRig(t)
	for _, resource := range []core.MemoryResource{r.pool, keep(core.NewCache(r.pool, nil))(t)} {
		for range 3 {
			old := upload(t, resource, r.stream, sequence(1, 10))
			require.NoError(t, old.Close())
			b := upload(t, resource, r.stream, sequence(2, 10))
			require.ErrorIs(t, old.Fill(r.stream, 0), core.ErrClosed)
			require.NoError(t, old.Close())
			assert.Equal(t, sequence(2, 10), download(t, r.stream, b))
		}
	}
}

func TestAllocationsRaceTheCloseOfWhatTheyUse(t *testing.T) {
	r := newRig(t)
	for round := range 100 {
		s, pool := must(r.device.NewStream(nil))(t), must(r.device.NewPool(capped(core.DeviceMemory, 32<<20)))(t)
		cache := must(core.NewCache(pool, nil))(t)
		var started, done sync.WaitGroup
		for _, resource := range []core.MemoryResource{pool, pool, cache, cache} {
			started.Add(1)
			done.Go(func() {
				ready := sync.OnceFunc(started.Done)
				defer ready()
				for i := 0; ; i++ {
					b, err := core.Alloc[byte](resource, s, 10)
					if err = errors.Join(err, b.Close()); err != nil {
						assert.ErrorIs(t, err, core.ErrClosed)
						return
					} else if i == 3 {
						ready()
					}
					runtime.Gosched()
				}
			})
		}
		started.Wait()
		closers := []func() error{s.Close, pool.Close, cache.Close}
		err := errors.Join(closers[round%3](), closers[(round+1)%3](), closers[(round+2)%3]())
		done.Wait()
		require.NoError(t, err)
	}
}
