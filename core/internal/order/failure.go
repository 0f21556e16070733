package order

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/observe"
)

// failures is what has gone wrong in a stream's work, and what may yet. The stream's mu guards it.
type failures struct {
	cleared atomic.Pointer[failure] // the last that the stream's own waits leave out; nil until any of its work can fail
	last    *failure
	lowest  uint64 // of the numbers that have failed since the list was last cut
	tickets []*Ticket
	probe   Probe

	inherited atomic.Pointer[[]view] // of the work that the user has ordered the stream after; never changed in place
	clearedBy atomic.Uint64          // if it has ended with a failure, the call of the device's ClearFailure that forgets that
}

// failure is one of a list that only grows, and whose start is forgotten with the last view of it.
type failure struct {
	number uint64
	cause  func() error
	next   *failure
}

// Probe is where work on the device leaves word that it has failed.
type Probe interface {
	// Take removes that word, if there is any. It takes no lock and does not call the driver.
	Take() (number uint64, cause func() error)
}

// view is the failures of a stream up to a point, except those that had been cleared.
type view struct {
	Point
	since *failure
	from  uint64 // the first number of the inheriting stream that comes after it
}

// History is a point, and the failures that a wait for it reports. Clearing them later does not change it.
type History struct {
	own       view
	inherited []view
}

// MayFail comes before work that can fail is submitted.
func (s *Stream) MayFail() {
	if s.cleared.Load() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		s.last, s.lowest = new(failure), math.MaxUint64
		s.cleared.Store(s.last)
	}
}

// SetProbe gives the stream a probe, or with nil takes it away.
func (s *Stream) SetProbe(probe Probe) {
	if probe != nil {
		s.MayFail()
	} else if s.cleared.Load() == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probe = probe
}

// Number returns the point's number.
func (p Point) Number() uint64 { return p.number }

// Fail makes err the result of every wait that is ordered after the point.
func (p Point) Fail(err error) {
	p.stream.mu.Lock()
	defer p.stream.mu.Unlock()
	p.stream.add(p.number, func() error { return err })
}

// add leaves out a failure that would never be the first of any view.
func (s *Stream) add(number uint64, cause func() error) {
	if cause == nil {
		return
	}
	if o := s.device.Observer.Load(); o != nil {
		(*o).Fail(observe.Place{Stream: s.serial, Number: number}, cause)
	}
	if number < s.lowest {
		s.last.next = &failure{number: number, cause: cause}
		s.last, s.lowest = s.last.next, number
	}
}

// first returns the view's first failure that is known, and the tickets that have no verdict yet.
func (v view) first() (found *failure, open []*Ticket) {
	s := v.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.probe != nil {
		s.add(s.probe.Take())
	}
	for found = v.since.next; found != nil && found.number > v.number; {
		found = found.next
	}
	for _, t := range s.tickets {
		if t.start.number <= v.number {
			open = append(open, t)
		}
	}
	return found, open
}

func (v view) err() error {
	if v.since == nil {
		return nil
	}
	found, open := v.first()
	if found == nil && len(open) > 0 {
		for _, t := range open {
			t.check()
		}
		found, _ = v.first()
	}
	if found == nil {
		return nil
	}
	return found.cause()
}

// cut returns the view without what has failed so far.
func (v view) cut() view {
	_ = v.err() // which brings the list up to date
	s := v.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	v.since, s.lowest = s.last, math.MaxUint64
	return v
}

// History returns the point's history.
func (p Point) History() History {
	if call := p.stream.clearedBy.Load(); call != 0 && call <= p.stream.device.clears.Load() {
		return History{own: view{Point: p}}
	}
	for _, other := range p.stream.implicit() {
		p.stream.inherit(Point{other, other.state.Load() / oneNumber}.history(), 0)
	}
	return p.history()
}

func (p Point) history() History {
	h := History{own: view{Point: p, since: p.stream.cleared.Load()}}
	if views := p.stream.inherited.Load(); views != nil {
		h.inherited = *views
	}
	return h
}

// Point returns the point that the history leads to.
func (h History) Point() Point { return h.own.Point }

// Err returns the first failure. Call it once the point has finished, and with no lock held.
func (h History) Err() error {
	for _, v := range h.inherited {
		if v.from <= h.own.number {
			if err := v.err(); err != nil {
				return err
			}
		}
	}
	return h.own.err()
}

// Wait is [Point.Wait] and then Err.
func (h History) Wait(ctx context.Context) error {
	if err := h.own.Wait(ctx); err != nil {
		return err
	}
	return h.Err()
}

// Inherit follows a wait that the user has asked for: from here on the stream's waits report what one for h would.
func (s *Stream) Inherit(h History) { s.inherit(h, s.state.Load()/oneNumber) }

func (s *Stream) inherit(h History, from uint64) {
	if h.own.since == nil && len(h.inherited) == 0 {
		return
	}
	s.editInherited(func(views []view) []view {
		for _, v := range append(slices.Clip(h.inherited), h.own) {
			if i := slices.IndexFunc(views, func(have view) bool { return have.since == v.since }); i >= 0 {
				views[i].number = max(views[i].number, v.number)
			} else if v.from = from; v.since != nil {
				views = append(views, v)
			}
		}
		return views
	})
}

// editInherited also drops the views that can no longer fail, and those that come after one that has.
func (s *Stream) editInherited(edit func([]view) []view) {
	for {
		var views []view
		old := s.inherited.Load()
		if old != nil {
			views = slices.Clone(*old)
		}
		failed := false
		views = slices.DeleteFunc(edit(views), func(v view) bool {
			if !v.Finished() {
				return false
			}
			found, open := v.first()
			needless := len(open) == 0 && (found == nil || failed)
			failed = failed || found != nil
			return needless
		})
		if s.inherited.CompareAndSwap(old, &views) {
			return
		}
	}
}

// ClearFailure makes the stream's waits leave out all that has failed so far. The default stream and the blocking ones
// inherit from each other without end, so they are cleared together.
func (s *Stream) ClearFailure() {
	streams := []*Stream{s}
	if s.kind == Default || s.kind == Blocking {
		streams = append(s.device.defaultStream.implicit(), s.device.defaultStream)
	}
	for _, s := range streams {
		if own := s.End().history().own; own.since != nil {
			s.cleared.Store(own.cut().since)
		}
		s.editInherited(func(views []view) []view {
			for i := range views {
				views[i] = views[i].cut()
			}
			return views
		})
	}
}
