// Package refcount counts the holders of an object: calls in progress, and objects that depend on it. Closing only marks the
// object. Whoever lets go last after that destroys it, so a handle is never destroyed under a call.
package refcount

import (
	"math"
	"sync/atomic"
)

// Count is the holders of one object. The zero value is open, and has none.
type Count struct{ state atomic.Uint64 }

// Generation tells the uses of a recycled object apart, so that a reference to an earlier one counts as closed.
type Generation uint32

const (
	closedBit     = 1
	oneHolder     = 2
	oneGeneration = 1 << 32
)

// Closed reports whether the object has been closed.
func (c *Count) Closed() bool { return c.state.Load()&closedBit != 0 }

// Holders returns how many holders there are.
func (c *Count) Holders() int { return int(uint32(c.state.Load()) / oneHolder) }

// Use adds a holder, unless the object is closed.
func (c *Count) Use() bool { return c.add(0, oneHolder) }

// Close marks the object closed and adds a holder, unless it is closed already.
func (c *Count) Close() bool { return c.add(0, closedBit+oneHolder) }

// Retain adds a holder to an object that the caller knows to be held.
func (c *Count) Retain() { c.state.Add(oneHolder) }

// Release drops a holder, and reports whether the object is now to be destroyed.
func (c *Count) Release() bool { return uint32(c.state.Add(^uint64(oneHolder-1))) == closedBit }

// Generation returns the current generation.
func (c *Count) Generation() Generation { return Generation(c.state.Load() >> 32) }

// OpenAt reports whether g is the current generation, and is not closed.
func (c *Count) OpenAt(g Generation) bool { return openAt(c.state.Load(), g) }

func openAt(state uint64, g Generation) bool {
	return state&^(oneGeneration-oneHolder) == uint64(g)<<32
}

// UseAt is [Count.Use] for an object that is recycled.
func (c *Count) UseAt(g Generation) bool { return c.add(g, oneHolder) }

// CloseAt is [Count.Close] for an object that is recycled.
func (c *Count) CloseAt(g Generation) bool { return c.add(g, closedBit+oneHolder) }

func (c *Count) add(g Generation, delta uint64) bool {
	for {
		state := c.state.Load()
		if !openAt(state, g) {
			return false
		}
		if c.state.CompareAndSwap(state, state+delta) {
			return true
		}
	}
}

// Advance opens the next generation, once [Count.Release] has reported the last holder.
func (c *Count) Advance() { c.state.Add(oneGeneration - closedBit) }

// AdvanceIdle is CloseAt, Release and Advance in one step. It does nothing unless g is open and has no holder.
func (c *Count) AdvanceIdle(g Generation) bool {
	return c.state.CompareAndSwap(uint64(g)<<32, uint64(g)<<32+oneGeneration)
}

// Exhausted reports whether the object must not be recycled again, since no generation comes twice.
func (c *Count) Exhausted() bool { return c.Generation() == math.MaxUint32 }
