package core

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/core/internal/memory/freelist"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Cache is a [MemoryResource] that keeps freed blocks of a device pool for the stream that freed them, which can reuse
// them at once with no driver call. Streams do not contend for it. Once two have used it at the same time, the blocks of a closed stream
// pass to a later one; until then they go back to the pool.
//
// It passes an allocation straight to the pool during a capture, on a stream from [Device.WrapStream], and if the pool is shared.
type Cache struct {
	pool     *Pool
	freeFunc func(*Stream, cuda.DevicePtr, uint64) error
	blocks   memory.Cache[*block, *Stream]
	misses   atomic.Uint64
}

type freeLists = memory.Lists[*block, *Stream]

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
	c := &Cache{pool: pool}
	if c.blocks.Budget.Max = cmp.Or(o.MaxBytes, 32<<20); !pool.shared() {
		c.blocks.MaxBlock = min(cmp.Or(o.MaxBlockSize, 1<<20), c.blocks.Budget.Max, 1<<48)
	}
	c.freeFunc, c.blocks.Free = c.free, func(s *Stream, b *block, size uint64) error {
		defer b.recycle()
		return pool.free(s, b.Ptr, size)
	}
	pool.mu.Lock()
	closed := pool.refs.Closed()
	if !closed {
		pool.caches = append(pool.caches, c)
	}
	if pool.mu.Unlock(); closed {
		return nil, errClosed("pool")
	}
	track(CacheObject, pool.device, c.blocks.Closed.Load)
	return c, nil
}

func (p *Pool) openCaches() []*Cache {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.caches)
}

func (p *Pool) flushCaches() (err error) {
	for _, c := range p.openCaches() {
		err = errors.Join(err, c.blocks.Flush(memory.Blocks))
	}
	return err
}

func (c *Cache) check() error {
	if c == nil || c.pool == nil {
		return errNil("cache")
	}
	if c.blocks.Closed.Load() {
		return errClosed("cache")
	}
	return nil
}

// Allocate implements [MemoryResource].
func (c *Cache) Allocate(s *Stream, size uint64) (Allocation, error) {
	if err := c.check(); err != nil {
		return Allocation{}, err
	}
	if size-1 < c.blocks.MaxBlock && s != nil {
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
	c.blocks.Live.Add(int64(size))
	if a.capture != nil {
		return afterFree(a, func() { c.blocks.Live.Add(-int64(size)) }), nil
	}
	a.Free = c.freeFunc
	return a, nil
}

// take returns a cached block, or nil. A graph must not be given one, whoever is capturing it.
func (s *Stream) take(c *Cache, size uint64) *block {
	if c == nil || s.lists == nil || s.capture.Load() != nil || s.record.Exposed() && s.record.MayBeCaptured() {
		return nil
	}
	return s.lists.Take(&c.blocks, s, size)
}

func (c *Cache) free(s *Stream, ptr cuda.DevicePtr, size uint64) (err error) {
	if size <= c.blocks.MaxBlock && s != nil {
		if _, size = freelist.Class(size); s.lists != nil && s.device.is(c.pool.device) {
			b := spareBlocks.Get().(*block)
			b.Allocation, b.device, b.direct, b.cache = Allocation{Ptr: ptr, Free: c.freeFunc, pool: c.pool}, c.pool.device, true, c
			if s.lists.Put(&c.blocks, s, b, size) {
				return nil
			}
			b.recycle()
			err = c.blocks.Overflowed()
		}
	}
	c.blocks.Live.Add(-int64(size))
	return errors.Join(err, c.pool.free(s, ptr, size))
}

// Stats returns the cache's figures. While other goroutines allocate, they are not all from one instant.
func (c *Cache) Stats() (stats CacheStats) {
	if c != nil {
		stats.Live, stats.Cached, stats.Hits = c.blocks.Stats()
		stats.Misses = c.misses.Load()
	}
	return stats
}

// Flush gives every block that the cache keeps back to the pool, in the order of its stream.
// [Pool.Trim] does that too.
func (c *Cache) Flush() error {
	if err := c.check(); err != nil {
		return err
	}
	return c.blocks.Flush(memory.Blocks)
}

// Close flushes the cache, and leaves its pool open. Its buffers stay usable, and go back to the pool when they are closed.
func (c *Cache) Close() error {
	if c == nil || c.pool == nil || c.blocks.Closed.Swap(true) {
		return nil
	}
	c.pool.mu.Lock()
	c.pool.caches = slices.DeleteFunc(c.pool.caches, func(other *Cache) bool { return other == c })
	c.pool.mu.Unlock()
	return c.blocks.Flush(memory.ListsThemselves)
}
