//go:build linux || windows

package suite

import (
	"errors"
	"math"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// rawResource is an allocator of a user's own, on the bindings alone.
type rawResource struct{ device *core.Device }

func (r rawResource) Allocate(s *core.Stream, size uint64) (a core.Allocation, err error) {
	if size == 0 {
		return a, nil
	}
	a.Free = func(s *core.Stream, ptr cuda.DevicePtr, _ uint64) error {
		return r.device.Do(func() error { return cuda.MemFreeAsync(ptr, s.Handle()) })
	}
	err = r.device.Do(func() (err error) {
		a.Ptr, err = cuda.MemAllocAsync(size, s.Handle())
		return err
	})
	return a, err
}

// recordingResource is a wrapper of a user's own, which notes the stream of each free.
type recordingResource struct {
	core.MemoryResource
	frees []*core.Stream
}

func (r *recordingResource) Allocate(s *core.Stream, size uint64) (core.Allocation, error) {
	a, err := r.MemoryResource.Allocate(s, size)
	if free := a.Free; free != nil {
		a.Free = func(s *core.Stream, ptr cuda.DevicePtr, size uint64) error {
			r.frees = append(r.frees, s)
			return free(s, ptr, size)
		}
	}
	return a, err
}

func TestAUsersFreeGetsAnOpenStreamThoughItsOwnIsClosed(t *testing.T) {
	r := newRig(t)
	own := &recordingResource{MemoryResource: rawResource{r.device}}
	b := upload(t, own, r.stream, sequence(1, 8))
	require.NoError(t, errors.Join(r.stream.Close(), b.Close(), r.device.Sync(t.Context())))
	require.Len(t, own.frees, 1)
	require.NoError(t, errors.Join(own.frees[0].Close(), own.frees[0].Sync(t.Context())), "which is not the user's to close")
}

func TestWrappersCountAndLimitEveryResource(t *testing.T) {
	r := newRig(t)
	for name, inner := range map[string]core.MemoryResource{
		"pool": r.pool, "cache": keep(core.NewCache(r.pool, nil))(t), "a user's": rawResource{r.device},
		"pinned": r.device.PlainResource(core.PinnedMemory), "managed": r.device.PlainResource(core.ManagedMemory),
	} {
		t.Run(name, func(t *testing.T) {
			stats := core.NewStatsResource(core.NewLimitResource(inner, 100))
			first, second := upload(t, stats, r.stream, sequence(1, 15)), upload(t, stats, r.stream, sequence(2, 10))
			assert.Equal(t, keep(core.Alloc[byte](inner, r.stream, 1))(t).Kind(), first.Kind())
			require.NoError(t, upload(t, stats, r.stream, []byte{}).Close())
			err := errOf(core.Alloc[byte](stats, r.stream, 1))
			checkRefusals(t, []refusal{{"past the limit", err, cuda.ErrOutOfMemory, "100 in use would pass the limit of 100"}})
			require.NoError(t, errors.Join(first.Close(), first.Close()))
			upload(t, stats, r.stream, sequence(3, 5))
			assert.Equal(t, core.ResourceStats{Used: 60, UsedPeak: 100, Total: 120, Allocations: 4, Frees: 2, Failures: 1}, stats.Stats())
			stats.ResetPeaks()
			assert.Equal(t, uint64(60), stats.Stats().UsedPeak)
			assert.Equal(t, sequence(2, 10), download(t, r.stream, second))
		})
	}
}

func TestALimitHoldsAcrossGoroutines(t *testing.T) {
	r := newRig(t)
	stats := core.NewStatsResource(r.pool)
	limited := core.NewLimitResource(stats, 300)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 50 {
				b, err := core.Alloc[byte](limited, r.stream, 100)
				runtime.Gosched()
				assert.True(t, err == nil || errors.Is(err, cuda.ErrOutOfMemory), err)
				assert.NoError(t, b.Close())
			}
		})
	}
	group.Wait()
	assert.LessOrEqual(t, stats.Stats().UsedPeak, uint64(300))
	keep(core.Alloc[byte](limited, r.stream, 300))(t)
}

func TestAFailedAllocationDoesNotCountAgainstALimit(t *testing.T) {
	r := newRig(t)
	limited := core.NewLimitResource(core.NewLimitResource(r.pool, 10), 15)
	require.ErrorContains(t, errOf(core.Alloc[byte](limited, r.stream, 11)), "limit of 10")
	keep(core.Alloc[byte](limited, r.stream, 10))(t)
	require.ErrorContains(t, errOf(limited.Allocate(r.stream, math.MaxUint64)), "limit of 15")
}

func TestAUsersResourceIsFreedOnceAfterEveryUse(t *testing.T) {
	r := newRig(t)
	user, closer := keep(r.device.NewStream(nil))(t), keep(r.device.NewStream(nil))(t)
	own := &recordingResource{MemoryResource: rawResource{r.device}}
	b, out := upload(t, own, r.stream, sequence(1, 8)), upload(t, r.pool, r.stream, make([]uint32, 8))
	resume := stall(t, user)
	require.NoError(t, errors.Join(out.CopyFrom(user, b, nil), b.CloseOn(closer), b.Close()))
	require.NoError(t, keep(core.Alloc[uint32](own, closer, 8))(t).Fill(closer, 0))
	wait(t, closer)
	assert.Empty(t, own.frees)
	resume()
	assert.Equal(t, sequence(1, 8), download(t, user, out))
	require.NoError(t, r.device.Sync(t.Context()))
	require.Len(t, own.frees, 1)
}

func TestAWrappedPoolStillGivesGraphMemory(t *testing.T) {
	r := newRig(t)
	stats, out := core.NewStatsResource(&recordingResource{MemoryResource: r.pool}), upload(t, r.pool, r.stream, []byte{0})
	g := keep(r.stream.Capture(func() error {
		b := must(core.Alloc[byte](stats, r.stream, 1))(t)
		return errors.Join(b.Fill(r.stream, 5), out.CopyFrom(r.stream, b, nil), b.Close())
	}))(t)
	require.NoError(t, errors.Join(g.Launch(r.stream), g.Launch(r.stream)))
	assert.Equal(t, []byte{5}, download(t, r.stream, out))
	assert.Equal(t, core.ResourceStats{UsedPeak: 1, Total: 1, Allocations: 1, Frees: 1}, stats.Stats())
}

func TestWrappersOfNothing(t *testing.T) {
	r := newRig(t)
	var null *core.StatsResource
	null.ResetPeaks()
	assert.Zero(t, null.Stats())
	for _, resource := range []core.MemoryResource{
		null, new(core.StatsResource), core.NewStatsResource(nil), core.NewLimitResource(nil, 1), core.NewStatsResource((*core.Pool)(nil)),
	} {
		require.ErrorIs(t, errOf(core.Alloc[byte](resource, r.stream, 1)), core.ErrArgument)
	}
}

// fixedResource gives the same answer to every request.
type fixedResource core.Allocation

func (r fixedResource) Allocate(*core.Stream, uint64) (core.Allocation, error) {
	return core.Allocation(r), nil
}

func TestAnImpossibleAllocationIsRefusedAndFreed(t *testing.T) {
	r, frees := newRig(t), 0
	free := func(*core.Stream, cuda.DevicePtr, uint64) error { frees++; return nil }
	for _, resource := range []fixedResource{{Free: free}, {Ptr: 256, Kind: 9, Free: free}} {
		_, err := core.Alloc[byte](resource, r.stream, 8)
		require.ErrorIs(t, err, core.ErrArgument)
	}
	assert.Equal(t, 2, frees)
}
