//go:build linux && cgo

package main

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -ldl
#cgo noescape marked
#cgo nocallback marked

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef uint64_t address;
typedef uintptr_t handle;

// The driver is not there to link against, so C calls it through pointers, as it would through the linker's table.
static int (*cuDriverGetVersion)(int *);
static int (*cuMemAllocFromPoolAsync)(address *, size_t, handle, handle);
static int (*cuMemFreeAsync)(address, handle);
static int (*cuMemcpyAsync)(address, address, size_t, handle);
static int (*cuMemcpyHtoDAsync_v2)(address, const void *, size_t, handle);
static int (*cuMemcpyDtoHAsync_v2)(void *, address, size_t, handle);
static int (*cuStreamSynchronize)(handle);
static int (*cuLaunchKernel)(handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, handle, void **, void **);
static int (*cuStreamBeginCapture_v2)(handle, int);
static int (*cuStreamEndCapture)(handle, handle *);
static int (*cuGraphExecUpdate_v2)(handle, handle, void *);
static int (*cuGraphLaunch)(handle, handle);
static int (*cuGraphDestroy)(handle);

#define FIND(name) (name = dlsym(library, #name))
static const char *load(const char *path) {
	void *library = dlopen(path, RTLD_NOW);
	return library && FIND(cuDriverGetVersion) && FIND(cuMemAllocFromPoolAsync) && FIND(cuMemFreeAsync) && FIND(cuMemcpyAsync) &&
		FIND(cuMemcpyHtoDAsync_v2) && FIND(cuMemcpyDtoHAsync_v2) && FIND(cuStreamSynchronize) && FIND(cuLaunchKernel) &&
		FIND(cuStreamBeginCapture_v2) && FIND(cuStreamEndCapture) && FIND(cuGraphExecUpdate_v2) && FIND(cuGraphLaunch) &&
		FIND(cuGraphDestroy) ? NULL : dlerror();
}

static uintptr_t versionFunction(void) { return (uintptr_t)cuDriverGetVersion; }
static int plain(int *version) { return cuDriverGetVersion(version); }
static int marked(int *version) { return cuDriverGetVersion(version); }

#define REPEAT(call) int status = 0; while (n-- && !status) status = (call); return status

static int versions(int n) {
	int version;
	REPEAT(cuDriverGetVersion(&version));
}

static int allocations(int n, size_t size, handle pool, handle stream) {
	address p;
	REPEAT(cuMemAllocFromPoolAsync(&p, size, pool, stream) ?: cuMemFreeAsync(p, stream));
}

static int copies(int n, address dst, address src, size_t size, handle stream) {
	REPEAT(cuMemcpyAsync(dst, src, size, stream));
}

static int launches(int n, handle kernel, address x, address y, float scale, int32_t count, handle stream) {
	void *params[] = {&x, &y, &scale, &count};
	REPEAT(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL));
}

static int updates(int n, handle exec, int kernels, handle kernel, address x, address y, handle stream) {
	const int relaxed = 2;
	handle graph, result[3];
	REPEAT(cuStreamBeginCapture_v2(stream, relaxed) ?: launches(kernels, kernel, n & 1 ? x : y, n & 1 ? y : x, 1.5f, n, stream) ?:
		cuStreamEndCapture(stream, &graph) ?: cuGraphExecUpdate_v2(exec, graph, result) ?: cuGraphDestroy(graph) ?: cuGraphLaunch(exec, stream));
}

static int uploads(int n, address device, void *host, size_t size, handle stream) {
	REPEAT(cuMemcpyHtoDAsync_v2(device, host, size, stream) ?: cuStreamSynchronize(stream));
}

static int downloads(int n, address device, void *host, size_t size, handle stream) {
	REPEAT(cuMemcpyDtoHAsync_v2(host, device, size, stream) ?: cuStreamSynchronize(stream));
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/cudagen/cudagen/core"
)

func loadInC(path string) error {
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	if problem := C.load(name); problem != nil {
		return errors.New(C.GoString(problem))
	}
	return nil
}

func versionFunction() uintptr { return uintptr(C.versionFunction()) }

func plainCgo() (version, status int32) {
	var out C.int
	result := C.plain(&out)
	return int32(out), int32(result)
}

// markedCgo crashes if the driver calls back, as it does in a call that fails while a log callback is registered.
func markedCgo() (version, status int32) {
	var out C.int
	result := C.marked(&out)
	return int32(out), int32(result)
}

// inC is a way that enters C once for each batch.
func inC(name string, n int, loop func(n C.int) C.int) way {
	return way{name: name, n: n, inC: true, loop: func(n int) error {
		if status := loop(C.int(n)); status != 0 {
			return fmt.Errorf("the driver returned %d", status)
		}
		return nil
	}}
}

func versionInC(n int) way { return inC("C", n, func(n C.int) C.int { return C.versions(n) }) }

func allocationInC(name string, pool *core.Pool, s *core.Stream) way {
	return inC(name, poolBatch, func(n C.int) C.int {
		return C.allocations(n, smallAllocation, C.handle(pool.Handle()), C.handle(s.Handle()))
	})
}

func copyInC(s *core.Stream, dst, src core.Buffer[byte]) way {
	return inC("C", queueBatch, func(n C.int) C.int {
		return C.copies(n, C.address(dst.Ptr()), C.address(src.Ptr()), C.size_t(dst.Size()), C.handle(s.Handle()))
	})
}

func launchInC(s *core.Stream, k *core.Kernel, x, y core.Buffer[byte], scale float32, count int32) way {
	return inC("C", queueBatch, func(n C.int) C.int {
		return C.launches(n, C.handle(k.Handle()), C.address(x.Ptr()), C.address(y.Ptr()), C.float(scale), C.int32_t(count), C.handle(s.Handle()))
	})
}

func updateInC(s *core.Stream, g *core.Graph, k *core.Kernel, x, y core.Buffer[byte]) way {
	return inC("C", graphBatch, func(n C.int) C.int {
		return C.updates(n, C.handle(g.Handle()), graphKernels, C.handle(k.Handle()), C.address(x.Ptr()), C.address(y.Ptr()), C.handle(s.Handle()))
	})
}

// transferInC waits for each copy.
func transferInC(name string, up bool, s *core.Stream, device core.Buffer[byte], host []byte) way {
	w := inC(name, transferBatch(len(host)), func(n C.int) C.int {
		if up {
			return C.uploads(n, C.address(device.Ptr()), unsafe.Pointer(&host[0]), C.size_t(len(host)), C.handle(s.Handle()))
		}
		return C.downloads(n, C.address(device.Ptr()), unsafe.Pointer(&host[0]), C.size_t(len(host)), C.handle(s.Handle()))
	})
	w.bytes = len(host)
	return w
}
