package blas

import (
	"math"

	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cublas"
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

// scalar is alpha or beta as the library reads it: a float64, or a float32 in the first four bytes.
type scalar uint64

func (e *element) scalarOf(x float64) scalar {
	if e == float64s {
		return scalar(math.Float64bits(x))
	}
	return scalar(math.Float32bits(float32(x)))
}
