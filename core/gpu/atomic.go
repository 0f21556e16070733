package gpu

import (
	"sync/atomic"
	"unsafe"
)

// Integer is an integer of 32 or 64 bits.
type Integer interface {
	~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint
}

// Number is an integer or a float of 32 or 64 bits.
type Number interface{ Integer | ~float32 | ~float64 }

// AtomicAdd adds v to *p in one step, and returns the old value, unlike sync/atomic's Add.
//
// The atomic operations of this package work on buffers and shared memory. They are relaxed: they order no other reads or writes,
// which makes them faster than those of sync/atomic. [Thread.Fence] adds the order.
//
//cudagen:intrinsic
func AtomicAdd[T Number](p *T, v T) T { return update(p, func(old T) T { return old + v }) }

// AtomicMin lowers *p to v if that is less, and returns the old value.
//
//cudagen:intrinsic
func AtomicMin[T Integer](p *T, v T) T { return update(p, func(old T) T { return min(old, v) }) }

// AtomicMax raises *p to v if that is greater, and returns the old value.
//
//cudagen:intrinsic
func AtomicMax[T Integer](p *T, v T) T { return update(p, func(old T) T { return max(old, v) }) }

// AtomicAnd does *p &= v, and returns the old value.
//
//cudagen:intrinsic
func AtomicAnd[T Integer](p *T, v T) T { return update(p, func(old T) T { return old & v }) }

// AtomicOr does *p |= v, and returns the old value.
//
//cudagen:intrinsic
func AtomicOr[T Integer](p *T, v T) T { return update(p, func(old T) T { return old | v }) }

// AtomicXor does *p ^= v, and returns the old value.
//
//cudagen:intrinsic
func AtomicXor[T Integer](p *T, v T) T { return update(p, func(old T) T { return old ^ v }) }

// AtomicSwap sets *p to v, and returns the old value.
//
//cudagen:intrinsic
func AtomicSwap[T Number](p *T, v T) T { return update(p, func(T) T { return v }) }

// AtomicCompareAndSwap sets *p to v if it is old, and reports whether it did.
//
//cudagen:intrinsic
func AtomicCompareAndSwap[T Integer](p *T, old, v T) bool {
	return old == update(p, func(found T) T {
		if found == old {
			return v
		}
		return found
	})
}

// AtomicStore sets *p to v.
//
//cudagen:intrinsic
func AtomicStore[T Number](p *T, v T) { AtomicSwap(p, v) }

// AtomicLoad returns *p, which other threads may be changing.
//
//cudagen:intrinsic
func AtomicLoad[T Number](p *T) T {
	maySpin()
	if unsafe.Sizeof(*p) == 4 {
		return cast[T](atomic.LoadUint32((*uint32)(unsafe.Pointer(p))))
	}
	return cast[T](atomic.LoadUint64((*uint64)(unsafe.Pointer(p))))
}

func update[T Number](p *T, f func(T) T) T {
	if unsafe.Sizeof(*p) == 4 {
		return updateWord(p, f, atomic.LoadUint32, atomic.CompareAndSwapUint32)
	}
	return updateWord(p, f, atomic.LoadUint64, atomic.CompareAndSwapUint64)
}

func updateWord[T Number, W uint32 | uint64](p *T, f func(T) T, read func(*W) W, swap func(*W, W, W) bool) T {
	word := (*W)(unsafe.Pointer(p))
	for {
		old := read(word)
		next := cast[W](f(cast[T](old)))
		hide()
		done := swap(word, old, next)
		show()
		if !done {
			continue
		}
		if raceEnabled {
			// A swap that fails shows the race detector an atomic write, and releases nothing.
			const unlikely = 0x9e3779b9
			swap(word, next^unlikely, next^unlikely)
		}
		if next == old {
			maySpin()
		}
		return cast[T](old)
	}
}

// cast keeps the bits. The two types have one size.
func cast[To, From Number](v From) To { return *(*To)(unsafe.Pointer(&v)) }
