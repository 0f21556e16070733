package order

import (
	"sync"
	"sync/atomic"
	"time"
)

// submitLock is a mutex for sections of a few microseconds, which is less than waking a goroutine takes. So one caller spins for it,
// and the others queue behind a second mutex, where they do not make the first hand itself over to a sleeper.
type submitLock struct {
	sync.Mutex
	spinning atomic.Bool
	queue    sync.Mutex
}

const spinFor = 20 * time.Microsecond

func (l *submitLock) Lock() {
	if !l.TryLock() {
		l.lockSlowly()
	}
}

func (l *submitLock) lockSlowly() {
	if !l.spinning.Swap(true) {
		locked := false
		for start := time.Now(); !locked && time.Since(start) < spinFor; {
			locked = l.TryLock()
		}
		if l.spinning.Store(false); locked {
			return
		}
	}
	l.queue.Lock()
	defer l.queue.Unlock()
	l.Mutex.Lock()
}
