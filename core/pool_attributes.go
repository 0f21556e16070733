package core

import (
	"errors"
	"sync"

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
	return p.device.do(f)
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
	return cuda.MemPoolGetAttribute(p.handle, attribute)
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
			cuda.MemPoolSetAttribute(p.handle, cuda.MemPoolAttrReservedMemHigh, 0),
			cuda.MemPoolSetAttribute(p.handle, cuda.MemPoolAttrUsedMemHigh, 0),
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
		return errors.Join(p.flushCaches(), cuda.MemPoolTrimTo(p.handle, keep))
	})
}

// Settings returns the pool's settings.
func (p *Pool) Settings() (settings PoolSettings, err error) {
	err = p.query(func() (err error) {
		configuring.Lock()
		defer configuring.Unlock()
		settings, err = p.settings()
		return err
	})
	return settings, err
}

func (s *PoolSettings) policies() map[cuda.MemPoolAttribute]*bool {
	return map[cuda.MemPoolAttribute]*bool{
		cuda.MemPoolAttrReuseFollowEventDependencies:   &s.ReuseAfterEvent,
		cuda.MemPoolAttrReuseAllowOpportunistic:        &s.ReuseWhenDone,
		cuda.MemPoolAttrReuseAllowInternalDependencies: &s.ReuseByWaiting,
	}
}

// settings is called with configuring held, as apply is.
func (p *Pool) settings() (s PoolSettings, err error) {
	for attribute, policy := range s.policies() {
		value, err := p.get(attribute)
		if err != nil {
			return PoolSettings{}, err
		}
		*policy = value != 0
	}
	if p.selective.Load() {
		s.ReuseWhenDone, s.ReuseByWaiting = p.reuse.whenDone, p.reuse.byWaiting
	}
	s.ReleaseThreshold, err = p.get(cuda.MemPoolAttrReleaseThreshold)
	return s, err
}

// Configure changes the pool's settings: change gets the current ones to edit. If it fails they stay as they were.
// Calls for one pool take turns, so change must not configure it itself.
func (p *Pool) Configure(change func(*PoolSettings)) error {
	if change == nil {
		return errNil("function")
	}
	if err := p.use(); err != nil {
		return err
	}
	defer p.drop()
	turn, _ := editing.LoadOrStore(p.handle, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	given, err := p.Settings()
	if err != nil {
		return err
	}
	edited := given
	change(&edited)
	for _, s := range p.device.allStreams() {
		defer s.frees.Set() // so that the next wait applies a lower threshold
	}
	return p.query(func() error {
		configuring.Lock()
		defer configuring.Unlock()
		old, err := p.settings() // again, since another borrower may have left meanwhile
		if err != nil {
			return err
		}
		settings := PoolSettings{
			ReleaseThreshold: merge(old.ReleaseThreshold, given.ReleaseThreshold, edited.ReleaseThreshold),
			ReuseAfterEvent:  merge(old.ReuseAfterEvent, given.ReuseAfterEvent, edited.ReuseAfterEvent),
			ReuseWhenDone:    merge(old.ReuseWhenDone, given.ReuseWhenDone, edited.ReuseWhenDone),
			ReuseByWaiting:   merge(old.ReuseByWaiting, given.ReuseByWaiting, edited.ReuseByWaiting),
		}
		if p.origin == borrowed {
			if loans[p.handle] == nil {
				loans[p.handle] = &loan{old, map[*Pool]bool{}}
			}
			loans[p.handle].changers[p] = true
		}
		if err := p.apply(settings); err != nil {
			return errors.Join(err, p.apply(old))
		}
		return nil
	})
}

// merge returns a setting as it was edited, or as it is now if it was left alone.
func merge[T comparable](now, given, edited T) T {
	if edited == given {
		return now
	}
	return edited
}

// editing has a *sync.Mutex for each cuda.MemoryPool, which is held for all of a Configure. Several Pools may share a handle.
var editing sync.Map

// loan is a borrowed pool whose settings have been changed. Its borrowers share it, since one that came later finds
// the settings of an earlier one.
type loan struct {
	found    PoolSettings
	changers map[*Pool]bool
}

var (
	configuring sync.Mutex // guards loans and accessChanges, and the settings and access of every pool
	loans       = map[cuda.MemoryPool]*loan{}
)

// restoreSettings puts a borrowed pool's settings back, if p is the last of those that changed them.
func (p *Pool) restoreSettings() error {
	configuring.Lock()
	defer configuring.Unlock()
	l := loans[p.handle]
	if l == nil {
		return nil
	}
	if delete(l.changers, p); len(l.changers) > 0 {
		return nil
	}
	delete(loans, p.handle)
	return twice(func() error { return p.device.do(func() error { return p.apply(l.found) }) })
}

func (p *Pool) apply(s PoolSettings) error {
	policies := s.policies()
	if p.selective.Load() {
		p.reuse.whenDone, p.reuse.byWaiting = s.ReuseWhenDone, s.ReuseByWaiting
		s.ReuseWhenDone, s.ReuseByWaiting = p.reuse.policies()
	}
	for attribute, policy := range policies {
		if err := p.setPolicy(attribute, *policy); err != nil {
			return err
		}
	}
	return cuda.MemPoolSetAttribute(p.handle, cuda.MemPoolAttrReleaseThreshold, s.ReleaseThreshold)
}

func (p *Pool) setPolicy(attribute cuda.MemPoolAttribute, on bool) error {
	var value uint64
	if on {
		value = 1
	}
	return cuda.MemPoolSetAttribute(p.handle, attribute, value)
}

// poolKind asks a driver of CUDA 13.2 or later what memory a pool has.
func poolKind(handle cuda.MemoryPool) (MemoryKind, error) {
	allocation, err := cuda.MemPoolGetAttribute(handle, cuda.MemPoolAttrAllocationType)
	if err != nil || cuda.MemAllocationType(allocation) == cuda.MemAllocationTypeManaged {
		return ManagedMemory, err
	}
	location, err := cuda.MemPoolGetAttribute(handle, cuda.MemPoolAttrLocationType)
	switch cuda.MemLocationType(location) {
	case cuda.MemLocationTypeHost, cuda.MemLocationTypeHostNUMA:
		return PinnedMemory, err
	}
	return DeviceMemory, err
}
