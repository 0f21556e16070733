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
	if direct = direct && size > 0; !direct { // a pool holds a device itself
		if err := s.pin(); err != nil {
			return region{}, err
		}
		defer func() { driver.Warn(s.unpin()) }()
	}
	if testhook.Refusals.Load() > 0 && size > 0 && s.check() == nil && testhook.Refuse(s.device) {
		return region{}, fmt.Errorf("core: allocating %d bytes: %w", size, &cuda.Error{Func: "coretest.FailNextAlloc", Result: cuda.ErrOutOfMemory})
	}
	a, err := allocateOrWait(resource, s, size)
	if err != nil {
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
func allocateOrWait(resource MemoryResource, s *Stream, size uint64) (Allocation, error) {
	if err := s.check(); err != nil {
		return Allocation{}, err
	}
	var limit time.Time
	for {
		freed := s.device.order.Freed()
		a, err := resource.Allocate(s, size)
		if err == nil || !errors.Is(err, cuda.ErrOutOfMemory) {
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
