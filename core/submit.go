package core

import (
	"errors"
	"sync"

	"github.com/cudagen/cudagen/core/internal/userset"
	"github.com/cudagen/cudagen/generated/cuda"
)

// submitLock is held for reading around each submission, and for writing to change the stream's handle or capture. So nothing is
// submitted on one side of a capture's start and recorded on the other. It is never held during a wait, or while a holder is released.
type submitLock struct {
	sync.RWMutex
	solo  sync.Mutex // is as good as holding it for reading, and also gives the use of quick
	quick quickFrame
}

func (l *submitLock) Lock() {
	l.RWMutex.Lock()
	l.solo.Lock()
}

func (l *submitLock) Unlock() {
	l.solo.Unlock()
	l.RWMutex.Unlock()
}

// finished reports whether the stream is closed, and no more work of a caller's can reach it.
func (s *Stream) finished() bool {
	l := &s.submitLock
	if !s.refs.Closed() || !l.TryLock() {
		return false
	}
	defer l.RWMutex.Unlock()
	if !l.solo.TryLock() {
		return false
	}
	defer l.solo.Unlock()
	return s.working.Load() == 0
}

// enter opens the stream for one submission that uses blocks, which the caller holds. leave must follow, unless it fails.
// A block that is new to the stream, or that a launch has allocated anew, is ordered first. During a capture the graph takes hold of each.
func (s *Stream) enter(blocks ...*block) error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	for {
		s.submitLock.RLock()
		if s.refs.Closed() {
			s.submitLock.RUnlock()
			return errClosed("stream")
		}
		c := s.capture.Load()
		ready := true
		for _, b := range blocks {
			if c != nil && b.capture != c {
				c.keep(b)
			} else if b.allocStream != s && !b.knows(s) || b.capture != nil && c == nil && !b.followsLaunch(s) {
				ready = false
				break
			}
		}
		if ready {
			return nil
		}
		s.submitLock.RUnlock()
		if err := s.orderBlocks(blocks, c); err != nil && s.capture.Load() == c {
			return err
		}
	}
}

// orderBlocks makes the stream wait until blocks exist, and a user of each. Their memory may have been other buffers' until a point
// in the stream that allocated them, which is waited for once.
func (s *Stream) orderBlocks(blocks []*block, within *capture) error {
	if err := s.use(); err != nil {
		return err
	}
	defer s.drop()
	var followed userset.Set[*Stream]
	for _, b := range blocks {
		if within != nil && b.capture != within {
			continue
		}
		if unordered := b.allocStream != s && !b.knows(s); unordered {
			if followed.Add(b.allocStream) {
				if err := s.follow(b.allocStream, within); err != nil {
					return err
				}
			}
			b.addUser(s)
		}
		if b.capture != nil && within == nil && !b.followsLaunch(s) {
			if err := b.followLaunch(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Stream) leave() { s.submitLock.RUnlock() }

// call makes a driver call that takes the stream. During a capture the context is always bound, since a failure would ruin it.
func (s *Stream) call(f func() error) error {
	defer s.device.callers.Leave(s.device.callers.Enter())
	return s.ask(f)
}

// ask is call for a question that submits nothing, and so takes less time than queueing for the driver would.
func (s *Stream) ask(f func() error) error {
	switch {
	case s.legacy:
		return s.callDefault(f)
	case s.capture.Load() != nil:
		return s.device.bind(f)
	}
	return s.device.call(f)
}

// outsideCapture runs f with the submit lock held, unless the stream is being captured.
func (s *Stream) outsideCapture(why string, f func() error, blocks ...*block) error {
	if err := s.enter(blocks...); err != nil {
		return err
	}
	defer s.leave()
	if err := s.refuseCapture(why); err != nil {
		return err
	}
	return f()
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

// capturedOutside reports whether other code is capturing the stream. The submit lock is held.
func (s *Stream) capturedOutside() (bool, error) {
	if !s.exposed.Load() || s.capture.Load() != nil {
		return false, nil
	}
	var status cuda.StreamCaptureStatus
	err := s.ask(func() (err error) {
		status, err = cuda.StreamIsCapturing(s.handle)
		return err
	})
	if errors.Is(err, ErrCapturing) {
		return true, nil
	}
	return status != cuda.StreamCaptureStatusNone, err
}

// capturing reports whether anyone is capturing the stream. The submit lock is held.
func (s *Stream) capturing() (bool, error) {
	if s.capture.Load() != nil {
		return true, nil
	}
	return s.capturedOutside()
}

// refuseCapture returns an error if anyone is capturing the stream. The submit lock is held.
func (s *Stream) refuseCapture(why string) error {
	capturing, err := s.capturing()
	if capturing {
		return errorf(ErrCapturing, "%s", why)
	}
	return err
}

// postpone arranges for f to run when the stream's capture has ended. The submit lock is held, and so is the stream.
func (s *Stream) postpone(f func() error) {
	s.refs.Retain()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.postponed = append(s.postponed, f)
}

// postponeIfCapturing is postpone for a caller that does not hold the submit lock. It reports whether there is a capture.
func (s *Stream) postponeIfCapturing(f func() error) (bool, error) {
	s.submitLock.RLock()
	defer s.submitLock.RUnlock()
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
