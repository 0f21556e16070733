package core

import (
	"context"
	"errors"
	"runtime"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/pinned"
	"github.com/cudagen/cudagen/generated/cuda"
)

// direction is which way a transfer between Go memory and a buffer goes.
type direction uint8

const (
	up direction = iota
	down
)

const (
	whyNoTransfer = "a graph cannot keep Go memory; copy to or from a pinned buffer instead"

	queuedPiece     = 256 << 10 // the most that one chunk carries behind a stream's work, and so the largest such download
	maxQueuedUpload = 1 << 20
	maxUnwaited     = 256 // chunks on one stream, for a transfer that can be cancelled
)

// Upload copies a slice of the buffer's length to the buffer, in the order of the stream. It returns once src may be changed,
// which may mean waiting for earlier work. The bytes pass through pinned memory, those of a large slice on several goroutines.
// To return at once, or during a capture, copy from a pinned buffer.
func (b Buffer[T]) Upload(s *Stream, src []T) error {
	return b.transfer(context.Background(), s, src, up)
}

// Download copies the buffer to a slice of its length, in the order of the stream, and returns once dst is filled.
// It is staged, and refused during a capture, as [Buffer.Upload] is.
func (b Buffer[T]) Download(s *Stream, dst []T) error {
	return b.transfer(context.Background(), s, dst, down)
}

// UploadContext is [Buffer.Upload] that also returns when ctx is done. The buffer's contents are then undefined, and src is not read again.
func (b Buffer[T]) UploadContext(ctx context.Context, s *Stream, src []T) error {
	return b.transfer(ctx, s, src, up)
}

// DownloadContext is [Buffer.Download] that also returns when ctx is done. dst's contents are then undefined, and it is not written again.
func (b Buffer[T]) DownloadContext(ctx context.Context, s *Stream, dst []T) error {
	return b.transfer(ctx, s, dst, down)
}

func (b Buffer[T]) transfer(ctx context.Context, s *Stream, host []T, way direction) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := b.r.check(); err != nil {
		return err
	}
	if len(host) != b.Len() {
		return errorf(ErrMismatch, "the slice has length %d and the buffer %d; use Slice to copy a part", len(host), b.Len())
	}
	return errWaiting(ctx, s.transfer(ctx, b.r, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(host))), b.r.size), way))
}

// holding runs a transfer, unless it is empty, with the stream and a region held.
func (s *Stream) holding(r region, transfer func() error) error {
	if err := s.use(); err != nil {
		return err
	}
	defer s.drop()
	if err := r.acquire(s); err != nil {
		return err
	}
	defer r.block.drop()
	if r.size == 0 {
		return s.outsideCapture(whyNoTransfer, func() error { return nil }, r.block)
	}
	return transfer()
}

// transfer queues a small copy behind the stream's work. Any other, and one that finds no chunk for that, first waits for the stream.
func (s *Stream) transfer(ctx context.Context, r region, host []byte, way direction) error {
	return s.holding(r, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch {
		case r.kind == PinnedMemory:
		case way == down && r.size <= queuedPiece && s.stalls.IsSet():
			// Streams share a few hardware queues, and a copy that waits in one holds up the other streams there.
		case ctx.Done() != nil && s.chunksCopied.Load()+maxUnwaited <= s.chunksQueued.Load():
			// A copy into a full queue blocks in the driver, where ctx does not reach it.
		case r.size <= queuedPiece || way == up && r.size <= maxQueuedUpload:
			for {
				n := min(r.size, queuedPiece)
				if err := s.transferQueued(ctx, r, host[:n], way); errors.Is(err, pinned.ErrNone) {
					break
				} else if err != nil || n == r.size {
					return err
				}
				r, host = r.sub(n, r.size-n), host[n:]
			}
		case ctx.Done() == nil: // a copy of the caller's own memory cannot be called back
			if info, err := s.device.inspect(cuda.DevicePtr(uintptr(unsafe.Pointer(&host[0])))); err != nil {
				return err
			} else if info.memoryType != 0 {
				return s.transferInPlace(r, host, way)
			}
		}
		if err := s.sync(ctx, whyNoTransfer, r.block); err != nil {
			return err
		}
		return s.transferNow(ctx, r, host, way)
	})
}

// transferQueued copies the start of a region through one chunk, on the stream itself.
func (s *Stream) transferQueued(ctx context.Context, r region, host []byte, way direction) error {
	staging := &s.device.staging
	chunk, err := staging.takeQueued(ctx, len(host))
	if err != nil {
		return err
	}
	f, err := s.device.newFlight(chunk)
	if err != nil {
		return err
	}
	if way == up {
		copy(chunk.Bytes, host)
	}
	if err = s.submitTransfer(r, chunk.Bytes, way, f.marker); err == nil && way == down {
		err = f.marker.wait(ctx)
	}
	if err != nil || way == up {
		staging.unwatched.Add(queuedFlight{f, s, s.chunksQueued.Add(1)})
		return err
	}
	copy(host, chunk.Bytes)
	f.Release()
	return nil
}

// transferInPlace copies a slice that is pinned or managed memory already.
func (s *Stream) transferInPlace(r region, host []byte, way direction) error {
	defer runtime.KeepAlive(host)
	m, err := s.device.newMarker()
	if err != nil {
		return err
	}
	if err = s.submitTransfer(r, host, way, m); err == nil {
		err = m.wait(context.Background())
	}
	if err != nil {
		return errors.Join(err, flight{marker: m}.land())
	}
	m.drop()
	return nil
}

// submitTransfer submits a copy and a marker. The marker follows a copy that has failed too, which may run all the same.
func (s *Stream) submitTransfer(r region, host []byte, way direction, m *marker) error {
	return s.outsideCapture(whyNoTransfer, func() error {
		return errors.Join(
			s.call(func() error { return copyHost(r.ptr, host, way, s.handle) }),
			twice(func() error { return s.record(m) }),
		)
	}, r.block)
}

func copyHost(ptr cuda.DevicePtr, host []byte, way direction, stream cuda.Stream) error {
	if way == up {
		return cuda.MemcpyHtoDAsync(ptr, unsafe.Pointer(&host[0]), uint64(len(host)), stream)
	}
	return cuda.MemcpyDtoHAsync(unsafe.Pointer(&host[0]), ptr, uint64(len(host)), stream)
}
