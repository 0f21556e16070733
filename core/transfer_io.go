package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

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
	file := asFile(r)
	if file == nil {
		return s.exchange(ctx, b.r, staging.Up, false, func(part []byte, _ uint64) (int, error) { return readFull(r, part) })
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	n, err := s.exchange(ctx, b.r, staging.Up, true, func(part []byte, offset uint64) (int, error) {
		return readFull(io.NewSectionReader(file, start+int64(offset), int64(len(part))), part)
	})
	if _, failed := file.Seek(start+n, io.SeekStart); failed != nil {
		err = errors.Join(err, failed)
	}
	return n, err
}

type seekingReaderAt interface {
	io.ReaderAt
	io.Seeker
}

// asFile returns a reader whose ReadAt is known to give what its Read does, or nil. Having the methods is not enough: a type that
// embeds a file to hash or decrypt it has them too.
func asFile(r io.Reader) seekingReaderAt {
	switch r := r.(type) {
	case *bytes.Reader:
		return r
	case *io.SectionReader:
		return r
	case *os.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() && info.Size() >= staging.BytesPerHelper {
			return r
		}
	}
	return nil
}

func readFull(r io.Reader, part []byte) (int, error) {
	n, err := io.ReadFull(countedReader{r}, part)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// countedReader refuses a count that is too large, which io.ReadFull passes on, and which would become the size of a copy.
type countedReader struct{ io.Reader }

func (r countedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n < 0 || n > len(p) {
		return 0, errorf(ErrRange, "the reader claims to have read %d of %d bytes", n, len(p))
	}
	return n, err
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
	return s.exchange(ctx, b.r, staging.Down, false, func(part []byte, _ uint64) (int, error) {
		n, err := w.Write(part)
		if n < 0 || n > len(part) {
			return 0, errorf(ErrRange, "the writer claims to have written %d of %d bytes", n, len(part))
		}
		if err == nil && n < len(part) {
			err = io.ErrShortWrite
		}
		return n, err
	})
}

// exchange passes each piece of a region to a function that reads into it or writes from it.
func (s *Stream) exchange(ctx context.Context, r region, way staging.Direction, parallel bool, f func([]byte, uint64) (int, error)) (int64, error) {
	if ctx == nil {
		return 0, errNil("context")
	}
	var n uint64
	err := s.holding(r, func() error {
		err := s.sync(ctx, whyNoTransfer, r.block)
		if err != nil {
			return errWaiting(ctx, err)
		}
		if n, err = s.transferAside(ctx, r, &staging.Transfer{Way: way, Exchange: f, Parallel: parallel}); err != nil {
			return fmt.Errorf("core: after %d of %d bytes: %w", n, r.size, err)
		}
		return nil
	})
	return int64(n), err
}
