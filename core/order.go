package core

import (
	"errors"

	"github.com/cudagen/cudagen/generated/cuda"
)

func (d *Device) createEvent(flags cuda.EventFlags) (cuda.Event, error) {
	return create(d, func() (cuda.Event, error) { return cuda.EventCreate(flags) })
}

// recordFence records the stream's own event. The gate is held, and the stream is not capturing.
func (s *Stream) recordFence() (_ cuda.Event, err error) {
	s.mu.Lock()
	if s.fence == 0 {
		s.fence, err = s.device.createEvent(cuda.EventDisableTiming)
	}
	fence := s.fence
	s.mu.Unlock()
	if err != nil {
		return 0, err
	}
	return fence, s.call(func() error { return cuda.EventRecord(fence, s.handle) })
}

// mark returns an event that follows all the work that has really been submitted to a stream, which the caller holds.
// One event serves every caller, since recording it again only makes a waiter wait for more. A capture records it as it
// begins, and nothing is really submitted until the capture ends.
func (s *Stream) mark() (cuda.Event, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	if s.handle == 0 {
		return 0, errClosed("stream")
	}
	if s.capture.Load() != nil {
		return s.fence, nil
	}
	if err := s.refuseCapture("other code is capturing a stream that this has to wait for"); err != nil {
		return 0, err
	}
	return s.recordFence()
}

// follow orders what is submitted to s from now on after what has been submitted to other. The caller holds both.
// within is the capture that both are in, or nil to order real work.
func (s *Stream) follow(other *Stream, within *capture) error {
	if within != nil {
		return within.link(s, other)
	}
	event, err := other.mark()
	if err != nil {
		return err
	}
	s.gate.RLock()
	defer s.gate.RUnlock()
	if err := s.refuseCapture("a stream cannot wait for work outside its capture; wait, or call UseOn, before the capture begins"); err != nil {
		return err
	}
	return s.call(func() error { return cuda.StreamWaitEvent(s.handle, event, 0) })
}

// drain blocks until the work that has been submitted to a stream, which the caller holds, is done.
func (s *Stream) drain() error {
	event, err := s.mark()
	if err != nil {
		return err
	}
	return s.device.do(func() error { return cuda.EventSynchronize(event) })
}

// freeAfter releases memory whose free is not ordered on a stream, by waiting for the stream first.
// If the wait cannot be made the memory is kept, since work may still be using it.
func (s *Stream) freeAfter(free func() error) error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	err := s.drain()
	if err != nil && s.drain() != nil {
		return err
	}
	return errors.Join(err, free())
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
		case e.outside.Load() && !s.exposed.Load():
			return errorf(ErrCapturing, "the event was recorded in a capture by other code, which a stream can join only once its Handle has been taken")
		}
		return cuda.StreamWaitEvent(s.handle, e.handle, 0)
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
