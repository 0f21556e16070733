package core

import (
	"runtime"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/generated/cuda"
)

// A launch takes the driver microseconds, in which it pushes our code out of the processor's caches. So every function that we call
// around it costs far more than it would in a loop, and the usual case has a path that calls few, which makes it 5% faster.
// It leaves anything else, and every complaint about an argument, to the general path.

const quickBuffers = 32

// quickFrame is the arguments of a stream's quick launch.
type quickFrame struct {
	values   []uint64
	pointers []unsafe.Pointer // into values
	recorded *recorded        // during a capture
}

// recorded is some of what a capture holds. A launch that uses nothing else needs no holds of its own.
type recorded struct {
	module *Module
	blocks [61]*block // by address
}

func (r *recorded) place(b *block) **block {
	return &r.blocks[uintptr(unsafe.Pointer(b))%uintptr(len(r.blocks))]
}

// readyFor reports whether work on s can use a block, which the caller holds, with no more checks or ordering.
func (b *block) readyFor(s *Stream) bool {
	return b.capture == nil && (b.allocStream == s || b.recent.Load() == s && b.allocStream.device == s.device)
}

func (k *Kernel) launch(s *Stream, c *LaunchConfig, args []kernelargs.Word) (err error) {
	if k == nil || s == nil {
		return k.slowLaunch(s, c, args)
	}
	plan, m := k.plan.Load(), k.module
	if plan == nil || !plan.quick || len(args) != len(plan.Slots) || s.device != m.device || s.legacy ||
		!c.inRange() || c.Grid.X == 0 || uint64(c.SharedMemory) > uint64(k.maxShared.Load()) || !s.submitLock.solo.TryLock() {
		return k.slowLaunch(s, c, args)
	}
	solo, frame, within := &s.submitLock.solo, &s.submitLock.quick, s.capture.Load()
	if len(frame.values) <= plan.Words { // there are no more arguments than words
		frame.values, frame.pointers = make([]uint64, 2*plan.Words+1), make([]unsafe.Pointer, 2*plan.Words+1)
	}
	known := frame.recorded // nil outside a capture
	holdsModule := known == nil || known.module != m
	if s.refs.Closed() || m.refs.Closed() || holdsModule && !m.refs.Use() {
		solo.Unlock()
		return k.slowLaunch(s, c, args)
	}
	var held [quickBuffers]*block
	n, done := 0, true
	for i, arg := range args {
		slot := &plan.Slots[i]
		to := unsafe.Pointer(&frame.values[slot.Word])
		switch frame.pointers[i] = to; {
		case arg.Type != slot.Type || arg.Data == nil:
			done = false
		case slot.Kind == kernelargs.Value:
			slot.Copy(to, arg.Data)
		default:
			var r *region
			if slot.Kind == kernelargs.Boxed {
				r = new(regionAt(slot, arg.Data))
			} else {
				r = (*region)(arg.Data)
			}
			switch *(*cuda.DevicePtr)(to) = r.ptr; {
			case r.block == nil || uintptr(r.ptr)&slot.Misaligned != 0:
				done = done && r.isNull()
			case known != nil && *known.place(r.block) == r.block:
				done = done && r.block.refs.OpenAt(r.generation)
			case r.block.refs.UseAt(r.generation):
				held[n], n = r.block, n+1
				done = done && (r.block.readyFor(s) || within != nil && r.block.capture == nil && r.block.owner() == s.device)
			default:
				done = false
			}
		}
	}
	if done && within != nil {
		done, err = k.quickRecord(s, c, within, held[:n])
	} else if done {
		pass := s.device.callers.Enter()
		if k.attributes != nil {
			err = k.launchWithOptions(s, c, frame.pointers)
		} else { // as submit does
			x, y, z := c.Grid.sizes()
			bx, by, bz := c.Block.sizes()
			err = cuda.LaunchKernel(k.handle, x, y, z, bx, by, bz, uint32(c.SharedMemory), s.handle, frame.pointers, nil)
		}
		if s.device.callers.Leave(pass); err != nil {
			done, err = settled(err)
		}
	}
	solo.Unlock()
	for _, b := range held[:n] {
		if b.refs.Release() {
			warn(b.retire())
		}
	}
	if holdsModule && m.refs.Release() {
		warn(m.unload())
	}
	if !done {
		return k.slowLaunch(s, c, args)
	} else if err != nil {
		return k.failure(c, err)
	}
	return nil
}

// quickRecord launches into a capture if the context is current, as it is in [Graph.Update]. A failure for want of one
// would ruin the capture. It does not count among the device's callers, since a capture has a thread already.
func (k *Kernel) quickRecord(s *Stream, c *LaunchConfig, within *capture, blocks []*block) (done bool, err error) {
	frame := &s.submitLock.quick
	if frame.recorded == nil {
		frame.recorded = new(recorded)
	}
	if known := frame.recorded; known.module != k.module || len(blocks) > 0 {
		within.keepLaunch(k.module, blocks)
		known.module = k.module
		for _, b := range blocks {
			*known.place(b) = b
		}
	}
	runtime.LockOSThread()
	if current, _ := cuda.CtxGetCurrent(); current == s.device.context {
		if done, err = true, k.submit(s, c, frame.pointers); err != nil {
			err = explain(err)
		}
	}
	runtime.UnlockOSThread()
	return done, err
}
