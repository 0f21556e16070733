// Package poll parks goroutines until conditions hold that can only be asked for. One goroutine asks for all of them, and runs
// only while someone waits.
package poll

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// docs/performance.md has the loads that these were chosen by.
const (
	spinFor     = 100 * time.Microsecond // about what parking and waking cost
	shortestNap = 40 * time.Microsecond
	spinShare   = 4 // one processor in so many may spin
	longestNap  = 500 * time.Microsecond
	napsPerAge  = 32 // so a wait ends about 3% late, at most
)

// Condition is what is waited for. Once a wait has been cancelled, Met may still be called until the poller is closed.
type Condition interface {
	Met() (bool, error)
}

// Poller serves any number of waiters.
type Poller struct {
	around func(func() error) error
	alarm  *alarm

	waiting, spinning atomic.Int32
	brief             atomic.Bool // the latest wait was short enough to be spun through

	mu      sync.Mutex // guards the fields below
	arrived []*waiter
	running bool
	dozing  bool // the goroutine is in a nap that is too long for a new waiter
	stopped sync.WaitGroup
}

// New returns a poller. around runs a function that calls Met, on a thread that is set up for that.
// The poller takes its file descriptor now, since a wait that failed for want of one would leave a copy running.
func New(around func(func() error) error) (*Poller, error) {
	alarm, err := newAlarm()
	if err != nil {
		return nil, err
	}
	return &Poller{around: around, alarm: alarm}, nil
}

type waiter struct {
	poller    *Poller
	condition Condition
	start     time.Time
	abandoned atomic.Bool
	met       bool
	err       error
	woken     chan struct{}
	lookFunc  func() error // look, bound once so that a wait does not allocate
}

var waiters = sync.Pool{New: func() any {
	w := &waiter{woken: make(chan struct{}, 1)}
	w.lookFunc = w.look
	return w
}}

// Wait returns when the condition is met or has failed, or with ctx's error. One that is met at once wins over ctx.
func (p *Poller) Wait(ctx context.Context, condition Condition) error {
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	w := waiters.Get().(*waiter)
	w.poller, w.condition, w.start = p, condition, time.Now()
	err := p.around(w.lookFunc)
	if err == nil && !w.met {
		if err = ctx.Err(); err == nil {
			p.enqueue(w)
			select {
			case <-w.woken:
				err = w.err
			case <-ctx.Done():
				w.abandoned.Store(true)
				return ctx.Err()
			}
		}
		p.note(time.Since(w.start) < spinFor)
	}
	w.poller, w.condition, w.err = nil, nil, nil
	waiters.Put(w)
	return err
}

func (p *Poller) note(brief bool) {
	if p.brief.Load() != brief {
		p.brief.Store(brief)
	}
}

// look asks once. It goes on asking for a moment if the waiter is alone, or if waits are brief and there are cores to spare.
func (w *waiter) look() (err error) {
	p := w.poller
	if w.met, err = w.condition.Met(); w.met || err != nil || p.waiting.Load() > 1 && !p.brief.Load() {
		return err
	}
	defer p.spinning.Add(-1)
	if n := int(p.spinning.Add(1)); n > 1 && n > runtime.GOMAXPROCS(0)/spinShare {
		return nil
	}
	for !w.met && err == nil && time.Since(w.start) < spinFor {
		w.met, err = w.condition.Met()
	}
	p.note(w.met)
	return err
}

func (p *Poller) enqueue(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrived = append(p.arrived, w)
	if p.dozing {
		p.dozing = false
		p.alarm.set(shortestNap)
	}
	if !p.running {
		p.running = true
		p.stopped.Go(p.run)
	}
}

func (p *Poller) run() {
	var parked []*waiter // oldest first
	ask := func() error {
		for _, w := range parked {
			if !w.abandoned.Load() {
				w.met, w.err = w.condition.Met()
			}
		}
		return nil
	}
	for {
		p.mu.Lock()
		parked, p.dozing = append(parked, p.arrived...), false
		clear(p.arrived)
		p.arrived = p.arrived[:0]
		p.mu.Unlock()

		start, before := time.Now(), len(parked)
		parked = wake(parked, p.around(ask))
		var nap time.Duration
		if len(parked) > 0 {
			nap = min(start.Sub(parked[len(parked)-1].start)/napsPerAge, longestNap)
		}
		if len(parked) == before { // asking a crowd in vain takes half a core at most
			nap = max(nap, time.Since(start))
		}
		if !p.sleep(max(nap, shortestNap), len(parked) == 0) {
			return
		}
	}
}

// wake wakes the waiters that have an answer, or all if they could not be asked, and returns those that still wait.
func wake(parked []*waiter, failure error) []*waiter {
	left := parked[:0]
	for _, w := range parked {
		if failure != nil {
			w.err = failure
		}
		switch {
		case w.met || w.err != nil:
			w.woken <- struct{}{}
		case !w.abandoned.Load():
			left = append(left, w)
		}
	}
	clear(parked[len(left):])
	return left
}

// sleep naps, and reports whether there is anyone to serve afterwards.
func (p *Poller) sleep(nap time.Duration, idle bool) bool {
	p.mu.Lock()
	if len(p.arrived) > 0 {
		nap = shortestNap
	} else if idle {
		p.running = false
		p.mu.Unlock()
		return false
	}
	p.dozing = nap > 2*shortestNap
	p.alarm.set(nap)
	p.mu.Unlock()
	p.alarm.wait()
	return true
}

// Close returns once no condition will be asked again. Nobody is waiting, and nobody will.
func (p *Poller) Close() error {
	p.stopped.Wait()
	return p.alarm.close()
}
