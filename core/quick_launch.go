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
}

// readyFor reports whether work on s can use a block, which the caller holds, with no more checks or ordering.
func (b *block) readyFor(s *Stream) bool {
	return b.capture == nil && (b.allocStream == s || b.recent.Load() == s && b.allocStream.device == s.device)
}

// quickLaunch is given a configuration that is in range.
func (k *Kernel) quickLaunch(s *Stream, c *LaunchConfig, args []kernelargs.Word) (done bool, err error) {
	plan, m := k.plan.Load(), k.module
	if plan == nil || !plan.quick || len(args) != len(plan.Slots) || s.device != m.device || s.legacy ||
		c.Grid.X == 0 || uint64(c.SharedMemory) > uint64(k.maxShared.Load()) || !s.submitLock.solo.TryLock() {
		return false, nil
	}
	solo, frame, within := &s.submitLock.solo, &s.submitLock.quick, s.capture.Load()
	if s.refs.Closed() || !m.refs.Use() {
		solo.Unlock()
		return false, nil
	}
	if len(frame.values) <= plan.Words { // there are no more arguments than words
		frame.values, frame.pointers = make([]uint64, 2*plan.Words+1), make([]unsafe.Pointer, 2*plan.Words+1)
	}
	var held [quickBuffers]*block
	n := 0
	done = true
	for i, arg := range args {
		slot := &plan.Slots[i]
		to := unsafe.Pointer(&frame.values[slot.Word])
		switch frame.pointers[i] = to; {
		case arg.Type != slot.Type || arg.Data == nil:
			done = false
		case slot.Kind == kernelargs.Value:
			slot.Copy(to, arg.Data)
		default:
			r := (*region)(arg.Data)
			if slot.Kind == kernelargs.Boxed {
				r = new(regionAt(slot, arg.Data))
			}
			if *(*cuda.DevicePtr)(to) = r.ptr; r.block != nil && r.block.refs.UseAt(r.generation) {
				held[n], n = r.block, n+1
				done = done && uintptr(r.ptr)&slot.Misaligned == 0 &&
					(r.block.readyFor(s) || within != nil && r.block.capture == nil && r.block.owner() == s.device)
			} else {
				done = done && r.isNull()
			}
		}
	}
	if done {
		pass := s.device.callers.Enter()
		if within != nil {
			done, err = k.quickRecord(s, c, within, held[:n])
		} else if err = k.submit(s, c, frame.pointers); err != nil {
			done, err = settled(err)
		}
		s.device.callers.Leave(pass)
	}
	solo.Unlock()
	for _, b := range held[:n] {
		if b.refs.Release() {
			warn(b.retire())
		}
	}
	if m.refs.Release() {
		warn(m.unload())
	}
	return done, err
}

// quickRecord launches into a capture if the context is current, as it is in [Graph.Update]. A failure for want of one
// would ruin the capture.
func (k *Kernel) quickRecord(s *Stream, c *LaunchConfig, within *capture, blocks []*block) (done bool, err error) {
	runtime.LockOSThread()
	if current, _ := cuda.CtxGetCurrent(); current == s.device.context {
		within.keepLaunch(k.module, blocks)
		if done, err = true, k.submit(s, c, s.submitLock.quick.pointers); err != nil {
			err = explain(err)
		}
	}
	runtime.UnlockOSThread()
	return done, err
}
