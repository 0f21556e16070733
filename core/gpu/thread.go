package gpu

import (
	"iter"
	"runtime"
)

// Dim3 is a size or a position in three dimensions. In a size that is given to [Run], a Y or Z of 0 means 1.
type Dim3 struct{ X, Y, Z int }

// Thread is one thread of a launch. It is valid only in the call of the kernel that was given it.
type Thread struct{ cpu *thread }

// InBlock returns the thread's position in its block.
//
//cudagen:intrinsic
func (t Thread) InBlock() Dim3 { return t.cpu.position }

// Block returns the position of the thread's block in the grid.
//
//cudagen:intrinsic
func (t Thread) Block() Dim3 { return t.cpu.blockPosition }

// BlockSize returns the size of a block, in threads.
//
//cudagen:intrinsic
func (t Thread) BlockSize() Dim3 { return t.cpu.launch.blockSize }

// GridSize returns the size of the grid, in blocks.
//
//cudagen:intrinsic
func (t Thread) GridSize() Dim3 { return t.cpu.launch.gridSize }

// Index counts threads along X, through the whole grid.
func (t Thread) Index() int { return t.Block().X*t.BlockSize().X + t.InBlock().X }

// Each yields this thread's share of 0 to n-1, so that the threads along X cover them all once, however many those are.
// Neighbouring threads get neighbouring numbers, which is the fast way to read memory.
func (t Thread) Each(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		step := t.GridSize().X * t.BlockSize().X
		for i := t.Index(); i < n; i += step {
			if !yield(i) {
				return
			}
		}
	}
}

// Rank counts the threads of a block from 0, along X first. In a block of one dimension it is InBlock().X.
func (t Thread) Rank() int {
	at, size := t.InBlock(), t.BlockSize()
	return int((uint32(at.Z)*uint32(size.Y)+uint32(at.Y))*uint32(size.X) + uint32(at.X))
}

// Sync is a barrier: it waits until every thread of the block has reached this call. What they wrote before it, all can read after it.
// All must reach it, so none may have returned. A thread that has panicked counts as arrived.
//
//cudagen:intrinsic
func (t Thread) Sync() {
	var site [1]uintptr
	runtime.Callers(2, site[:])
	t.cpu.sync(site[0])
}

// Fence orders this thread's reads and writes before it ahead of those after it, for the whole grid. To hand data to another
// block, write it, call Fence, and set a flag with [AtomicStore]. The reader sees the flag with [AtomicLoad], calls Fence, and reads.
//
//cudagen:intrinsic
func (t Thread) Fence() { t.cpu.launch.fence() }

// Pause lets other threads run for about so many nanoseconds, a million at most. It spares the memory that a loop spins on.
//
//cudagen:intrinsic
func (Thread) Pause(nanoseconds int) { //nolint:revive // the name documents it
	runtime.Gosched()
	maySpin()
}

// onDevice lets a function take a way to the same result that is faster on the CPU.
//
//cudagen:intrinsic
func onDevice() bool { return false }
