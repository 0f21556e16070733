package core

import (
	"bytes"
	"context"
	"errors"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/copying"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/staging"
)

// The driver can set runs of aligned 1, 2 or 4-byte units at full speed, and columns of them slowly. A value that is one unit over
// and over takes one run. Any other is written to the start of the buffer, a column for each unit, and the rest is copied from there.
const (
	maxColumnsValue = 256 // a larger one is uploaded
	maxColumnsSize  = 64 << 10
)

// Fill submits work that sets every element to value. With a value of more than 256 bytes it may wait, as [Buffer.Upload] does.
func (b Buffer[T]) Fill(s *Stream, value T) error {
	return s.fill(b.r, unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value)))
}

func (s *Stream) fill(r region, value []byte) error {
	if len(value) == 0 { // no such buffer can be made
		return r.check()
	}
	element, unit := uint64(len(value)), uint64(4)
	for (uint64(r.ptr)|element)%unit != 0 {
		unit /= 2
	}
	var set, uploaded uint64 // how many bytes at the start are written by either means
	switch {
	case r.size == 0 || bytes.Equal(value[unit:], value[:element-unit]):
		return s.submit(r, func() error { return copying.SetRun(r.ptr, r.size, value[:unit], s.record.Handle) })
	case r.kind == PinnedMemory && (element > maxColumnsValue || r.size > maxColumnsSize):
		return s.fillOnHost(r, bytes.Clone(value))
	case element <= maxColumnsValue:
		set = min(r.size, maxColumnsSize/element*element)
	default:
		if err := s.uploadValue(r.sub(0, element), bytes.Clone(value)); errors.Is(err, ErrCapturing) {
			set = element // other code's graph cannot hold memory of ours
		} else if uploaded = element; err != nil {
			return err
		}
	}
	return s.submit(r, func() error {
		if err := copying.SetColumns(r.ptr, set, value, unit, s.record.Handle); err != nil {
			return err
		}
		return copying.Repeat(r.ptr, r.size, set+uploaded, s.record.Handle)
	})
}

// fillOnHost is for pinned memory, within which the driver would copy only after blocking until the stream is idle.
func (s *Stream) fillOnHost(r region, value []byte) error {
	if err := r.acquire(s); err != nil {
		return err
	}
	defer r.block.drop()
	if err := s.enter("", r.block); err != nil {
		return err
	}
	defer s.leave(order.Stalled, r.block)
	host := unsafe.Slice((*byte)(r.hostPointer()), r.size)
	return s.hostFunc(func() {
		for have := copy(host, value); have < len(host); have *= 2 {
			copy(host[have:], host[:have])
		}
	})
}

// uploadValue is an upload that a capture of ours can take too: the graph then holds a pinned copy.
func (s *Stream) uploadValue(r region, value []byte) error {
	if s == nil || s.capture.Load() == nil {
		return s.transfer(context.Background(), r, value, staging.Up)
	}
	source, err := allocate(s.device.PlainResource(PinnedMemory), s, r.size)
	if err != nil {
		return err
	}
	copy(unsafe.Slice((*byte)(source.hostPointer()), r.size), value)
	return errors.Join(s.copy(r, source, 1, nil), source.close(nil))
}
