package core

import (
	"errors"
	"runtime"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/generated/cuda"
)

// The driver pushes our code out of the processor's caches, so every function that is called around it costs far more than it would
// in a loop. These take the usual case in one function each, with the same lock and numbers as Stream.enter, which is worth 30% of an
// allocation and 10% of a launch or a copy. They report false to leave anything else, and every complaint, to the general path.

// isAt reports whether a region is open and at home on a stream. Work that has been numbered before this is asked needs no hold on the
// block: whoever closes it later finds that work at the stream's end, and can wait for it only through the submit lock.
func (r *region) isAt(s *Stream) bool {
	return r.block != nil && r.block.solo.Load() == s && r.block.refs.OpenAt(r.generation)
}

func (s *Stream) quickAlloc(p *Pool, size uint64) (b *block, done bool, err error) {
	if p == nil || s.device == nil || s.device != p.device || size-1 >= searchFrom-1 || p.origin == imported || p.isTurning() || !p.refs.Use() {
		return nil, false, nil
	}
	if r := &s.record; r.TryQuick() {
		if !s.closed.Load() && r.Uncaptured() {
			var ptr cuda.DevicePtr
			if ptr, err = cuda.MemAllocFromPoolAsync(size, p.raw.Handle, r.Handle); err == nil {
				if b, s.spare = s.spare, nil; b == nil {
					b = spareBlocks.Get().(*block)
				}
				r.Allocated()
				r.LeaveQuick()
				b.Ptr, b.Kind, b.Free, b.pool, b.device, b.direct = ptr, p.kind, p.freeFunc, p, p.device, true
				return b, true, nil
			}
		}
		r.LeaveQuick()
	}
	defer p.drop()
	if done, err = p.device.ctx.Settled(err); !done || errors.Is(err, cuda.ErrOutOfMemory) {
		return nil, false, nil
	}
	return nil, true, errAllocating(size, p.kind, err)
}

// quickFree frees a pool's direct block that only its own stream has used.
func (s *Stream) quickFree(b *block) (done bool, err error) {
	r, p := &s.record, b.pool
	if b.refs.Exhausted() || b.ticket.Load() != nil || !r.TryQuick() {
		return false, nil
	}
	if !r.Uncaptured() {
		r.LeaveQuick()
		return false, nil
	}
	if err = cuda.MemFreeAsync(b.Ptr, r.Handle); err != nil {
		err = p.device.ctx.Retry(driver.Once, func() error { return cuda.MemFreeAsync(b.Ptr, r.Handle) }, err)
	}
	r.Freed()
	b.Free, b.pool = nil, nil
	b, s.spare = s.spare, b
	if r.LeaveQuick(); b != nil {
		b.recycle()
	}
	if p.refs.Release() {
		err = errors.Join(err, p.destroy())
	}
	return true, err
}

func (s *Stream) quickCopy(dst, src *region) (done bool, err error) {
	r := &s.record
	if dst.size != src.size || dst.size == 0 || overlap(*dst, *src) || !r.TryQuick() {
		return false, nil
	}
	if done = !s.closed.Load() && s.capture.Load() == nil; done {
		r.Advance(lengthOf(dst.size))
		if done = dst.isAt(s) && src.isAt(s); done {
			if err = cuda.MemcpyAsync(dst.ptr, src.ptr, dst.size, r.Handle); err != nil {
				done, err = s.device.ctx.Settled(err)
			}
		}
	}
	r.LeaveQuick()
	return done, err
}

func (k *Kernel) launch(s *Stream, c *LaunchConfig, args []kernelargs.Word) (err error) {
	if k == nil || s == nil {
		return k.generalLaunch(s, c, args)
	}
	plan, m, r := k.plan.Load(), k.module, &s.record
	if plan == nil || len(args) != len(plan.Slots) || !k.described || s.checked || s.device == nil || s.device.deviceState != m.device.deviceState ||
		!c.inRange() || c.Grid.X == 0 || uint64(c.SharedMemory) > uint64(k.maxShared.Load()) || !r.TryQuick() {
		return k.generalLaunch(s, c, args)
	}
	within, f := s.capture.Load(), &s.frame
	if s.closed.Load() || within == nil && !m.refs.Use() || within != nil && (k.keptBy.Load() != within || m.refs.Closed()) {
		r.LeaveQuick()
		return k.generalLaunch(s, c, args)
	}
	var here order.Point
	if f.LayOut(plan); within == nil {
		here = r.Advance(order.Long)
		r.Suspect(k.suspect, here)
	}
	var held [8]*block // those of other streams
	n, done := 0, true
	for i := 0; i < len(args) && done; i++ {
		arg, slot := &args[i], &plan.Slots[i]
		switch {
		case arg.Type != slot.Type || arg.Data == nil:
			done = false
		case slot.Kind == kernelargs.Value:
			slot.Copy(f.At(slot), arg.Data)
		case slot.Kind == kernelargs.Report:
			if done = within == nil && s.slot != nil && r.Uncaptured(); done {
				*(*report.Argument)(f.At(slot)) = s.slot.Argument(here, *(*uint64)(arg.Data))
			}
		default:
			var at *region
			if slot.Kind == kernelargs.Boxed {
				at = new(unbox(arg.Data))
			} else { // every Buffer[T] is laid out as its region
				at = (*region)(arg.Data)
			}
			if slot.Offset >= 0 {
				*(*cuda.DevicePtr)(f.At(slot)) = at.ptr
			}
			switch b := at.block; {
			case b == nil || uintptr(at.ptr)&slot.Misaligned != 0:
				done = at.untracked() && uintptr(at.ptr)&slot.Misaligned == 0
			case within != nil:
				done = b.keptBy.Load() == within && b.refs.OpenAt(at.generation) && b.device.is(s.device)
			case at.isAt(s):
			case n < len(held) && b.refs.UseAt(at.generation):
				held[n], n = b, n+1
				done = b.capture == nil && b.device.is(s.device) && b.uses.Born.Finished()
			default:
				done = false
			}
		}
	}
	if within != nil { // a failure for want of a context would ruin the capture
		runtime.LockOSThread()
		done = done && s.device.ctx.IsCurrent()
	}
	if done && k.attributes != nil {
		err = k.launchWithOptions(s, c, f.Pointers)
	} else if done {
		x, y, z := c.Grid.sizes()
		bx, by, bz := c.Block.sizes()
		err = cuda.LaunchKernel(k.handle, x, y, z, bx, by, bz, uint32(c.SharedMemory), r.Handle, f.Pointers, nil)
	}
	if r.LeaveQuick(); within != nil {
		runtime.UnlockOSThread()
	}
	for _, b := range held[:n] {
		if done {
			b.uses.Note(r, here, 0)
		}
		b.drop()
	}
	if err != nil {
		var settled bool
		if settled, err = m.device.ctx.Settled(err); settled || within != nil {
			err = k.failure(c, err)
		} else {
			done = false
		}
	}
	if within == nil && m.refs.Release() {
		driver.Warn(m.unload())
	}
	if !done {
		return k.generalLaunch(s, c, args)
	}
	return err
}
