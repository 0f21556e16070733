package core

import (
	"context"
	"errors"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/staging"
	"github.com/cudagen/cudagen/core/internal/staging/pinned"
	"github.com/cudagen/cudagen/generated/cuda"
)

const (
	whyNoTransfer = "a graph cannot keep Go memory; copy to or from a pinned buffer instead"

	queuedPiece     = 256 << 10 // the most that one chunk carries behind a stream's work, and so the largest such download
	maxQueuedUpload = 1 << 20
	maxUnwaited     = 256 // chunks on one stream, for a transfer that can be cancelled
)

// Upload copies a slice of the buffer's length to the buffer, in the order of the stream. It returns once src may be changed,
// which means waiting for earlier work if src has more than 1 MiB, or if waiting uploads hold 16 MiB already.
// The bytes pass through pinned memory, those of a large slice on several goroutines.
// To return at once, or during a capture, copy from a pinned buffer.
func (b Buffer[T]) Upload(s *Stream, src []T) error {
	return b.transfer(context.Background(), s, src, staging.Up)
}

// Download copies the buffer to a slice of its length, in the order of the stream, and returns once dst is filled.
// It is staged, and refused during a capture, as [Buffer.Upload] is.
func (b Buffer[T]) Download(s *Stream, dst []T) error {
	return b.transfer(context.Background(), s, dst, staging.Down)
}

// UploadContext is [Buffer.Upload] that also returns when ctx is done. The buffer's contents are then undefined, and src is not read again.
func (b Buffer[T]) UploadContext(ctx context.Context, s *Stream, src []T) error {
	return b.transfer(ctx, s, src, staging.Up)
}

// DownloadContext is [Buffer.Download] that also returns when ctx is done. dst's contents are then undefined, and it is not written again.
func (b Buffer[T]) DownloadContext(ctx context.Context, s *Stream, dst []T) error {
	return b.transfer(ctx, s, dst, staging.Down)
}

func (b Buffer[T]) transfer(ctx context.Context, s *Stream, host []T, way staging.Direction) error {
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

// holding runs a transfer with a region held, and the stream's device, whose staging memory it uses.
func (s *Stream) holding(r region, transfer func() error) error {
	if err := r.acquire(s); err != nil {
		return err
	}
	defer r.block.drop()
	if r.size == 0 {
		err := s.enter(whyNoTransfer)
		if err == nil {
			s.record.Leave()
		}
		return err
	}
	if d := s.device; d.deviceState != r.block.device.deviceState { // which the block holds
		if err := s.pin(); err != nil {
			return err
		}
		d.ctx.Refs.Retain()
		defer d.ctx.Drop()
		driver.Warn(s.unpin())
	}
	return transfer()
}

// transfer queues a small copy on the stream. Any other, and one that cannot be queued, first waits for the stream.
func (s *Stream) transfer(ctx context.Context, r region, host []byte, way staging.Direction) error {
	return s.holding(r, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		small := r.kind != PinnedMemory && (r.size <= queuedPiece || way == staging.Up && r.size <= maxQueuedUpload)
		for waited := false; ; waited = true {
			for small && (!waited || s.record.End().Finished()) { // unless other goroutines keep the stream busy
				n := min(r.size, queuedPiece)
				if err := s.queue(ctx, r, host[:n], way); errors.Is(err, pinned.ErrNone) || errors.Is(err, staging.ErrMustWait) {
					break
				} else if err != nil || n == r.size {
					return err
				}
				r, host, waited = r.sub(n, r.size-n), host[n:], false
			}
			if waited {
				_, err := s.transferAside(ctx, r, &staging.Transfer{Way: way, Host: host, Parallel: true})
				return err
			} else if err := s.sync(ctx, whyNoTransfer, r.block); err != nil {
				return err
			}
		}
	})
}

// queue copies the start of a region through one chunk, on the stream itself.
func (s *Stream) queue(ctx context.Context, r region, host []byte, way staging.Direction) error {
	d := s.device
	chunk, err := d.staging.Borrow(ctx, len(host))
	if err != nil {
		return err
	}
	var end order.Point
	defer func() { d.staging.Return(chunk, end) }()
	if way == staging.Up {
		copy(chunk.Bytes, host)
	}
	if err := s.enter(whyNoTransfer, r.block); err != nil {
		return err
	}
	if s.lastQueued.Finished() {
		s.queued = 0
	}
	if err = staging.ErrMustWait; ctx.Done() == nil || s.queued < maxUnwaited { // a full queue blocks in the driver, where ctx does not reach
		err = d.staging.Queue(&s.record, r.ptr, chunk.Bytes, way)
	}
	if !errors.Is(err, staging.ErrMustWait) {
		end = s.advance(order.Short, []*block{r.block})
		s.queued, s.lastQueued = s.queued+1, end
	}
	if err != nil || way == staging.Up {
		s.record.Leave()
		return err
	}
	history, err := end.History(), s.record.Mark(end)
	if s.record.Leave(); err == nil {
		err = history.Wait(ctx)
	}
	if err == nil {
		copy(host, chunk.Bytes)
		s.record.Collect(ctx)
	}
	return err
}

// transferAside moves a region, once the stream has been waited for, on a stream that has no user's work.
func (s *Stream) transferAside(ctx context.Context, r region, t *staging.Transfer) (_ uint64, err error) {
	d, span := s.device, s.record.ObserveHost(observe.Op{Kind: observe.Transfer, Name: t.Way.String(), Bytes: r.size})
	defer func() { err = span.End(err) }()
	if t.Ptr, t.Size, t.Check = r.ptr, r.size, r.check; r.kind == PinnedMemory {
		t.Pinned = r.hostPointer()
	} else if len(t.Host) > queuedPiece && ctx.Done() == nil { // memory that is pinned already needs no staging
		if at, err := memory.Inspect(d.ctx, cuda.DevicePtr(uintptr(unsafe.Pointer(&t.Host[0])))); err != nil {
			return 0, err
		} else if at.Type != 0 {
			return r.size, d.staging.InPlace(r.ptr, t.Host, t.Way)
		}
	}
	defer func() { // a cancelled transfer does not wait for its last copies: the stream's later work does, and so does the free
		if t.Running.Finished() {
			return
		}
		if r.block.uses.Note(t.Running.Stream(), t.Running, 0); s.record.Follow(t.Running) != nil {
			driver.Warn(driver.Twice(func() error { return t.Running.Wait(context.Background()) }))
		}
	}()
	return d.staging.Run(ctx, t)
}
