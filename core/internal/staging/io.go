package staging

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/cudagen/cudagen/core/internal/misuse"
)

// ReadFrom has run make an upload from a reader. A file is read in parallel, and left positioned after what was read.
func ReadFrom(r io.Reader, run func(*Transfer) (int64, error)) (int64, error) {
	file := asFile(r)
	if file == nil {
		return run(&Transfer{Way: Up, Exchange: func(part []byte, _ uint64) (int, error) { return readFull(r, part) }})
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	n, err := run(&Transfer{Way: Up, Parallel: true, Exchange: func(part []byte, offset uint64) (int, error) {
		return readFull(io.NewSectionReader(file, start+int64(offset), int64(len(part))), part)
	}})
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
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() && info.Size() >= bytesPerHelper {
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
		return 0, misuse.Errorf(misuse.ErrRange, "the reader claims to have read %d of %d bytes", n, len(p))
	}
	return n, err
}

// WriteTo returns a download to a writer.
func WriteTo(w io.Writer) *Transfer {
	return &Transfer{Way: Down, Exchange: func(part []byte, _ uint64) (int, error) {
		n, err := w.Write(part)
		if n < 0 || n > len(part) {
			return 0, misuse.Errorf(misuse.ErrRange, "the writer claims to have written %d of %d bytes", n, len(part))
		}
		if err == nil && n < len(part) {
			err = io.ErrShortWrite
		}
		return n, err
	}}
}
