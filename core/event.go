package core

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Event marks a point in a stream's work, for the host or another stream to wait for.
type Event struct {
	life    life
	device  *Device
	handle  cuda.Event
	options EventOptions

	recording sync.Mutex              // held to record it, and to wait for what the fields below describe; after a stream's gate
	capture   atomic.Pointer[capture] // the one that it was last recorded in
	outside   atomic.Bool             // it was last recorded in a capture of other code's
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
	return e, nil
}

func (e *Event) use() error {
	if e == nil || e.device == nil {
		return errNil("event")
	}
	if !e.life.use() {
		return errClosed("event")
	}
	return nil
}

// useOutsideCapture is use for a call that would destroy the capture which the event was recorded in.
func (e *Event) useOutsideCapture() error {
	if err := e.use(); err != nil {
		return err
	}
	if e.capture.Load() != nil || e.outside.Load() {
		e.drop()
		return errorf(ErrCapturing, "the event was last recorded in a capture, so it never happens; record it again")
	}
	return nil
}

func (e *Event) release() error {
	if !e.life.release() {
		return nil
	}
	return errors.Join(e.device.dispose(func() error { return cuda.EventDestroy(e.handle) }), e.device.release())
}

func (e *Event) drop() { warn(e.release()) }

// Close closes the event. A stream that is waiting for it still does.
func (e *Event) Close() error {
	if e == nil || e.device == nil || !e.life.close() {
		return nil
	}
	return e.release()
}

// Handle returns the driver's handle, or 0 once the event is closed.
func (e *Event) Handle() cuda.Event {
	if e == nil || e.life.closed() {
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
	e.recording.Lock()
	defer e.recording.Unlock()
	if err = s.call(func() error { return cuda.EventRecord(e.handle, s.handle) }); err == nil {
		e.capture.Store(s.capture.Load())
		e.outside.Store(outside)
	}
	return err
}

// Done reports, without blocking, whether the recorded work is done.
func (e *Event) Done() (bool, error) {
	if err := e.useOutsideCapture(); err != nil {
		return false, err
	}
	defer e.drop()
	return e.device.happened(e.handle)
}

// Sync blocks until the recorded work is done, or ctx is.
func (e *Event) Sync(ctx context.Context) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := e.useOutsideCapture(); err != nil {
		return err
	}
	defer e.drop()
	return e.device.await(ctx, e.handle)
}

// Since returns the time on the device from start to e. Both must have [EventOptions.Timing], and be done:
// until then the error matches [cuda.ErrNotReady].
func (e *Event) Since(start *Event) (time.Duration, error) {
	for _, event := range []*Event{e, start} {
		if err := event.useOutsideCapture(); err != nil {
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
	milliseconds, err := create(e.device, func() (float32, error) {
		return cuda.EventElapsedTime(start.handle, e.handle) //nolint:staticcheck // every driver has this revision
	})
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}
