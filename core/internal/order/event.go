package order

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/driver/poll"
	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// ErrAgain is the error of a step that has found things changed since it was prepared.
var ErrAgain = errors.New("try again")

// Event is a user's event, which can be recorded in a capture of type C. The driver answers for its latest record alone, so waits
// go by a point of the stream that it was recorded on.
type Event[C comparable] struct {
	Device  *Device
	Handle  cuda.Event
	Exposed atomic.Bool // another process or other code can record it

	mu     sync.Mutex // guards latest, and is held for every driver call that reads or changes what the event stands for
	latest eventRecord[C]
}

type eventRecord[C comparable] struct {
	number   uint64
	after    History
	captured bool // by anyone
	capture  C    // if by us
}

// refuseCaptured guards a call that would destroy the capture which the event was recorded in.
func (r *eventRecord[C]) refuseCaptured() error {
	if r.captured {
		return misuse.Errorf(misuse.ErrCapturing, "the event was last recorded in a capture, so it never happens; record it again")
	}
	return nil
}

func (e *Event[C]) load() eventRecord[C] {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.latest
}

// Capture returns the capture of ours that the event was last recorded in, or the zero C.
func (e *Event[C]) Capture() C { return e.load().capture }

// Record records the event on a stream, whose submit lock is held, and which is in a capture of ours unless that is the zero C.
func (e *Event[C]) Record(s *Stream, capture C) error {
	capturing, err := s.Capturing()
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := s.Call(0, func() error { return cuda.EventRecord(e.Handle, s.Handle) }); err != nil {
		return err
	}
	if e.latest = (eventRecord[C]{number: e.latest.number + 1, captured: capturing, capture: capture}); capturing {
		return nil
	}
	end := s.Advance(Short)
	e.latest.after = end.History()
	return s.Mark(end)
}

// Precede makes a stream, whose submit lock is held, wait for the event. It returns [ErrAgain] unless that was last recorded in
// the capture: the driver and core must agree on whether the stream joins it, or graph memory would be taken for real memory.
func (e *Event[C]) Precede(s *Stream, capture C) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var none C
	switch {
	case e.latest.capture != capture:
		return ErrAgain
	case capture != none:
		return cuda.StreamWaitEvent(s.Handle, e.Handle, 0)
	case e.latest.captured && !s.Exposed():
		return misuse.Errorf(misuse.ErrCapturing, "the event was recorded in a capture by other code, which a stream can join only once its Handle has been taken")
	}
	defer s.Inherit(e.latest.after)
	if e.Exposed.Load() {
		return s.waitEvent(e.Handle, Point{})
	}
	return s.waitEvent(e.Handle, e.latest.after.Point())
}

// Done reports whether the event has happened, and if so the failure before it.
func (e *Event[C]) Done() (done bool, err error) {
	e.mu.Lock()
	after := e.latest.after
	if err = e.latest.refuseCaptured(); err == nil {
		done, err = e.Device.ask(e.Handle)
	}
	if e.mu.Unlock(); !done {
		return false, err
	}
	after.Point().Poll()
	return true, after.Err()
}

// Wait waits for the current record, and reports the failure before it.
func (e *Event[C]) Wait(ctx context.Context) error {
	r := e.load()
	err := r.refuseCaptured()
	if err == nil {
		err = r.after.Point().Wait(ctx)
	}
	if err == nil && e.Exposed.Load() {
		err = e.Device.Poller.Wait(ctx, poll.Goal{Counter: new(atomic.Uint64), Number: 1, Ask: func() (bool, error) { return e.poll(r.number) }})
	}
	if err != nil {
		return err
	}
	return r.after.Err()
}

// poll asks about an event that others can record, unless we have recorded it again. It never waits for the lock, whose
// holder may be blocked in the driver.
func (e *Event[C]) poll(number uint64) (done bool, err error) {
	if !e.mu.TryLock() {
		return false, nil
	}
	defer e.mu.Unlock()
	if e.latest.number != number {
		return true, nil
	}
	if done, err = e.Device.Happened(e.Handle); done {
		err = e.Device.synchronize(e.Handle)
	}
	return done, err
}

// Since returns the milliseconds from one event to another.
func (e *Event[C]) Since(start *Event[C]) (float32, error) {
	events := []*Event[C]{e, start}
	slices.SortFunc(events, func(a, b *Event[C]) int { return cmp.Compare(a.Handle, b.Handle) })
	for _, event := range slices.Compact(events) {
		event.mu.Lock()
		defer event.mu.Unlock()
		if err := event.latest.refuseCaptured(); err != nil {
			return 0, err
		}
	}
	return driver.Get(e.Device.Context, func() (float32, error) {
		return cuda.EventElapsedTime(start.Handle, e.Handle) //nolint:staticcheck // every driver has this revision
	})
}

// Destroy destroys the handle.
func (e *Event[C]) Destroy() error {
	e.mu.Lock()
	e.latest.number++ // so that the poller leaves it alone
	e.mu.Unlock()
	return e.Device.Call(driver.Release, func() error { return cuda.EventDestroy(e.Handle) })
}
