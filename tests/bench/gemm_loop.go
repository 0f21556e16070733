//go:build linux && cgo

package main

/*
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef uint64_t address;
typedef uintptr_t handle;

static int (*cublasGemmEx)(handle, int, int, int, int, int, const void *, address, int, int, address, int, int, const void *, address, int, int, int, int);

static int (*cublasLtMatmul)(handle, handle, const void *, address, handle, address, handle, const void *, address, handle, address, handle, const void *,
	address, size_t, handle);

static int findProducts(const char *blasPath, const char *ltPath) {
	void *blas = dlopen(blasPath, RTLD_NOW), *lt = dlopen(ltPath, RTLD_NOW);
	return blas && lt && (cublasGemmEx = dlsym(blas, "cublasGemmEx")) && (cublasLtMatmul = dlsym(lt, "cublasLtMatmul"));
}

static int matmuls(int n, handle lt, handle desc, handle layout, const void *algorithm, address a, address b, address c, address workspace, size_t size,
	handle stream) {
	const float one = 1, zero = 0;
	int status = 0;
	while (n-- && !status) status = cublasLtMatmul(lt, desc, &one, b, layout, a, layout, &zero, c, layout, c, layout, algorithm, workspace, size, stream);
	return status;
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
	"errors"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
)

// loadProductsInC gives C the libraries that the bindings have loaded.
func loadProductsInC() {
	blasPath, _, blasErr := cublas.Loaded()
	ltPath, _, ltErr := cublaslt.Loaded()
	check(errors.Join(blasErr, ltErr))
	blas, lt := C.CString(blasPath), C.CString(ltPath)
	defer C.free(unsafe.Pointer(blas))
	defer C.free(unsafe.Pointer(lt))
	if C.findProducts(blas, lt) == 0 {
		panic("C cannot load " + blasPath + " and " + ltPath)
	}
}

func (p *rawProduct) gemmInC() way {
	return inC("C, cublasGemmEx", queueBatch, func(n C.int) C.int {
		return C.gemms(n, C.handle(p.blas), C.int(p.size), C.address(p.a), C.address(p.b), C.address(p.c))
	})
}

func (p *rawProduct) matmulInC() way {
	return inC("C, cublasLtMatmul", queueBatch, func(n C.int) C.int {
		return C.matmuls(n, C.handle(p.lt), C.handle(p.desc), C.handle(p.layout), unsafe.Pointer(&p.algorithm),
			C.address(p.a), C.address(p.b), C.address(p.c), C.address(p.workspace), workspaceSize, C.handle(p.stream)) //nolint:gocritic // in cgo's own check of the pointer
	})
}
