package core

import (
	"errors"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Allocate implements [MemoryResource]. The stream must be on the pool's device.
// Allocating and freeing are safe during [Stream.Capture], but the driver counts them as unsafe during a capture that other
// code has begun on another stream in global mode, or in thread-local mode on the same thread.
// Before it reports that memory has run out, it takes back what its caches hold.
func (p *Pool) Allocate(s *Stream, size uint64) (Allocation, error) {
	if err := p.use(); err != nil {
		return Allocation{}, err
	}
	warn(p.adaptToStreams())
	a, err := p.allocate(s, size, p.searchesFor(size))
	if err != nil && errors.Is(err, cuda.ErrOutOfMemory) && (len(p.openCaches()) > 0 || p.selective.Load()) {
		warn(p.flushCaches())
		a, err = p.allocate(s, size, p.selective.Load())
	}
	if a.Free == nil {
		p.drop()
	}
	return a, err
}

func (p *Pool) allocate(s *Stream, size uint64, search bool) (Allocation, error) {
	if search {
		if err := p.beginSearch(); err != nil {
			return Allocation{}, err
		}
		defer p.endSearch()
	}
	if err := s.enter(); err != nil {
		return Allocation{}, err
	}
	defer s.leave()
	c := s.capture.Load()
	if c != nil || s.device != p.device || p.origin == imported || s.exposed.Load() {
		if err := p.mayAllocate(s, c); err != nil {
			return Allocation{}, err
		}
	}
	if size == 0 {
		return Allocation{Kind: p.kind, pool: p}, nil
	}
	var ptr cuda.DevicePtr
	if err := s.call(func() (err error) {
		ptr, err = cuda.MemAllocFromPoolAsync(size, p.handle, s.handle)
		return err
	}); err != nil {
		return Allocation{}, errAllocating(size, p.kind, err)
	}
	if c != nil {
		return Allocation{Ptr: ptr, Free: graphMemory{c, p}.free, pool: p, capture: c}, nil
	}
	return Allocation{Ptr: ptr, Kind: p.kind, Free: p.freeFunc, pool: p}, nil
}

func (p *Pool) mayAllocate(s *Stream, c *capture) error {
	switch {
	case p.origin == imported:
		return errorf(ErrArgument, "an imported pool cannot allocate; allocate in the process that made it, and use Import")
	case !p.device.is(s.device):
		return errorf(ErrMismatch, "the pool is on device %d and the stream on device %d", p.device.info.Ordinal, s.device.info.Ordinal)
	case c == nil:
		return s.refuseCapture("other code is capturing the stream; allocate before it begins, or use Stream.Capture")
	case p.kind != DeviceMemory || p.shared():
		return errorf(ErrCapturing, "graph memory is device memory that is not shared; allocate from this pool before the capture begins")
	}
	return nil
}

// free frees an allocation in the order of s, and drops its hold on the pool.
func (p *Pool) free(s *Stream, ptr cuda.DevicePtr, size uint64) error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	s.submitLock.RLock()
	if s.handle == 0 {
		s.submitLock.RUnlock()
		return errClosed("stream")
	}
	var err error
	capturing, asked := s.capturing()
	if !capturing {
		err = s.freeAsync(ptr)
	}
	if capturing || err != nil && errors.Is(err, ErrCapturing) {
		s.postpone(func() error { return p.free(s, ptr, size) })
		s.submitLock.RUnlock()
		return nil
	}
	s.submitLock.RUnlock()
	if last := p.release(); err != nil || asked != nil || last != nil {
		return errors.Join(asked, err, last)
	}
	return nil
}

// freeAsync submits a free, which is made again only if the driver has refused it. The submit lock is held.
func (s *Stream) freeAsync(ptr cuda.DevicePtr) error {
	var made bool
	var result error
	free := func() error {
		if !made {
			result = cuda.MemFreeAsync(ptr, s.handle)
			made = !refused(result)
		}
		return result
	}
	err := s.call(free)
	if !made && !errors.Is(err, ErrCapturing) {
		_ = relaxed(func() error { return s.call(free) }) // this gets past other code's capture
	}
	s.frees.Set()
	return err
}

// refused reports whether the error of a free shows that it has not taken effect.
func refused(err error) bool {
	return err != nil && (errors.Is(err, cuda.ErrInvalidContext) || errors.Is(err, cuda.ErrStreamCaptureUnsupported))
}
