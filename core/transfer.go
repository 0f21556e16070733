package core

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// direction is which way a transfer between Go memory and a buffer goes.
type direction bool

const (
	up   direction = true
	down direction = false
)

const whyNoTransfer = "a graph cannot keep Go memory; copy to or from a pinned buffer instead"

// Upload copies a slice of the buffer's length to the buffer, in the order of the stream. It returns once src may be changed,
// which may mean waiting for earlier work. A large slice is staged through pinned memory on several goroutines.
// To return at once, or during a capture, copy from a pinned buffer.
func (b Buffer[T]) Upload(s *Stream, src []T) error { return b.transfer(s, src, up) }

// Download copies the buffer to a slice of its length, in the order of the stream, and returns once dst is filled.
// It is staged, and refused during a capture, as [Buffer.Upload] is.
func (b Buffer[T]) Download(s *Stream, dst []T) error { return b.transfer(s, dst, down) }

func (b Buffer[T]) transfer(s *Stream, host []T, way direction) error {
	if err := b.r.check(); err != nil {
		return err
	}
	if len(host) != b.Len() {
		return errorf(ErrMismatch, "the slice has length %d and the buffer %d; use Slice to copy a part", len(host), b.Len())
	}
	return s.transfer(b.r, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(host))), b.r.size), way)
}

// blockingWork runs f, which may wait for the stream, with the stream and a region held and the gate open.
func (s *Stream) blockingWork(r region, f func() error) error {
	if err := s.use(); err != nil { // so that Close does not wait for the gate
		return err
	}
	defer s.drop()
	if err := r.acquire(s); err != nil {
		return err
	}
	defer r.block.drop()
	return s.outsideCapture(whyNoTransfer, f, r.block)
}

func (s *Stream) transfer(r region, host []byte, way direction) error {
	return s.blockingWork(r, func() error {
		switch {
		case r.size == 0:
			return nil
		case r.kind == PinnedMemory:
			err := s.synchronize()
			if err == nil {
				move(unsafe.Slice((*byte)(r.hostPointer()), r.size), host, way)
			}
			return err
		}
		pageable := true
		if way == up || r.size >= stageFrom(way) {
			var err error
			if pageable, err = s.isPageable(host); err != nil {
				return err
			}
		}
		if pageable && r.size >= stageFrom(way) {
			if staged, err := s.staged(r.ptr, host, way); staged || err != nil {
				return err
			}
		}
		err := s.call(func() error { return s.copyHost(r.ptr, host, way) })
		// The driver has read pageable memory by the time that it returns, unless the device can read that itself.
		if err == nil && (way == down || !pageable || r.kind != DeviceMemory || s.device.readsHost) {
			err = twice(s.synchronize)
		}
		runtime.KeepAlive(host)
		return err
	})
}

// move copies between Go memory and memory that stands for the buffer's side.
func move(buffer, host []byte, way direction) {
	if way == up {
		copy(buffer, host)
	} else {
		copy(host, buffer)
	}
}

func (s *Stream) copyHost(ptr cuda.DevicePtr, host []byte, way direction) error {
	if way == up {
		return cuda.MemcpyHtoDAsync(ptr, unsafe.Pointer(&host[0]), uint64(len(host)), s.handle)
	}
	return cuda.MemcpyDtoHAsync(unsafe.Pointer(&host[0]), ptr, uint64(len(host)), s.handle)
}

// typeQuery is the arguments of isPageable's call, which would otherwise be allocated each time.
type typeQuery struct {
	attributes [1]cuda.PointerAttribute
	results    [1]unsafe.Pointer
	memoryType cuda.MemoryType
}

var typeQueries = sync.Pool{New: func() any {
	q := &typeQuery{attributes: [1]cuda.PointerAttribute{cuda.PointerAttributeMemoryType}}
	q.results[0] = unsafe.Pointer(&q.memoryType)
	return q
}}

// isPageable reports whether a slice is ordinary memory, and not pinned or managed.
func (s *Stream) isPageable(host []byte) (bool, error) {
	q := typeQueries.Get().(*typeQuery)
	defer typeQueries.Put(q)
	q.memoryType = 0
	err := s.call(func() error {
		return cuda.PointerGetAttributes(q.attributes[:], q.results[:], cuda.DevicePtr(uintptr(unsafe.Pointer(&host[0]))))
	})
	return q.memoryType == 0, err
}

// staged copies through the lanes that are free, a goroutine to each. It reports false if there are too few.
func (s *Stream) staged(ptr cuda.DevicePtr, host []byte, way direction) (bool, error) {
	d, piece := s.device, chunkSize
	if len(host) < 2*maxLanes*chunkSize {
		piece /= 2 // so that every lane gets some
	}
	wanted := min(len(host)/piece/2, runtime.GOMAXPROCS(0))
	if wanted < minLanes {
		return false, nil
	}
	lanes, err := d.staging.take(d, wanted)
	if len(lanes) < minLanes {
		d.staging.put(lanes...)
		return false, err
	}
	job := &stagedCopy{stream: s, ptr: ptr, host: host, way: way, piece: piece}
	errs := make([]error, len(lanes))
	var workers sync.WaitGroup
	for i, l := range lanes[1:] {
		workers.Go(func() { errs[i+1] = job.work(l) })
	}
	errs[0] = job.work(lanes[0])
	workers.Wait()
	return true, errors.Join(errs...)
}

// stagedCopy is a transfer whose pieces are handed out to workers in order.
type stagedCopy struct {
	stream *Stream
	ptr    cuda.DevicePtr
	host   []byte
	way    direction
	piece  int
	next   atomic.Int64
}

// work moves pieces through one lane until none is left. While the device copies one chunk, the CPU copies the other.
func (c *stagedCopy) work(l *lane) error {
	d := c.stream.device
	err := d.do(func() error {
		var arriving [2][]byte // the part of the host's slice that each chunk is being filled for
		for i, idle := 0, 0; idle < len(l.chunks); i ^= 1 {
			chunk := &l.chunks[i]
			if err := chunk.wait(); err != nil {
				return err
			}
			copy(arriving[i], chunk.memory)
			arriving[i] = nil

			offset := int(c.next.Add(int64(c.piece))) - c.piece
			if offset >= len(c.host) {
				idle++
				continue
			}
			part := c.host[offset:min(offset+c.piece, len(c.host))]
			if c.way == up {
				copy(chunk.memory, part)
			} else {
				arriving[i] = part
			}
			if err := chunk.submit(c.stream, c.ptr+cuda.DevicePtr(offset), len(part), c.way); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		c.next.Store(int64(len(c.host)))
		_ = twice(c.stream.synchronize) // a chunk may be in use with no event to say so
	}
	d.staging.put(l)
	return err
}
