package core

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/debug"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// MemoryKind says where memory is, and who can reach it.
type MemoryKind uint8

// The kinds of memory.
const (
	DeviceMemory  MemoryKind = iota // on the GPU
	PinnedMemory                    // on the host, and reachable from the GPU
	ManagedMemory                   // moved between the two on demand
)

func (k MemoryKind) String() string {
	if k > ManagedMemory {
		return fmt.Sprintf("MemoryKind(%d)", k)
	}
	return [...]string{"device", "pinned", "managed"}[k]
}

func (k MemoryKind) check() error {
	if k > ManagedMemory {
		return errorf(ErrArgument, "%v is no kind of memory", k)
	}
	return nil
}

// MemoryResource is a source of memory for [Alloc]. Implement it to bring your own allocator, or to wrap another.
// It is called from many goroutines at once.
type MemoryResource interface {
	// Allocate returns size bytes, which may be 0, that work submitted to s from now on may use.
	Allocate(s *Stream, size uint64) (Allocation, error)
}

// Allocation is memory from a [MemoryResource]. A resource that wraps another returns the inner Allocation with a new Free,
// which keeps what this package knows about its own memory.
type Allocation struct {
	Ptr  cuda.DevicePtr // for pinned and managed memory, also the address on the host
	Kind MemoryKind
	// Free releases the memory, given the pointer and the size that was asked for. It is called once, when every use is
	// ordered before what is submitted to s next; that work may not have run yet. s is open. It is the buffer's stream if
	// that can be, and otherwise one of the device's own, in a call from another goroutine. Free must not call [Device.Sync], and is
	// nil if there is nothing to release.
	Free func(s *Stream, ptr cuda.DevicePtr, size uint64) error

	pool    *Pool
	capture *capture // the one whose graph owns the memory
	waits   bool     // Close waits for the work that uses the memory
	virtual bool     // its size is that of its addresses

	inset cuda.DevicePtr               // how far Ptr is into what the driver gave
	guard *atomic.Pointer[debug.Guard] // if it has had guards; nil in it once they may be lost
}

// OnDevice is the location of a GPU's memory.
func OnDevice(ordinal int) cuda.MemLocation {
	return cuda.MemLocation{Type: cuda.MemLocationTypeDevice, ID: locationID(ordinal)}
}

// OnHost is the location of the host's memory, on any NUMA node.
func OnHost() cuda.MemLocation { return cuda.MemLocation{Type: cuda.MemLocationTypeHost} }

// OnNUMANode is the location of the host's memory on one NUMA node.
func OnNUMANode(node int) cuda.MemLocation {
	return cuda.MemLocation{Type: cuda.MemLocationTypeHostNUMA, ID: locationID(node)}
}

// locationID narrows n so that a wrong number stays wrong.
func locationID(n int) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

// hostPointer returns the host's view of pinned or managed memory, whose address is the same on both sides.
func hostPointer(ptr cuda.DevicePtr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&ptr)) }

var managedMemory = feature{"managed memory", 0, cuda.DeviceAttributeManagedMemory, "use pinned memory, or device memory with Upload and Download"}

// PlainResource returns the resource that asks the driver for each allocation: cuMemAlloc, cuMemHostAlloc or cuMemAllocManaged.
// It works where pools do not, but it is slow, and closing one of its buffers blocks until the device has done with it.
func (d *Device) PlainResource(kind MemoryKind) MemoryResource { return plain{d, kind} }

type plain struct {
	device *Device
	kind   MemoryKind
}

func (p plain) Allocate(s *Stream, size uint64) (Allocation, error) {
	d := p.device
	if err := d.use(); err != nil {
		return Allocation{}, err
	}
	defer d.ctx.Drop()
	if err := s.check(); err != nil {
		return Allocation{}, err
	}
	if err := p.kind.check(); err != nil {
		return Allocation{}, err
	}
	switch {
	case p.kind == DeviceMemory && !d.is(s.device):
		return Allocation{}, errorf(ErrMismatch, "the resource is on device %d and the stream on device %d", d.info.Ordinal, s.device.info.Ordinal)
	case p.kind == ManagedMemory:
		if err := d.supports(managedMemory); err != nil {
			return Allocation{}, err
		}
	}
	if size == 0 {
		return Allocation{Kind: p.kind}, nil // which the driver refuses
	}
	ptr, err := driver.Get(d.ctx, func() (cuda.DevicePtr, error) {
		switch p.kind {
		case PinnedMemory:
			host, err := cuda.MemHostAlloc(size, cuda.MemHostAllocPortable|cuda.MemHostAllocDeviceMap)
			return cuda.DevicePtr(uintptr(host)), err
		case ManagedMemory:
			return cuda.MemAllocManaged(size, cuda.MemAttachGlobal)
		}
		return cuda.MemAlloc(size)
	})
	if err != nil {
		return Allocation{}, errAllocating(size, p.kind, err)
	}
	return Allocation{Ptr: ptr, Kind: p.kind}.waitThen(d, func() error {
		return d.ctx.Call(driver.Release, func() error {
			if p.kind == PinnedMemory {
				return cuda.MemFreeHost(hostPointer(ptr))
			}
			return cuda.MemFree(ptr)
		})
	}), nil
}

type allocationError struct {
	size  uint64
	kind  MemoryKind
	cause error
}

func errAllocating(size uint64, kind MemoryKind, err error) error {
	return &allocationError{size, kind, err}
}

func (e *allocationError) Error() string {
	return fmt.Sprintf("core: allocating %d bytes of %v memory: %v", e.size, e.kind, e.cause)
}

func (e *allocationError) Unwrap() error { return e.cause }
