package core

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/cudagen/cudagen/generated/cuda"
)

// shelf is what one cache keeps for one stream. It lives in the Stream's stock, whose lock guards it, and is never found by the raw
// handle, which the driver recycles.
type shelf struct {
	cache  *Cache
	stream *Stream
	bins   []bin // by size class
	cached uint64
	// allowance is the part of the cache's bound that this shelf may fill without touching anything shared.
	allowance uint64
	live      int64 // bytes taken from it, less those put on it
	hits      uint64

	_ [56]byte // fills two cache lines, so that shelves share none
}

type bin struct {
	blocks []cuda.DevicePtr
	size   uint64
	asked  bool // since the last sweep
}

// classOf rounds a size up to a class: multiples of 512 up to 4 KiB, and then eight classes to each doubling.
func classOf(size uint64) (class int, rounded uint64) {
	shift := max(bits.Len64(size-1)-4, 9)
	steps := (size-1)>>shift + 1
	return (shift-9)*8 + int(steps) - 1, steps << shift
}

// shelfOf returns the shelf of a cache, or nil. The lock is held.
func (k *stock) shelfOf(c *Cache) *shelf {
	for _, sh := range k.shelves {
		if sh.cache == c {
			return sh
		}
	}
	return nil
}

// take returns a block that was freed on the stream, or 0. The lock is held, and the stream is not capturing.
func (sh *shelf) take(size uint64) (ptr cuda.DevicePtr) {
	class, size := classOf(size)
	if class >= len(sh.bins) {
		return 0
	}
	b := &sh.bins[class]
	if b.asked = true; len(b.blocks) > 0 {
		last := len(b.blocks) - 1
		ptr, b.blocks = b.blocks[last], b.blocks[:last]
		sh.cached -= size
		sh.live += int64(size)
		sh.hits++
	}
	return ptr
}

// put keeps a block whose every use is ordered before what is submitted to the stream next, unless the cache is full.
// That also holds during a capture: no graph uses the block, or it would not be free, and nothing is taken until the
// capture ends. The lock is held.
func (sh *shelf) put(ptr cuda.DevicePtr, size uint64) bool {
	class, size := classOf(size)
	if sh.cached+size > sh.allowance && !sh.grow(sh.cached+size-sh.allowance) {
		return false
	}
	if class >= len(sh.bins) {
		const atLeast = 8 // so that the bins of two shelves are never on one cache line
		sh.bins = append(sh.bins, make([]bin, class+atLeast-len(sh.bins))...)
	}
	b := &sh.bins[class]
	if b.blocks == nil {
		b.blocks, b.size = make([]cuda.DevicePtr, 0, 16), size
	}
	b.blocks = append(b.blocks, ptr)
	sh.cached += size
	sh.live -= int64(size)
	return true
}

func (s *Stream) take(c *Cache, size uint64) cuda.DevicePtr {
	s.stock.Lock()
	defer s.stock.Unlock()
	if sh := s.stock.shelfOf(c); sh != nil && s.capture.Load() == nil {
		return sh.take(size)
	}
	return 0
}

func (s *Stream) put(c *Cache, ptr cuda.DevicePtr, size uint64) (kept, full bool) {
	s.stock.Lock()
	defer s.stock.Unlock()
	sh := s.stock.shelfOf(c)
	if sh == nil {
		if sh = s.addShelf(c); sh == nil {
			return false, false
		}
	}
	kept = sh.put(ptr, size)
	return kept, !kept
}

func (s *Stream) addShelf(c *Cache) *shelf {
	if s.device == nil || s.foreign || s.life.closed() || !s.device.is(c.pool.device) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		return nil
	}
	sh := &shelf{cache: c, stream: s}
	c.shelves[sh], s.stock.shelves = struct{}{}, append(s.stock.shelves, sh)
	return sh
}

func (sh *shelf) grow(by uint64) bool {
	for c := sh.cache; ; {
		granted := c.granted.Load()
		if by > c.maxBytes-granted {
			return false
		}
		if c.granted.CompareAndSwap(granted, granted+by) {
			sh.allowance += by
			return true
		}
	}
}

// sweep is how much of a shelf to give up.
type sweep int

const (
	idleBins sweep = iota
	everything
	shelfItself
)

func (sh *shelf) flush(what sweep) (err error) {
	c, s := sh.cache, sh.stream
	var spilled []bin
	s.stock.Lock()
	for i := range sh.bins {
		b := &sh.bins[i]
		if len(b.blocks) > 0 && (what != idleBins || !b.asked) {
			spilled = append(spilled, *b)
			sh.cached -= b.size * uint64(len(b.blocks))
			b.blocks = nil
		}
		b.asked = false
	}
	c.granted.Add(sh.cached - sh.allowance)
	sh.allowance = sh.cached
	if what == shelfItself {
		s.stock.shelves = slices.DeleteFunc(s.stock.shelves, func(other *shelf) bool { return other == sh })
		c.mu.Lock()
		delete(c.shelves, sh)
		c.mu.Unlock()
		c.live.Add(sh.live)
		c.hits.Add(sh.hits)
		sh.live, sh.hits = 0, 0
	}
	if len(spilled) == 0 {
		s.stock.Unlock()
		return nil
	}
	s.life.retain() // it is alive: closing it empties its shelves before it lets go
	s.stock.Unlock()

	for _, b := range spilled {
		for _, ptr := range b.blocks {
			if failed := c.pool.free(s, ptr, b.size); err == nil {
				err = failed
			}
		}
	}
	return errors.Join(err, s.release())
}
