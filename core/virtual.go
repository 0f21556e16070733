package core

import (
	"sync"

	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/generated/cuda"
)

// VirtualBuffer is device memory that grows without moving. Its addresses are reserved up front, which costs no memory.
type VirtualBuffer[T any] struct {
	whole    region
	capacity int

	mu     sync.Mutex // guards the rest
	space  memory.Space
	length int
}

var virtualMemory = feature{"virtual memory", 0, cuda.DeviceAttributeVirtualMemoryManagementSupported, "allocate a larger buffer and copy"}

// Reserve makes an empty buffer that can grow to capacity elements, on the device of s. s plays the part that it does in [Alloc].
func Reserve[T any](s *Stream, capacity int) (*VirtualBuffer[T], error) {
	size, err := sizeOf[T](capacity)
	if err != nil {
		return nil, err
	}
	v := &VirtualBuffer[T]{capacity: capacity}
	if v.whole, err = allocate(resourceFunc(func(s *Stream, size uint64) (Allocation, error) {
		d := s.device
		if err := d.supports(virtualMemory); err != nil || size == 0 {
			return Allocation{}, err
		}
		if err := v.space.Reserve(d.ctx, d.info.Ordinal, size); err != nil {
			return Allocation{}, err
		}
		return Allocation{Ptr: v.space.Ptr, virtual: true}.waitThen(d, v.space.Free), nil
	}), s, size); err != nil {
		return nil, err
	}
	v.whole.block.traced.Resize(0)
	return v, nil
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
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.space.Grow(uint64(n) * elementSize[T]()); err != nil {
		return Buffer[T]{}, errAllocating(uint64(n-v.length)*elementSize[T](), DeviceMemory, err)
	}
	v.length = max(v.length, n)
	v.whole.block.traced.Resize(v.view().Size())
	return v.view(), nil
}

// Buffer returns a view of the elements that there are now.
func (v *VirtualBuffer[T]) Buffer() Buffer[T] {
	if v == nil || v.whole.block == nil {
		return Buffer[T]{}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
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
