package blas

import (
	"errors"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublaslt"
)

// Copy submits a copy of src to dst, which has the same shape. Either may be a view, so Copy(h, dst, src.T()) transposes.
// The elements pass through arithmetic, which may change the bits of a NaN.
func Copy[T Float](h *Handle, dst, src Matrix[T]) error {
	to, from := dst.operand("dst"), src.operand("src")
	if err := checkAll(&to, &from); err != nil {
		return err
	}
	if to.rows != from.rows || to.cols != from.cols {
		return errorf(core.ErrMismatch, "dst is %d×%d and src is %d×%d", to.rows, to.cols, from.rows, from.cols)
	}
	if err := checkApart(&to, &from); err != nil {
		return err
	}
	if to.empty() {
		return h.usable()
	}
	if to.transposed {
		to.transpose()
		from.transpose()
	}
	return h.do(func(s *session) error { return transform(s, &to, &from) }, to.data, from.data)
}

func transform(s *session, to, from *operand) (err error) {
	var layouts layouts
	defer layouts.destroy(&err)
	if err := layouts.create(from.layout(), to.layout()); err != nil {
		return err
	}
	desc, err := cublaslt.MatrixTransformDescCreate(to.element.scalar)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cublaslt.MatrixTransformDescDestroy(desc)) }()
	if err := cublaslt.MatrixTransformDescSetAttribute(desc, cublaslt.MatrixTransformDescTransA, bytes32(uint32(from.operation()))); err != nil {
		return err
	}
	one, zero := to.element.scalarOf(1), to.element.scalarOf(0)
	return cublaslt.MatrixTransform(s.lt, desc, one.forLt(), from.ptr, layouts[0],
		zero.forLt(), 0, 0, to.ptr, layouts[1], s.target.stream)
}
