package memory

import (
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Address is what the driver knows about an address. All is zero for one that it does not know.
type Address struct {
	Start   cuda.DevicePtr
	Host    cuda.DevicePtr // where the host sees it
	Size    uint64
	Type    cuda.MemoryType
	Managed uint32
	Ordinal int32
}

// Inspect asks the driver about an address.
func Inspect(c *driver.Context, ptr cuda.DevicePtr) (*Address, error) {
	a := new(Address)
	return a, c.Call(driver.Aside, func() error {
		return cuda.PointerGetAttributes(
			[]cuda.PointerAttribute{
				cuda.PointerAttributeRangeStartAddr, cuda.PointerAttributeRangeSize, cuda.PointerAttributeMemoryType,
				cuda.PointerAttributeIsManaged, cuda.PointerAttributeDeviceOrdinal, cuda.PointerAttributeHostPointer,
			},
			[]unsafe.Pointer{
				unsafe.Pointer(&a.Start), unsafe.Pointer(&a.Size), unsafe.Pointer(&a.Type), unsafe.Pointer(&a.Managed), unsafe.Pointer(&a.Ordinal),
				unsafe.Pointer(&a.Host),
			}, ptr)
	})
}

// InspectRange is Inspect for size bytes at an offset from ptr, which must lie in the allocation that ptr does. The driver
// misreports the start of one from a pinned pool, so what counts is that it reports the same for both ends.
func InspectRange(c *driver.Context, ptr cuda.DevicePtr, offset, size uint64) (*Address, error) {
	first, err := Inspect(c, ptr)
	if err != nil {
		return nil, err
	}
	if first.Type == 0 {
		return nil, misuse.Errorf(misuse.ErrArgument, "the driver knows no memory at %#x; for a Go slice use Register", uint64(ptr))
	}
	if offset <= first.Size && size <= first.Size-offset {
		last, err := Inspect(c, ptr+cuda.DevicePtr(offset+max(size, 1)-1))
		if last.Host = first.Host; err != nil || *last == *first {
			return first, err
		}
	}
	return nil, misuse.Errorf(misuse.ErrRange, "%d bytes at offset %d from %#x run past the end of an allocation of %d bytes", size, offset, uint64(ptr), first.Size)
}
