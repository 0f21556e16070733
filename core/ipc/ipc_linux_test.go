package ipc_test

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/wire"
	"github.com/cudagen/cudagen/core/ipc"
)

// link is two ends of a socket, a descriptor to send, and a pipe whose writing end stands for a pool's file.
type link struct {
	near, far  *net.UnixConn
	descriptor core.Descriptor
	data       []byte
	pipe, file *os.File
}

func newLink(t *testing.T) (l link) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	for i, end := range []**net.UnixConn{&l.near, &l.far} {
		file := os.NewFile(uintptr(fds[i]), "socket")
		conn, err := net.FileConn(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		*end = conn.(*net.UnixConn)
	}
	l.pipe, l.file, err = os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, c := range []io.Closer{l.near, l.far, l.pipe, l.file} {
			_ = c.Close() // the test may have
		}
	})
	body := append([]byte("cudagen\x00\x01\x00\x01"), make([]byte, wire.DescriptorSize-15)...)
	l.data = binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
	require.NoError(t, l.descriptor.UnmarshalBinary(l.data))
	return l
}

// drainPipe returns what was written to the file, and fails if a copy of it is still open.
func (l link) drainPipe(t *testing.T) string {
	require.NoError(t, l.file.Close())
	require.NoError(t, l.pipe.SetReadDeadline(time.Now().Add(5*time.Second)))
	text, err := io.ReadAll(l.pipe)
	require.NoError(t, err)
	return string(text)
}

func receiveError(ctx context.Context, conn *net.UnixConn) error {
	_, _, err := ipc.Receive(ctx, conn)
	return err
}

func TestAFileArrivesWithItsOwnDescriptor(t *testing.T) {
	l := newLink(t)
	files := []*os.File{nil, l.file, nil, l.file, l.file}
	for _, file := range files {
		require.NoError(t, ipc.Send(t.Context(), l.near, l.descriptor, file))
	}
	for _, sent := range files {
		descriptor, file, err := ipc.Receive(t.Context(), l.far)
		require.NoError(t, err)
		assert.Equal(t, l.descriptor, descriptor)
		if require.Equal(t, sent == nil, file == nil); file != nil {
			_, err = file.WriteString("x")
			require.NoError(t, err)
			require.NoError(t, file.Close())
		}
	}
	assert.Equal(t, "xxx", l.drainPipe(t))
}

func TestWhatIsReceivedInPiecesOrDamagedLeaksNoFile(t *testing.T) {
	for name, c := range map[string]struct {
		rest func([]byte) []byte
		want error
	}{
		"whole":     {func(rest []byte) []byte { return rest }, nil},
		"truncated": {func(rest []byte) []byte { return rest[1:] }, io.ErrUnexpectedEOF},
		"altered":   {func(rest []byte) []byte { return make([]byte, len(rest)) }, core.ErrArgument},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			fd := int(l.file.Fd())
			_, _, err := l.near.WriteMsgUnix(l.data[:9], syscall.UnixRights(fd, fd, fd), nil)
			require.NoError(t, err)
			_, err = l.near.Write(c.rest(l.data[9:]))
			require.NoError(t, err)
			require.NoError(t, l.near.Close())
			_, file, err := ipc.Receive(t.Context(), l.far)
			if require.ErrorIs(t, err, c.want); err == nil {
				require.NoError(t, file.Close())
			}
			assert.Empty(t, l.drainPipe(t))
		})
	}
}

func TestAFileThatCannotBeOpenedIsAnError(t *testing.T) {
	l := newLink(t)
	require.NoError(t, ipc.Send(t.Context(), l.near, l.descriptor, l.file))
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	err := receiveError(t.Context(), l.far)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.ErrorIs(t, err, syscall.EMFILE)
}

func TestAnEndThatHasGoneIsEOF(t *testing.T) {
	for _, unread := range []int{0, 1} {
		l := newLink(t)
		for range unread {
			require.NoError(t, ipc.Send(t.Context(), l.near, l.descriptor, nil))
		}
		require.NoError(t, l.far.Close())
		require.ErrorIs(t, receiveError(t.Context(), l.near), io.EOF)
		require.ErrorIs(t, ipc.Send(t.Context(), l.near, l.descriptor, l.file), io.EOF)
	}
}

func TestAContextEndsAWait(t *testing.T) {
	l := newLink(t)
	soon := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	require.ErrorIs(t, receiveError(soon(), l.far), context.DeadlineExceeded)
	var err error
	for ctx := soon(); err == nil; {
		err = ipc.Send(ctx, l.near, l.descriptor, nil) // until the socket is full
	}
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, l.near.Close())
	require.NotErrorIs(t, receiveError(t.Context(), l.far), os.ErrDeadlineExceeded, "the deadline is taken back")
}

func TestMisuseSendsNothing(t *testing.T) {
	l := newLink(t)
	var none context.Context
	require.ErrorIs(t, ipc.Send(t.Context(), l.near, core.Descriptor{}, nil), core.ErrArgument)
	require.ErrorIs(t, ipc.Send(t.Context(), nil, l.descriptor, nil), core.ErrArgument)
	require.ErrorIs(t, receiveError(none, l.far), core.ErrArgument)
	require.NoError(t, l.file.Close())
	require.ErrorContains(t, ipc.Send(t.Context(), l.near, l.descriptor, l.file), "closed")
	require.NoError(t, l.near.Close())
	require.ErrorIs(t, receiveError(t.Context(), l.far), io.EOF)
}
