package core

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Hold keeps a buffer's memory for code that this package cannot see, such as a Python library. The memory stays valid until the hold
// is closed, even if the buffer, its pool, its stream and its device are closed first.
type Hold struct {
	ptr    cuda.DevicePtr
	block  *block
	stream *Stream

	closing sync.Mutex // lets one Close at a time wait; nothing else takes it
	closed  atomic.Bool
}

// Hold holds the buffer's memory for work that other code submits to s, which first waits for the allocation.
// If s is wrapped, keep it open until the hold is closed: work that its owner submits after its Close is not waited for.
func (b Buffer[T]) Hold(s *Stream) (*Hold, error) {
	if err := s.use(); err != nil {
		return nil, err
	}
	if err := b.r.acquire(s); err != nil {
		s.drop()
		return nil, err
	}
	block := b.r.block
	err := s.outsideCapture("a buffer cannot be held for captured work; use Stream.Do", func() error {
		if block.capture != nil {
			return errorf(ErrArgument, "the buffer was allocated during a capture, and each launch of the graph frees it; copy it to another")
		}
		return nil
	})
	if err == nil && block.allocStream != s && !block.knows(s) {
		err = s.follow(block.allocStream, nil)
	}
	if err != nil {
		return nil, errors.Join(err, block.release(), s.release())
	}
	h := &Hold{ptr: b.r.ptr, block: block, stream: s}
	track(HoldObject, block.allocStream.device, h.closed.Load)
	return h, nil
}

// Ptr returns the address of the buffer's first element, or 0 once the hold is closed.
func (h *Hold) Ptr() cuda.DevicePtr {
	if h == nil || h.closed.Load() {
		return 0
	}
	return h.ptr
}

// Close waits for the work that has been submitted to the hold's stream, and then lets go of the memory. No other stream is held up.
// While other code is capturing that stream the error matches [ErrCapturing], and the hold stays open.
func (h *Hold) Close() error {
	if h == nil || h.block == nil {
		return nil
	}
	h.closing.Lock()
	defer h.closing.Unlock()
	if h.closed.Load() {
		return nil
	}
	err := h.stream.drain()
	if errors.Is(err, ErrCapturing) {
		return err
	}
	if err != nil && h.block.allocStream != h.stream {
		h.block.addUser(h.stream) // the free then follows the stream, or keeps the memory
	}
	h.closed.Store(true)
	return errors.Join(err, h.block.release(), h.stream.release())
}
