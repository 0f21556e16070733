package core

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Among more streams than this, a pool of our own searches them only for a large allocation, and for one that would otherwise fail.
const (
	manyStreams = 32
	searchFrom  = 1 << 20
)

// Allocate implements [MemoryResource]. The stream must be on the pool's device.
// Allocating and freeing are safe during [Stream.Capture], but the driver counts them as unsafe during a capture that other
// code has begun on another stream in global mode, or in thread-local mode on the same thread.
// Before it reports that memory has run out, it takes back what its caches hold.
func (p *Pool) Allocate(s *Stream, size uint64) (a Allocation, err error) {
	if err := p.use(); err != nil {
		return a, err
	}
	if p.isTurning() {
		driver.Warn(p.raw.TurnSelective())
	}
	if size < searchFrom {
		err = p.allocate(s, size, &a)
	} else {
		err = p.search(s, size, &a)
	}
	if err != nil && errors.Is(err, cuda.ErrOutOfMemory) && (len(p.openCaches()) > 0 || p.raw.Selective.Load()) {
		driver.Warn(p.flushCaches())
		err = p.search(s, size, &a)
	}
	if err != nil && errors.Is(err, cuda.ErrOutOfMemory) {
		if stats, failed := p.Stats(); failed == nil {
			err = fmt.Errorf("%w; the pool holds %d bytes, of which %d are in use, and may hold %s", err, stats.Reserved, stats.Used, p.limit)
		}
	}
	if a.Free == nil {
		p.drop()
	}
	return a, err
}

// isTurning reports whether it is time for the pool to turn selective.
func (p *Pool) isTurning() bool {
	return p.device.order.Streams() > manyStreams && p.origin == owned && !p.raw.Selective.Load()
}

func (p *Pool) search(s *Stream, size uint64, a *Allocation) error {
	if !p.raw.Selective.Load() {
		return p.allocate(s, size, a)
	}
	return p.raw.Searching(func() error { return p.allocate(s, size, a) })
}

func (p *Pool) allocate(s *Stream, size uint64, a *Allocation) error {
	if err := s.enter(""); err != nil {
		return err
	}
	c := s.capture.Load()
	var err error
	if c != nil || s.device != p.device || p.origin == imported || s.record.Exposed() {
		err = p.mayAllocate(s, c)
	}
	if err != nil || size == 0 {
		s.record.Leave()
		*a = Allocation{Kind: p.kind, pool: p}
		return err
	}
	var ptr cuda.DevicePtr
	err = s.record.Call(0, func() (err error) {
		ptr, err = cuda.MemAllocFromPoolAsync(size, p.raw.Handle, s.record.Handle)
		return err
	})
	if s.leave(order.Short); err != nil {
		return errAllocating(size, p.kind, err)
	}
	if *a = (Allocation{Ptr: ptr, Kind: p.kind, Free: p.freeFunc, pool: p}); c != nil {
		a.Free, a.capture = graphMemory{c, p}.free, c
	}
	return nil
}

func (p *Pool) mayAllocate(s *Stream, c *capture) error {
	switch {
	case p.origin == imported:
		return errorf(ErrArgument, "an imported pool cannot allocate; allocate in the process that made it, and use Import")
	case !p.device.is(s.device):
		return errorf(ErrMismatch, "the pool is on device %d and the stream on device %d", p.device.info.Ordinal, s.device.info.Ordinal)
	case c == nil:
		return s.record.RefuseCapture("other code is capturing the stream; allocate before it begins, or use Stream.Capture")
	case p.kind != DeviceMemory || p.shared():
		return errorf(ErrCapturing, "graph memory is device memory that is not shared; allocate from this pool before the capture begins")
	}
	return nil
}

// free frees an allocation in the order of s, and drops its hold on the pool. During a capture the driver frees only the graph's
// own memory, so that is put off, as it is for a stream that has ended.
func (p *Pool) free(s *Stream, ptr cuda.DevicePtr, size uint64) error {
	if s == nil || s.device == nil {
		return s.errUnopened()
	}
	err := s.record.Enter()
	if err == nil {
		unable := s.record.Handle == 0
		if !unable {
			unable, err = s.record.Capturing()
		}
		if !unable {
			failed := s.freeAsync(ptr)
			s.record.Leave()
			if last := p.release(); err != nil || failed != nil || last != nil {
				return errors.Join(err, failed, last)
			}
			return nil
		}
		s.record.Leave()
	} else if errors.Is(err, ErrCapturing) {
		err = nil
	}
	return errors.Join(err, p.device.freeAfter([]order.Point{s.record.End()}, nil, func(own *Stream) error { return p.free(own, ptr, size) }))
}

// freeAsync submits a free. The submit lock is held.
func (s *Stream) freeAsync(ptr cuda.DevicePtr) error {
	err := s.record.Call(driver.Once, func() error { return cuda.MemFreeAsync(ptr, s.record.Handle) })
	s.record.Freed()
	return err
}
