package core

import (
	"errors"
	"sync"

	"github.com/cudagen/cudagen/core/internal/mapped"
	"github.com/cudagen/cudagen/generated/cuda"
)

// VirtualBuffer is device memory that grows without moving. Its addresses are reserved up front, which costs no memory.
type VirtualBuffer[T any] struct {
	whole    region
	capacity int
	space    *addressSpace
	length   int // guarded by space.mu
}

// addressSpace is a reserved range, and what is mapped at its start.
type addressSpace struct {
	device     *Device
	properties cuda.MemAllocationProp
	ptr        cuda.DevicePtr
	reserved   uint64

	mu     sync.Mutex // guards ranges
	ranges mapped.Ranges
}

var virtualMemory = feature{"virtual memory", 0, cuda.DeviceAttributeVirtualMemoryManagementSupported, "allocate a larger buffer and copy"}

// Reserve makes an empty buffer that can grow to capacity elements, on the device of s. s plays the part that it does in [Alloc].
func Reserve[T any](s *Stream, capacity int) (*VirtualBuffer[T], error) {
	size, err := sizeOf[T](capacity)
	if err != nil {
		return nil, err
	}
	v := &VirtualBuffer[T]{capacity: capacity, space: new(addressSpace)}
	if v.whole, err = allocate(resourceFunc(v.space.reserve), s, size); err != nil {
		return nil, err
	}
	v.whole.block.trackBacked(0)
	return v, nil
}

func (a *addressSpace) reserve(s *Stream, size uint64) (Allocation, error) {
	d := s.device
	if err := d.supports(virtualMemory); err != nil || size == 0 {
		return Allocation{}, err
	}
	a.device, a.properties = d, cuda.MemAllocationProp{Type: cuda.MemAllocationTypePinned, Location: OnDevice(d.info.Ordinal)}
	if err := d.do(func() (err error) {
		if a.ranges.Granularity, err = cuda.MemGetAllocationGranularity(&a.properties, cuda.MemAllocGranularityRecommended); err != nil {
			return err
		}
		a.reserved = a.ranges.RoundUp(size)
		a.ptr, err = cuda.MemAddressReserve(a.reserved, 0, 0, 0)
		return err
	}); err != nil {
		return Allocation{}, err
	}
	d.refs.Retain()
	return Allocation{Ptr: a.ptr, Free: func(s *Stream, _ cuda.DevicePtr, _ uint64) error {
		return errors.Join(s.freeAfter(a.free), d.release())
	}}, nil
}

func (a *addressSpace) free() (err error) {
	for _, piece := range a.ranges.Pieces() {
		err = errors.Join(err, a.device.dispose(func() error { return cuda.MemUnmap(a.ptr+cuda.DevicePtr(piece.Offset), piece.Size) }))
	}
	return errors.Join(err, a.device.dispose(func() error { return cuda.MemAddressFree(a.ptr, a.reserved) }))
}

// commit maps memory to a piece of the range. If a step fails, those before it are undone.
func (a *addressSpace) commit(piece mapped.Piece) error {
	at, more := a.ptr+cuda.DevicePtr(piece.Offset), piece.Size
	err := a.device.do(func() error {
		handle, err := cuda.MemCreate(more, &a.properties, 0)
		if err != nil {
			return err
		}
		mapping := cuda.MemMap(at, more, 0, handle, 0)
		// The mapping keeps the memory from here on.
		if err = errors.Join(mapping, cuda.MemRelease(handle)); err == nil {
			err = cuda.MemSetAccess(at, more, []cuda.MemAccessDesc{{Location: a.properties.Location, Flags: cuda.MemAccessFlagsProtReadWrite}})
		}
		if err != nil && mapping == nil {
			err = errors.Join(err, cuda.MemUnmap(at, more))
		}
		return err
	})
	if err != nil {
		return errAllocating(more, DeviceMemory, err)
	}
	return nil
}

// GrowTo makes the buffer at least n elements long, and returns it as [VirtualBuffer.Buffer] does. Its contents stay where they
// are, so earlier views and running work are not disturbed. Memory is added in the device's granularity, usually 2 MiB.
// The driver may wait for running work to add it. If GrowTo fails, the buffer is as it was.
func (v *VirtualBuffer[T]) GrowTo(n int) (Buffer[T], error) {
	if v == nil {
		return Buffer[T]{}, errNil("buffer")
	}
	if err := v.whole.hold(); err != nil {
		return Buffer[T]{}, err
	}
	defer v.whole.block.drop()
	if n < 0 || n > v.capacity {
		return Buffer[T]{}, errorf(ErrRange, "growing to %d elements, with %d reserved", n, v.capacity)
	}
	v.space.mu.Lock()
	defer v.space.mu.Unlock()
	if err := v.space.ranges.Grow(uint64(n)*elementSize[T](), v.space.commit); err != nil {
		return Buffer[T]{}, err
	}
	v.length = max(v.length, n)
	v.whole.block.trackBacked(v.view().Size())
	return v.view(), nil
}

// Buffer returns a view of the elements that there are now.
func (v *VirtualBuffer[T]) Buffer() Buffer[T] {
	if v == nil || v.space == nil {
		return Buffer[T]{}
	}
	v.space.mu.Lock()
	defer v.space.mu.Unlock()
	return v.view()
}

func (v *VirtualBuffer[T]) view() Buffer[T] {
	return Buffer[T]{r: v.whole.sub(0, uint64(v.length)*elementSize[T]())}
}

// Cap returns the number of elements that the buffer can grow to.
func (v *VirtualBuffer[T]) Cap() int {
	if v == nil {
		return 0
	}
	return v.capacity
}

// Close waits for the work that uses the buffer, and releases its memory and its addresses. Its views are closed with it.
func (v *VirtualBuffer[T]) Close() error {
	if v == nil {
		return nil
	}
	return v.whole.close(nil)
}
