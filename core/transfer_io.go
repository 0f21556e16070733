package core

import (
	"context"
	"fmt"
	"io"

	"github.com/cudagen/cudagen/core/internal/staging"
)

// UploadFrom fills the buffer with the next [Buffer.Size] bytes of r, once the stream's earlier work is done, and returns how many
// it has read. They pass through pinned memory, so a file of any size needs no copy in Go's heap. If r ends early, the error matches
// [io.ErrUnexpectedEOF] and the buffer starts with what there was.
//
// A regular [*os.File], an [*io.SectionReader] or a [*bytes.Reader] is read on several goroutines, and left positioned after those bytes.
func (b Buffer[T]) UploadFrom(s *Stream, r io.Reader) (int64, error) {
	return b.UploadFromContext(context.Background(), s, r)
}

// UploadFromContext is [Buffer.UploadFrom] that also returns when ctx is done, as soon as any Read in progress has.
// It may have read more from r than it reports, and the rest of the buffer is undefined.
func (b Buffer[T]) UploadFromContext(ctx context.Context, s *Stream, r io.Reader) (int64, error) {
	if r == nil {
		return 0, errNil("reader")
	}
	return staging.ReadFrom(r, func(t *staging.Transfer) (int64, error) { return s.exchange(ctx, b.r, t) })
}

// DownloadTo writes the buffer's bytes to w through pinned staging memory, and returns how many it has written.
func (b Buffer[T]) DownloadTo(s *Stream, w io.Writer) (int64, error) {
	return b.DownloadToContext(context.Background(), s, w)
}

// DownloadToContext is [Buffer.DownloadTo] that also returns when ctx is done, as soon as any Write in progress has.
func (b Buffer[T]) DownloadToContext(ctx context.Context, s *Stream, w io.Writer) (int64, error) {
	if w == nil {
		return 0, errNil("writer")
	}
	return s.exchange(ctx, b.r, staging.WriteTo(w))
}

// exchange makes a transfer with a reader or a writer.
func (s *Stream) exchange(ctx context.Context, r region, t *staging.Transfer) (int64, error) {
	if ctx == nil {
		return 0, errNil("context")
	}
	var n uint64
	err := s.holding(r, func() error {
		err := s.sync(ctx, whyNoTransfer, r.block)
		if err != nil {
			return errWaiting(ctx, err)
		}
		if n, err = s.transferAside(ctx, r, t); err != nil {
			return fmt.Errorf("core: after %d of %d bytes: %w", n, r.size, err)
		}
		return nil
	})
	return int64(n), err
}
