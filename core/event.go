package core

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core/internal/outcome"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Event marks a point in a stream's work, for the host or another stream to wait for.
type Event struct {
	refs    refcount.Count
	device  *Device
	handle  cuda.Event
	options EventOptions

	// recording guards the rest, and is held for every driver call that reads or changes what the event stands for.
	recording sync.Mutex
	capture   atomic.Pointer[capture] // the one that it was last recorded in
	outside   bool                    // it was last recorded in a capture of other code's
	after     *outcome.Set            // the work before it that may yet fail
	awaited   *eventRecord            // its latest record, while goroutines wait for that
}

// EventOptions configures a new event.
type EventOptions struct {
	Timing bool // record the time too, for [Event.Since]; that makes the event slower
	Shared bool // allow [Event.Export]; not together with Timing
}

var sharedEvents = feature{"sharing an event", 0, cuda.DeviceAttributeIPCEventSupported, "call Stream.Sync and then tell the other process"}

// NewEvent makes an event. Until it is recorded it counts as done.
func (d *Device) NewEvent(options *EventOptions) (*Event, error) {
	o := orDefault(options)
	if o.Timing && o.Shared {
		return nil, errorf(ErrArgument, "a shared event cannot be timed")
	}
	return d.openEvent(o, func() (cuda.Event, error) {
		switch {
		case o.Timing:
			return cuda.EventCreate(cuda.EventDefault)
		case o.Shared:
			return cuda.EventCreate(cuda.EventDisableTiming | cuda.EventInterprocess)
		}
		return cuda.EventCreate(cuda.EventDisableTiming)
	})
}

func orDefault[T any](options *T) (o T) {
	if options != nil {
		o = *options
	}
	return o
}

func (d *Device) openEvent(options EventOptions, open func() (cuda.Event, error)) (*Event, error) {
	err := d.use()
	if err != nil {
		return nil, err
	}
	e := &Event{device: d, options: options}
	if options.Shared {
		err = d.supports(sharedEvents)
	}
	if err == nil {
		e.handle, err = create(d, open)
	}
	if err != nil {
		d.drop()
		return nil, err
	}
	track(EventObject, d, e.refs.Closed)
	return e, nil
}

func (e *Event) use() error {
	if e == nil || e.device == nil {
		return errNil("event")
	}
	if !e.refs.Use() {
		return errClosed("event")
	}
	return nil
}

// refuseCaptured guards a call that would destroy the capture which the event was recorded in. recording is held.
func (e *Event) refuseCaptured() error {
	if e.capture.Load() != nil || e.outside {
		return errorf(ErrCapturing, "the event was last recorded in a capture, so it never happens; record it again")
	}
	return nil
}

func (e *Event) release() error {
	if !e.refs.Release() {
		return nil
	}
	return errors.Join(e.device.dispose(func() error { return cuda.EventDestroy(e.handle) }), e.device.release())
}

func (e *Event) drop() { warn(e.release()) }

// Close closes the event. A stream that is waiting for it still does.
func (e *Event) Close() error {
	if e == nil || e.device == nil || !e.refs.Close() {
		return nil
	}
	return e.release()
}

// Handle returns the driver's handle, or 0 once the event is closed.
func (e *Event) Handle() cuda.Event {
	if e == nil || e.refs.Closed() {
		return 0
	}
	return e.handle
}

// Record sets the event to the work that has been submitted to s, which must be on the event's device.
func (e *Event) Record(s *Stream) error {
	if err := e.use(); err != nil {
		return err
	}
	defer e.drop()
	if err := s.enter(); err != nil {
		return err
	}
	defer s.leave()
	if !e.device.is(s.device) {
		return errorf(ErrMismatch, "the event is on device %d and the stream on device %d", e.device.info.Ordinal, s.device.info.Ordinal)
	}
	outside, err := s.capturedOutside()
	if err != nil {
		return err
	}
	return s.call(func() error {
		e.recording.Lock()
		defer e.recording.Unlock()
		if err := e.detachWaiters(); err != nil {
			return err
		}
		if err := cuda.EventRecord(e.handle, s.handle); err != nil {
			return err
		}
		e.capture.Store(s.capture.Load())
		if e.outside, e.after = outside, nil; e.refuseCaptured() == nil {
			e.after = s.history.Load()
		}
		return nil
	})
}

// Done reports, without blocking, whether the recorded work is done. If it is, the error is that of [Event.Sync].
func (e *Event) Done() (done bool, err error) {
	if err := e.use(); err != nil {
		return false, err
	}
	defer e.drop()
	e.recording.Lock()
	defer e.recording.Unlock()
	if err := e.refuseCaptured(); err != nil {
		return false, err
	}
	if err = relaxed(func() (err error) {
		done, err = e.device.happened(e.handle)
		return err
	}); done {
		err = e.after.Err()
	}
	return done, err
}

// Since returns the time on the device from start to e. Both must have [EventOptions.Timing], and be done:
// until then the error matches [cuda.ErrNotReady].
func (e *Event) Since(start *Event) (time.Duration, error) {
	for _, event := range []*Event{e, start} {
		if err := event.use(); err != nil {
			return 0, err
		}
		defer event.drop()
		if !event.options.Timing {
			return 0, errorf(ErrArgument, "the event was made without EventOptions.Timing")
		}
	}
	if !e.device.is(start.device) {
		return 0, errorf(ErrMismatch, "the events are on devices %d and %d", start.device.info.Ordinal, e.device.info.Ordinal)
	}
	events := []*Event{e, start}
	slices.SortFunc(events, func(a, b *Event) int { return cmp.Compare(a.handle, b.handle) })
	for _, event := range slices.Compact(events) {
		event.recording.Lock()
		defer event.recording.Unlock()
		if err := event.refuseCaptured(); err != nil {
			return 0, err
		}
	}
	milliseconds, err := create(e.device, func() (float32, error) {
		return cuda.EventElapsedTime(start.handle, e.handle) //nolint:staticcheck // every driver has this revision
	})
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}
