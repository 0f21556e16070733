package core

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/driver/poll"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Event marks a point in a stream's work, for the host or another stream to wait for.
type Event struct {
	refs    refcount.Count
	device  *Device
	handle  cuda.Event
	options EventOptions

	exposed atomic.Bool // another process or other code can record it

	mu     sync.Mutex // guards latest, and is held for every driver call that reads or changes what the event stands for
	latest eventRecord
}

// eventRecord is what an event was last recorded after.
type eventRecord struct {
	number   uint64
	after    order.History
	captured bool     // by anyone
	capture  *capture // if by us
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
	if e.exposed.Store(options.Shared); options.Shared {
		err = d.supports(sharedEvents)
	}
	if err == nil {
		e.handle, err = driver.Get(d.ctx, open)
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

// refuseCaptured guards a call that would destroy the capture which the event was recorded in. mu is held.
func (e *Event) refuseCaptured() error {
	if e.latest.captured {
		return errorf(ErrCapturing, "the event was last recorded in a capture, so it never happens; record it again")
	}
	return nil
}

func (e *Event) release() error {
	if !e.refs.Release() {
		return nil
	}
	e.mu.Lock()
	e.latest.number++ // so that the poller leaves the handle alone
	e.mu.Unlock()
	return errors.Join(e.device.ctx.Call(driver.Release, func() error { return cuda.EventDestroy(e.handle) }), e.device.ctx.Release())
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
	e.exposed.Store(true)
	return e.handle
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
	capturing, err := s.record.Capturing()
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := s.record.Call(0, func() error { return cuda.EventRecord(e.handle, s.record.Handle) }); err != nil {
		return err
	}
	if e.latest = (eventRecord{number: e.latest.number + 1, captured: capturing, capture: s.capture.Load()}); capturing {
		return nil
	}
	// The driver answers for the latest record alone, so waits go by an event of the stream's own.
	end := s.record.Advance(order.Short)
	e.latest.after = end.History()
	return s.record.Mark(end)
}

// Done reports, without blocking, whether the recorded work is done. If it is, the error is that of [Event.Sync].
func (e *Event) Done() (done bool, err error) {
	if err := e.use(); err != nil {
		return false, err
	}
	defer e.drop()
	e.mu.Lock()
	after := e.latest.after
	if err = e.refuseCaptured(); err == nil {
		err = e.device.ctx.Call(driver.Relaxed, func() (err error) {
			done, err = e.device.ctx.Happened(e.handle)
			return err
		})
	}
	if e.mu.Unlock(); !done {
		return false, err
	}
	after.Point().Poll()
	return true, after.Err()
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
	e.mu.Lock()
	latest, err := e.latest, e.refuseCaptured()
	if e.mu.Unlock(); err == nil {
		err = latest.after.Point().Wait(ctx)
	}
	if err == nil && e.exposed.Load() {
		err = e.device.ctx.Poller.Wait(ctx, poll.Goal{Counter: new(atomic.Uint64), Number: 1, Ask: func() (bool, error) { return e.ask(latest.number) }})
	}
	if err != nil {
		return errWaiting(ctx, err)
	}
	return latest.after.Err()
}

// ask asks the driver about an event that others can record, unless we have recorded it again. It never waits for the lock, whose
// holder may be blocked in the driver.
func (e *Event) ask(number uint64) (done bool, err error) {
	if !e.mu.TryLock() {
		return false, nil
	}
	defer e.mu.Unlock()
	if e.latest.number != number {
		return true, nil
	}
	if done, err = e.device.ctx.Happened(e.handle); done {
		err = e.device.order.Synchronize(e.handle)
	}
	return done, err
}

// WaitEvent makes later work on the stream wait for the work that the event last recorded. It does not block.
// If that work is being captured, the stream joins the capture until the capture ends. A capture that other code has
// begun can be joined only by a stream that is wrapped, or whose [Stream.Handle] has been taken.
func (s *Stream) WaitEvent(e *Event) error {
	if err := e.use(); err != nil {
		return err
	}
	defer e.drop()
	for {
		e.mu.Lock()
		c := e.latest.capture
		e.mu.Unlock()
		if err := s.waitEvent(e, c); !errors.Is(err, errAgain) {
			return err
		}
	}
}

// errAgain is for a step that has found things changed since it was prepared.
var errAgain = errors.New("try again")

// waitEvent waits for an event if it was last recorded in c, which may be nil. The driver and this package must agree on
// whether the stream joins a capture, or graph memory would be taken for real memory, or the other way round.
func (s *Stream) waitEvent(e *Event, c *capture) error {
	wait := func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		switch latest := e.latest; {
		case latest.capture != c:
			return errAgain
		case c != nil:
			return cuda.StreamWaitEvent(s.record.Handle, e.handle, 0)
		case latest.captured && !s.record.Exposed():
			return errorf(ErrCapturing, "the event was recorded in a capture by other code, which a stream can join only once its Handle has been taken")
		case e.exposed.Load():
			defer s.record.Inherit(latest.after)
			return s.record.WaitEvent(e.handle, order.Point{})
		default:
			defer s.record.Inherit(latest.after)
			return s.record.WaitEvent(e.handle, latest.after.Point())
		}
	}
	if c != nil {
		return c.add(s, wait)
	}
	if err := s.enter(""); err != nil {
		return err
	}
	defer s.record.Leave()
	if s.capture.Load() != nil {
		return errorf(ErrCapturing, "the event was recorded outside the capture; wait for it before the capture begins")
	}
	return wait()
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
		event.mu.Lock()
		defer event.mu.Unlock()
		if err := event.refuseCaptured(); err != nil {
			return 0, err
		}
	}
	milliseconds, err := driver.Get(e.device.ctx, func() (float32, error) {
		return cuda.EventElapsedTime(start.handle, e.handle) //nolint:staticcheck // every driver has this revision
	})
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}
