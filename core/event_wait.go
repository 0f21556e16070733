package core

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cudagen/cudagen/generated/cuda"
)

// eventRecord is one record of an event, which goroutines are waiting for. The driver answers for the latest alone, so before
// the event is recorded again they are moved to a marker.
type eventRecord struct {
	event   *Event
	waiters int // guarded by the event's recording lock
	over    atomic.Bool
	marker  atomic.Pointer[marker]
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
	e.recording.Lock()
	if err := e.refuseCaptured(); err != nil {
		e.recording.Unlock()
		return err
	}
	if e.awaited == nil || e.awaited.over.Load() {
		e.awaited = &eventRecord{event: e}
	}
	r, after := e.awaited, e.after
	r.waiters++
	e.recording.Unlock()
	defer r.leave()

	if err := e.device.poller.Wait(ctx, r); err != nil {
		return errWaiting(ctx, err)
	}
	if m := r.marker.Load(); m != nil {
		if err := e.device.synchronize(m.event); err != nil {
			return err
		}
	}
	return after.Err()
}

func (r *eventRecord) leave() {
	r.event.recording.Lock()
	defer r.event.recording.Unlock()
	if r.waiters--; r.waiters > 0 {
		return
	}
	r.over.Store(true) // so that the poller leaves the event alone
	if m := r.marker.Load(); m != nil {
		m.drop()
	}
}

// Met implements poll.Condition. It never waits for the lock, whose holder may be blocked in the driver.
func (r *eventRecord) Met() (bool, error) {
	if m := r.marker.Load(); m != nil {
		return m.Met()
	}
	if r.over.Load() || !r.event.recording.TryLock() {
		return r.over.Load(), nil
	}
	defer r.event.recording.Unlock()
	if r.marker.Load() != nil {
		return false, nil
	}
	return r.ask()
}

// ask is Met for a record that has no marker. recording is held, and the thread is in relaxed capture mode.
func (r *eventRecord) ask() (bool, error) {
	if e := r.event; !r.over.Load() {
		done, err := e.device.happened(e.handle)
		if done {
			err = e.device.synchronize(e.handle)
		}
		if !done || err != nil {
			return false, err
		}
		r.over.Store(true)
	}
	return true, nil
}

// detachWaiters lets the event be recorded again. recording is held.
func (e *Event) detachWaiters() error {
	r, d := e.awaited, e.device
	if r == nil {
		return nil
	}
	err := relaxed(func() error {
		if over, err := r.ask(); over || err != nil {
			return err
		}
		m, err := d.copyEvent(e.handle)
		r.marker.Store(m)
		return err
	})
	if err == nil {
		e.awaited = nil
	}
	return err
}

// copyEvent returns a marker of what an event stands for now, by way of a stream that waits for nothing else. It does not queue
// among the device's callers for that stream, since those that are admitted may all be waiting for the event's lock.
func (d *Device) copyEvent(event cuda.Event) (*marker, error) {
	m, err := d.newMarker()
	if err != nil {
		return nil, err
	}
	if err := d.bind(func() error {
		stream, err := cuda.StreamCreateWithPriority(cuda.StreamNonBlocking, 0)
		if err != nil {
			return err
		}
		defer func() { warn(cuda.StreamDestroy(stream)) }()
		return errors.Join(cuda.StreamWaitEvent(stream, event, 0), m.recordOn(stream))
	}); err != nil {
		m.drop()
		return nil, err
	}
	return m, nil
}
