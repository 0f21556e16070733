package gpu

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxBlockThreads = 1024
	maxStaticBytes  = 48 << 10
	maxDynamicBytes = 227 << 10

	// A block in which no thread ends may be waiting for a thread or a block that has not started.
	tick            = 5 * time.Millisecond
	ticksToAddBlock = 10
	ticksToLeave    = 200
	maxLiveThreads  = 32 << 10
)

var ticksToAbandon = 600 // tests have less patience

// Run runs a kernel on the CPU, and returns when all its threads have ended:
//
//	err := gpu.Run(gpu.Dim3{X: 4}, gpu.Dim3{X: 256}, func(t gpu.Thread) { saxpy(t, 2, x, y) })
//
// A thread that panics ends, the others go on, and the error is a [*Panic]. Otherwise it is an error if a barrier is not reached by
// all threads of a block, or the shape is one that a GPU refuses.
//
// Threads are goroutines. Under -race the detector sees only the order that a GPU promises: that of barriers, fences and sync/atomic.
//
// After a panic, a thread that spins on an atomic operation of this package or on Pause is ended. Once no thread of a block has
// ended for three seconds, so is each that comes to a barrier or an operation of a warp. Any other cannot be, and Run leaves it behind.
func Run(grid, block Dim3, kernel func(Thread)) error { return RunShared(grid, block, 0, kernel) }

// RunShared is [Run] with that many bytes of [DynamicShared] memory for each block.
func RunShared(grid, block Dim3, bytes int, kernel func(Thread)) error {
	l := &launch{gridSize: grid.filled(), blockSize: block.filled(), dynamicBytes: bytes, kernel: kernel, over: make(chan struct{})}
	if err := l.check(); err != nil {
		return err
	}
	for range min(runtime.GOMAXPROCS(0), l.gridSize.count()) {
		l.addWorker(math.MaxInt)
	}
	l.workers.Wait()
	close(l.over)
	l.ended.acquire()
	if l.panicked.Load() {
		failedLaunches.Add(-1)
		return l.panic.Load()
	}
	if m := l.misuse.Load(); m != nil {
		return m.explain()
	}
	return nil
}

// An edge is an address by which the race detector learns of an order that the GPU has. The runner's own order is hidden from it:
// what threads share of the runner is touched only between hide and show, in functions that are marked go:norace.
type edge struct{ _ int64 }

type launch struct {
	gridSize, blockSize Dim3
	dynamicBytes        int
	kernel              func(Thread)

	workers       sync.WaitGroup
	over          chan struct{}
	live          atomic.Int64 // workers
	next          atomic.Int64 // block
	abandoned     atomic.Bool
	panicked      atomic.Bool
	panic         atomic.Pointer[Panic]
	misuse        atomic.Pointer[misuse]
	fences, ended edge
}

func (d Dim3) filled() Dim3 {
	if d.Y == 0 {
		d.Y = 1
	}
	if d.Z == 0 {
		d.Z = 1
	}
	return d
}

func (d Dim3) count() int { return d.X * d.Y * d.Z }

func (d Dim3) within(limit Dim3) bool {
	return min(d.X, d.Y, d.Z) >= 1 && d.X <= limit.X && d.Y <= limit.Y && d.Z <= limit.Z
}

func (d Dim3) at(rank int) Dim3 {
	if rank < d.X {
		return Dim3{X: rank}
	}
	return Dim3{rank % d.X, rank / d.X % d.Y, rank / d.X / d.Y}
}

func (l *launch) check() error {
	maxGrid, maxBlock := Dim3{math.MaxInt32, math.MaxUint16, math.MaxUint16}, Dim3{maxBlockThreads, maxBlockThreads, 64}
	switch {
	case l.kernel == nil:
		return errors.New("gpu: the kernel is nil")
	case !l.gridSize.within(maxGrid) && l.gridSize != Dim3{0, 1, 1}: // as core.Linear gives for no elements
		return fmt.Errorf("gpu: a grid of %v blocks; the sizes go from 1 to %v", l.gridSize, maxGrid)
	case !l.blockSize.within(maxBlock) || l.blockSize.count() > maxBlockThreads:
		return fmt.Errorf("gpu: a block of %v threads; the sizes go from 1 to %v, and their product to %d", l.blockSize, maxBlock, maxBlockThreads)
	case l.dynamicBytes < 0 || l.dynamicBytes > maxDynamicBytes:
		return fmt.Errorf("gpu: %d bytes of dynamic shared memory; a block can have from 0 to %d", l.dynamicBytes, maxDynamicBytes)
	}
	return nil
}

// A GPU puts all fences in one order, and each sees what came before the earlier ones.
func (l *launch) fence() {
	l.fences.release()
	l.fences.acquire()
}

// addWorker runs up to so many further blocks, one after another.
func (l *launch) addWorker(blocks int) {
	l.live.Add(1)
	l.workers.Add(1)
	go func() {
		ticker := time.NewTicker(tick)
		var b *block
		for range blocks {
			rank := int(l.next.Add(1) - 1)
			if rank >= l.gridSize.count() || l.abandoned.Load() {
				break
			}
			if b == nil || raceEnabled { // reuse would order one block after another
				b.dismiss()
				b = newBlock(l)
			}
			b.begin(l.gridSize.at(rank))
			l.await(b, ticker.C)
		}
		ticker.Stop()
		l.live.Add(-1)
		l.workers.Done()
		if blocks > 1 {
			<-l.over // the race detector soon forgets what a goroutine did once it has ended
		}
		b.dismiss()
	}()
}

// await returns when the block has ended. While none of its threads ends, it starts what they may be spinning for.
func (l *launch) await(b *block, ticks <-chan time.Time) {
	for ended, stuck, sincePanic := -1, 0, 0; !b.endsBefore(ticks); {
		if now := b.progress(); now != ended {
			ended, stuck, sincePanic = now, 0, 0
			continue
		}
		b.startAll()
		if stuck++; stuck == ticksToAddBlock && int(l.live.Load())*max(b.size, WarpSize) < maxLiveThreads {
			l.addWorker(1)
		}
		if l.hasPanicked() {
			sincePanic++
		}
		if sincePanic >= ticksToAbandon && l.panic.Load() != nil {
			l.abandoned.Store(true) // which ends each thread at its next meeting
			if sincePanic >= ticksToAbandon+ticksToLeave {
				return
			}
		}
	}
}

func (l *launch) hasPanicked() bool {
	hide()
	defer show()
	return l.panicked.Load()
}
