package core

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/memory/freelist"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Cache is a [MemoryResource] that keeps freed blocks of a device pool for the stream that freed them, which can reuse
// them at once with no driver call. Streams do not contend for it. The blocks of a closed stream pass to a later one,
// once its work has finished.
//
// It passes an allocation straight to the pool during a capture, on a stream from [Device.WrapStream], and if the pool is shared.
type Cache struct {
	pool     *Pool
	maxBlock uint64
	freeFunc func(*Stream, cuda.DevicePtr, uint64) error
	closed   atomic.Bool

	_ [64]byte // a hit reads the fields above, and must not share their cache line with what a miss writes

	budget    freelist.Budget
	live      atomic.Int64  // bytes, besides those that lists count
	hits      atomic.Uint64 // likewise
	misses    atomic.Uint64
	overflows atomic.Uint64
	users     atomic.Int32 // streams that have a list, and have not finished

	mu    sync.Mutex // guards lists
	lists map[*freeList]struct{}
}

// CacheOptions bounds a cache.
type CacheOptions struct {
	MaxBytes     uint64 // how much it keeps, over all streams; by default 32 MiB
	MaxBlockSize uint64 // the largest allocation that it keeps; by default 1 MiB
}

// CacheStats describes a cache. Sizes are rounded up as blocks are: to 512 bytes, and above 4 KiB by at most an eighth.
type CacheStats struct {
	Live   uint64 // bytes in buffers that are open
	Cached uint64 // bytes kept for reuse
	Hits   uint64 // allocations that made no driver call
	Misses uint64
}

// NewCache makes a cache over a pool of device memory. The host could write to a reused pinned block while a copy still read it.
func NewCache(pool *Pool, options *CacheOptions) (*Cache, error) {
	if err := pool.use(); err != nil {
		return nil, err
	}
	defer pool.drop()
	if pool.kind != DeviceMemory {
		return nil, errorf(ErrArgument, "a cache serves only device memory; use the %v pool itself", pool.kind)
	}
	o := orDefault(options)
	c := &Cache{pool: pool, budget: freelist.Budget{Max: cmp.Or(o.MaxBytes, 32<<20)}, lists: map[*freeList]struct{}{}}
	if !pool.shared() {
		c.maxBlock = min(cmp.Or(o.MaxBlockSize, 1<<20), c.budget.Max, 1<<48)
	}
	c.freeFunc = c.free
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.refs.Closed() {
		return nil, errClosed("pool")
	}
	pool.caches = append(pool.caches, c)
	track(CacheObject, pool.device, c.closed.Load)
	return c, nil
}

func (p *Pool) openCaches() []*Cache {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.caches)
}

func (p *Pool) flushCaches() (err error) {
	for _, c := range p.openCaches() {
		err = errors.Join(err, c.flush(everything))
	}
	return err
}

func (c *Cache) check() error {
	if c == nil || c.pool == nil {
		return errNil("cache")
	}
	if c.closed.Load() {
		return errClosed("cache")
	}
	return nil
}

// Allocate implements [MemoryResource].
func (c *Cache) Allocate(s *Stream, size uint64) (Allocation, error) {
	if err := c.check(); err != nil {
		return Allocation{}, err
	}
	if size-1 < c.maxBlock && s != nil {
		_, size = freelist.Class(size)
		if b := s.take(c, size); b != nil {
			defer b.recycle()
			return b.Allocation, nil
		}
	}
	a, err := c.pool.Allocate(s, size)
	if err != nil || size == 0 {
		return a, err
	}
	c.misses.Add(1)
	c.live.Add(int64(size))
	if a.capture != nil {
		return afterFree(a, func() { c.live.Add(-int64(size)) }), nil
	}
	a.Free = c.freeFunc
	return a, nil
}

func (c *Cache) free(s *Stream, ptr cuda.DevicePtr, size uint64) error {
	const sweepEvery = 256
	full := false
	if size <= c.maxBlock && s != nil {
		b := spareBlocks.Get().(*block)
		b.Allocation, b.device, b.direct, b.cache = Allocation{Ptr: ptr, Free: c.freeFunc, pool: c.pool}, c.pool.device, true, c
		if _, size = freelist.Class(size); s.put(b, size) {
			return nil
		}
		b.recycle()
		full = s.lists != nil
	}
	c.live.Add(-int64(size))
	err := c.pool.free(s, ptr, size)
	// A full cache makes room by dropping the sizes that nobody has asked for since the last time it did.
	if full && c.overflows.Add(1)%sweepEvery == 0 {
		err = errors.Join(err, c.flush(idleBins))
	}
	return err
}

func (c *Cache) allLists() []*freeList {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.lists))
}

func (c *Cache) flush(what sweep) (err error) {
	for _, list := range c.allLists() {
		err = errors.Join(err, list.flush(what))
	}
	return err
}

// Stats returns the cache's figures. While other goroutines allocate, they are not all from one instant.
func (c *Cache) Stats() (stats CacheStats) {
	if c == nil {
		return stats
	}
	var live int64
	for _, list := range c.allLists() {
		list.owner.mu.Lock()
		live, stats.Cached, stats.Hits = live+list.Live, stats.Cached+list.Cached, stats.Hits+list.Hits
		list.owner.mu.Unlock()
	}
	stats.Live, stats.Hits, stats.Misses = uint64(max(live+c.live.Load(), 0)), stats.Hits+c.hits.Load(), c.misses.Load()
	return stats
}

// Flush gives every block that the cache keeps back to the pool, in the order of its stream.
// [Pool.Trim] does that too, and so does closing the last stream that uses the cache.
func (c *Cache) Flush() error {
	if err := c.check(); err != nil {
		return err
	}
	return c.flush(everything)
}

// Close flushes the cache, and leaves its pool open. Its buffers stay usable, and go back to the pool when they are closed.
func (c *Cache) Close() error {
	if c == nil || c.pool == nil || c.closed.Swap(true) {
		return nil
	}
	c.pool.mu.Lock()
	c.pool.caches = slices.DeleteFunc(c.pool.caches, func(other *Cache) bool { return other == c })
	c.pool.mu.Unlock()
	return c.flush(listItself)
}
