package order

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Source is where pieces of work come from that can be declared failed after they were submitted. The zero value has not failed.
type Source struct {
	// Verify, if set, is asked once work has ended, with no lock held. Its error fails the source.
	Verify func() error

	err     atomic.Pointer[error]
	sweepAt atomic.Int64
	mu      sync.Mutex // guards open, and is held to give a verdict
	open    []*Ticket  // oldest first
}

// Ticket is one piece of work, until it is known to have finished or failed.
type Ticket struct {
	source *Source
	start  Point
	end    atomic.Uint64 // 0 while it is being submitted
}

// Err returns what the source has failed with, or nil.
func (src *Source) Err() error {
	if err := src.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Begin returns the ticket of work that is about to be submitted, unless the source has failed. The submit lock is held.
func (src *Source) Begin(s *Stream) (*Ticket, error) {
	src.mu.Lock()
	defer src.mu.Unlock()
	if err := src.Err(); err != nil {
		return nil, err
	}
	s.MayFail()
	t := &Ticket{source: src, start: s.Advance(Long)}
	src.open = append(src.open, t)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tickets = append(s.tickets, t)
	return t, nil
}

// End notes where the work ends. The submit lock is held.
func (t *Ticket) End(end Point) error {
	t.end.Store(end.number)
	return end.stream.Mark(end)
}

func (t *Ticket) ended() bool {
	end := t.end.Load()
	return end != 0 && Point{t.start.stream, end}.Poll()
}

func (src *Source) verify() error {
	if src.Verify == nil {
		return nil
	}
	return src.Verify()
}

// check is for a wait that has passed the start of the work.
func (t *Ticket) check() {
	ended := t.ended()
	if err := t.source.verify(); err != nil {
		t.source.Fail(err)
	} else if ended {
		t.decide(nil)
	}
}

// decide gives the ticket its verdict, unless it has one.
func (t *Ticket) decide(err error) {
	src, s := t.source, t.start.stream
	src.mu.Lock()
	defer src.mu.Unlock()
	i := slices.Index(src.open, t)
	if i < 0 {
		return
	}
	if src.open = slices.Delete(src.open, i, i+1); err != nil {
		t.start.Fail(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tickets = slices.DeleteFunc(s.tickets, func(other *Ticket) bool { return other == t })
}

func (src *Source) tickets() []*Ticket {
	src.mu.Lock()
	defer src.mu.Unlock()
	return slices.Clone(src.open)
}

// Fail fails the source, and all of its work that has not finished. The earliest error stays.
func (src *Source) Fail(err error) {
	src.err.CompareAndSwap(nil, &err)
	for _, t := range src.tickets() {
		if t.ended() && src.verify() == nil {
			t.decide(nil)
		} else {
			t.decide(src.Err())
		}
	}
}

// Sweep gives a verdict on work that nobody has waited for, each time that there is twice as much. It comes before Begin, with no lock held.
func (src *Source) Sweep() {
	if src.count() > int(src.sweepAt.Load()) {
		src.sweep()
	}
}

func (src *Source) count() int {
	src.mu.Lock()
	defer src.mu.Unlock()
	return len(src.open)
}

func (src *Source) sweep() {
	for _, t := range src.tickets() {
		if t.ended() {
			t.check()
		}
	}
	src.sweepAt.Store(2 * int64(src.count()))
}

// Busy reports whether any work has neither finished nor failed.
func (src *Source) Busy() bool {
	src.sweep()
	return src.count() > 0
}

// Close is for a source that will not fail any more.
func (src *Source) Close() {
	for _, t := range src.tickets() {
		t.decide(nil)
	}
}
