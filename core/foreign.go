package core

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Wrap makes a buffer of n elements that other code allocated, and that work on s may use from now on.
// With a nil free the memory is borrowed, and must outlive the buffer and the work that uses it. Otherwise Close waits for
// that work and then calls free, with the device's context current. If Wrap fails, free is not called.
// Pinned memory must have the same address on the host and the device, which write-combined or registered memory may not.
func Wrap[T any](s *Stream, ptr cuda.DevicePtr, n int, free func() error) (Buffer[T], error) {
	size, err := sizeOf[T](n)
	if err == nil {
		err = fits[T](ptr, size)
	}
	if err != nil {
		return Buffer[T]{}, err
	}
	r, err := allocate(resourceFunc(func(s *Stream, size uint64) (Allocation, error) {
		d, a := s.device, Allocation{Ptr: ptr}
		if ptr != 0 || size != 0 {
			info, err := d.inspectRange(ptr, 0, size)
			if err != nil {
				return a, err
			}
			if a.Kind = info.kind(); a.Kind == DeviceMemory && int(info.ordinal) != d.info.Ordinal {
				return a, errorf(ErrMismatch, "%#x is on device %d and the stream on device %d", uint64(ptr), info.ordinal, d.info.Ordinal)
			}
		}
		if free != nil {
			d.refs.Retain()
			a.Free = func(s *Stream, _ cuda.DevicePtr, _ uint64) error {
				return errors.Join(s.freeAfter(func() error { return d.dispose(free) }), d.release())
			}
		}
		return a, nil
	}), s, size)
	return Buffer[T]{r: r}, err
}

// resourceFunc makes a resource of a function.
type resourceFunc func(s *Stream, size uint64) (Allocation, error)

func (f resourceFunc) Allocate(s *Stream, size uint64) (Allocation, error) { return f(s, size) }

// pointerInfo is what the driver knows about an address. All is zero for one that it does not know.
type pointerInfo struct {
	start      cuda.DevicePtr
	size       uint64
	memoryType cuda.MemoryType
	managed    uint32
	ordinal    int32
}

func (d *Device) inspect(ptr cuda.DevicePtr) (*pointerInfo, error) {
	info := new(pointerInfo)
	return info, d.do(func() error {
		return cuda.PointerGetAttributes(
			[]cuda.PointerAttribute{
				cuda.PointerAttributeRangeStartAddr, cuda.PointerAttributeRangeSize, cuda.PointerAttributeMemoryType,
				cuda.PointerAttributeIsManaged, cuda.PointerAttributeDeviceOrdinal,
			},
			[]unsafe.Pointer{
				unsafe.Pointer(&info.start), unsafe.Pointer(&info.size), unsafe.Pointer(&info.memoryType),
				unsafe.Pointer(&info.managed), unsafe.Pointer(&info.ordinal),
			}, ptr)
	})
}

func (p *pointerInfo) kind() MemoryKind {
	switch {
	case p.managed != 0:
		return ManagedMemory
	case p.memoryType == cuda.MemoryTypeHost:
		return PinnedMemory
	}
	return DeviceMemory
}

// inspectRange is inspect for size bytes at an offset from ptr, which must lie in the allocation that ptr does. The driver
// misreports the start of one from a pinned pool, so what counts is that it reports the same for both ends.
func (d *Device) inspectRange(ptr cuda.DevicePtr, offset, size uint64) (*pointerInfo, error) {
	first, err := d.inspect(ptr)
	if err != nil {
		return nil, err
	}
	if first.memoryType == 0 {
		return nil, errorf(ErrArgument, "the driver knows no memory at %#x; for a Go slice use Register", uint64(ptr))
	}
	if offset <= first.size && size <= first.size-offset {
		if last, err := d.inspect(ptr + cuda.DevicePtr(offset+max(size, 1)-1)); err != nil || *last == *first {
			return first, err
		}
	}
	return nil, errorf(ErrRange, "%d bytes at offset %d from %#x run past the end of an allocation of %d bytes", size, offset, uint64(ptr), first.size)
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
	pinner := new(runtime.Pinner)
	pinner.Pin(start)
	if err := d.do(func() error {
		return cuda.MemHostRegister(start, size, cuda.MemHostRegisterPortable|cuda.MemHostRegisterDeviceMap)
	}); err != nil {
		pinner.Unpin()
		return Allocation{}, err
	}
	// A pinner that is collected while it pins ends the program, so one is kept for as long as the driver has the memory.
	registered.Store(pinner, nil)
	unregister := func() error {
		return d.dispose(func() error {
			err := cuda.MemHostUnregister(start)
			if err == nil {
				pinner.Unpin()
				registered.Delete(pinner)
			}
			return err
		})
	}
	ptr, err := create(d, func() (cuda.DevicePtr, error) { return cuda.MemHostGetDevicePointer(start, 0) })
	if err != nil {
		return Allocation{}, errors.Join(err, unregister())
	}
	d.refs.Retain()
	return Allocation{Ptr: ptr, Kind: PinnedMemory, Free: func(s *Stream, _ cuda.DevicePtr, _ uint64) error {
		return errors.Join(s.freeAfter(unregister), d.release())
	}}, nil
}

var registered sync.Map // of *runtime.Pinner
