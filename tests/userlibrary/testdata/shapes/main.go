// This program uses cuFile, NVTX and nvJPEG as far as they go without a GPU. With the argument gpu it also reads a file into a buffer.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"example.com/user/cufile"
	"example.com/user/nvtx"
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/examples/jpeg/nvjpeg"
)

func main() {
	_, version, err := nvtx.Loaded()
	fmt.Println("nvtx", version, err)
	depth, err := nvtx.RangePushW("größe")
	fmt.Println("push without a profiler", depth == nvtx.NoPushPopTracking, err)
	event := nvtx.EventAttributes{Version: nvtx.HeaderVersion, Size: nvtx.EventAttribStructSize}
	fmt.Println("mark", unsafe.Sizeof(event) == uintptr(event.Size), nvtx.MarkEx(&event), nvtx.NameCuStream(0, "work"))
	err = nvtx.Mark("a\x00b")
	fmt.Println(errors.Is(err, nvtx.ErrInvalidArgument), err)

	major, err := nvjpeg.GetProperty(nvjpeg.MajorVersion)
	fmt.Println("nvjpeg", major >= 12, err)

	_, release, err := cufile.Loaded()
	fmt.Println("cufile", release > 1000 && release < 2000, err)
	fmt.Println("set", cufile.SetParameterSizeT(cufile.ParamExecutionMaxIoThreads, 3))
	threads, err := cufile.GetParameterSizeT(cufile.ParamExecutionMaxIoThreads)
	fmt.Println("get", threads, err)
	err = cufile.SetParameterSizeT(999, 3)
	status, _ := errors.AsType[*cufile.StatusError](err)
	fmt.Println(errors.Is(err, cufile.ErrInvalidValue), status.Status.Err, err)

	if len(os.Args) > 1 {
		readIntoBuffer()
	}
}

func readIntoBuffer() {
	want := bytes.Repeat([]byte("0123456789abcdef"), 4096)
	file := must(os.CreateTemp(".", "cufile"))
	defer os.Remove(file.Name())
	must(file.Write(want))
	check(file.Sync())

	device := must(core.OpenDevice(0))
	stream := must(device.NewStream(nil))
	buffer := must(core.Alloc[byte](must(device.NewPool(nil)), stream, len(want)))
	check(stream.Sync(context.Background()))
	err := device.Do(func() error {
		check(cufile.DriverOpen())
		defer cufile.DriverClose()
		descr := cufile.Descr{Type: cufile.HandleTypeOpaqueFd}
		*descr.Handle.Fd() = int32(file.Fd())
		handle, err := cufile.HandleRegister(&descr)
		if err != nil {
			return err
		}
		defer cufile.HandleDeregister(handle)
		n, err := cufile.Read(handle, buffer.Ptr(), buffer.Size(), 0, 0)
		fmt.Println("read", n, err)
		return err
	})
	if errors.Is(err, cufile.ErrHandleNotRegistered) { // as in a container, where it cannot look the device up
		fmt.Println("not read: cuFile cannot use this volume:", err)
		return
	}
	check(err)
	have := make([]byte, len(want))
	check(buffer.Download(stream, have))
	if !bytes.Equal(have, want) {
		panic("the buffer differs from the file")
	}
}

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		panic(err)
	}
}
