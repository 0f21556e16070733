package memory

import (
	"errors"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory/mapped"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Space is a reserved range of addresses, and the device memory that is mapped at its start. Its owner guards it.
type Space struct {
	Ptr        cuda.DevicePtr
	context    *driver.Context
	properties cuda.MemAllocationProp
	reserved   uint64
	ranges     mapped.Ranges
}

// Reserve reserves addresses for size bytes on a device.
func (s *Space) Reserve(c *driver.Context, ordinal int, size uint64) error {
	s.context, s.properties = c, cuda.MemAllocationProp{Type: cuda.MemAllocationTypePinned, Location: *device(ordinal)}
	return c.Call(driver.Aside, func() (err error) {
		if s.ranges.Granularity, err = cuda.MemGetAllocationGranularity(&s.properties, cuda.MemAllocGranularityRecommended); err != nil {
			return err
		}
		s.reserved = s.ranges.RoundUp(size)
		s.Ptr, err = cuda.MemAddressReserve(s.reserved, 0, 0, 0)
		return err
	})
}

// Free releases the memory and the addresses.
func (s *Space) Free() (err error) {
	for _, piece := range s.ranges.Pieces() {
		err = errors.Join(err, s.context.Call(driver.Release, func() error { return cuda.MemUnmap(s.Ptr+cuda.DevicePtr(piece.Offset), piece.Size) }))
	}
	return errors.Join(err, s.context.Call(driver.Release, func() error { return cuda.MemAddressFree(s.Ptr, s.reserved) }))
}

// Grow maps memory until there are size bytes. If a step fails, those before it are undone.
func (s *Space) Grow(size uint64) error {
	return s.ranges.Grow(size, func(piece mapped.Piece) error {
		at, more := s.Ptr+cuda.DevicePtr(piece.Offset), piece.Size
		return s.context.Call(driver.Aside, func() error {
			handle, err := cuda.MemCreate(more, &s.properties, 0)
			if err != nil {
				return err
			}
			mapping := cuda.MemMap(at, more, 0, handle, 0)
			// The mapping keeps the memory from here on.
			if err = errors.Join(mapping, cuda.MemRelease(handle)); err == nil {
				err = cuda.MemSetAccess(at, more, []cuda.MemAccessDesc{{Location: s.properties.Location, Flags: cuda.MemAccessFlagsProtReadWrite}})
			}
			if err != nil && mapping == nil {
				err = errors.Join(err, cuda.MemUnmap(at, more))
			}
			return err
		})
	})
}
