package core

import (
	"errors"
	"slices"

	"github.com/cudagen/cudagen/core/internal/freelist"
	"github.com/cudagen/cudagen/generated/cuda"
)

// freeList is what one cache keeps for one stream. It lives in the Stream's allocation cache, whose lock guards it, and is never found by
// the raw handle, which the driver recycles.
//
// A block is put there once its every use is ordered before what is submitted to the stream next. That also holds during a capture:
// no graph uses the block, or it would not be free, and nothing is taken until the capture ends.
type freeList struct {
	freelist.List[cuda.DevicePtr]
	cache  *Cache
	stream *Stream

	_ [48]byte // fills two cache lines, so that lists share none
}

// listOf returns the list of a cache, or nil. The lock is held.
func (k *allocCache) listOf(c *Cache) *freeList {
	for _, list := range k.lists {
		if list.cache == c {
			return list
		}
	}
	return nil
}

func (s *Stream) take(c *Cache, size uint64) cuda.DevicePtr {
	s.allocs.Lock()
	defer s.allocs.Unlock()
	if list := s.allocs.listOf(c); list != nil && s.capture.Load() == nil {
		return list.Take(size)
	}
	return 0
}

func (s *Stream) put(c *Cache, ptr cuda.DevicePtr, size uint64) (kept, full bool) {
	s.allocs.Lock()
	defer s.allocs.Unlock()
	list := s.allocs.listOf(c)
	if list == nil {
		if list = s.addList(c); list == nil {
			return false, false
		}
	}
	kept = list.Put(ptr, size)
	return kept, !kept
}

func (s *Stream) addList(c *Cache) *freeList {
	if s.device == nil || s.foreign || s.refs.Closed() || !s.device.is(c.pool.device) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		return nil
	}
	list := &freeList{cache: c, stream: s}
	list.Budget = &c.budget
	c.lists[list], s.allocs.lists = struct{}{}, append(s.allocs.lists, list)
	return list
}

// sweep is how much of a list to give up.
type sweep int

const (
	idleBins sweep = iota
	everything
	listItself
)

func (list *freeList) flush(what sweep) (err error) {
	c, s := list.cache, list.stream
	s.allocs.Lock()
	spilled := list.Spill(what != idleBins)
	if what == listItself {
		s.allocs.lists = slices.DeleteFunc(s.allocs.lists, func(other *freeList) bool { return other == list })
		c.mu.Lock()
		delete(c.lists, list)
		c.mu.Unlock()
		c.live.Add(list.Live)
		c.hits.Add(list.Hits)
		list.Live, list.Hits = 0, 0
	}
	if len(spilled) == 0 {
		s.allocs.Unlock()
		return nil
	}
	s.refs.Retain() // it is alive: closing it empties its lists before it lets go
	s.allocs.Unlock()

	for _, b := range spilled {
		for _, ptr := range b.Blocks {
			if failed := c.pool.free(s, ptr, b.Size); err == nil {
				err = failed
			}
		}
	}
	return errors.Join(err, s.release())
}
