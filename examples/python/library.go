//go:build linux && cgo

// Command python is a shared library that squares PyTorch's and CuPy's arrays on a GPU, without a copy in either direction and without
// waiting for the GPU. square.py is its Python side. It needs NVRTC.
//
//	go build -buildmode=c-shared -o libsquare.so . && python3 square.py
//
// A function that can fail returns an error's text, which the caller frees, or NULL.
package main

// #include <stdint.h>
import "C"

import (
	"context"
	"errors"
	"log"
	"runtime/cgo"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/dlpack"
	"github.com/cudagen/cudagen/generated/cuda"
)

const source = `extern "C" __global__ void square(float *y, const float *x, size_t n) {
	size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) y[i] = x[i] * x[i];
}`

// These last as long as the process.
var (
	stream *core.Stream
	pool   *core.Pool
	kernel *core.Kernel
	tracer *core.LeakTracer

	closing sync.WaitGroup // of imported buffers
)

type array struct {
	data  core.Buffer[float32]
	shape []int
}

func message(err error) *C.char {
	if err == nil {
		return nil
	}
	return C.CString(err.Error())
}

// Start opens device 0, and gives the stream that the library works on.
//
//export Start
func Start(handle *C.uintptr_t) *C.char {
	device, err := core.OpenDevice(0)
	if err != nil {
		return message(err)
	}
	module, err := device.Compile(source, nil)
	if err != nil {
		return message(errors.Join(err, device.Close()))
	}
	var errs [3]error
	kernel, errs[0] = module.Kernel("square")
	stream, errs[1] = device.NewStream(nil)
	pool, errs[2] = device.NewPool(nil)
	tracer = core.NewLeakTracer(&core.TraceOptions{Sampled: true})
	*handle = C.uintptr_t(stream.Handle())
	return message(errors.Join(errs[:]...))
}

// Square takes over a tensor that is ready on the library's stream, and gives the handle of an array of its squares.
//
//export Square
func Square(pointer unsafe.Pointer, result *C.uintptr_t) *C.char {
	tensor := (*dlpack.Tensor)(pointer)
	x, shape, err := dlpack.Import[float32](tensor, stream, &dlpack.ImportOptions{ReadOnly: true})
	if err != nil {
		tensor.Delete()
		return message(err)
	}
	defer closing.Go(func() { // Close waits for the kernel, and Python need not
		if err := x.Close(); err != nil {
			log.Print(err)
		}
	})
	y, err := core.Alloc[float32](pool, stream, x.Len())
	if err == nil && x.Len() > 0 {
		err = kernel.Launch(stream, core.Linear(x.Len(), 256), y, x, uint64(x.Len()))
	}
	if err != nil {
		return message(errors.Join(err, y.Close()))
	}
	*result = C.uintptr_t(cgo.NewHandle(array{y, shape}))
	return nil
}

// Export gives an array as a tensor that is ready on the consumer's stream.
//
//export Export
func Export(handle, consumer C.uintptr_t, result *C.uintptr_t) *C.char {
	a := cgo.Handle(handle).Value().(array)
	tensor, err := dlpack.Export(a.data, stream, cuda.Stream(consumer), &dlpack.ExportOptions{Shape: a.shape})
	*result = C.uintptr_t(uintptr(unsafe.Pointer(tensor))) // it stays where it is until it is deleted
	return message(err)
}

// Close closes an array. The tensors that were exported from it stay valid.
//
//export Close
func Close(handle C.uintptr_t) *C.char {
	defer cgo.Handle(handle).Delete()
	return message(cgo.Handle(handle).Value().(array).data.Close())
}

// Delete deletes a tensor that no consumer took.
//
//export Delete
func Delete(pointer unsafe.Pointer) { (*dlpack.Tensor)(pointer).Delete() }

// Flush waits until each side has let go of what it no longer uses, and gives the number of objects that are still open.
// It must not run beside Square.
//
//export Flush
func Flush(open *C.uintptr_t) *C.char {
	closing.Wait()
	err := dlpack.Flush(context.Background())
	*open = C.uintptr_t(len(tracer.Objects()))
	return message(err)
}

func main() {}
