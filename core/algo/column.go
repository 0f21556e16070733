package algo

import (
	"fmt"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
	"github.com/cudagen/cudagen/core/half"
)

// Integer is an integer of any width.
type Integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint
}

// Number is an integer, a float, or a type of package half. A type that is defined as one of package half's is a uint16 to Go,
// and so to this package: use an alias, or [core.Reinterpret].
type Number interface{ Integer | ~float32 | ~float64 }

// A column is a buffer, with what the kernels must know of its type. Only one of numbers has a class.
type column struct {
	name  string
	bytes core.Buffer[byte]
	size  int
	class kernels.Class
	typ   reflect.Type
}

var noBytes = core.Null[byte]()

func sizeOf[T any]() int {
	var p *T
	return int(unsafe.Sizeof(*p))
}

func columnOf[T any](name string, b core.Buffer[T]) column {
	c := column{name: name, bytes: b.Bytes(), size: sizeOf[T](), typ: reflect.TypeFor[T]()}
	switch kind := c.typ.Kind(); {
	case c.typ == reflect.TypeFor[half.BFloat16]():
		c.class = kernels.BFloat
	case c.typ == reflect.TypeFor[half.Float16](), kind == reflect.Float32, kind == reflect.Float64:
		c.class = kernels.Float
	case kind >= reflect.Int && kind <= reflect.Int64:
		c.class = kernels.Signed
	}
	return c
}

func (c column) len() int { return c.bytes.Len() / max(c.size, 1) }

func (c column) number() kernels.Type { return kernels.Type{Size: int32(c.size), Class: c.class} }

// width is the index, in a table of kernels, of the one for words of so many bytes.
func width(size int) int { return bits.TrailingZeros(uint(size)) }

// wordSize returns the size of the largest word in which the elements of two columns of one type can be moved.
func wordSize(a, b column) int {
	return 1 << bits.TrailingZeros64(8|uint64(a.size)|uint64(a.bytes.Ptr())|uint64(b.bytes.Ptr()))
}

func bitsOf[T Number](v T) (b uint64) {
	*(*T)(unsafe.Pointer(&b)) = v // every GPU's host is little-endian
	return b
}

func fromBits[T Number](b uint64) T { return *(*T)(unsafe.Pointer(&b)) }

// open checks that buffers can be used, which no launch does where they are empty.
func (c *call) open(columns ...column) {
	for _, col := range columns {
		if _, err := col.bytes.Slice(0, 0); err != nil {
			c.note(fmt.Errorf("%s: %w", col.name, err))
		}
	}
}

// first returns the first n elements of a destination, which must have so many.
func (c *call) first(dst column, n int) column {
	if c.open(dst); dst.len() < n {
		c.fail(core.ErrRange, "%s has %d elements, and needs %d", dst.name, dst.len(), n)
	}
	dst.bytes = slice(c, dst.bytes, 0, n*dst.size)
	return dst
}

func (c *call) sameLength(a, b column) {
	if c.open(a, b); a.len() != b.len() {
		c.fail(core.ErrMismatch, "%s has %d elements, and %s has %d", a.name, a.len(), b.name, b.len())
	}
}

// apart checks that the others are open, and that a destination overlaps none of them.
func (c *call) apart(dst column, others ...column) {
	c.open(others...)
	from := uint64(dst.bytes.Ptr())
	for _, other := range others {
		if at := uint64(other.bytes.Ptr()); max(from, at) < min(from+dst.bytes.Size(), at+other.bytes.Size()) {
			c.fail(core.ErrArgument, "%s overlaps %s", dst.name, other.name)
		}
	}
}

// apartOrSame also lets a destination be exactly its source.
func (c *call) apartOrSame(dst, src column) {
	if c.open(src); dst.bytes.Ptr() != src.bytes.Ptr() || dst.size != src.size {
		c.apart(dst, src)
	}
}

// canSum checks that sums of src can go to dst.
func (c *call) canSum(dst, src column) {
	floats := src.number().IsFloat()
	negatives := src.class == kernels.Signed && dst.class == kernels.Unsigned
	if dst.number().IsFloat() != floats || dst.size < src.size || dst.size == src.size && dst.class != src.class || negatives {
		c.fail(core.ErrMismatch, "sums of %v cannot be %v; use that type or a wider one of its kind, or Convert first", src.typ, dst.typ)
	}
}

// like returns scratch memory for n elements of a column's type.
func (c *call) like(col column, n int) column {
	col.bytes = alloc[byte](c, n*col.size)
	return col
}

// pick returns the kernel for a column of numbers, from those for integers and for floats by their width.
func pick[F any](col column, integers, floats *[4]F) F {
	if col.number().IsFloat() {
		return floats[width(col.size)]
	}
	return integers[width(col.size)]
}

// These keep the tables of kernels short.
type (
	loaded = kernels.Kernels
	bytes  = core.Buffer[byte]
)
