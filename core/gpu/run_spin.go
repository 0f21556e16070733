package gpu

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
)

// afterPanic ends a thread that may be waiting in vain.
const afterPanic = "another thread has panicked"

// failedLaunches counts the launches that are running on after a panic.
var failedLaunches atomic.Int32

// goroutines lets an atomic operation, which is given no Thread, find the one that called it.
var goroutines struct {
	sync.Mutex // guards slots
	slots      [1024]*thread
}

// maySpin is called by Pause, and by an atomic operation that has changed nothing. Now and then it lets other threads run, and
// it ends a thread that keeps calling it after a panic, since what that waits for may never come.
//
//go:norace
func maySpin() {
	const every, patience = 16, 16
	if rand.Uint32()%every != 0 {
		return
	}
	runtime.Gosched()
	hide()
	failed := failedLaunches.Load() > 0
	show()
	if !failed {
		return
	}
	if t := current(); t != nil && t.launch.hasPanicked() {
		if t.spins++; t.spins > patience {
			panic(afterPanic)
		}
	}
}

func goroutineID() (id uint64) {
	text := make([]byte, 32)
	for _, c := range text[len("goroutine "):runtime.Stack(text, false)] {
		if c == ' ' {
			break
		}
		id = id*10 + uint64(c-'0')
	}
	return id
}

// lockSlot returns the link that leads to the goroutine's thread, or the nil at the end of its slot.
//
//go:norace
func lockSlot(id uint64) **thread {
	hide()
	goroutines.Lock()
	link := &goroutines.slots[id%uint64(len(goroutines.slots))]
	for *link != nil && (*link).goroutine != id {
		link = &(*link).sameSlot
	}
	return link
}

func unlockSlot() {
	goroutines.Unlock()
	show()
}

//go:norace
func current() *thread {
	link := lockSlot(goroutineID())
	defer unlockSlot()
	return *link
}

//go:norace
func (t *thread) register() {
	t.goroutine = goroutineID()
	*lockSlot(t.goroutine) = t
	unlockSlot()
}

//go:norace
func (t *thread) unregister() {
	*lockSlot(t.goroutine) = t.sameSlot
	unlockSlot()
}
