// Package freelist keeps freed blocks by size class. Lists share a bound on their bytes, and touch nothing shared while they
// stay within what they have been granted of it.
package freelist

import (
	"math/bits"
	"sync/atomic"
)

// Budget is the bound that lists share.
type Budget struct {
	Max     uint64
	granted atomic.Uint64 // the sum of every list's allowance
}

func (b *Budget) grant(bytes uint64) bool {
	for {
		granted := b.granted.Load()
		if bytes > b.Max-granted {
			return false
		}
		if b.granted.CompareAndSwap(granted, granted+bytes) {
			return true
		}
	}
}

// List is blocks of type P. Its owner guards it.
type List[P any] struct {
	Budget *Budget
	Cached uint64 // bytes in it
	Live   int64  // bytes taken from it, less those put in it
	Hits   uint64

	bins      []Bin[P] // by size class
	allowance uint64
}

// Bin is the blocks of one size class.
type Bin[P any] struct {
	Blocks []P
	Size   uint64
	asked  bool // since the last Spill
}

// Class rounds a size up to its class: multiples of 512 up to 4 KiB, and then eight classes to each doubling.
func Class(size uint64) (class int, rounded uint64) {
	shift := max(bits.Len64(size-1)-4, 9)
	steps := (size-1)>>shift + 1
	return (shift-9)*8 + int(steps) - 1, steps << shift
}

// Take returns the latest block of a size's class, or the zero P.
func (l *List[P]) Take(size uint64) (ptr P) {
	class, size := Class(size)
	if class >= len(l.bins) {
		return ptr
	}
	b := &l.bins[class]
	if b.asked = true; len(b.Blocks) > 0 {
		last := len(b.Blocks) - 1
		ptr, b.Blocks = b.Blocks[last], b.Blocks[:last]
		l.Cached -= size
		l.Live += int64(size)
		l.Hits++
	}
	return ptr
}

// Put keeps a block, unless the budget is spent.
func (l *List[P]) Put(ptr P, size uint64) bool {
	class, size := Class(size)
	if need := l.Cached + size; need > l.allowance {
		if !l.Budget.grant(need - l.allowance) {
			return false
		}
		l.allowance = need
	}
	if class >= len(l.bins) {
		const atLeast = 8 // so that the bins of two lists are never on one cache line
		l.bins = append(l.bins, make([]Bin[P], class+atLeast-len(l.bins))...)
	}
	b := &l.bins[class]
	if b.Blocks == nil {
		b.Blocks, b.Size = make([]P, 0, 16), size
	}
	b.Blocks = append(b.Blocks, ptr)
	l.Cached += size
	l.Live -= int64(size)
	return true
}

// Spill gives up every bin, or those that nobody has asked for since the last Spill, and returns what it no longer needs of the budget.
func (l *List[P]) Spill(all bool) (spilled []Bin[P]) {
	for i := range l.bins {
		b := &l.bins[i]
		if len(b.Blocks) > 0 && (all || !b.asked) {
			spilled = append(spilled, *b)
			l.Cached -= b.Size * uint64(len(b.Blocks))
			b.Blocks = nil
		}
		b.asked = false
	}
	l.Budget.granted.Add(l.Cached - l.allowance)
	l.allowance = l.Cached
	return spilled
}
