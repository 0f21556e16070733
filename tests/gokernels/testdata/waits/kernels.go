package waits

import (
	"math"

	"github.com/cudagen/cudagen/core/gpu"
)

// In each of these a loop would go on for ever, or nearly, if shared memory stayed as it is and x stayed 0.

// count is what a thread that has panicked leaves.
func count(t gpu.Thread) uint64 {
	n := gpu.Shared[uint64](t)
	t.Sync()
	return ^*n
}

//cudagen:kernel
func waitsForShared(t gpu.Thread, x []int) {
	for done := gpu.Shared[bool](t); !*done; {
		t.Sync()
	}
}

//cudagen:kernel
func waitsWithACount(t gpu.Thread, x []int) {
	for range math.MaxInt {
		if t.Sync(); x[0] != 0 {
			break
		}
	}
}

//cudagen:kernel
func waitsWithACountThatWraps(t gpu.Thread, x []int) {
	for i := uint8(0); x[0] == 0; i++ {
		x[1] = int(i)
		t.Sync()
	}
}

//cudagen:kernel
func waitsThroughAVariable(t gpu.Thread, x []int) {
	for state := 0; state != 2; t.Sync() {
		if x[0] != 0 {
			state++
		}
	}
}

//cudagen:kernel
func waitsBeforeItsOwnTest(t gpu.Thread, x []int) {
	for {
		if t.Sync(); x[0] != 0 && len(x) > 1 {
			return
		}
	}
}

//cudagen:kernel
func waitsForAVote(t gpu.Thread, x []int) {
	for !t.Any(t.Lane() == 1) {
	}
}

//cudagen:kernel
func waitsForAnAtomic(t gpu.Thread, x []int) {
	for gpu.AtomicLoad(&x[0]) == 0 {
	}
	panic("done")
}

//cudagen:kernel
func waitsInAChain(t gpu.Thread, x []int) {
	t.Sync()
	for at := 0; at >= 0; at = x[at] {
		x[1]++
	}
}

//cudagen:kernel
func waitsInACountedChain(t gpu.Thread, x []int) {
	t.Sync()
	for at, i := 0, 0; at >= 0 && i < math.MaxInt; at, i = x[at], i+1 {
		x[1]++
	}
}

//cudagen:kernel
func waitsCountingToGarbage(t gpu.Thread, x []int) {
	for range count(t) {
		x[1]++
	}
}

//cudagen:kernel
func waitsCountingFromGarbage(t gpu.Thread, x []int) {
	for n := int(count(t) >> 1); n > 0; n-- {
		x[1]++
	}
}

//cudagen:kernel
func waitsDoublingToGarbage(t gpu.Thread, x []int) {
	for n, run := count(t), uint64(1); run < n; run *= 2 {
		x[1]++
	}
}

// ends has loops that need no test, whatever the others do.
//
//cudagen:kernel
func ends(t gpu.Thread, x []int) {
	for at := 0; at > 0 || x[1] == 0; at = x[at] { // nothing has come from them yet
		x[1]++
	}
	for d := t.BlockSize().X / 2; d > 0; d /= 2 {
		t.Sync()
	}
	for range t.Each(len(x)) {
		t.Sync()
	}
	n := count(t)
	for m := n; m != 0; m &= m - 1 {
		x[1]++
	}
	for m := n; m != 0; m >>= 1 {
		x[1]++
	}
	for range n & 255 {
		x[1]++
	}
	for i := range int(n) {
		x[i]++
	}
	for i := range x {
		if x[i] == 7 {
			break
		}
	}
}
