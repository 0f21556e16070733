//go:build linux || windows

package suite

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func fileOf(t *testing.T, data []byte) *os.File {
	t.Helper()
	file := must(os.CreateTemp("", "weights"))(t) // wine cannot remove a t.TempDir that has a file
	t.Cleanup(func() { assert.NoError(t, errors.Join(file.Close(), os.Remove(file.Name()))) })
	require.NoError(t, os.WriteFile(file.Name(), data, 0o600))
	return file
}

func TestUploadFromAFileStartsAndEndsWhereReadWould(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	r := newRig(t)
	data := noise(1, 7+stagedSize+3<<20+1)
	file, b := fileOf(t, data), keep(core.Alloc[byte](r.pool, r.stream, stagedSize))(t)
	must(file.Read(make([]byte, 7)))(t)
	assert.EqualValues(t, stagedSize, must(b.UploadFrom(r.stream, file))(t))
	sameBytes(t, data[7:][:stagedSize], download(t, r.stream, b))

	n, err := b.UploadFrom(r.stream, file)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.EqualValues(t, 3<<20+1, n)
	sameBytes(t, append(data[7+stagedSize:], data[7+n:7+stagedSize]...), download(t, r.stream, b))
	assert.EqualValues(t, len(data), must(file.Seek(0, io.SeekCurrent))(t))
}

// meeting is a ReaderAt whose first read returns only once a second has begun.
type meeting struct {
	io.ReaderAt
	reads atomic.Int32
	met   chan struct{}
}

func (m *meeting) ReadAt(p []byte, offset int64) (int, error) {
	if m.reads.Add(1) == 2 {
		close(m.met)
	}
	select {
	case <-m.met:
		return m.ReaderAt.ReadAt(p, offset)
	case <-time.After(10 * time.Second):
		return 0, io.ErrNoProgress
	}
}

func TestUploadFromASectionReadsInParallel(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	r := newRig(t)
	data, b := noise(2, stagedSize+5), keep(core.Alloc[byte](r.pool, r.stream, stagedSize))(t)
	must(b.UploadFrom(r.stream, io.NewSectionReader(&meeting{ReaderAt: bytes.NewReader(data), met: make(chan struct{})}, 5, stagedSize)))(t)
	sameBytes(t, data[5:], download(t, r.stream, b))
}

// inverted has a file's ReadAt and Seek, and a Read of its own.
type inverted struct{ *os.File }

func (f inverted) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	for i := range n {
		p[i] = ^p[i]
	}
	return n, err
}

func TestUploadFromAWrapperOfAFileUsesItsRead(t *testing.T) {
	r := newRig(t)
	b := keep(core.Alloc[byte](r.pool, r.stream, 3<<20))(t)
	must(b.UploadFrom(r.stream, inverted{fileOf(t, make([]byte, b.Len()))}))(t)
	sameBytes(t, bytes.Repeat([]byte{0xff}, b.Len()), download(t, r.stream, b))
}
