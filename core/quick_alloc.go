package core

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cudagen/cudagen/generated/cuda"
)

// stock is what a stream keeps in hand so that Alloc and Close, from a Pool or a Cache, take one lock each and touch no
// other counter. An atomic operation costs as much as a quarter of a call into C, and the general path makes ten.
//
// The quick path only ever tries the lock, and leaves anything unusual to the general one. A capture takes the lock to begin.
type stock struct {
	sync.Mutex
	closed  bool
	blocks  []*block // without an allocation, each still a holder of the stream
	pool    *Pool    // the one that the stream has a lease on
	leased  int      // holds on pool that no allocation is using
	shelves []*shelf
	room    [maxStock]*block // backs blocks, since a small array on the heap would share its cache line with other streams'
}

const maxStock = 64

// quickAlloc returns nil and no error to leave an allocation to the general path.
func (s *Stream) quickAlloc(resource MemoryResource, size uint64) (b *block, err error) {
	k := &s.stock
	if !k.TryLock() {
		return nil, nil
	}
	if last := len(k.blocks) - 1; last >= 0 && s.capture.Load() == nil {
		var ptr cuda.DevicePtr
		b = k.blocks[last]
		switch r := resource.(type) {
		case *Cache:
			if sh := k.shelfOf(r); sh != nil && size-1 < r.maxBlock {
				ptr, b.Free, b.pool, b.cache = sh.take(size), r.freeFunc, r.pool, r
			}
		case *Pool:
			if r == k.pool && k.leased > 0 && size > 0 && !s.exposed.Load() {
				if ptr, err = cuda.MemAllocFromPoolAsync(size, r.handle, s.handle); err == nil {
					b.Free, b.pool, b.cache = r.freeFunc, r, nil
					k.leased--
				}
			}
		}
		if ptr != 0 && err == nil {
			k.blocks = k.blocks[:last]
			k.Unlock()
			b.Ptr, b.Kind, b.size = ptr, b.pool.kind, size
			return b, nil
		}
	}
	k.Unlock()
	if _, err = settled(err); err == nil || errors.Is(err, cuda.ErrOutOfMemory) {
		return nil, nil
	}
	return nil, errAllocating(size, resource.(*Pool).kind, err)
}

// quickFree frees a direct block that only its home stream has used, and keeps the block in stock.
// It reports false to leave that to the general path, with the error of an attempt that failed.
func (s *Stream) quickFree(b *block) (freed bool, err error) {
	k := &s.stock
	if !k.TryLock() {
		return false, nil
	}
	switch {
	case k.closed || len(k.blocks) == maxStock:
	case b.cache != nil:
		if sh := k.shelfOf(b.cache); sh != nil && b.size <= b.cache.maxBlock {
			freed = sh.put(b.Ptr, b.size)
		}
	case s.legacy || s.exposed.Load() || s.capture.Load() != nil || k.leased == maxStock:
	case k.pool == b.pool || k.pool == nil && b.pool.lease(s):
		if err = cuda.MemFreeAsync(b.Ptr, s.handle); err == nil {
			freed = true
			k.leased++
		} else {
			_, err = settled(err)
		}
	}
	if freed {
		k.blocks = append(k.room[:len(k.blocks)], b)
	}
	k.Unlock()
	return freed, err
}

// lease makes the pool that of a stream's stock, whose lock is held, unless the pool is closed.
func (p *Pool) lease(s *Stream) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.closed() {
		return false
	}
	p.lessees[s], s.stock.pool = struct{}{}, p
	return true
}

// endLease gives back the stream's holds on a pool.
func (s *Stream) endLease(p *Pool) (err error) {
	k, leased := &s.stock, 0
	k.Lock()
	if p != nil && k.pool == p {
		p.mu.Lock()
		delete(p.lessees, s)
		p.mu.Unlock()
		leased, k.pool, k.leased = k.leased, nil, 0
	}
	k.Unlock()
	for range leased {
		err = errors.Join(err, p.release())
	}
	return err
}

// endLeases is for a pool that has been marked closed.
func (p *Pool) endLeases() (err error) {
	p.mu.Lock()
	lessees := slices.Collect(maps.Keys(p.lessees))
	p.mu.Unlock()
	for _, s := range lessees {
		err = errors.Join(err, s.endLease(p))
	}
	return err
}

// closeStock gives up all that a stream, which the caller holds, has in stock.
func (s *Stream) closeStock() error {
	k := &s.stock
	k.Lock()
	blocks, pool, shelves := k.blocks, k.pool, slices.Clone(k.shelves)
	k.closed, k.blocks = true, nil
	k.Unlock()
	err := s.endLease(pool)
	for _, sh := range shelves {
		err = errors.Join(err, sh.flush(shelfItself))
	}
	for _, b := range blocks {
		b.recycle()
		s.drop()
	}
	return err
}
