//go:build linux || windows

package suite

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// cycle allocates and closes size bytes, and returns where they were.
func cycle(tb testing.TB, resource core.MemoryResource, s *core.Stream, size int) cuda.DevicePtr {
	tb.Helper()
	b := must(core.Alloc[byte](resource, s, size))(tb)
	ptr := b.Ptr()
	require.NoError(tb, b.Close())
	return ptr
}

func TestCacheHitMakesNoDriverCall(t *testing.T) {
	r := newRig(t)
	cache := keep(core.NewCache(r.pool, nil))(t)
	ptr := cycle(t, cache, r.stream, 1000)
	assert.Equal(t, core.CacheStats{Cached: 1024, Misses: 1}, cache.Stats())
	if sim != nil {
		sim.StartTrace()
	}
	assert.Equal(t, ptr, cycle(t, cache, r.stream, 513), "the same size class")
	keep(core.Alloc[byte](cache, r.stream, 1024))(t)
	if sim != nil {
		assert.Empty(t, sim.StopTrace())
	}
	assert.Equal(t, core.CacheStats{Live: 1024, Hits: 2, Misses: 1}, cache.Stats())
}

func TestCacheRoundsUpByAtMostAnEighth(t *testing.T) {
	r := newRig(t)
	cache := keep(core.NewCache(r.pool, nil))(t)
	for size := 1; size <= 1<<20; size += size/9 + 1 {
		b := must(core.Alloc[byte](cache, r.stream, size))(t)
		live := int(cache.Stats().Live)
		assert.GreaterOrEqual(t, live, size)
		assert.LessOrEqual(t, live, size+max(511, size/8))
		require.NoError(t, errors.Join(b.Fill(r.stream, 1), b.Close()))
	}
}

func TestCacheIsBounded(t *testing.T) {
	r := newRig(t)
	cache := keep(core.NewCache(r.pool, &core.CacheOptions{MaxBytes: 16 << 10, MaxBlockSize: 4096}))(t)
	cycle(t, cache, r.stream, 4097)
	assert.Zero(t, cache.Stats().Cached, "a block above the largest")
	var buffers []core.Buffer[byte]
	for _, s := range []*core.Stream{r.stream, keep(r.device.NewStream(nil))(t)} {
		for range 3 {
			buffers = append(buffers, must(core.Alloc[byte](cache, s, 4096))(t))
		}
	}
	for _, b := range buffers {
		require.NoError(t, b.Close())
	}
	assert.Equal(t, core.CacheStats{Cached: 16 << 10, Misses: 7}, cache.Stats())

	for range 1000 {
		cycle(t, cache, r.stream, 512)
	}
	assert.Greater(t, cache.Stats().Hits, uint64(400), "a full cache drops the sizes that are no longer asked for")
}

func TestCacheIsEmptied(t *testing.T) {
	for name, empty := range map[string]func(*rig, *core.Cache, *core.Stream) error{
		"Flush":        func(_ *rig, c *core.Cache, _ *core.Stream) error { return c.Flush() },
		"Close":        func(_ *rig, c *core.Cache, _ *core.Stream) error { return c.Close() },
		"Pool.Trim":    func(r *rig, _ *core.Cache, _ *core.Stream) error { return r.pool.Trim(0) },
		"Stream.Close": func(_ *rig, _ *core.Cache, s *core.Stream) error { return s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			cache, s := keep(core.NewCache(r.pool, nil))(t), keep(r.device.NewStream(nil))(t)
			cycle(t, cache, s, 4096)
			assert.EqualValues(t, 4096, must(r.pool.Stats())(t).Used)
			require.NoError(t, errors.Join(empty(r, cache, s), r.device.Do(cuda.CtxSynchronize)))
			assert.Equal(t, core.CacheStats{Misses: 1}, cache.Stats())
			assert.Zero(t, must(r.pool.Stats())(t).Used)
		})
	}
}

func TestBufferOutlivesItsCacheAndPool(t *testing.T) {
	r := newRig(t)
	cache := must(core.NewCache(r.pool, nil))(t)
	b := upload(t, cache, r.stream, sequence(0, 10))
	require.NoError(t, r.pool.Close())
	require.ErrorIs(t, errOf(core.Alloc[byte](cache, r.stream, 1)), core.ErrClosed)
	assert.Equal(t, sequence(0, 10), download(t, r.stream, b))
	require.NoError(t, b.Close())
	assert.Equal(t, core.CacheStats{Misses: 1}, cache.Stats())
}

func TestCacheIsBypassed(t *testing.T) {
	r := newRig(t)
	cache := keep(core.NewCache(r.pool, nil))(t)

	foreign := keep(r.device.WrapStream(keep(r.device.NewStream(nil))(t).Handle()))(t)
	cycle(t, cache, foreign, 512)
	assert.Zero(t, cache.Stats().Cached, "on a foreign stream")

	cached := cycle(t, cache, r.stream, 512)
	graph := keep(r.stream.Capture(func() error {
		assert.NotEqual(t, cached, cycle(t, cache, r.stream, 512))
		return nil
	}))(t)
	require.NoError(t, graph.Launch(r.stream))
	assert.Equal(t, core.CacheStats{Cached: 512, Misses: 3}, cache.Stats(), "during a capture")

	if runtime.GOOS == "linux" {
		options := capped(core.DeviceMemory, 32<<20)
		options.Shared = true
		overShared := keep(core.NewCache(keep(r.device.NewPool(options))(t), nil))(t)
		cycle(t, overShared, r.stream, 512)
		assert.Equal(t, core.CacheStats{Misses: 1}, overShared.Stats(), "over a shared pool")
	}
}

func TestCacheMisuse(t *testing.T) {
	r := newRig(t)
	cache, closed := keep(core.NewCache(r.pool, nil))(t), must(r.device.NewStream(nil))(t)
	require.NoError(t, closed.Close())
	require.ErrorIs(t, errOf(core.NewCache(nil, nil)), core.ErrArgument)
	require.ErrorIs(t, errOf(core.Alloc[byte](new(core.Cache), r.stream, 1)), core.ErrArgument)
	require.ErrorIs(t, errOf(cache.Allocate(nil, 1)), core.ErrArgument)
	require.ErrorIs(t, errOf(core.Alloc[byte](cache, closed, 1)), core.ErrClosed)
	assert.Zero(t, cycle(t, cache, r.stream, 0))
	require.NoError(t, cache.Close())
	require.ErrorIs(t, cache.Flush(), core.ErrClosed)

	needVersion(t, 12020)
	pinned := keep(r.device.NewPool(capped(core.PinnedMemory, 32<<20)))(t)
	require.ErrorContains(t, errOf(core.NewCache(pinned, nil)), "only device memory")
}

func TestNewStreamInheritsNoBusyBlock(t *testing.T) {
	r := newRig(t)
	cache, dying := keep(core.NewCache(r.pool, nil))(t), must(r.device.NewStream(nil))(t)
	b := must(core.Alloc[uint32](cache, dying, 256))(t)
	require.NoError(t, b.Fill(dying, 0)) // the driver may load its kernel, which waits for the device
	stallBriefly(t, dying)
	require.NoError(t, errors.Join(b.Fill(dying, 1), b.Close(), dying.Close()))

	heir := keep(r.device.NewStream(nil))(t)
	b = keep(core.Alloc[uint32](cache, heir, 256))(t)
	require.NoError(t, b.Fill(heir, 2))
	assert.Zero(t, cache.Stats().Hits)
	require.NoError(t, r.device.Do(cuda.CtxSynchronize))
	assert.EqualValues(t, 2, download(t, heir, b)[255])
}

func TestDeadStreamsStrandNothing(t *testing.T) {
	r := newRig(t)
	cache := keep(core.NewCache(r.pool, nil))(t)
	before := liveHeap()
	for i := range 10_000 {
		s := must(r.device.NewStream(nil))(t)
		cycle(t, cache, s, 256<<10) // together more than twice the pool's cap
		wait(t, s)
		require.NoError(t, s.Close())
		if i%100 == 99 { // or the heap would keep the goroutines and handles of however many were ending at once
			awaitQuiet(t)
		}
	}
	require.NoError(t, r.device.Do(cuda.CtxSynchronize))
	assert.Zero(t, cache.Stats().Cached)
	assert.Zero(t, must(r.pool.Stats())(t).Used)
	assert.Less(t, liveHeap()-before, int64(512<<10))
}

func TestCachedMemoryIsNotOutOfMemory(t *testing.T) {
	needVersion(t, 12020)
	r := newRig(t)
	cache := keep(core.NewCache(r.pool, &core.CacheOptions{MaxBytes: 1 << 30, MaxBlockSize: 1 << 30}))(t)
	for name, s := range map[string]*core.Stream{"the same stream": r.stream, "another": keep(r.device.NewStream(nil))(t)} {
		cycle(t, cache, r.stream, 512<<20)
		require.EqualValues(t, 512<<20, cache.Stats().Cached, name)
		cycle(t, cache, s, 768<<20)
		require.EqualValues(t, 768<<20, cache.Stats().Cached, name)
	}
	require.ErrorIs(t, errOf(core.Alloc[byte](cache, r.stream, 2<<30)), cuda.ErrOutOfMemory)
}
