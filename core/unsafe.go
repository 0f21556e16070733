package core

import (
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/generated/cuda"
)

// UnsafeBuffer returns n elements at an address as the argument of a launch, for a program that manages its own memory.
// It asks the driver nothing, allocates nothing and needs no Close. The launch checks its alignment and nothing else: the caller
// orders the streams that use the memory, and keeps it until their work has finished.
//
// It has a length, an address and slices, and any other use is an error. [Wrap] gives a whole buffer. An n that is negative or
// too large, and elements at address 0, give the zero Buffer.
func UnsafeBuffer[T any](ptr cuda.DevicePtr, n int) Buffer[T] {
	if high, size := bits.Mul64(uint64(n), elementSize[T]()); n < 0 || high != 0 || size > math.MaxInt || ptr == 0 && n > 0 {
		return Buffer[T]{}
	}
	return Buffer[T]{r: region{ptr: ptr, size: uint64(n) * elementSize[T](), traits: traits{generation: 1}}}
}

// unsafeStreams has the latest results of UnsafeStream, by a hash of their handles.
var unsafeStreams [256]atomic.Pointer[Stream]

// UnsafeStream returns a stream of the caller's own to launch kernels on, in the primary context of their device. It asks the
// driver nothing and needs no Close. It allocates only for a handle that it has not seen lately.
//
// This package knows nothing of that work: the caller waits for it, and keeps the kernel's module open until then, or for as
// long as a graph has it. So the arguments that are pointers come from [UnsafeBuffer], and a kernel that is written in Go,
// whose panics a wait reports, is refused. Any use but a launch is an error. [Device.WrapStream] gives a whole stream.
func UnsafeStream(handle cuda.Stream) *Stream {
	place := &unsafeStreams[uint64(handle)*0x9E3779B97F4A7C15>>56]
	s := place.Load()
	if s == nil || s.record.Handle != handle {
		s = &Stream{unsafe: true}
		s.record.Handle = handle
		place.Store(s)
	}
	return s
}

// launchUnsafe is one function that holds nothing, for the reason that the quick paths are.
func (k *Kernel) launchUnsafe(s *Stream, c *LaunchConfig, args []kernelargs.Word) (err error) {
	if k == nil || k.module == nil || k.module.refs.Closed() || !c.inRange() {
		return k.generalLaunch(s, c, args) // which says what is wrong
	}
	plan := k.plan.Load()
	if plan == nil || !plan.Matches(args) {
		if plan, err = k.planFor(args); err != nil {
			return err
		}
	}
	if c.SharedMemory != 0 {
		if err := k.allowShared(c.SharedMemory); err != nil {
			return err
		}
	}
	f, handle := &s.frame, s.record.Handle
	s.record.Lock()
	f.LayOut(plan)
	for i := range args {
		var r *region
		slot, data := &plan.Slots[i], args[i].Data
		switch {
		case data == nil || slot.Kind == kernelargs.Report:
		case slot.Kind == kernelargs.Value:
			slot.Copy(f.At(slot), data)
			continue
		case slot.Kind == kernelargs.Boxed:
			r = new(unbox(data))
		default:
			r = (*region)(data)
		}
		if r == nil || !r.untracked() || uintptr(r.ptr)&slot.Misaligned != 0 {
			s.record.Unlock()
			return k.errUnsafeArgument(plan.ParameterOf(i), slot, r)
		} else if slot.Offset >= 0 {
			*(*cuda.DevicePtr)(f.At(slot)) = r.ptr
		}
	}
	x, y, z := c.Grid.sizes()
	bx, by, bz := c.Block.sizes()
	done := x == 0
	if !done && k.attributes == nil && handle > cuda.StreamPerThread { // a default stream is that of the current context
		if done, err = true, cuda.LaunchKernel(k.handle, x, y, z, bx, by, bz, uint32(c.SharedMemory), handle, f.Pointers, nil); err != nil {
			done, err = k.module.device.ctx.Settled(err)
		}
	}
	if !done {
		err = k.module.device.ctx.Call(driver.Bound|driver.Often, func() error {
			if k.attributes != nil {
				return k.launchWithOptions(s, c, f.Pointers)
			}
			return cuda.LaunchKernel(k.handle, x, y, z, bx, by, bz, uint32(c.SharedMemory), handle, f.Pointers, nil)
		})
	}
	if s.record.Unlock(); err != nil {
		return k.failure(c, err)
	}
	return nil
}

func (k *Kernel) errUnsafeArgument(i int, slot *kernelargs.Slot, r *region) error {
	switch {
	case slot.Kind == kernelargs.Report:
		return errorf(ErrArgument, "%s reports its failures to a stream's waits, which an UnsafeStream has none of; use Device.WrapStream", k.name)
	case r != nil && r.untracked():
		return errorf(ErrMismatch, "argument %d of %s is at %#x, and its elements are aligned to %d bytes", i, k.name, uint64(r.ptr), slot.Misaligned+1)
	}
	return errorf(ErrArgument, "argument %d of %s is nil, or a Buffer that an UnsafeStream cannot order; give an UnsafeBuffer, or use Device.WrapStream", i, k.name)
}

// errUnopened is the error of using a stream that has no device.
func (s *Stream) errUnopened() error {
	if s != nil && s.unsafe {
		return errorf(ErrArgument, "only a launch takes an UnsafeStream; use Device.WrapStream")
	}
	return errNil("stream")
}

// errNoBlock is the error of using a region that has none.
func (r region) errNoBlock() error {
	if r.ptr != 0 {
		return errorf(ErrArgument, "only a launch takes an UnsafeBuffer; use Wrap")
	}
	return errNil("buffer")
}
