package core

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Hold keeps a buffer's memory for code that this package cannot see, such as a Python library. The memory stays valid until the hold
// is closed, even if the buffer, its pool, its stream and its device are closed first.
type Hold struct {
	ptr    cuda.DevicePtr
	block  *block
	stream *Stream // pinned, unless it is wrapped
	closed atomic.Bool
}

// Hold holds the buffer's memory for work that other code submits to s, which first waits for the allocation.
// If s is wrapped, keep it open until the hold is closed: work that its owner submits after its Close is not waited for.
func (b Buffer[T]) Hold(s *Stream) (*Hold, error) {
	if err := b.r.acquire(s); err != nil {
		return nil, err
	}
	block := b.r.block
	err := errorf(ErrArgument, "the buffer was allocated during a capture, and each launch of the graph frees it; copy it to another")
	if block.capture == nil {
		err = s.enter("a buffer cannot be held for captured work; use Stream.Do", block)
	}
	if err != nil {
		return nil, errors.Join(err, block.release())
	}
	if s.declare(block); !s.isWrapped() {
		s.users++
	}
	s.record.Leave()
	h := &Hold{ptr: b.r.ptr, block: block, stream: s}
	track(HoldObject, block.home.device, h.closed.Load)
	return h, nil
}

// declare notes that work which has no number uses a block on the stream. The submit lock is held.
func (s *Stream) declare(b *block) {
	if !b.isHome(s) && s.capture.Load() == nil {
		b.uses.Note(&s.record, s.record.End(), 1)
	}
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
	if h == nil || h.block == nil || h.closed.Load() {
		return nil
	}
	s := h.stream
	end := s.record.End()
	err := end.Wait(context.Background())
	if errors.Is(err, ErrCapturing) || h.closed.Swap(true) {
		return err
	}
	if !h.block.isHome(s) {
		h.block.uses.Note(&s.record, end, -1) // after a failed wait, the free waits again
	}
	if err = errors.Join(err, h.block.release()); !s.isWrapped() {
		err = errors.Join(err, s.unpin())
	}
	return err
}
