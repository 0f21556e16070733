package core

import (
	"errors"

	"github.com/cudagen/cudagen/core/internal/outcome"
	"github.com/cudagen/cudagen/generated/cuda"
)

// follow orders what is submitted to s from now on after what has been submitted to other. The caller holds both.
// within is the capture that both are in, or nil to order real work.
func (s *Stream) follow(other *Stream, within *capture) error {
	if within != nil {
		return within.link(s, other)
	}
	m, err := other.mark()
	if err != nil {
		return err
	}
	defer m.drop()
	return s.waitFor(m)
}

// waitFor orders what is submitted to a stream, which the caller holds, from now on after a marker.
func (s *Stream) waitFor(m *marker) error {
	s.submitLock.RLock()
	defer s.submitLock.RUnlock()
	if err := s.refuseCapture("a stream cannot wait for work outside its capture; wait, or call UseOn, before the capture begins"); err != nil {
		return err
	}
	return s.call(func() error { return s.waitRaw(m.event, m.after) })
}

// waitForAll is waitFor for any number of markers. Each wait takes the driver longer than the last, so of many, those that have
// been reached are left out.
func (s *Stream) waitForAll(markers []*marker) error {
	const few = 16
	for _, m := range markers {
		if len(markers) > few && m.reached() {
			continue
		}
		if err := s.waitFor(m); err != nil {
			return err
		}
	}
	return nil
}

// waitRaw makes the stream wait for an event, and takes over what comes with the work before that. The submit lock is held.
func (s *Stream) waitRaw(event cuda.Event, after *outcome.Set) error {
	s.history.Follow(after)
	defer s.frees.Set()
	defer s.stalls.Set()
	return cuda.StreamWaitEvent(s.handle, event, 0)
}

// WaitEvent makes later work on the stream wait for the work that the event last recorded. It does not block.
// If that work is being captured, the stream joins the capture until the capture ends. A capture that other code has
// begun can be joined only by a stream that is wrapped, or whose [Stream.Handle] has been taken.
func (s *Stream) WaitEvent(e *Event) error {
	if err := e.use(); err != nil {
		return err
	}
	defer e.drop()
	if err := s.use(); err != nil {
		return err
	}
	defer s.drop()
	for {
		if err := s.waitEvent(e, e.capture.Load()); !errors.Is(err, errRecordedAgain) {
			return err
		}
	}
}

var errRecordedAgain = errors.New("the event has moved into or out of a capture")

// waitEvent waits for an event if it was last recorded in c, which may be nil. The driver and this package must agree on
// whether the stream joins a capture, or graph memory would be taken for real memory, or the other way round.
func (s *Stream) waitEvent(e *Event, c *capture) error {
	wait := func() error {
		e.recording.Lock()
		defer e.recording.Unlock()
		switch {
		case e.capture.Load() != c:
			return errRecordedAgain
		case e.outside && !s.exposed.Load():
			return errorf(ErrCapturing, "the event was recorded in a capture by other code, which a stream can join only once its Handle has been taken")
		}
		return s.waitRaw(e.handle, e.after)
	}
	if c != nil {
		return c.add(s, wait)
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.leave()
	if s.capture.Load() != nil {
		return errorf(ErrCapturing, "the event was recorded outside the capture; wait for it before the capture begins")
	}
	return s.call(wait)
}

// WaitStream makes later work on the stream wait for all that has been submitted to other, which may be on another
// device. It does not block. If other is being captured, the stream joins the capture until the capture ends.
func (s *Stream) WaitStream(other *Stream) error {
	if err := other.use(); err != nil {
		return err
	}
	defer other.drop()
	if err := s.use(); err != nil {
		return err
	}
	defer s.drop()
	if s == other {
		return nil
	}
	return s.follow(other, other.capture.Load())
}
