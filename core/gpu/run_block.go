package gpu

import (
	"runtime/debug"
	"sync"
	"time"
)

// A block runs its threads one after another on one goroutine, and takes a further goroutine whenever a thread has to wait.
// Under the race detector every thread has a new one.
type block struct {
	launch *launch
	size   int
	done   chan struct{}
	shared sharedMemory

	mu        sync.Mutex // guards the rest, and shared; the table of goroutines is never locked with it
	position  Dim3
	started   int
	ended     int
	returned  int // of those that ended, without a panic
	waiting   int
	idle      *thread
	dismissed bool
	barrier   meeting
	warps     [maxBlockThreads / WarpSize]warp
}

// A thread is a goroutine, and the thread of the kernel that it is running.
type thread struct {
	launch *launch
	block  *block
	wake   chan struct{}
	next   *thread // in the list of those that are idle, or wait at one meeting

	rank                    int
	position, blockPosition Dim3
	spins                   int
	request                 request

	goroutine uint64
	sameSlot  *thread // in the table of goroutines
}

func newBlock(l *launch) *block {
	return &block{launch: l, size: l.blockSize.count(), done: make(chan struct{}, 1), shared: newSharedMemory(l.dynamicBytes)}
}

func (b *block) lock() {
	hide()
	b.mu.Lock()
}

func (b *block) unlock() {
	b.mu.Unlock()
	show()
}

//go:norace
func (b *block) begin(position Dim3) {
	b.lock()
	b.position, b.started, b.ended, b.returned = position, 0, 0, 0
	for i := 0; i*WarpSize < b.size; i++ {
		b.warps[i].live = min(b.size-i*WarpSize, WarpSize)
	}
	b.shared.reset()
	if !raceEnabled {
		b.startOne()
	}
	b.unlock()
	for i := 0; raceEnabled && i < b.size; i++ {
		// Made out here, a goroutine comes after what the caller of Run has done, and after no other thread.
		t := b.newThread()
		b.lock()
		t.take()
		b.unlock()
		go t.work()
	}
}

func (b *block) newThread() *thread {
	return &thread{launch: b.launch, block: b, wake: make(chan struct{}, 1)}
}

// take makes t the block's next thread.
//
//go:norace
func (t *thread) take() {
	b := t.block
	t.rank, t.position, t.blockPosition, t.spins = b.started, b.launch.blockSize.at(b.started), b.position, 0
	b.started++
}

// startOne gives the next thread a goroutine, if there is a next thread.
//
//go:norace
func (b *block) startOne() {
	switch t := b.idle; {
	case raceEnabled || b.started == b.size:
	case t != nil:
		b.idle = t.next
		t.take()
		t.wake <- struct{}{}
	default:
		t = b.newThread()
		t.take()
		go t.work()
	}
}

//go:norace
func (b *block) startAll() {
	b.lock()
	for range b.size - b.started {
		b.startOne()
	}
	b.unlock()
}

//go:norace
func (b *block) progress() int {
	b.lock()
	defer b.unlock()
	return b.ended
}

func (b *block) endsBefore(ticks <-chan time.Time) bool {
	hide()
	defer show()
	select {
	case <-b.done:
		return true
	case <-ticks:
		return false
	}
}

// dismiss ends the idle goroutines.
//
//go:norace
func (b *block) dismiss() {
	if b == nil {
		return
	}
	b.lock()
	b.dismissed = true
	for t := b.idle; t != nil; t = t.next {
		t.wake <- struct{}{}
	}
	b.unlock()
}

func (t *thread) work() {
	debug.SetPanicOnFault(true) // a simulated device's memory can be unmapped
	t.register()
	exited := true
	defer func() {
		t.unregister()
		if exited {
			t.fail("the kernel called runtime.Goexit, as testing's Fatal does")
			t.end(false, false)
		}
	}()
	for t.end(t.call(), true) {
	}
	exited = false
}

func (t *thread) call() (returned bool) {
	defer func() {
		if value := recover(); value != nil {
			t.fail(value)
		}
	}()
	t.launch.kernel(Thread{t})
	return true
}

func (t *thread) fail(value any) {
	l := t.launch
	hide()
	first := !l.panicked.Load() && !l.panicked.Swap(true)
	if first {
		failedLaunches.Add(1)
	}
	show()
	if first {
		l.panic.Store(t.describe(value))
	}
	// It counts as arrived at every barrier.
	t.block.barrier.releaseForEver()
	t.block.warps[t.rank/WarpSize].releaseForEver()
}

// end ends the kernel's thread. If the goroutine can stay, it waits for a further thread, and reports whether it got one.
//
//go:norace
func (t *thread) end(returned, stay bool) bool {
	b := t.block
	b.launch.ended.release()
	b.lock()
	w := &b.warps[t.rank/WarpSize]
	b.ended++
	w.live--
	if returned {
		b.returned++
	}
	b.settle(w)
	switch {
	case b.ended == b.size:
		b.done <- struct{}{}
	case !stay:
		b.startOne()
	case b.started < b.size && !raceEnabled:
		t.take()
		b.unlock()
		return true
	}
	if !stay || b.dismissed {
		b.unlock()
		return false
	}
	t.next, b.idle = b.idle, t
	b.mu.Unlock()
	<-t.wake
	show()
	return !b.dismissed
}
