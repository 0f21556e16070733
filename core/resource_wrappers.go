package core

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cudagen/cudagen/generated/cuda"
)

// wrapper is a resource that only passes allocations on. With allocateFrom these leave out guards, and otherwise use nothing that a
// resource outside this package could not.
type wrapper interface{ wraps() }

func (*StatsResource) wraps()   {}
func (*LimitResource) wraps()   {}
func (*ReclaimResource) wraps() {}
func (resourceFunc) wraps()     {} // memory that exists already

// ResourceStats counts what has passed through a [StatsResource].
type ResourceStats struct {
	Used, UsedPeak     uint64 // bytes allocated and not yet freed
	Total              uint64 // bytes ever allocated
	Allocations, Frees uint64
	Failures           uint64
}

// StatsResource counts the allocations of another resource.
type StatsResource struct {
	inner MemoryResource
	mu    sync.Mutex
	stats ResourceStats
}

// NewStatsResource wraps inner.
func NewStatsResource(inner MemoryResource) *StatsResource { return &StatsResource{inner: inner} }

// Allocate implements [MemoryResource].
func (r *StatsResource) Allocate(s *Stream, size uint64) (Allocation, error) {
	if r == nil || r.inner == nil {
		return Allocation{}, errNil("resource")
	}
	a, err := s.allocateFrom(r.inner, size)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.stats.Failures++
		return a, err
	}
	r.stats.Allocations++
	r.stats.Total += size
	r.stats.Used += size
	r.stats.UsedPeak = max(r.stats.UsedPeak, r.stats.Used)
	return afterFree(a, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stats.Frees++
		r.stats.Used -= size
	}), nil
}

// Stats returns the counts so far.
func (r *StatsResource) Stats() ResourceStats {
	if r == nil {
		return ResourceStats{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stats
}

// ResetPeaks sets the peak to the bytes in use now.
func (r *StatsResource) ResetPeaks() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.UsedPeak = r.stats.Used
}

// LimitResource caps the bytes that are allocated from another resource at once.
type LimitResource struct {
	inner       MemoryResource
	mu          sync.Mutex
	limit, used uint64
}

// NewLimitResource wraps inner, with a limit in bytes.
func NewLimitResource(inner MemoryResource, limit uint64) *LimitResource {
	return &LimitResource{inner: inner, limit: limit}
}

// Allocate implements [MemoryResource]. Past the limit, its error matches [cuda.ErrOutOfMemory].
func (r *LimitResource) Allocate(s *Stream, size uint64) (Allocation, error) {
	if r == nil || r.inner == nil {
		return Allocation{}, errNil("resource")
	}
	r.mu.Lock()
	used := r.used
	if size > r.limit-used {
		r.mu.Unlock()
		return Allocation{}, fmt.Errorf("core: allocating %d bytes with %d in use would pass the limit of %d: %w", size, used, r.limit, cuda.ErrOutOfMemory)
	}
	r.used += size
	r.mu.Unlock()

	giveBack := func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.used -= size
	}
	a, err := s.allocateFrom(r.inner, size)
	if err != nil {
		giveBack()
		return a, err
	}
	return afterFree(a, giveBack), nil
}

// ReclaimResource asks the program to release memory when another resource has none, and then tries again.
type ReclaimResource struct {
	inner   MemoryResource
	reclaim func(size uint64) bool
}

// NewReclaimResource wraps inner. reclaim gets the size that could not be allocated, closes buffers that the program can do without,
// and reports whether it has. It is called, on the goroutine that allocates, until the allocation succeeds or it returns false,
// so several calls can run at once.
func NewReclaimResource(inner MemoryResource, reclaim func(size uint64) bool) *ReclaimResource {
	return &ReclaimResource{inner, reclaim}
}

// Allocate implements [MemoryResource].
func (r *ReclaimResource) Allocate(s *Stream, size uint64) (Allocation, error) {
	if r == nil || r.inner == nil || r.reclaim == nil {
		return Allocation{}, errNil("resource")
	}
	if err := s.check(); err != nil {
		return Allocation{}, err
	}
	a, err := s.allocateFrom(r.inner, size)
	for d := s.device.order; errors.Is(err, cuda.ErrOutOfMemory); {
		before := d.PutOff()
		if !r.reclaim(size) {
			return s.allocateOrWait(r.inner, size)
		}
		after := d.PutOff()
		if a, err = s.allocateFrom(r.inner, size); after > before && errors.Is(err, cuda.ErrOutOfMemory) {
			d.AwaitFrees(before, after) // what reclaim has closed counts before it is asked for more; other frees may be a stalled request's
			a, err = s.allocateFrom(r.inner, size)
		}
	}
	return a, err
}

// afterFree returns a with a Free that also calls then.
func afterFree(a Allocation, then func()) Allocation {
	free := a.Free
	a.Free = func(s *Stream, ptr cuda.DevicePtr, size uint64) error {
		defer then()
		if free == nil {
			return nil
		}
		return free(s, ptr, size)
	}
	return a
}
