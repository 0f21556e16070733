package core

import (
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Wrap makes a buffer of n elements that other code allocated, and that work on s may use from now on.
// With a nil free the memory is borrowed, and must outlive the buffer and the work that uses it. Otherwise Close waits for
// that work and then calls free, with the device's context current. If Wrap fails, free is not called.
func Wrap[T any](s *Stream, ptr cuda.DevicePtr, n int, free func() error) (Buffer[T], error) {
	size, err := sizeOf[T](n)
	if err == nil {
		err = fits[T](ptr, size)
	}
	if err != nil {
		return Buffer[T]{}, err
	}
	var host unsafe.Pointer // which for write-combined or registered memory may be another address
	r, err := allocate(resourceFunc(func(s *Stream, size uint64) (Allocation, error) {
		d, a := s.device, Allocation{Ptr: ptr}
		if ptr != 0 || size != 0 {
			info, err := memory.InspectRange(d.ctx, ptr, 0, size)
			if err != nil {
				return a, err
			}
			if a.Kind, host = kindAt(info), hostPointer(info.Host); a.Kind == DeviceMemory && int(info.Ordinal) != d.info.Ordinal {
				return a, errorf(ErrMismatch, "%#x is on device %d and the stream on device %d", uint64(ptr), info.Ordinal, d.info.Ordinal)
			}
		}
		if free != nil {
			a = a.waitThen(d, func() error { return d.ctx.Call(driver.Release, free) })
		}
		return a, nil
	}), s, size)
	if err == nil {
		r.block.host = host
	}
	return Buffer[T]{r: r}, err
}

// resourceFunc makes a resource of a function.
type resourceFunc func(s *Stream, size uint64) (Allocation, error)

func (f resourceFunc) Allocate(s *Stream, size uint64) (Allocation, error) { return f(s, size) }

func kindAt(a *memory.Address) MemoryKind {
	switch {
	case a.Managed != 0:
		return ManagedMemory
	case a.Type == cuda.MemoryTypeHost:
		return PinnedMemory
	}
	return DeviceMemory
}

var hostRegistration = feature{"registering host memory", 0, cuda.DeviceAttributeHostRegisterSupported, "allocate pinned memory and copy into that"}

// Register pins memory that exists already, such as a Go slice or a file that is mapped writable, and returns it as a pinned buffer.
// Copies with it are asynchronous and run at full speed. Touch the slice only when no work uses the buffer, as in [Buffer.WithHost].
// Close waits for that work, and unpins the memory.
func Register[T any](s *Stream, host []T) (Buffer[T], error) {
	size, err := sizeOf[T](len(host))
	if err != nil {
		return Buffer[T]{}, err
	}
	start := unsafe.Pointer(unsafe.SliceData(host))
	r, err := allocate(resourceFunc(func(s *Stream, size uint64) (Allocation, error) { return s.device.register(start, size) }), s, size)
	if err == nil {
		r.block.host = start
	}
	return Buffer[T]{r: r}, err
}

func (d *Device) register(start unsafe.Pointer, size uint64) (Allocation, error) {
	if err := d.supports(hostRegistration); err != nil || size == 0 {
		return Allocation{Kind: PinnedMemory}, err
	}
	ptr, unregister, err := memory.Register(d.ctx, start, size)
	if err != nil {
		return Allocation{}, err
	}
	return Allocation{Ptr: ptr, Kind: PinnedMemory}.waitThen(d, unregister), nil
}
