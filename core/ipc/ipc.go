//go:build unix

// Package ipc passes the descriptors of shared pools, buffers and events between processes, over a Unix stream socket.
//
// One goroutine may send while another receives. When either process dies, the other's call returns an error that
// matches [io.EOF], or [io.ErrUnexpectedEOF] in the middle of a descriptor.
// After any error the connection is out of step, so close it.
package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/wire"
)

// Send sends a descriptor. file is the one that [core.Pool.Export] returned, or nil for a buffer or an event.
func Send(ctx context.Context, conn *net.UnixConn, descriptor core.Descriptor, file *os.File) error {
	data, err := descriptor.MarshalBinary()
	if err != nil {
		return err
	}
	return until(ctx, conn, "sending", (*net.UnixConn).SetWriteDeadline, func() error {
		if file == nil {
			_, err := conn.Write(data)
			return err
		}
		raw, err := file.SyscallConn()
		if err != nil {
			return err
		}
		var n int
		if failed := raw.Control(func(fd uintptr) { n, _, err = conn.WriteMsgUnix(data, syscall.UnixRights(int(fd)), nil) }); failed != nil {
			return failed
		}
		if err == nil && n < len(data) {
			_, err = conn.Write(data[n:])
		}
		return err
	})
}

// Receive returns the next descriptor, with its file if it is a pool's; the caller closes that.
func Receive(ctx context.Context, conn *net.UnixConn) (descriptor core.Descriptor, file *os.File, err error) {
	err = until(ctx, conn, "receiving", (*net.UnixConn).SetReadDeadline, func() error {
		data, control := make([]byte, wire.DescriptorSize), make([]byte, syscall.CmsgSpace(4))
		n, controlSize, flags, _, err := conn.ReadMsgUnix(data, control)
		if err != nil {
			return err
		}
		if file = firstFile(control[:controlSize]); file == nil && flags&syscall.MSG_CTRUNC != 0 {
			return fmt.Errorf("its file was dropped: %w", syscall.EMFILE)
		}
		if more, err := io.ReadFull(conn, data[n:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || hungUp(err) {
			return fmt.Errorf("it is truncated, at %d of %d bytes: %w", n+more, len(data), io.ErrUnexpectedEOF)
		} else if err != nil {
			return err
		}
		return descriptor.UnmarshalBinary(data)
	})
	if err != nil && file != nil {
		return core.Descriptor{}, nil, errors.Join(err, file.Close())
	}
	return descriptor, file, err
}

// firstFile returns the file in a control message, and closes any others.
func firstFile(control []byte) (file *os.File) {
	messages, _ := syscall.ParseSocketControlMessage(control) // the kernel wrote it
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message) // a message of another type holds no file
		for _, fd := range fds {
			if file == nil {
				file = os.NewFile(uintptr(fd), "CUDA memory pool")
			} else {
				_ = syscall.Close(fd)
			}
		}
	}
	return file
}

// hungUp reports whether an error is one that a send gives, or a receive if data was left unread, once the other end has gone.
func hungUp(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// until runs f, and interrupts it through a deadline if ctx ends first.
func until(ctx context.Context, conn *net.UnixConn, doing string, setDeadline func(*net.UnixConn, time.Time) error, f func() error) error {
	if ctx == nil || conn == nil {
		return fmt.Errorf("ipc: %w: the context or the connection is nil", core.ErrArgument)
	}
	err := ctx.Err()
	if err == nil {
		interrupted := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			defer close(interrupted)
			_ = setDeadline(conn, time.Unix(1, 0))
		})
		if err = f(); !stop() {
			<-interrupted
			if _ = setDeadline(conn, time.Time{}); err != nil {
				err = ctx.Err()
			}
		}
	}
	if hungUp(err) {
		err = fmt.Errorf("%w: %w", io.EOF, err)
	}
	if err != nil {
		return fmt.Errorf("ipc: %s a descriptor: %w", doing, err)
	}
	return nil
}
