package blas

import (
	"unsafe"

	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Float is the types of element.
type Float interface {
	float32 | float64 | half.Float16 | half.BFloat16
}

// element is a Float at run time.
type element struct {
	name     string
	size     int
	dataType cublas.DataType
	scalar   cublas.DataType // of alpha and beta, and of the arithmetic
}

var (
	float32s  = &element{"float32", 4, cublas.R32F, cublas.R32F}
	float64s  = &element{"float64", 8, cublas.R64F, cublas.R64F}
	float16s  = &element{"Float16", 2, cublas.R16F, cublas.R32F}
	bfloat16s = &element{"BFloat16", 2, cublas.R16BF, cublas.R32F}
)

func elementOf[T Float]() *element {
	switch any((*T)(nil)).(type) {
	case *float32:
		return float32s
	case *float64:
		return float64s
	case *half.Float16:
		return float16s
	}
	return bfloat16s
}

// scalar is alpha or beta, rounded to the type of the arithmetic.
type scalar struct {
	double   float64
	single   float32
	isDouble bool
}

func (e *element) scalarOf(x float64) scalar { return scalar{x, float32(x), e == float64s} }

func (s scalar) isZero() bool { return s.double == 0 || !s.isDouble && s.single == 0 }

func (s *scalar) address() unsafe.Pointer {
	if s.isDouble {
		return unsafe.Pointer(&s.double)
	}
	return unsafe.Pointer(&s.single)
}

// raw returns an address on the device as a Raw function takes it. The collector ignores what is not in Go's heap.
func raw(p cuda.DevicePtr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&p)) }

func (s *scalar) forBLAS() cublas.UntypedScalar {
	if s.isDouble {
		return cublas.OnHost(&s.double).Untyped()
	}
	return cublas.OnHost(&s.single).Untyped()
}

func (s *scalar) forLt() cublaslt.UntypedScalar {
	if s.isDouble {
		return cublaslt.OnHost(&s.double).Untyped()
	}
	return cublaslt.OnHost(&s.single).Untyped()
}
