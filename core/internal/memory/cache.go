package memory

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/memory/freelist"
)

// Cache keeps freed blocks of type B for streams of type S. Each stream has a list, so that streams share no lock.
type Cache[B any, S comparable] struct {
	MaxBlock uint64
	Free     func(s S, block B, size uint64) error // in the order of a stream, which may be closed
	Closed   atomic.Bool

	_ [64]byte // a hit reads the fields above, and must not share their cache line with what a miss writes

	Budget    freelist.Budget
	Live      atomic.Int64  // bytes, besides those that lists count
	hits      atomic.Uint64 // likewise
	overflows atomic.Uint64
	shared    atomic.Bool // it has had two lists at once

	mu    sync.Mutex // guards lists
	lists map[*list[B, S]]struct{}
}

// Lists is what the caches keep for one stream. A block is put there once its every use is ordered before what is submitted to
// the stream next. When the stream has been closed and has finished, the lists pass to the next one that gets its handle, so that
// a request with a stream of its own has hits too.
type Lists[B any, S comparable] struct {
	mu     sync.Mutex // guards the rest, and the lists
	stream S
	open   bool
	lists  []*list[B, S]

	_ [64]byte // keeps the next stream's lock off this one's cache line
}

type list[B any, S comparable] struct {
	freelist.List[B]
	cache *Cache[B, S]
	owner *Lists[B, S]

	_ [48]byte // fills two cache lines, so that lists share none
}

// Take returns one of an open stream's blocks, or the zero B.
func (k *Lists[B, S]) Take(c *Cache[B, S], s S, size uint64) (block B) {
	k.mu.Lock()
	for _, l := range k.lists {
		if l.cache == c && k.open && k.stream == s && size-1 < c.MaxBlock {
			block = l.Take(size)
		}
	}
	k.mu.Unlock()
	return block
}

// Put keeps a block for an open stream, if there is room.
func (k *Lists[B, S]) Put(c *Cache[B, S], s S, block B, size uint64) (kept bool) {
	k.mu.Lock()
	if k.open && k.stream == s && size <= c.MaxBlock {
		i := 0
		for i < len(k.lists) && k.lists[i].cache != c {
			i++
		}
		kept = (i < len(k.lists) || k.add(c)) && k.lists[i].Put(block, size)
	}
	k.mu.Unlock()
	return kept
}

func (k *Lists[B, S]) add(c *Cache[B, S]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Closed.Load() {
		return false
	}
	if len(c.lists) > 0 {
		c.shared.Store(true)
	} else {
		c.lists = map[*list[B, S]]struct{}{}
	}
	l := &list[B, S]{List: freelist.List[B]{Budget: &c.Budget}, cache: c, owner: k}
	c.lists[l], k.lists = struct{}{}, append(k.lists, l)
	return true
}

// Open gives the lists to a new stream.
func (k *Lists[B, S]) Open(s S) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stream, k.open = s, true
}

// Close ends the stream's use of the lists, which may be nil. If they are to be passed on, it empties just those of caches that
// have served one stream at a time.
func (k *Lists[B, S]) Close(passOn bool) (err error) {
	if k == nil {
		return nil
	}
	var lists []*list[B, S]
	k.mu.Lock()
	k.open = false
	for _, l := range k.lists {
		if !passOn || !l.cache.shared.Load() {
			lists = append(lists, l)
		}
	}
	k.mu.Unlock()
	for _, l := range lists {
		err = errors.Join(err, l.flush(ListsThemselves))
	}
	return err
}

// Sweep is how much of a list to give up.
type Sweep int

// The amounts.
const (
	idleBins Sweep = iota
	Blocks
	ListsThemselves
)

func (l *list[B, S]) flush(what Sweep) (err error) {
	c, k := l.cache, l.owner
	k.mu.Lock()
	s, spilled := k.stream, l.Spill(what != idleBins)
	if what == ListsThemselves {
		k.lists = slices.DeleteFunc(k.lists, func(other *list[B, S]) bool { return other == l })
		c.mu.Lock()
		delete(c.lists, l)
		c.mu.Unlock()
		c.Live.Add(l.Live)
		c.hits.Add(l.Hits)
		l.Live, l.Hits = 0, 0
	}
	k.mu.Unlock()
	for _, bin := range spilled {
		for _, block := range bin.Blocks {
			if failed := c.Free(s, block, bin.Size); err == nil {
				err = failed
			}
		}
	}
	return err
}

func (c *Cache[B, S]) allLists() []*list[B, S] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.lists))
}

// Flush sweeps every list.
func (c *Cache[B, S]) Flush(what Sweep) (err error) {
	for _, l := range c.allLists() {
		err = errors.Join(err, l.flush(what))
	}
	return err
}

// Overflowed follows a block that was not kept. Now and then it makes room, by dropping the sizes that nobody has asked for since it last did.
func (c *Cache[B, S]) Overflowed() error {
	const sweepEvery = 256
	if c.overflows.Add(1)%sweepEvery != 0 {
		return nil
	}
	return c.Flush(idleBins)
}

// Stats returns the bytes that are in use and kept, and the hits.
func (c *Cache[B, S]) Stats() (live, cached, hits uint64) {
	var taken int64
	for _, l := range c.allLists() {
		l.owner.mu.Lock()
		taken, cached, hits = taken+l.Live, cached+l.Cached, hits+l.Hits
		l.owner.mu.Unlock()
	}
	return uint64(max(taken+c.Live.Load(), 0)), cached, hits + c.hits.Load()
}
