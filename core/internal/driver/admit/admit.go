// Package admit bounds how many goroutines are inside the driver at once. Those that contend for a lock in there each keep a thread,
// and Go starts another for every one of them; those that queue here keep none.
package admit

import (
	"sync"
	"sync/atomic"
	"time"
)

// Limiter admits a few callers at a time. A call can block in the driver for any time, so when nobody has left for a while,
// those inside stop counting.
type Limiter struct {
	limit    uint32
	patience time.Duration
	state    atomic.Uint64 // the era, and below it how many of that era are inside
	watched  atomic.Bool   // the head of the queue is asleep
	left     chan struct{}

	head  sync.Mutex // held by the head of the queue, who has the use of timer
	timer *time.Timer
}

// Pass is the era in which a caller entered.
type Pass uint32

// New returns a limiter of so many callers.
func New(limit int, patience time.Duration) *Limiter {
	return &Limiter{limit: uint32(limit), patience: patience, left: make(chan struct{}, 1), timer: time.NewTimer(patience)}
}

// Enter returns once the caller may go on. Leave must follow.
func (l *Limiter) Enter() Pass {
	if pass, ok := l.try(); ok {
		return pass
	}
	return l.queue()
}

func (l *Limiter) try() (Pass, bool) {
	for {
		state := l.state.Load()
		if uint32(state) >= l.limit {
			return 0, false
		}
		if l.state.CompareAndSwap(state, state+1) {
			return Pass(state >> 32), true
		}
	}
}

func (l *Limiter) queue() Pass {
	l.head.Lock()
	defer l.head.Unlock()
	defer l.watched.Store(false)
	for {
		l.watched.Store(true)
		if pass, ok := l.try(); ok {
			return pass
		}
		l.timer.Reset(l.patience)
		select {
		case <-l.left:
		case <-l.timer.C:
			l.state.Store((l.state.Load()>>32 + 1) << 32)
		}
	}
}

// Leave makes room for another caller.
func (l *Limiter) Leave(pass Pass) {
	for {
		state := l.state.Load()
		if Pass(state>>32) != pass {
			return
		}
		if l.state.CompareAndSwap(state, state-1) {
			break
		}
	}
	if l.watched.Load() {
		select {
		case l.left <- struct{}{}:
		default:
		}
	}
}
