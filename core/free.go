package core

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// close closes a region, in the order of a stream, which is nil to mean that of its allocation.
func (r region) close(on *Stream) error {
	switch b := r.block; {
	case b == nil || r.view:
	case b.refs.AdvanceIdle(r.generation):
		b.freeOn = on
		return b.free()
	case b.refs.CloseAt(r.generation):
		b.freeOn = on
		return b.release()
	}
	return nil
}

func (b *block) release() error {
	if !b.refs.Release() {
		return nil
	}
	b.refs.Advance()
	return b.free()
}

// drop is release for a call that has only used the block.
func (b *block) drop() {
	if !b.refs.Release() {
		return
	}
	if b.refs.Advance(); b.waits && b.size == 0 { // it stands for an object such as a texture, and the call must not wait for its other users
		b.waits, b.freeOn = false, b.device.own
	}
	driver.Warn(b.free())
}

// free frees a block that has no holder, and has moved on to a generation that no Buffer has.
func (b *block) free() error {
	if b.traced != nil {
		b.traced.Forget()
		b.traced = nil
	}
	if b.home.record.Observed() {
		b.observe(-1)
	}
	switch {
	case !b.direct || b.freeOn != nil || b.uses.Shared():
		return b.freeInOrder()
	case b.cache == nil:
		if done, err := b.home.quickFree(b); done {
			return err
		}
	case !b.refs.Exhausted() && b.home.lists != nil && b.home.lists.Put(&b.cache.blocks, b.home, b, b.size):
		return nil
	}
	return b.callFree(b.home) // a pool's Free deals with a closed or captured stream itself
}

func (b *block) freeInOrder() (err error) {
	if b.Free == nil {
		return b.callFree(nil)
	}
	on := cmp.Or(b.freeOn, b.home)
	if c := b.capture; c != nil && on.capture.Load() == c { // the free is part of the graph
		if err = c.awaitUsers(on, b); err == nil {
			return b.callFree(on)
		} else if errors.Is(err, ErrCapturing) { // the capture has ended meanwhile
			err = nil
		}
	}
	points := append(b.lastUses(), on.record.End())
	for i := 0; b.waits && on.capture.Load() == nil && i < len(points); i++ {
		if failed := points[i].Wait(context.Background()); !errors.Is(failed, ErrCapturing) {
			err = cmp.Or(err, failed)
		}
	}
	if b.pool != nil && b.pool.hasPeers.Load() { // their access is revoked at once when the pool goes, not in the order of a stream
		on = nil
	}
	return errors.Join(err, b.device.freeAfter(points, on, b.callFree))
}

// callFree frees the memory and recycles the block.
func (b *block) callFree(s *Stream) (err error) {
	if b.Free != nil {
		err = b.Free(s, b.Ptr, b.size)
	}
	if !b.direct {
		err = errors.Join(err, b.device.ctx.Release())
	}
	b.recycle()
	return err
}

func (b *block) recycle() {
	b.Allocation, b.home, b.device, b.direct, b.cache, b.host, b.freeOn = Allocation{}, nil, nil, false, nil, nil, nil
	if b.uses.Reset(); b.ticket.Load() != nil {
		b.ticket.Store(nil)
	}
	if !b.refs.Exhausted() {
		spareBlocks.Put(b)
	}
}

// freeAfter calls free with a stream whose next work comes after all the points. That is s if it can be. No stream is made to wait,
// so otherwise it is the device's own, once the points have finished.
func (d *Device) freeAfter(points []order.Point, s *Stream, free func(*Stream) error) error {
	lent, err := s.lend(points)
	if lent {
		defer func() {
			s.freeing.Add(-1)
			driver.Warn(s.unpin())
		}()
		return errors.Join(err, free(s))
	}
	if d.ctx.Fault() == nil && slices.ContainsFunc(points, func(p order.Point) bool { return !p.Finished() }) {
		d.order.FreeLater(points, func() error { return errors.Join(free(d.own), d.own.record.End().Wait(context.Background())) })
		return err
	}
	d.ctx.Refs.Retain()
	defer d.ctx.Drop()
	if err = errors.Join(err, free(d.own)); !d.settling.Swap(true) { // one wait tells the pools of many frees
		d.order.Later(nil, func() error {
			d.settling.Store(false)
			return d.own.record.End().Wait(context.Background())
		})
	}
	return err
}

// lend pins a stream, which may be nil, for a free that has to come after some points.
func (s *Stream) lend(points []order.Point) (bool, error) {
	if s == nil {
		return false, nil
	}
	s.record.Lock()
	defer s.record.Unlock()
	if s.closed.Load() || slices.ContainsFunc(points, func(p order.Point) bool { return !s.record.After(p) }) {
		return false, nil
	}
	capturing, err := s.record.Capturing()
	if !capturing {
		s.users++
		s.freeing.Add(1)
	}
	return !capturing, err
}

// waitThen returns the allocation with a Free for memory that is released at once, and not in the order of a stream.
// It holds the device until then. If the wait cannot be made the memory is kept, since work may still be using it.
func (a Allocation) waitThen(d *Device, release func() error) Allocation {
	d.ctx.Refs.Retain()
	a.waits, a.Free = true, func(s *Stream, _ cuda.DevicePtr, _ uint64) error {
		defer d.ctx.Drop()
		if s == nil || s.device == nil {
			return s.errUnopened()
		}
		end := s.record.End()
		err := driver.Twice(func() error { return end.Wait(context.Background()) })
		if !end.Finished() && !driver.Ruins(err) {
			return err
		}
		return errors.Join(err, release())
	}
	return a
}
