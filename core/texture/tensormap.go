package texture

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"slices"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"
)

// TensorMapOptions configures a tensor map. The zero value and nil are a tensor without gaps, whose tiles arrive as they are.
type TensorMapOptions struct {
	// Strides has the distance in elements between neighbours, for each dimension but the first.
	Strides []int
	// Swizzle is how a tile's rows are permuted in shared memory.
	Swizzle     cuda.TensorMapSwizzle
	L2Promotion cuda.TensorMapL2Promotion
}

// The engine moves bits, so a narrow signed integer is as good as an unsigned one.
var tensorTypes = map[reflect.Kind]cuda.TensorMapDataType{
	reflect.Uint8: cuda.TensorMapDataTypeUint8, reflect.Int8: cuda.TensorMapDataTypeUint8,
	reflect.Uint16: cuda.TensorMapDataTypeUint16, reflect.Int16: cuda.TensorMapDataTypeUint16,
	reflect.Uint32: cuda.TensorMapDataTypeUint32, reflect.Int32: cuda.TensorMapDataTypeInt32,
	reflect.Uint64: cuda.TensorMapDataTypeUint64, reflect.Int64: cuda.TensorMapDataTypeInt64,
	reflect.Float32: cuda.TensorMapDataTypeFloat32, reflect.Float64: cuda.TensorMapDataTypeFloat64,
}

// NewTensorMap describes a buffer of numbers as a tensor of a shape, which a kernel copies in tiles. Both list the dimension
// whose elements are adjacent first, as the kernel's coordinates do: a matrix is {columns, rows}. A shape that reaches past
// the buffer is an error. What lies outside the shape is read as zero, and is not written.
//
// The buffer's address, each stride and a row of a tile are multiples of 16 bytes, and no side of a tile is above 256.
func NewTensorMap[T any](s *core.Stream, b core.Buffer[T], shape, tile []int, options *TensorMapOptions) (*Object[cuda.TensorMap], error) {
	o, t := cmp.Or(options, &TensorMapOptions{}), reflect.TypeFor[T]()
	dataType, ok := tensorTypes[t.Kind()]
	switch {
	case t == reflect.TypeFor[half.Float16]():
		dataType = cuda.TensorMapDataTypeFloat16
	case t == reflect.TypeFor[half.BFloat16]():
		dataType = cuda.TensorMapDataTypeBfloat16
	case !ok:
		return nil, errorf(core.ErrArgument, "%v cannot be an element of a tensor, which is a number of a fixed width", t)
	}
	rank := len(shape)
	if rank < 1 || rank > 5 || len(tile) != rank || o.Strides != nil && len(o.Strides) != rank-1 ||
		slices.Min(slices.Concat(shape, tile, o.Strides)) < 1 || slices.Max(tile) > 256 {
		return nil, errorf(core.ErrRange, "a shape of %v, tiles of %v and strides of %v; there are 1 to 5 dimensions, one stride fewer, and sides of 1 to 256 to a tile",
			shape, tile, o.Strides)
	}
	// The driver never learns the buffer's size.
	sides, strides, box := make([]uint64, rank), make([]uint64, rank), make([]uint32, rank)
	left, stride := uint64(b.Len()), uint64(1)
	for i := range rank {
		if i > 0 && o.Strides != nil {
			stride = uint64(o.Strides[i-1])
		}
		high, reach := bits.Mul64(stride, uint64(shape[i]-1))
		if high != 0 || reach >= left {
			return nil, errorf(core.ErrRange, "a tensor of shape %v reaches past its buffer of %d elements", shape, b.Len())
		}
		sides[i], strides[i], box[i] = uint64(shape[i]), stride*uint64(t.Size()), uint32(tile[i])
		left, stride = left-reach, stride+reach
	}
	address := b.Ptr()
	return newObject(s, b.Bytes(), func() (m cuda.TensorMap, err error) {
		if info := s.Device().Info(); info.Major < 9 {
			return m, errorf(errors.ErrUnsupported, "tensor maps need compute capability 9.0, and %s has %d.%d", info.Name, info.Major, info.Minor)
		}
		err = cuda.TensorMapEncodeTiled(&m, dataType, address, sides, strides[1:], box, slices.Repeat([]uint32{1}, rank),
			cuda.TensorMapInterleaveNone, o.Swizzle, o.L2Promotion, cuda.TensorMapFloatOOBFillNone)
		if errors.Is(err, cuda.ErrInvalidValue) {
			err = fmt.Errorf("texture: the address %#x, the strides %v and a tile's row of %d must be multiples of 16 bytes, and that row must fit the swizzle: %w",
				uint64(address), strides[1:], uint64(tile[0])*uint64(t.Size()), err)
		}
		return m, err
	}, nil)
}
