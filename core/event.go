package core

import (
	"context"
	"errors"
	"time"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Event marks a point in a stream's work, for the host or another stream to wait for.
type Event struct {
	refs    refcount.Count
	device  *Device
	options EventOptions
	event   order.Event[*capture]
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
	e := &Event{device: d, options: options, event: order.Event[*capture]{Device: d.order}}
	if e.event.Exposed.Store(options.Shared); options.Shared {
		err = d.supports(sharedEvents)
	}
	if err == nil {
		e.event.Handle, err = driver.Get(d.ctx, open)
	}
	if err != nil {
		d.ctx.Drop()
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

func (e *Event) release() error {
	if !e.refs.Release() {
		return nil
	}
	return errors.Join(e.event.Destroy(), e.device.ctx.Release())
}

func (e *Event) drop() { driver.Warn(e.release()) }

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
	e.event.Exposed.Store(true)
	return e.event.Handle
}

// Record sets the event to the work that has been submitted to s, which must be on the event's device.
func (e *Event) Record(s *Stream) error {
	if err := e.use(); err != nil {
		return err
	}
	defer e.drop()
	if err := s.enter(""); err != nil {
		return err
	}
	defer s.record.Leave()
	if !e.device.is(s.device) {
		return errorf(ErrMismatch, "the event is on device %d and the stream on device %d", e.device.info.Ordinal, s.device.info.Ordinal)
	}
	return e.event.Record(&s.record, s.capture.Load())
}

// Done reports, without blocking, whether the recorded work is done. If it is, the error is that of [Event.Sync].
func (e *Event) Done() (done bool, err error) {
	if err := e.use(); err != nil {
		return false, err
	}
	defer e.drop()
	return e.event.Done()
}

// Sync blocks until the work that the event stands for at the call is done, or ctx is. Recording the event again meanwhile does not
// move the wait, unless another process or other code does so.
func (e *Event) Sync(ctx context.Context) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := e.use(); err != nil {
		return err
	}
	defer e.drop()
	return errWaiting(ctx, e.event.Wait(ctx))
}

// WaitEvent makes later work on the stream wait for the work that the event last recorded. It does not block.
// If that work is being captured, the stream joins the capture until the capture ends. A capture that other code has
// begun can be joined only by a stream that is wrapped, or whose [Stream.Handle] has been taken.
func (s *Stream) WaitEvent(e *Event) error {
	if err := e.use(); err != nil {
		return err
	}
	defer e.drop()
	err := order.ErrAgain
	for errors.Is(err, order.ErrAgain) {
		if c := e.event.Capture(); c != nil {
			err = c.add(s, func() error { return e.event.Precede(&s.record, c) })
		} else if err = s.enter(""); err == nil {
			if s.capture.Load() == nil {
				err = e.event.Precede(&s.record, nil)
			} else {
				err = errorf(ErrCapturing, "the event was recorded outside the capture; wait for it before the capture begins")
			}
			s.record.Leave()
		}
	}
	return err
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
	milliseconds, err := e.event.Since(&start.event)
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}
