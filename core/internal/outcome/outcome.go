// Package outcome tracks work that can be declared failed after it was submitted, and what is ordered after such work.
package outcome

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/pending"
)

// Source is where pieces of work come from that fail together. The zero value has not failed.
type Source struct {
	// Verify, if set, is asked once work has ended. After its first error, work that had not been seen to finish never does.
	Verify func() error

	mu         sync.Mutex // held to begin work and to fail, so that none begins unseen
	err        atomic.Pointer[error]
	unfinished pending.Queue[*Ticket]
}

// Ticket is one piece of work.
type Ticket struct {
	source *Source
	end    pending.Item // set before state is submitted
	state  atomic.Uint32
}

const (
	begun uint32 = iota
	submitted
	finished
	failed
)

// Err returns what the source has failed with, or nil.
func (s *Source) Err() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Source) verify() error {
	if s.Verify == nil {
		return nil
	}
	return s.Verify()
}

// Begin returns the ticket of work that is about to be submitted, unless the source has failed.
func (s *Source) Begin() (*Ticket, error) {
	s.unfinished.Sweep()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Err(); err != nil {
		return nil, err
	}
	t := &Ticket{source: s}
	s.unfinished.Add(t)
	return t, nil
}

// Fail fails the source, and all of its work that has not finished. The earliest error stays.
func (s *Source) Fail(err error) {
	s.mu.Lock()
	s.err.CompareAndSwap(nil, &err)
	var ends []pending.Item
	for _, t := range s.unfinished.Drain() {
		if t.state.CompareAndSwap(begun, failed) {
			continue
		}
		if ends = append(ends, t.end); !t.Done() {
			t.state.Store(failed)
		}
	}
	s.mu.Unlock()
	for _, end := range ends {
		end.Release()
	}
}

// Busy reports whether any work has neither finished nor failed.
func (s *Source) Busy() (busy bool) {
	s.unfinished.Sweep()
	s.unfinished.Each(func(t *Ticket) { busy = busy || !t.Done() })
	return busy
}

// Close lets go of the work of a source that will not fail any more, and none of whose work is being submitted.
func (s *Source) Close() {
	s.mu.Lock()
	tickets := s.unfinished.Drain()
	s.mu.Unlock()
	for _, t := range tickets {
		if t.state.Swap(finished) != begun {
			t.Release()
		}
	}
}

// Submitted hands over what tells that the work has finished. Until then it has not.
func (t *Ticket) Submitted(end pending.Item) {
	if t.end = end; !t.state.CompareAndSwap(begun, submitted) {
		end.Release()
	}
}

// Done implements [pending.Item].
func (t *Ticket) Done() bool {
	if t.state.Load() == submitted && t.end.Done() && t.source.verify() == nil {
		t.state.Store(finished)
	}
	return t.state.Load() == finished
}

// Release implements [pending.Item].
func (t *Ticket) Release() { t.end.Release() }

// Set is the work that some point is ordered after. It never changes, and nil is empty.
type Set struct{ tickets []*Ticket }

// Err returns the error of work in the set that has failed, or nil. Call it once that work has ended.
func (s *Set) Err() error {
	if s == nil {
		return nil
	}
	for _, t := range s.tickets {
		if t.state.Load() < finished {
			if err := t.source.verify(); err != nil {
				t.source.Fail(err)
			}
		}
		if t.state.Load() == failed {
			return t.source.Err()
		}
	}
	return nil
}

// History is the set that a queue of work is ordered after so far. The zero value is empty.
type History struct{ set atomic.Pointer[Set] }

// Load returns the set.
func (h *History) Load() *Set { return h.set.Load() }

// Begin adds work that is about to be submitted to the queue. It stands in for the earlier work of its source, since it
// cannot finish before that does.
func (h *History) Begin(t *Ticket) {
	h.update([]*Ticket{t}, func(old *Ticket) bool { return old.source == t.source && old.state.Load() == submitted })
}

// BeginUnordered is [History.Begin] for work that may finish before the earlier work does.
func (h *History) BeginUnordered(t *Ticket) {
	h.update([]*Ticket{t}, func(*Ticket) bool { return false })
}

// Follow adds what another queue's work, which this one is about to wait for, is ordered after.
func (h *History) Follow(other *Set) {
	if other != nil {
		h.update(other.tickets, func(old *Ticket) bool { return slices.Contains(other.tickets, old) })
	}
}

// ForgetFailed removes the work that has failed.
func (h *History) ForgetFailed() {
	h.update(nil, func(old *Ticket) bool { return old.state.Load() == failed })
}

func (h *History) update(add []*Ticket, drop func(*Ticket) bool) {
	for {
		var tickets []*Ticket
		old := h.set.Load()
		if old != nil {
			tickets = slices.DeleteFunc(slices.Clone(old.tickets), drop)
		}
		tickets = slices.DeleteFunc(append(tickets, add...), func(t *Ticket) bool { return t.state.Load() == finished })
		var set *Set
		if len(tickets) > 0 {
			set = &Set{tickets}
		}
		if h.set.CompareAndSwap(old, set) {
			return
		}
	}
}
