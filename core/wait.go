package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/internal/order"
)

// Sync blocks until the work submitted so far is done, or ctx is. Cancelling ctx ends the wait, not the work.
// It reports a failure of that work, or of work that the stream was made to wait for, until [Stream.ClearFailure].
//
// Like every wait of this package it parks the goroutine, which takes no thread and no core.
func (s *Stream) Sync(ctx context.Context) error {
	if ctx == nil {
		return errNil("context")
	}
	return errWaiting(ctx, s.sync(ctx, "captured work does not run, so it cannot be waited for; launch the graph first"))
}

// sync waits for the stream once a block, if there is one, is ordered on it. refusal is why that cannot be done during a capture.
func (s *Stream) sync(ctx context.Context, refusal string, blocks ...*block) error {
	if err := s.check(); err != nil {
		return err
	}
	end := s.record.End() // now, so that an event which another goroutine records meanwhile will do
	if err := s.enter(refusal, blocks...); err != nil {
		return err
	}
	if s.isDefault() || len(blocks) > 0 && !blocks[0].isHome(s) { // entering may have added to it
		end = s.record.End()
	}
	history, err := end.History(), s.record.Mark(end)
	if s.record.Leave(); err == nil {
		err = end.Wait(ctx)
	}
	if err != nil {
		return err
	}
	s.record.Collect(ctx)
	return history.Err()
}

// errWaiting words the error of a call that has waited.
func errWaiting(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("core: waiting for the device: %w", err)
	}
	return err
}

// ClearFailure lets the stream's waits succeed again after a failure of its work. What that was to write is still garbage.
// Other streams and events that were ordered after the work keep their own failure.
func (s *Stream) ClearFailure() error {
	err := s.check()
	if err == nil {
		s.record.ClearFailure()
	}
	return err
}

// WaitStream makes later work on the stream wait for all that has been submitted to other, which may be on another
// device. It does not block. If other is being captured, the stream joins the capture until the capture ends.
func (s *Stream) WaitStream(other *Stream) error {
	if err := s.check(); err != nil || s == other {
		return err
	}
	if err := other.enter(""); err != nil {
		return err
	}
	c, history := other.capture.Load(), other.record.End().History()
	if other.record.Leave(); c != nil {
		return c.link(s, other)
	}
	if err := s.record.Follow(history.Point()); err != nil {
		return err
	}
	if err := s.enter(order.WhyNoWait); err != nil {
		return err
	}
	s.record.Inherit(history)
	s.record.Leave()
	return nil
}

// Sync blocks until the work submitted so far to the streams that were made from d is done, closed ones included, or ctx is.
// Frees that were put off have been made by then. It reports a failure of any of that work until [Stream.ClearFailure], or for a closed
// stream [Device.ClearFailure].
//
// It leaves captures alone, and waits for what came before them. While other code is capturing one of the streams through its
// handle, that stream's earlier work cannot be waited for, and the error matches [ErrCapturing].
func (d *Device) Sync(ctx context.Context) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := d.use(); err != nil {
		return err
	}
	defer d.ctx.Drop()
	err := d.order.Sync(ctx)
	if err == nil {
		err = d.own.record.End().History().Wait(ctx)
	}
	if err == nil {
		err = d.order.Check()
	}
	return errWaiting(ctx, err)
}

// ClearFailure makes [Device.Sync], [Buffer.WithHost] and exports forget the failures of streams that have been closed and have
// finished. An open stream keeps its own, which its user may not have seen yet.
func (d *Device) ClearFailure() error {
	if err := d.use(); err != nil {
		return err
	}
	defer d.ctx.Drop()
	d.order.ClearFailure()
	d.own.record.ClearFailure()
	return nil
}

// Err returns nil while the device can be used, and otherwise the error of the fault that has ruined its context, such as a
// kernel's illegal address. The process must then start again. It takes microseconds and waits for nothing, so it suits a health check.
func (d *Device) Err() error {
	if err := d.use(); err != nil {
		return err
	}
	defer d.ctx.Drop()
	return d.order.Check()
}
