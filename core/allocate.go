package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
)

func allocate(resource MemoryResource, s *Stream, size uint64) (region, error) {
	if resource == nil {
		return region{}, errNil("resource")
	}
	cache, direct := resource.(*Cache)
	if !direct {
		_, direct = resource.(*Pool)
	}
	if direct = direct && size > 0 && s != nil && !s.checked; !direct { // a pool holds a device itself
		if err := s.pin(); err != nil {
			return region{}, err
		}
		defer func() { driver.Warn(s.unpin()) }()
	}
	if testhook.Refusals.Load() > 0 && size > 0 && s.check() == nil && testhook.Refuse(s.device) {
		return region{}, fmt.Errorf("core: allocating %d bytes: %w", size, &cuda.Error{Func: "coretest.FailNextAlloc", Result: cuda.ErrOutOfMemory})
	}
	a, err := s.allocateOrWait(resource, size)
	if errors.Is(err, cuda.ErrOutOfMemory) {
		return region{}, s.device.describeShortage(err)
	} else if err != nil {
		return region{}, err
	}
	b := spareBlocks.Get().(*block)
	if b.Allocation, b.device = a, s.device; a.pool != nil && size > 0 {
		b.device = a.pool.device
	}
	if b.direct = direct && a.capture == nil; b.direct {
		b.cache = cache
	} else {
		b.device.ctx.Refs.Retain()
	}
	r := b.open(s, size)
	if a.capture != nil {
		a.capture.allocated(r)
	}
	if a.Ptr == 0 && size > 0 || a.Kind > ManagedMemory {
		return region{}, errors.Join(errorf(ErrArgument, "%T gave %v memory at %#x for %d bytes", resource, a.Kind, uint64(a.Ptr), size), r.close(nil))
	}
	return r, nil
}

// allocateOrWait asks a resource for memory. If that has none, it asks again after each free that was put off, for a limited time.
func (s *Stream) allocateOrWait(resource MemoryResource, size uint64) (Allocation, error) {
	if err := s.check(); err != nil {
		return Allocation{}, err
	}
	var limit time.Time
	for {
		freed := s.device.order.Freed()
		a, err := s.allocateFrom(resource, size)
		if _, waited := resource.(*ReclaimResource); err == nil || waited || !errors.Is(err, cuda.ErrOutOfMemory) {
			return a, err
		}
		if limit.IsZero() {
			limit = time.Now().Add(order.Patience)
		}
		if !s.device.order.AwaitFree(freed, time.Until(limit)) {
			return a, err
		}
	}
}

// describeShortage adds what the device has free to the error of a resource that has no memory, and where a tracer has seen most go.
func (d *Device) describeShortage(err error) error {
	if free, total, failed := d.MemoryInfo(); failed == nil {
		err = fmt.Errorf("%w; the device has %d of %d bytes free", err, free, total)
	}
	failure, _ := errors.AsType[*allocationError](err) // nil where a limit has refused, whatever the kind
	lines, total := tracers.Largest(corePath, 3, func(s subject) bool {
		return s.kind == BufferObject && !s.borrowed && s.device.is(d) && (failure == nil || s.memory == failure.kind)
	})
	if total > 0 {
		err = fmt.Errorf("%w; of %d traced bytes from all resources, most is held by %s", err, total, lines)
	}
	return err
}
