package order

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/driver/poll"
	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Point is a place in a stream's real work, never a captured one. The zero Point has finished.
type Point struct {
	stream *Stream
	number uint64
}

// mark is an event that follows a stream's work up to a number. It is recycled once the watermark is there.
type mark struct {
	event   cuda.Event
	number  uint64
	frees   bool         // some of that work may be a free
	holders atomic.Int32 // the stream's list, and calls that are giving the event to the driver
}

// A stream that nobody waits for asks about its marks once it has so many.
const manyMarks = 8

// End returns the point after all that has been submitted.
func (s *Stream) End() Point { return Point{s, (s.state.Load() + oneNumber - 1) / oneNumber} }

// Finished reports whether the point is known to have finished.
func (p Point) Finished() bool { return p.stream == nil || p.stream.finished.Load() >= p.number }

// Stream returns the point's stream.
func (p Point) Stream() *Stream { return p.stream }

// After reports whether the stream's next submission is known to come after a point. The submit lock is held.
func (s *Stream) After(p Point) bool {
	return p.stream == s || p.Finished() || p.stream == s.followed.stream && p.number <= s.followed.number
}

// markFor returns the first mark at or after the point, or nil. The stream's mu is held.
func (p Point) markFor() *mark {
	marks := p.stream.marks
	if i, _ := slices.BinarySearchFunc(marks, p.number, func(m *mark, n uint64) int { return int(int64(m.number - n)) }); i < len(marks) {
		return marks[i]
	}
	return nil
}

func (p Point) marked() bool {
	p.stream.mu.Lock()
	defer p.stream.mu.Unlock()
	return p.Finished() || p.markFor() != nil
}

// Mark records an event for one of the stream's points, unless it needs none. The submit lock is held.
func (s *Stream) Mark(p Point) error {
	if p.marked() || s.Handle == 0 {
		return nil
	}
	m, err := s.device.newMark()
	if err != nil {
		return err
	}
	// The number is taken first, so that whoever reads the end from now on needs a later event.
	state := s.state.Load()
	m.number, m.frees = (state+oneNumber-1)/oneNumber, state&(unseenWork|unseenFrees) != 0
	s.state.Store(m.number*oneNumber | state&unseenWork)
	if err := s.record(m.event); err != nil {
		s.state.Or(state & unseenFrees)
		s.device.dropMark(m)
		return err
	}
	m.frees = m.frees || s.exposed.Load()
	s.mu.Lock()
	s.marks = append(s.marks, m)
	oldest, many := Point{s, s.marks[0].number}, len(s.marks) > manyMarks
	s.mu.Unlock()
	if many {
		oldest.Poll()
	}
	return nil
}

// record records an event outside any capture. Other code can begin one at any moment, and asking about an event that it has
// captured would destroy it, so the question comes again afterwards.
func (s *Stream) record(event cuda.Event) error {
	refuse := func() error {
		if s.paused { // it is about to be
			return nil
		}
		return s.RefuseCapture("other code is capturing a stream that this has to wait for")
	}
	err := refuse()
	if err == nil {
		err = s.Call(0, func() error { return cuda.EventRecord(event, s.Handle) })
	}
	if err == nil {
		err = refuse()
	}
	return err
}

// Mark is [Stream.Mark] for a caller that holds no lock.
func (p Point) Mark() error {
	if p.Finished() || p.marked() {
		return nil
	}
	if err := p.stream.Enter(); err != nil {
		return err
	}
	defer p.stream.Leave()
	return p.stream.Mark(p)
}

// TryMark is Mark for a caller that need not have the event, and must not be held up by the stream's other callers.
func (p Point) TryMark() {
	s := p.stream
	if p.Finished() || !s.submitting.TryLock() {
		return
	}
	err := s.enterLocked()
	if err == nil {
		err = s.Mark(p)
		s.Leave()
	}
	if !errors.Is(err, misuse.ErrCapturing) && !driver.Ruins(err) {
		driver.Warn(err)
	}
}

// hold returns the mark for a point, with it and the device held, or nil if the point has finished or has no mark.
func (p Point) hold() *mark {
	if p.Finished() {
		return nil
	}
	p.stream.mu.Lock()
	defer p.stream.mu.Unlock()
	m := p.markFor()
	if m != nil {
		m.holders.Add(1)
		p.stream.device.Refs.Retain() // a stream that has a mark still holds it
	}
	return m
}

func (p Point) letGo(m *mark) {
	p.stream.device.dropMark(m)
	p.stream.device.Drop()
}

// Poll reports whether the point has finished, and asks about the event that there is for it, if there is one.
func (p Point) Poll() bool {
	m := p.hold()
	if m == nil {
		return p.Finished()
	}
	defer p.letGo(m)
	done, err := p.stream.device.ask(m.event)
	if done {
		poll.Raise(&p.stream.finished, m.number)
		err = p.stream.prune()
	}
	if !driver.Ruins(err) { // which every wait reports
		driver.Warn(err)
	}
	return done
}

// Wait parks the goroutine until the point has finished, or ctx is done. It reports no failure but the context's fault.
func (p Point) Wait(ctx context.Context) error {
	if s := p.stream; s != nil && s.Observed() && s.kind != Internal && !p.Finished() {
		return s.ObserveHost(observe.Op{Kind: observe.Wait}).End(p.wait(ctx, false))
	}
	return p.wait(ctx, false)
}

func (p Point) wait(ctx context.Context, background bool) (err error) {
	if p.stream == nil {
		return nil
	}
	if err := p.Mark(); err != nil {
		return err
	}
	s := p.stream
	if m := p.hold(); m != nil {
		goal := poll.Goal{Counter: &s.finished, Number: m.number, Event: m.event}
		s.device.dropMark(m)
		defer s.device.Drop()
		if background {
			err = s.device.Poller.Watch(ctx, goal)
		} else {
			err = s.device.Poller.Wait(ctx, goal)
		}
	}
	if err == nil {
		err = s.prune()
	}
	if err == nil {
		err = s.device.Fault()
	}
	return err
}

// prune recycles the marks that the watermark has passed. If they follow a free, it makes the driver's own wait, which returns at once.
func (s *Stream) prune() (err error) {
	var room [2 * manyMarks]*mark
	passed, frees := room[:0], false
	s.mu.Lock()
	for _, m := range s.marks {
		if m.number > s.finished.Load() {
			break
		}
		passed, frees = append(passed, m), frees || m.frees
	}
	if len(passed) == 0 {
		s.mu.Unlock()
		return nil
	}
	s.marks = slices.Delete(s.marks, 0, len(passed))
	d := s.device
	d.Refs.Retain()
	if frees = frees && !s.gone; frees {
		s.telling.Add(1)
	}
	s.mu.Unlock()
	defer d.Drop()
	if frees {
		err = d.synchronize(passed[len(passed)-1].event)
		s.telling.Done()
	}
	for _, m := range passed {
		d.dropMark(m)
	}
	return err
}

// giveUpHandle comes before the handle may be destroyed. The 13.0 driver crashes in its own wait for an event that follows a free,
// once both the stream and the pool are gone.
func (s *Stream) giveUpHandle() {
	s.mu.Lock()
	s.gone = true
	s.mu.Unlock()
	s.telling.Wait()
}

// Follow makes the stream's later work wait for a point, and takes over no failure. The caller holds no lock.
func (s *Stream) Follow(p Point) error {
	if p.stream == s || p.Poll() {
		return nil
	}
	if err := p.Mark(); err != nil {
		return err
	}
	m := p.hold()
	if m == nil {
		return nil
	}
	defer p.letGo(m)
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	if s.Handle == 0 || s.After(p) {
		return nil
	}
	if err := s.RefuseCapture(WhyNoWait); err != nil {
		return err
	}
	return s.waitEvent(m.event, Point{p.stream, m.number})
}

// WhyNoWait is the reason for refusing Follow.
const WhyNoWait = "a stream cannot wait for work outside its capture; wait, or call UseOn, before the capture begins"

// waitEvent makes the stream's later work wait for an event, which follows a point. The submit lock is held.
func (s *Stream) waitEvent(event cuda.Event, after Point) error {
	err := s.Call(0, func() error { return cuda.StreamWaitEvent(s.Handle, event, 0) })
	s.Advance(Stalled)
	if s.Freed(); err == nil { // the other stream's frees come before this one's waits
		s.followed = after
	}
	return err
}

// Ended reports whether the stream has been closed, and its work has finished.
func (s *Stream) Ended() bool { return s.finished.Load() == math.MaxUint64 }
