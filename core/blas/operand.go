package blas

import (
	"math"
	"math/bits"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cuda"
)

// operand is a batch, a matrix or a vector, without its Go type.
type operand struct {
	name    string
	element *element
	data    core.Buffer[byte]
	ptr     cuda.DevicePtr // read before the buffer is held, since it reads as 0 if another goroutine closes it meanwhile

	rows, cols, stride int
	count, step        int
	transposed         bool
}

// lines returns how the matrix lies in memory: so many runs of so many neighbouring elements, a stride apart.
// cuBLAS is column-major, and so takes them for columns.
func (o *operand) lines() (lines, length int) {
	if o.transposed {
		return o.cols, o.rows
	}
	return o.rows, o.cols
}

func (o *operand) transpose() { o.rows, o.cols, o.transposed = o.cols, o.rows, !o.transposed }

// operation returns what makes cuBLAS read the operand as its transpose.
func (o *operand) operation() cublas.Operation {
	if o.transposed {
		return cublas.OpT
	}
	return cublas.OpN
}

func (o *operand) empty() bool { return o.rows == 0 || o.cols == 0 || o.count == 0 }

// check fills in the default stride and step, and makes sure that every element is inside the buffer.
func (o *operand) check() error {
	if min(o.rows, o.cols, o.stride) < 0 || max(o.rows, o.cols, o.stride) > math.MaxInt32 {
		return errorf(core.ErrRange, "%s is %d×%d with stride %d, and each must be from 0 to %d", o.name, o.rows, o.cols, o.stride, math.MaxInt32)
	}
	if min(o.count, o.step) < 0 || o.count > math.MaxInt32 {
		return errorf(core.ErrRange, "%s has count %d and step %d; neither may be negative, nor the count above %d", o.name, o.count, o.step, math.MaxInt32)
	}
	if o.count == 0 && o.data.Len() > 0 {
		return errorf(core.ErrArgument, "%s has Data and a Count of 0; set Count, or leave Data out of an empty batch", o.name)
	}
	if o.rows == 0 && o.cols == 0 && o.data.Len() > 0 {
		return errorf(core.ErrArgument, "%s has Data and neither Rows nor Cols; set them, or leave Data out of an empty matrix", o.name)
	}
	lines, length := o.lines()
	if o.stride == 0 {
		o.stride = length
	}
	if o.stride < length {
		return errorf(core.ErrArgument, "%s is %d×%d with stride %d, which must be at least %d", o.name, o.rows, o.cols, o.stride, length)
	}
	if o.count == 1 {
		o.step = 0 // which lets cuBLAS use it in every product
	} else if o.step == 0 {
		o.step = lines * o.stride
	}
	if o.empty() {
		return nil
	}
	have, one := o.data.Len()/o.element.size, (lines-1)*o.stride+length
	if one > have {
		return errorf(core.ErrRange, "%s is %d×%d with stride %d, which needs %d elements, and its buffer has %d", o.name, o.rows, o.cols, o.stride, one, have)
	}
	if high, last := bits.Mul64(uint64(o.count-1), uint64(o.step)); high != 0 || last > uint64(have-one) {
		return errorf(core.ErrRange, "%s is %d matrices that reach over %d elements each, with step %d, and its buffer has %d", o.name, o.count, one, o.step, have)
	}
	return nil
}

func checkAll(operands ...*operand) error {
	for _, o := range operands {
		if err := o.check(); err != nil {
			return err
		}
	}
	return nil
}
