//go:build linux && cgo

package main

/*
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef uint64_t address;
typedef uintptr_t handle;

static int (*cublasGemmEx)(handle, int, int, int, int, int, const void *, address, int, int, address, int, int, const void *, address, int, int, int, int);

static int findGemm(const char *path) {
	void *library = dlopen(path, RTLD_NOW);
	return library && (cublasGemmEx = dlsym(library, "cublasGemmEx"));
}

static int gemms(int n, handle blas, int size, address a, address b, address c) {
	enum { PLAIN = 0, FLOAT32 = 0, COMPUTE_32F = 68, DEFAULT = -1 };
	const float one = 1, zero = 0;
	int status = 0;
	while (n-- && !status)
		status = cublasGemmEx(blas, PLAIN, PLAIN, size, size, size, &one, b, FLOAT32, size, a, FLOAT32, size, &zero, c, FLOAT32, size, COMPUTE_32F, DEFAULT);
	return status;
}
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cuda"
)

// gemmInC multiplies square float32 matrices, with the cuBLAS that the bindings have loaded.
func gemmInC(h cublas.Handle, size int, a, b, c cuda.DevicePtr) way {
	path, _, err := cublas.Loaded()
	check(err)
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	if C.findGemm(name) == 0 {
		panic(fmt.Errorf("%s has no cublasGemmEx", path))
	}
	return inC("C", queueBatch, func(n C.int) C.int {
		return C.gemms(n, C.handle(h), C.int(size), C.address(a), C.address(b), C.address(c))
	})
}
