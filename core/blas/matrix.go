package blas

import (
	"github.com/cudagen/cudagen/core"
)

// Matrix describes a buffer as a row-major matrix: the element of row i and column j is Data[i*Stride+j].
// It owns nothing, and may be made and copied freely. One with no rows or no columns needs no Data, and one with neither may have none.
//
// Rows, Cols and Stride are each at most 2³¹-1. Their product may be larger.
type Matrix[T Float] struct {
	Rows, Cols int
	Stride     int // from the start of one row to that of the next, in elements; 0 means Cols
	Data       core.Buffer[T]
	// Transposed makes the matrix column-major: the element is Data[j*Stride+i], and a Stride of 0 means Rows.
	Transposed bool
}

// T returns the transpose, as a view of the same memory.
func (m Matrix[T]) T() Matrix[T] {
	m.Rows, m.Cols, m.Transposed = m.Cols, m.Rows, !m.Transposed
	return m
}

// Slice returns a view of the rows from i up to k and the columns from j up to l, without k and l themselves.
func (m Matrix[T]) Slice(i, k, j, l int) (Matrix[T], error) {
	whole := m.operand("the matrix")
	if err := whole.check(); err != nil {
		return Matrix[T]{}, err
	}
	if i < 0 || i > k || k > m.Rows || j < 0 || j > l || l > m.Cols {
		return Matrix[T]{}, errorf(core.ErrRange, "slice [%d:%d, %d:%d] of a %d×%d matrix", i, k, j, l, m.Rows, m.Cols)
	}
	part := Matrix[T]{Rows: k - i, Cols: l - j, Stride: whole.stride, Transposed: m.Transposed}
	if part.Rows == 0 || part.Cols == 0 {
		return part, nil
	}
	if m.Transposed {
		i, k, j, l = j, l, i, k
	}
	var err error
	part.Data, err = m.Data.Slice(i*whole.stride+j, (k-1)*whole.stride+l)
	return part, err
}

// Batch is matrices of one shape at equal distances in a buffer. They may be interleaved, as column blocks of a wider matrix are.
type Batch[T Float] struct {
	First Matrix[T] // its Data reaches to the end of the last matrix
	Count int       // at most 2³¹-1; 0 only without Data
	Step  int       // from the start of one matrix to that of the next, in elements; 0 means that each follows the last one's rows
}

func (m Matrix[T]) operand(name string) operand {
	return operand{
		name: name, element: elementOf[T](), data: m.Data.Bytes(), ptr: m.Data.Ptr(),
		rows: m.Rows, cols: m.Cols, stride: m.Stride, count: 1, transposed: m.Transposed,
	}
}

func (b Batch[T]) operand(name string) operand {
	o := b.First.operand(name)
	o.count, o.step = b.Count, b.Step
	return o
}

// row describes a vector as a matrix of one row.
func row[T Float](name string, x core.Buffer[T]) operand {
	return Matrix[T]{Rows: 1, Cols: x.Len(), Stride: x.Len(), Data: x}.operand(name)
}
