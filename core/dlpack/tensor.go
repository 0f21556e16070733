// Package dlpack shares buffers with PyTorch, CuPy and other libraries in the same process, as DLPack 1.x tensors and without a copy.
// It needs no cgo itself. examples/python is a shared library that Python calls in both directions.
package dlpack

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"structs"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Tensor is C's DLManagedTensorVersioned, which a Python capsule named "dltensor_versioned" points to: convert the pointer to or from
// an [unsafe.Pointer]. It has one owner at a time, who ends its life with [Import], with [Tensor.Delete], or by handing it on.
type Tensor struct {
	_            structs.HostLayout
	major, minor uint32
	_            uintptr // for the producer
	deleter      uintptr // C's void (*)(Tensor *), or 0
	flags        uint64

	data           cuda.DevicePtr
	device         deviceType
	ordinal        int32
	rank           int32
	element        dataType
	shape, strides *int64 // strides count elements
	offset         uint64 // in bytes
}

const (
	majorVersion = 1
	readOnlyFlag = 1
	maxRank      = 64 // as in NumPy and PyTorch
)

type deviceType int32

var deviceTypes = [...]deviceType{core.DeviceMemory: 2, core.PinnedMemory: 3, core.ManagedMemory: 13}

// Element is the types that Go and DLPack have in common.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		half.Float16 | half.BFloat16 | float32 | float64 | complex64 | complex128
}

type dataType struct {
	code, bits uint8
	lanes      uint16
}

const (
	intCode, uintCode, floatCode, bfloatCode, complexCode, boolCode = 0, 1, 2, 4, 5, 6
)

func typeOf[T Element]() dataType {
	var zero T
	t := dataType{code: uintCode, bits: uint8(8 * unsafe.Sizeof(zero)), lanes: 1}
	switch any(zero).(type) {
	case int8, int16, int32, int64:
		t.code = intCode
	case half.Float16, float32, float64:
		t.code = floatCode
	case half.BFloat16:
		t.code = bfloatCode
	case complex64, complex128:
		t.code = complexCode
	case bool:
		t.code = boolCode
	}
	return t
}

func (t dataType) String() string {
	name := map[uint8]string{intCode: "int", uintCode: "uint", floatCode: "float", bfloatCode: "bfloat", complexCode: "complex", boolCode: "bool"}[t.code]
	if name == "" || t.lanes != 1 {
		return fmt.Sprintf("type code %d with %d bits and %d lanes", t.code, t.bits, t.lanes)
	}
	return fmt.Sprint(name, t.bits)
}

// Holds reports whether a tensor's elements are of type T, for a caller that takes several types.
func Holds[T Element](t *Tensor) bool {
	return t != nil && t.major == majorVersion && t.element == typeOf[T]()
}

// Delete tells the tensor's producer that its owner has no more use for it. The tensor must not be touched afterwards.
func (t *Tensor) Delete() {
	if t != nil && t.deleter != 0 {
		callDeleter(t.deleter, t)
	}
}

// countElements multiplies a shape out.
func countElements(shape []int) (int, error) {
	if len(shape) > maxRank {
		return 0, errorf(core.ErrRange, "the shape has %d dimensions, and may have %d", len(shape), maxRank)
	}
	count := uint(1)
	for _, n := range shape {
		high, low := bits.Mul(count, uint(max(n, 1))) // the strides of an empty tensor must fit too
		if count = low; n < 0 || high != 0 || low > math.MaxInt {
			return 0, errorf(core.ErrRange, "the shape %v is negative or too large", shape)
		}
	}
	if slices.Contains(shape, 0) {
		return 0, nil
	}
	return int(count), nil
}

// rowMajor returns the strides of a shape whose elements follow each other.
func rowMajor(shape []int) []int64 {
	strides, step := make([]int64, len(shape)), int64(1)
	for i, n := range slices.Backward(shape) {
		strides[i], step = step, step*int64(max(n, 1))
	}
	return strides
}

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("dlpack: %w: %s", kind, fmt.Sprintf(format, args...))
}
