package core

import (
	"errors"
	"slices"
	"sync"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory/freelist"
)

// freeLists is what the caches keep for one stream. A block is put there once its every use is ordered before what is submitted to
// the stream next. When the stream has been closed and has finished, the lists pass to the next one that gets its handle, so that
// a request with a stream of its own has hits too. The last stream that uses a cache empties it, so dead ones strand nothing.
type freeLists struct {
	mu     sync.Mutex // guards the rest, and the lists
	open   *Stream    // nil once it is closed
	stream *Stream    // the same, but it stays until the next
	busy   bool       // it has not finished, and counts among the users of each list's cache
	lists  []*freeList

	_ [64]byte // keeps the next stream's lock off this one's cache line
}

// freeList is what one cache keeps for one stream.
type freeList struct {
	freelist.List[*block]
	cache *Cache
	owner *freeLists

	_ [48]byte // fills two cache lines, so that lists share none
}

func (k *freeLists) of(c *Cache) *freeList {
	for _, list := range k.lists {
		if list.cache == c {
			return list
		}
	}
	return nil
}

// take returns a cached block, or nil. A graph must not be given one, whoever is capturing it.
func (s *Stream) take(c *Cache, size uint64) (b *block) {
	k := s.lists
	if k == nil || s.record.Exposed() && s.mayBeCaptured() {
		return nil
	}
	k.mu.Lock()
	if list := k.of(c); list != nil && k.open == s && size-1 < c.maxBlock && s.capture.Load() == nil {
		b = list.Take(size)
	}
	k.mu.Unlock()
	return b
}

func (s *Stream) mayBeCaptured() bool {
	s.record.Lock()
	defer s.record.Unlock()
	if s.closed.Load() {
		return true
	}
	capturing, err := s.record.Capturing()
	driver.Warn(err)
	return capturing || err != nil
}

// put keeps a cache's block, if there is room.
func (s *Stream) put(b *block, size uint64) (kept bool) {
	k, c := s.lists, b.cache
	if k == nil || size > c.maxBlock {
		return false
	}
	k.mu.Lock()
	if k.open == s {
		list := k.of(c)
		if list == nil {
			list = k.add(c)
		}
		kept = list != nil && list.Put(b, size)
	}
	k.mu.Unlock()
	return kept
}

func (k *freeLists) add(c *Cache) *freeList {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() || !k.open.device.is(c.pool.device) {
		return nil
	}
	list := &freeList{List: freelist.List[*block]{Budget: &c.budget}, cache: c, owner: k}
	c.lists[list], k.lists = struct{}{}, append(k.lists, list)
	c.users.Add(1)
	return list
}

// attach gives the lists to a new stream.
func (k *freeLists) attach(s *Stream) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.open, k.stream, k.busy = s, s, true
	for _, list := range k.lists {
		list.cache.users.Add(1)
	}
}

// close is for a stream that has been closed, and detach for one that has finished too.
func (k *freeLists) close() error {
	return k.empty(func() { k.open = nil }, func(c *Cache) bool { return c.users.Load() == 1 })
}

func (k *freeLists) detach() error {
	return k.empty(func() { k.busy = false }, func(c *Cache) bool { return c.users.Add(-1) == 0 })
}

// empty makes a change, and then flushes the caches that the stream is the last user of.
func (k *freeLists) empty(change func(), last func(*Cache) bool) (err error) {
	if k == nil {
		return nil
	}
	var caches []*Cache
	k.mu.Lock()
	change()
	for _, list := range k.lists {
		if last(list.cache) {
			caches = append(caches, list.cache)
		}
	}
	k.mu.Unlock()
	for _, c := range caches {
		err = errors.Join(err, c.flush(listItself))
	}
	return err
}

// flush is for lists that no stream will get.
func (k *freeLists) flush() (err error) {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	lists := slices.Clone(k.lists)
	k.mu.Unlock()
	for _, list := range lists {
		err = errors.Join(err, list.flush(listItself))
	}
	return err
}

// sweep is how much of a list to give up.
type sweep int

const (
	idleBins sweep = iota
	everything
	listItself
)

func (list *freeList) flush(what sweep) (err error) {
	c, k := list.cache, list.owner
	k.mu.Lock()
	s, spilled := k.stream, list.Spill(what != idleBins)
	if i := slices.Index(k.lists, list); i >= 0 && what == listItself {
		if k.lists = slices.Delete(k.lists, i, i+1); k.busy {
			c.users.Add(-1)
		}
		c.mu.Lock()
		delete(c.lists, list)
		c.mu.Unlock()
		c.live.Add(list.Live)
		c.hits.Add(list.Hits)
		list.Live, list.Hits = 0, 0
	}
	k.mu.Unlock()
	for _, bin := range spilled {
		for _, b := range bin.Blocks {
			if failed := c.pool.free(s, b.Ptr, bin.Size); err == nil {
				err = failed
			}
			b.recycle()
		}
	}
	return err
}
