package core

import (
	"errors"

	"github.com/cudagen/cudagen/generated/cuda"
)

// enter opens the stream for one submission that uses blocks, which the caller holds. leave must follow, unless it fails.
// A block that is new to the stream, or that a launch has allocated anew, is ordered first. During a capture the graph takes hold of each.
func (s *Stream) enter(blocks ...*block) error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	for {
		s.gate.RLock()
		if s.life.closed() {
			s.gate.RUnlock()
			return errClosed("stream")
		}
		c := s.capture.Load()
		var stranger, early *block
		for _, b := range blocks {
			if c != nil && b.capture != c {
				c.keep(b)
				continue
			}
			if b.home != s && !b.knows(s) {
				stranger = b
				break
			}
			if b.capture != nil && c == nil && !b.followsLaunch(s) {
				early = b
				break
			}
		}
		if stranger == nil && early == nil {
			return nil
		}
		s.gate.RUnlock()
		var err error
		if stranger != nil {
			err = stranger.introduce(s, c)
		} else {
			err = early.followLaunch(s)
		}
		if err != nil && s.capture.Load() == c {
			return err
		}
	}
}

func (s *Stream) leave() { s.gate.RUnlock() }

// call makes a driver call that takes the stream. Most need no current context in practice, so one is bound only if the driver
// objects, or if a failure would ruin a capture. The legacy stream means the current context's, so there it always is.
func (s *Stream) call(f func() error) error {
	if !s.legacy && s.capture.Load() == nil {
		err := f()
		if err == nil {
			return nil
		}
		if done, err := settled(err); done {
			return err
		}
	}
	return s.device.bind(f)
}

// settled reports whether the error of a call that was made with no context is the answer. Without one, the driver calls
// a copy across two mappings of virtual memory an invalid value.
func settled(err error) (bool, error) {
	err = explain(err)
	if errors.Is(err, cuda.ErrInvalidContext) || errors.Is(err, cuda.ErrInvalidHandle) || errors.Is(err, cuda.ErrInvalidValue) {
		return false, nil
	}
	return true, err
}

// submit is enter, call and leave, for work on at most one buffer.
func (s *Stream) submit(r region, f func() error) error {
	if err := r.acquire(s); err != nil {
		return err
	}
	defer r.block.drop()
	if err := s.enter(r.block); err != nil {
		return err
	}
	defer s.leave()
	if r.size == 0 {
		return nil
	}
	return s.call(f)
}

// capturedOutside reports whether other code is capturing the stream. The gate is held.
func (s *Stream) capturedOutside() (bool, error) {
	if !s.exposed.Load() || s.capture.Load() != nil {
		return false, nil
	}
	var status cuda.StreamCaptureStatus
	err := s.call(func() (err error) {
		status, err = cuda.StreamIsCapturing(s.handle)
		return err
	})
	if errors.Is(err, cuda.ErrStreamCaptureImplicit) {
		return true, nil
	}
	return status != cuda.StreamCaptureStatusNone, err
}

// capturing reports whether anyone is capturing the stream. The gate is held.
func (s *Stream) capturing() (bool, error) {
	if s.capture.Load() != nil {
		return true, nil
	}
	return s.capturedOutside()
}

// refuseCapture returns an error if anyone is capturing the stream. The gate is held.
func (s *Stream) refuseCapture(why string) error {
	capturing, err := s.capturing()
	if capturing {
		return errorf(ErrCapturing, "%s", why)
	}
	return err
}

// postpone arranges for f to run when the stream's capture has ended. The gate is held, and so is the stream.
func (s *Stream) postpone(f func() error) {
	s.life.retain()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.postponed = append(s.postponed, f)
}

// postponeIfCapturing is postpone for a caller that does not hold the gate. It reports whether there is a capture.
func (s *Stream) postponeIfCapturing(f func() error) (bool, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	capturing, err := s.capturing()
	if capturing {
		s.postpone(f)
	}
	return capturing, err
}

// resume runs what was postponed. Nothing tells us that a capture by other code has ended, so Sync and Close call it too.
func (s *Stream) resume() (err error) {
	s.mu.Lock()
	list := s.postponed
	s.postponed = nil
	s.mu.Unlock()
	for _, f := range list {
		err = errors.Join(err, f(), s.release())
	}
	return err
}
