//go:build linux

// Share gives a second process a buffer on the GPU, without copying it. The parent fills the buffer, the child overwrites
// its second half, and the parent checks the result. It exits with 1 if that is wrong.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/ipc"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	device, err := core.OpenDevice(0)
	if err != nil {
		return err
	}
	defer device.Close()
	stream, err := device.NewStream(nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	if slices.Contains(os.Args[1:], "child") {
		return child(ctx, stream)
	}
	return parent(ctx, stream)
}

func parent(ctx context.Context, stream *core.Stream) error {
	pool, err := stream.Device().NewPool(&core.PoolOptions{Shared: true})
	if err != nil {
		return err
	}
	defer pool.Close()
	values := []int32{1, 2, 3, 4, 5, 6}
	buffer, err := core.Alloc[int32](pool, stream, len(values))
	if err != nil {
		return err
	}
	defer buffer.Close() // only after the child has closed its import
	if err := buffer.Upload(stream, values); err != nil {
		return err
	}

	ofPool, file, err := pool.Export()
	if err != nil {
		return err
	}
	defer file.Close()
	ofBuffer, err := buffer.Export()
	if err != nil {
		return err
	}
	cmd, conn, err := startChild(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(ipc.Send(ctx, conn, ofPool, file), ipc.Send(ctx, conn, ofBuffer, nil), conn.Close(), cmd.Wait()); err != nil {
		return err
	}

	if err := buffer.Download(stream, values); err != nil {
		return err
	}
	if want := []int32{1, 2, 3, 42, 42, 42}; !slices.Equal(values, want) {
		return fmt.Errorf("the buffer holds %v, not %v", values, want)
	}
	fmt.Println("ok: after the child's write the buffer holds", values)
	return nil
}

func child(ctx context.Context, stream *core.Stream) error {
	conn, err := connect(os.Stdin)
	if err != nil {
		return err
	}
	defer conn.Close()
	ofPool, file, err := ipc.Receive(ctx, conn)
	if err != nil {
		return err
	}
	defer file.Close()
	pool, err := stream.Device().ImportPool(ofPool, file)
	if err != nil {
		return err
	}
	defer pool.Close()
	ofBuffer, _, err := ipc.Receive(ctx, conn)
	if err != nil {
		return err
	}
	buffer, err := core.Import[int32](pool, stream, ofBuffer)
	if err != nil {
		return err
	}
	defer buffer.Close() // which waits for the fill

	half, err := buffer.Slice(buffer.Len()/2, buffer.Len())
	if err != nil {
		return err
	}
	return half.Fill(stream, 42)
}

// startChild runs this program again, with one end of a socket as its standard input, and returns the other end.
func startChild(ctx context.Context) (*exec.Cmd, *net.UnixConn, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	defer ours.Close()
	defer theirs.Close()
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, program, "child")
	cmd.Stdin, cmd.Stderr = theirs, os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	conn, err := connect(ours)
	return cmd, conn, err
}

func connect(socket *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	if unix, ok := conn.(*net.UnixConn); ok {
		return unix, nil
	}
	return nil, errors.Join(errors.New("the socket is not a Unix one"), conn.Close())
}
