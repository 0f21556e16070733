package core

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

var (
	managedControl = feature{"steering managed memory", 0, cuda.DeviceAttributeConcurrentManagedAccess, "the driver moves it by itself, or use device memory and copies"}
	numaAdvice     = feature{"a NUMA node as the location of managed memory", 12020, 0, "use OnHost"}
	discarding     = feature{"discarding managed memory", 13000, cuda.DeviceAttributeConcurrentManagedAccess, "leave it out, or use Prefetch"}
)

// Advice is what the driver has been told about a managed buffer. A setting that is not the same for all of the buffer
// reads as unset, and an unset location is the zero one.
type Advice struct {
	ReadMostly        bool
	PreferredLocation cuda.MemLocation
	AccessedBy        []cuda.MemLocation // the host first, then the devices in order
	LastPrefetch      cuda.MemLocation
}

func (r region) mustBeManaged() error {
	if r.kind != ManagedMemory {
		return errorf(ErrArgument, "the buffer is %v memory, not managed", r.kind)
	}
	return nil
}

// withManaged runs f in the context of a managed region that is not empty.
func (r region) withManaged(f func(*Device) error) error {
	if err := r.hold(); err != nil {
		return err
	}
	defer r.block.drop()
	if err := r.mustBeManaged(); err != nil || r.size == 0 {
		return err
	}
	d := r.block.device
	if err := d.supports(managedControl); err != nil {
		return err
	}
	return d.ctx.Call(driver.Aside, func() error { return f(d) })
}

// checkLocation refuses what no driver takes, and what an old one would take for the host.
func checkLocation(what string, location cuda.MemLocation) error {
	switch {
	case location.Type == cuda.MemLocationTypeNone:
		return errorf(ErrArgument, "%s needs a location", what)
	case location.ID < 0 && (location.Type == cuda.MemLocationTypeDevice || location.Type == cuda.MemLocationTypeHostNUMA):
		return errorf(ErrArgument, "%s cannot have the location %v %d", what, location.Type, location.ID)
	}
	return nil
}

// allConcurrent reports whether every device has concurrent managed access, which managed pools and the calls for batches demand.
func allConcurrent() (bool, error) {
	count, err := cuda.DeviceGetCount()
	if err != nil {
		return false, err
	}
	for ordinal := range count {
		device, err := cuda.DeviceGet(ordinal)
		if err != nil {
			return false, err
		}
		if concurrent, err := cuda.DeviceGetAttribute(managedControl.attribute, device); err != nil || concurrent == 0 {
			return false, err
		}
	}
	return true, nil
}

// oldLocation returns a location as drivers before 12.2 take it.
func (d *Device) oldLocation(location cuda.MemLocation) (cuda.Device, error) {
	switch location.Type {
	case cuda.MemLocationTypeDevice:
		return cuda.Device(location.ID), nil
	case cuda.MemLocationTypeHost:
		return cuda.DeviceCPU, nil
	}
	return 0, d.supports(numaAdvice)
}

// Advise tells the driver how a managed buffer will be used. The location is that of the advice to prefer a location,
// or of the one that it is accessed by, and is otherwise ignored. The driver may refuse advice for the memory of a pool,
// and may ignore a preferred NUMA node.
func (b Buffer[T]) Advise(advice cuda.MemAdvice, location cuda.MemLocation) error {
	switch advice {
	case cuda.MemAdviseSetReadMostly, cuda.MemAdviseUnsetReadMostly, cuda.MemAdviseUnsetPreferredLocation:
		location = OnHost()
	case cuda.MemAdviseSetAccessedBy, cuda.MemAdviseUnsetAccessedBy:
		if location.Type > cuda.MemLocationTypeHost {
			return errorf(ErrArgument, "%v takes OnDevice or OnHost, not %v", advice, location.Type)
		}
	case cuda.MemAdviseSetPreferredLocation:
	default:
		return errorf(ErrArgument, "%d is no advice", advice)
	}
	if err := checkLocation(advice.String(), location); err != nil {
		return err
	}
	return b.r.withManaged(func(d *Device) error {
		if d.version >= numaAdvice.since {
			err := cuda.MemAdviseV2(b.r.ptr, b.r.size, advice, location)
			if err != nil && b.r.block.pool != nil {
				return fmt.Errorf("core: advising a pool's memory, which not every driver allows; use Device.PlainResource(ManagedMemory): %w", err)
			}
			return err
		}
		device, err := d.oldLocation(location)
		if err != nil {
			return err
		}
		return cuda.MemAdvise(b.r.ptr, b.r.size, advice, device) //nolint:staticcheck // older drivers have no other
	})
}

// Advice reads back what [Buffer.Advise] and [Prefetch] have set.
func (b Buffer[T]) Advice() (advice Advice, err error) {
	err = b.r.withManaged(func(d *Device) (err error) {
		advice, err = b.r.advice(d)
		return err
	})
	return advice, err
}

func (r region) advice(d *Device) (advice Advice, err error) {
	read := func(attribute cuda.MemRangeAttribute, n int) []int32 {
		data, values := make([]byte, 4*n), make([]int32, n)
		if err == nil {
			err = cuda.MemRangeGetAttribute(data, attribute, r.ptr, r.size)
		}
		_, _ = binary.Decode(data, binary.NativeEndian, values) // the sizes match
		return values
	}
	fromDevice := func(device int32) (location cuda.MemLocation) {
		if cuda.Device(device) == cuda.DeviceCPU {
			return OnHost()
		} else if device >= 0 {
			return OnDevice(int(device))
		}
		return location
	}
	location := func(device, kind, id cuda.MemRangeAttribute) cuda.MemLocation {
		if d.version >= numaAdvice.since && cuda.MemLocationType(read(kind, 1)[0]) == cuda.MemLocationTypeHostNUMA {
			return OnNUMANode(int(read(id, 1)[0]))
		}
		return fromDevice(read(device, 1)[0])
	}

	count, err := cuda.DeviceGetCount()
	advice.ReadMostly = read(cuda.MemRangeAttributeReadMostly, 1)[0] != 0
	advice.PreferredLocation = location(cuda.MemRangeAttributePreferredLocation, cuda.MemRangeAttributePreferredLocationType, cuda.MemRangeAttributePreferredLocationID)
	advice.LastPrefetch = location(cuda.MemRangeAttributeLastPrefetchLocation, cuda.MemRangeAttributeLastPrefetchLocationType, cuda.MemRangeAttributeLastPrefetchLocationID)
	for _, device := range slices.Sorted(slices.Values(read(cuda.MemRangeAttributeAccessedBy, int(count)+1))) {
		if cuda.Device(device) != cuda.DeviceInvalid {
			advice.AccessedBy = append(advice.AccessedBy, fromDevice(device))
		}
	}
	if err != nil {
		return Advice{}, err
	}
	return advice, nil
}

// Prefetch submits a move of managed buffers to a location, in one driver call from CUDA 13.0 on.
func Prefetch[T any](s *Stream, to cuda.MemLocation, buffers ...Buffer[T]) error {
	if err := checkLocation("a prefetch", to); err != nil {
		return err
	}
	return steer(s, managedControl, buffers, func(ptrs []cuda.DevicePtr, sizes []uint64) (err error) {
		d := s.device
		if len(ptrs) > 1 && d.version >= discarding.since && !s.isDefault() {
			if batches, err := allConcurrent(); err != nil {
				return err
			} else if batches {
				return cuda.MemPrefetchBatchAsync(ptrs, sizes, []cuda.MemLocation{to}, []uint64{0}, 0, s.record.Handle)
			}
		}
		for i := 0; i < len(ptrs) && err == nil; i++ {
			var device cuda.Device
			if d.version >= numaAdvice.since {
				err = cuda.MemPrefetchAsyncV2(ptrs[i], sizes[i], to, 0, s.record.Handle)
			} else if device, err = d.oldLocation(to); err == nil {
				err = cuda.MemPrefetchAsync(ptrs[i], sizes[i], device, s.record.Handle) //nolint:staticcheck // older drivers have no other
			}
		}
		return err
	})
}

// Discard submits notice that the contents of managed buffers are no longer needed, so that the driver does not move them.
// They are undefined until they are written again. Needs CUDA 13.0.
func Discard[T any](s *Stream, buffers ...Buffer[T]) error {
	return steer(s, discarding, buffers, func(ptrs []cuda.DevicePtr, sizes []uint64) error {
		return cuda.MemDiscardBatchAsync(ptrs, sizes, 0, s.record.Handle)
	})
}

// DiscardAndPrefetch is [Discard] and then [Prefetch], which puts the pages at a location without copying them. Needs CUDA 13.0.
func DiscardAndPrefetch[T any](s *Stream, to cuda.MemLocation, buffers ...Buffer[T]) error {
	if err := checkLocation("a prefetch", to); err != nil {
		return err
	}
	return steer(s, discarding, buffers, func(ptrs []cuda.DevicePtr, sizes []uint64) error {
		return cuda.MemDiscardAndPrefetchBatchAsync(ptrs, sizes, []cuda.MemLocation{to}, []uint64{0}, 0, s.record.Handle)
	})
}

func (s *Stream) mayDiscard() error {
	if s.isDefault() {
		return errorf(errors.ErrUnsupported, "the driver does not discard on the default stream; use Device.NewStream")
	}
	return needAllConcurrent(discarding)
}

func needAllConcurrent(f feature) error {
	all, err := allConcurrent()
	if err == nil && !all {
		return errorf(errors.ErrUnsupported, "%s needs %v of every device; %s", f.name, f.attribute, f.instead)
	}
	return driver.Explain(err)
}

// steer checks managed buffers, and calls submit with the ranges of those that are not empty.
func steer[T any](s *Stream, needs feature, buffers []Buffer[T], submit func([]cuda.DevicePtr, []uint64) error) error {
	var blocks []*block
	var ptrs []cuda.DevicePtr
	var sizes []uint64
	defer func() { dropAll(blocks) }()
	for _, b := range buffers {
		if err := b.r.acquire(s); err != nil {
			return err
		}
		blocks = append(blocks, b.r.block)
		if err := b.r.mustBeManaged(); err != nil {
			return err
		}
		if b.r.size > 0 {
			ptrs, sizes = append(ptrs, b.r.ptr), append(sizes, b.r.size)
		}
	}
	if err := s.enter("a graph cannot prefetch or discard; do that before launching it", blocks...); err != nil {
		return err
	}
	defer s.leave(order.Long, blocks...)
	if err := s.device.supports(needs); err != nil || len(ptrs) == 0 {
		return err
	}
	if needs == discarding {
		if err := s.mayDiscard(); err != nil {
			return err
		}
	}
	return s.device.ctx.Call(driver.Aside, func() error { return submit(ptrs, sizes) })
}
