package core

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cudagen/cudagen/generated/cuda"
)

// allocCache is what a stream keeps in hand so that Alloc and Close, from a Pool or a Cache, take one lock each and touch no
// other counter. An atomic operation costs as much as a quarter of a call into C, and the general path makes ten:
// it is 31% slower from a pool.
//
// The quick path only ever tries the lock, and leaves anything unusual to the general one. A capture takes the lock to begin.
type allocCache struct {
	sync.Mutex // guards the rest, and the free lists
	closed     bool
	blocks     []*block // without an allocation, each still a holder of the stream
	pool       *Pool    // the one that the stream has a lease on
	leased     int      // holds on pool that no allocation is using
	lists      []*freeList
	room       [maxSpareBlocks]*block // backs blocks, since a small array on the heap would share its cache line with other streams'
}

const maxSpareBlocks = 64

// quickAlloc returns nil and no error to leave an allocation to the general path.
func (s *Stream) quickAlloc(resource MemoryResource, size uint64) (b *block, err error) {
	k := &s.allocs
	if !k.TryLock() {
		return nil, nil
	}
	if last := len(k.blocks) - 1; last >= 0 && s.capture.Load() == nil {
		var ptr cuda.DevicePtr
		b = k.blocks[last]
		switch r := resource.(type) {
		case *Cache:
			if list := k.listOf(r); list != nil && size-1 < r.maxBlock {
				ptr, b.Free, b.pool, b.cache = list.Take(size), r.freeFunc, r.pool, r
			}
		case *Pool:
			if r == k.pool && k.leased > 0 && size > 0 && !r.searchesFor(size) && !s.mayBeCapturedOutside() {
				if ptr, err = r.allocateRaw(s, size); err == nil {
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

// quickFree frees a direct block that only its allocation stream has used, and keeps the block as a spare.
// It reports false to leave that to the general path, with the error of an attempt that the driver refused. A free that failed
// otherwise counts as made, and leaves the block, with its holds, to the caller.
func (s *Stream) quickFree(b *block) (freed bool, err error) {
	k := &s.allocs
	if !k.TryLock() {
		return false, nil
	}
	switch {
	case k.closed || len(k.blocks) == maxSpareBlocks:
	case b.cache != nil:
		if list := k.listOf(b.cache); list != nil && b.size <= b.cache.maxBlock {
			freed = list.Put(b.Ptr, b.size)
		}
	case s.capture.Load() != nil || k.leased == maxSpareBlocks || s.mayBeCapturedOutside():
	case k.pool == b.pool || k.pool == nil && b.pool.lease(s):
		if err = b.pool.freeRaw(s, b.Ptr); err != nil {
			k.Unlock()
			if errors.Is(err, cuda.ErrInvalidContext) {
				return false, nil
			}
			return !refused(err), explain(err)
		}
		s.frees.Set()
		freed = true
		k.leased++
	}
	if freed {
		k.blocks = append(k.room[:len(k.blocks)], b)
	}
	k.Unlock()
	return freed, err
}

// mayBeCapturedOutside leaves the default stream, and a question that fails, to the general path.
func (s *Stream) mayBeCapturedOutside() bool {
	return s.exposed.Load() && (s.legacy || !uncaptured(s.handle))
}

func uncaptured(stream cuda.Stream) bool {
	status, err := cuda.StreamIsCapturing(stream)
	warn(err)
	return err == nil && status == cuda.StreamCaptureStatusNone
}

// allocateRaw and freeRaw pay for queueing only where there are streams enough to make a crowd.
func (p *Pool) allocateRaw(s *Stream, size uint64) (cuda.DevicePtr, error) {
	if p.selective.Load() {
		defer s.device.callers.Leave(s.device.callers.Enter())
	}
	return cuda.MemAllocFromPoolAsync(size, p.handle, s.handle)
}

func (p *Pool) freeRaw(s *Stream, ptr cuda.DevicePtr) error {
	if p.selective.Load() {
		defer s.device.callers.Leave(s.device.callers.Enter())
	}
	return cuda.MemFreeAsync(ptr, s.handle)
}

// lease makes the pool that of a stream's allocation cache, whose lock is held, unless the pool is closed.
func (p *Pool) lease(s *Stream) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refs.Closed() {
		return false
	}
	p.lessees[s], s.allocs.pool = struct{}{}, p
	return true
}

// endLease gives back the stream's holds on a pool.
func (s *Stream) endLease(p *Pool) (err error) {
	k, leased := &s.allocs, 0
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

// closeAllocCache gives up all that a stream, which the caller holds, has in its allocation cache.
func (s *Stream) closeAllocCache() error {
	k := &s.allocs
	k.Lock()
	blocks, pool, lists := k.blocks, k.pool, slices.Clone(k.lists)
	k.closed, k.blocks = true, nil
	k.Unlock()
	err := s.endLease(pool)
	for _, list := range lists {
		err = errors.Join(err, list.flush(listItself))
	}
	for _, b := range blocks {
		b.recycle()
		s.drop()
	}
	return err
}
