// Package poll parks goroutines until conditions hold that can only be asked for. One goroutine asks for all of them, and runs
// only while someone waits.
package poll

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/generated/cuda"
)

// docs/performance.md has the loads that these were chosen by.
const (
	spinFor     = 100 * time.Microsecond // about what parking and waking cost
	shortestNap = 40 * time.Microsecond
	spinShare   = 4 // one processor in so many may spin
	longestNap  = 500 * time.Microsecond
	napsPerAge  = 32 // so a wait ends about 3% late, at most

	watchesPerAge = 4
	longestWatch  = 2 * time.Millisecond
	watchEach     = 10 * time.Microsecond // more for each that is parked, so that a crowd of them delays no wait
)

// Goal is what is waited for: that a counter has got to a number. Whoever learns that the event has happened raises the counter.
// The event may be recorded anew once the counter is there, and must exist until the poller is closed.
type Goal struct {
	Counter *atomic.Uint64
	Number  uint64
	Event   cuda.Event
	Ask     func() (bool, error) // if it is set, it takes the event's place; it may be called after a wait was cancelled
}

// Raise raises a counter to a number, unless it is higher.
func Raise(counter *atomic.Uint64, number uint64) {
	for old := counter.Load(); old < number && !counter.CompareAndSwap(old, number); {
		old = counter.Load()
	}
}

func (g *Goal) known() bool { return g.Counter.Load() >= g.Number }

// Poller serves any number of waiters.
type Poller struct {
	around   func(func() error) error
	happened func(cuda.Event) (bool, error)
	alarm    *alarm

	waiting, spinning atomic.Int32
	brief             atomic.Bool // the latest wait was short enough to be spun through

	mu      sync.Mutex // guards the fields below
	arrived []*waiter
	running bool
	dozing  bool // the goroutine is in a nap that is too long for a new waiter
	stopped sync.WaitGroup
}

// New returns a poller. around runs a function that calls happened or Ask, on a thread that is set up for that.
// The poller takes its file descriptor now, since a wait that failed for want of one would leave a copy running.
func New(around func(func() error) error, happened func(cuda.Event) (bool, error)) (*Poller, error) {
	alarm, err := newAlarm()
	if err != nil {
		return nil, err
	}
	return &Poller{around: around, happened: happened, alarm: alarm}, nil
}

type waiter struct {
	poller   *Poller
	goal     Goal
	start    time.Time
	due      time.Time   // when to ask next, for a wait that nobody is held up by; otherwise zero
	over     atomic.Bool // set by whichever comes first of the answer and the cancel
	met      bool
	err      error
	woken    chan struct{}
	lookFunc func() error // look, bound once so that a wait does not allocate
}

var waiters = sync.Pool{New: func() any {
	w := &waiter{woken: make(chan struct{}, 1)}
	w.lookFunc = w.look
	return w
}}

func (p *Poller) newWaiter(goal Goal) *waiter {
	w := waiters.Get().(*waiter)
	w.poller, w.goal, w.start, w.due, w.met, w.err = p, goal, time.Now(), time.Time{}, false, nil
	return w
}

func (w *waiter) recycle() {
	w.poller, w.goal = nil, Goal{}
	w.over.Store(false)
	waiters.Put(w)
}

// Wait returns when the goal is met or asking has failed, or with ctx's error. One that is met at once wins over ctx.
func (p *Poller) Wait(ctx context.Context, goal Goal) error {
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	w := p.newWaiter(goal)
	err := p.around(w.lookFunc)
	if err == nil && !w.met {
		if err = ctx.Err(); err == nil {
			start := w.start
			err = p.park(ctx, w)
			p.note(time.Since(start) < spinFor)
			return err
		}
	}
	w.recycle()
	return err
}

// Watch is Wait for a goroutine that nobody is waiting for. It never spins, and is asked about less often the longer it lasts.
func (p *Poller) Watch(ctx context.Context, goal Goal) error {
	w := p.newWaiter(goal)
	w.due = w.start
	return p.park(ctx, w)
}

func (p *Poller) park(ctx context.Context, w *waiter) error {
	p.enqueue(w)
	select {
	case <-w.woken:
	case <-ctx.Done():
		if !w.over.Swap(true) {
			return ctx.Err()
		}
		<-w.woken
	}
	defer w.recycle()
	return w.err
}

func (w *waiter) ask() (met bool, err error) {
	switch g := &w.goal; {
	case g.known():
		return true, nil
	case g.Ask != nil:
		met, err = g.Ask()
	default:
		met, err = w.poller.happened(g.Event)
	}
	if met {
		Raise(w.goal.Counter, w.goal.Number)
	}
	return met, err
}

func (p *Poller) note(brief bool) {
	if p.brief.Load() != brief {
		p.brief.Store(brief)
	}
}

// look asks once. It goes on asking for a moment if the waiter is alone, or if waits are brief and there are cores to spare.
func (w *waiter) look() (err error) {
	p := w.poller
	if w.met, err = w.ask(); w.met || err != nil || p.waiting.Load() > 1 && !p.brief.Load() {
		return err
	}
	defer p.spinning.Add(-1)
	if n := int(p.spinning.Add(1)); n > 1 && n > runtime.GOMAXPROCS(0)/spinShare {
		return nil
	}
	for !w.met && err == nil && time.Since(w.start) < spinFor {
		w.met, err = w.ask()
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
	var start time.Time
	ask := func() error {
		var missed Goal // a later number of its counter cannot have been reached either
		for _, w := range parked {
			switch g := &w.goal; {
			case w.over.Load():
			case w.due.After(start), g.Counter == missed.Counter && g.Number >= missed.Number:
				w.met = g.known()
			default:
				if w.met, w.err = w.ask(); !w.met {
					missed = *g
				}
				if !w.due.IsZero() {
					w.due = start.Add(min(start.Sub(w.start)/watchesPerAge, longestWatch+watchEach*time.Duration(len(parked))))
				}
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

		before := len(parked)
		start = time.Now()
		parked = wake(parked, p.around(ask))
		nap := longestWatch
		for _, w := range parked {
			if w.due.IsZero() {
				nap = min(nap, start.Sub(w.start)/napsPerAge, longestNap)
			} else {
				nap = min(nap, max(w.due.Sub(start), start.Sub(w.start)/watchesPerAge))
			}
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
		case !w.met && w.err == nil:
			if !w.over.Load() {
				left = append(left, w)
			}
		case !w.over.Swap(true):
			w.woken <- struct{}{}
		case w.err != nil:
			slog.Warn("core: asking about a wait that was given up failed", "error", w.err)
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

// Close returns once no goal will be asked about again. Nobody is waiting, and nobody will.
func (p *Poller) Close() error {
	p.stopped.Wait()
	return p.alarm.close()
}
