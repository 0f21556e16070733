package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/generated/cuda"
)

// PoolStats is the bytes that a pool has taken from the system, and those that it has handed out.
// What a [Cache] holds counts as used.
type PoolStats struct {
	Reserved, ReservedPeak uint64
	Used, UsedPeak         uint64
}

// PoolSettings is how a pool keeps and reuses its memory.
type PoolSettings struct {
	// ReleaseThreshold is how many bytes stay reserved when a stream or an event is waited for.
	ReleaseThreshold uint64
	// The cases in which a stream may take memory that was freed on another. The last two make the driver search every stream,
	// so once the device has had more than 32, a pool from [Device.NewPool] applies them only to allocations of 1 MiB or more,
	// and to any that would otherwise fail.
	ReuseAfterEvent bool // it has waited for an event that follows the free
	ReuseWhenDone   bool // the free has happened
	ReuseByWaiting  bool // the driver makes it wait for the free
}

// query runs f, which makes calls that a capture on any thread would not survive in the default capture mode.
func (p *Pool) query(f func() error) error {
	if err := p.use(); err != nil {
		return err
	}
	defer p.drop()
	if p.origin == imported {
		return errorf(ErrArgument, "an imported pool has no memory of its own to measure, set up or trim; do that in the process that made it")
	}
	return p.device.ctx.Call(driver.Aside, f)
}

// readStats reads four attributes, in the order of PoolStats.
func readStats[A any](get func(A) (uint64, error), attributes [4]A) (PoolStats, error) {
	var v [4]uint64
	for i, attribute := range attributes {
		var err error
		if v[i], err = get(attribute); err != nil {
			return PoolStats{}, err
		}
	}
	// After a reset the driver reports a peak of 0 until the figure next rises.
	return PoolStats{Reserved: v[0], ReservedPeak: max(v[0], v[1]), Used: v[2], UsedPeak: max(v[2], v[3])}, nil
}

func (p *Pool) get(attribute cuda.MemPoolAttribute) (uint64, error) {
	return cuda.MemPoolGetAttribute(p.raw.Handle, attribute)
}

// Stats returns the pool's use of memory. Like every method here that takes no stream, it is safe during any capture.
func (p *Pool) Stats() (stats PoolStats, err error) {
	err = p.query(func() (err error) {
		stats, err = readStats(p.get, [4]cuda.MemPoolAttribute{
			cuda.MemPoolAttrReservedMemCurrent, cuda.MemPoolAttrReservedMemHigh, cuda.MemPoolAttrUsedMemCurrent, cuda.MemPoolAttrUsedMemHigh,
		})
		return err
	})
	return stats, err
}

// ResetPeaks sets both peaks to the current figures.
func (p *Pool) ResetPeaks() error {
	return p.query(func() error {
		return errors.Join(
			cuda.MemPoolSetAttribute(p.raw.Handle, cuda.MemPoolAttrReservedMemHigh, 0),
			cuda.MemPoolSetAttribute(p.raw.Handle, cuda.MemPoolAttrUsedMemHigh, 0),
		)
	})
}

// Trim gives unused memory back to the system until about keep bytes are reserved, or none is left to give. The driver gives it in large pieces.
// Memory counts as unused once its free has been waited for. If there is more than keep, Trim also empties the pool's caches, whose memory is then freed
// in the order of their streams.
func (p *Pool) Trim(keep uint64) error {
	return p.query(func() error {
		// The driver releases everything for some such amounts.
		if reserved, err := p.get(cuda.MemPoolAttrReservedMemCurrent); err != nil || keep >= reserved {
			return err
		}
		return errors.Join(p.flushCaches(), p.device.own.record.End().Wait(context.Background()), cuda.MemPoolTrimTo(p.raw.Handle, keep))
	})
}

// Settings returns the pool's settings.
func (p *Pool) Settings() (PoolSettings, error) {
	var settings memory.Settings
	err := p.query(func() (err error) {
		settings, err = p.raw.Settings()
		return err
	})
	return PoolSettings(settings), err
}

// Configure changes the pool's settings: change gets the current ones to edit. If another call has changed them meanwhile, change is
// called again with those. If it fails they stay as they were.
func (p *Pool) Configure(change func(*PoolSettings)) error {
	if change == nil {
		return errNil("function")
	}
	for swapped := false; !swapped; {
		old, err := p.Settings()
		if err != nil {
			return err
		}
		edited := old
		change(&edited)
		if err := p.query(func() (err error) {
			p.device.order.SynchronizeNext() // which applies a lower threshold
			swapped, err = p.raw.Swap(memory.Settings(old), memory.Settings(edited), p.origin == borrowed)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// poolKind finds out what memory a pool has. The context is current.
func (d *Device) poolKind(handle cuda.MemoryPool) (MemoryKind, error) {
	if d.version < 13020 {
		own := &d.own.record
		own.Lock()
		defer own.Unlock()
		ptr, err := cuda.MemAllocFromPoolAsync(1, handle, own.Handle)
		if err != nil {
			return 0, fmt.Errorf("core: allocating a byte to learn the kind of pool %#x: %w", uintptr(handle), err)
		}
		at, err := memory.Inspect(d.ctx, ptr)
		return kindAt(at), errors.Join(err, d.own.freeAsync(ptr))
	}
	allocation, err := cuda.MemPoolGetAttribute(handle, cuda.MemPoolAttrAllocationType)
	if err != nil || cuda.MemAllocationType(allocation) == cuda.MemAllocationTypeManaged {
		return ManagedMemory, err
	}
	location, err := cuda.MemPoolGetAttribute(handle, cuda.MemPoolAttrLocationType)
	if at := cuda.MemLocationType(location); at == cuda.MemLocationTypeHost || at == cuda.MemLocationTypeHostNUMA {
		return PinnedMemory, err
	}
	return DeviceMemory, err
}
