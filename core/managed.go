package core

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

var (
	managedControl = feature{"steering managed memory", 0, cuda.DeviceAttributeConcurrentManagedAccess, "the driver moves it by itself, or use device memory and copies"}
	numaAdvice     = feature{"a NUMA node as the location of managed memory", memory.NUMASince, 0, "use OnHost"}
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

func (d *Device) supportsLocation(location cuda.MemLocation) error {
	if location.Type == cuda.MemLocationTypeDevice || location.Type == cuda.MemLocationTypeHost {
		return nil
	}
	return d.supports(numaAdvice)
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
		if err := d.supportsLocation(location); err != nil {
			return err
		}
		err := memory.Managed{Version: d.version}.Advise(b.r.ptr, b.r.size, advice, location)
		if err != nil && b.r.block.pool != nil {
			return fmt.Errorf("core: advising a pool's memory, which not every driver allows; use Device.PlainResource(ManagedMemory): %w", err)
		}
		return err
	})
}

// Advice reads back what [Buffer.Advise] and [Prefetch] have set.
func (b Buffer[T]) Advice() (Advice, error) {
	var advice memory.Advice
	err := b.r.withManaged(func(d *Device) (err error) {
		advice, err = memory.Managed{Version: d.version}.Advice(b.r.ptr, b.r.size)
		return err
	})
	return Advice(advice), err
}

// Prefetch submits a move of managed buffers to a location, in one driver call from CUDA 13.0 on.
func Prefetch[T any](s *Stream, to cuda.MemLocation, buffers ...Buffer[T]) error {
	if err := checkLocation("a prefetch", to); err != nil {
		return err
	}
	return steer(s, managedControl, buffers, func(ptrs []cuda.DevicePtr, sizes []uint64) error {
		if err := s.device.supportsLocation(to); err != nil {
			return err
		}
		return memory.Managed{Version: s.device.version}.Prefetch(ptrs, sizes, to, s.record.Handle)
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
	all, err := memory.AllConcurrent()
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
	for _, b := range blocks {
		if needs == discarding && b.guard != nil { // whole pages are discarded
			b.guard.Store(nil)
		}
	}
	op := observe.Op{Kind: observe.Library}
	for _, size := range sizes {
		op.Bytes += size
	}
	return s.record.Observe(op).End(s.device.ctx.Call(driver.Aside, func() error { return submit(ptrs, sizes) }))
}
