package blas

import (
	"cmp"
	"math"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
)

// Axpy submits y = alpha·x + y.
func Axpy[T Float](h *Handle, alpha float64, x, y core.Buffer[T]) error {
	in, out := row("x", x), row("y", y)
	if err := cmp.Or(checkLengths(&in, &out), checkApart(&out, &in)); err != nil {
		return err
	}
	if out.empty() {
		return h.usable()
	}
	e := out.element
	factor := e.scalarOf(alpha)
	return h.doWithScalars(cublas.PointerModeHost, func(s cublas.Handle) error {
		return cublas.AxpyEx64(s, int64(out.cols), factor.forBLAS(), e.scalar, in.ptr, e.dataType, 1, out.ptr, e.dataType, 1, e.scalar)
	}, in.data, out.data)
}

// Scal submits x = alpha·x. An alpha of 0 need not clear a NaN: use [core.Buffer.Fill] for that.
func Scal[T Float](h *Handle, alpha float64, x core.Buffer[T]) error {
	out := row("x", x)
	if out.empty() {
		return h.usable()
	}
	e := out.element
	factor := e.scalarOf(alpha)
	return h.doWithScalars(cublas.PointerModeHost, func(s cublas.Handle) error {
		return cublas.ScalEx64(s, int64(out.cols), factor.forBLAS(), e.scalar, out.ptr, e.dataType, 1, e.scalar)
	}, out.data)
}

// Dot submits the dot product of x and y, which goes to the one element of result.
func Dot[T Float](h *Handle, x, y, result core.Buffer[T]) error {
	a, b, out := row("x", x), row("y", y), row("the result", result)
	if err := cmp.Or(checkLengths(&a, &b), checkResult(&out), checkApart(&out, &a, &b)); err != nil {
		return err
	}
	if a.empty() {
		return h.clear(out.data)
	}
	e := out.element
	return h.doWithScalars(cublas.PointerModeDevice, func(s cublas.Handle) error {
		return cublas.DotEx64(s, int64(a.cols), a.ptr, e.dataType, 1, b.ptr, e.dataType, 1, cublas.OnDevice[T](out.ptr).Untyped(), e.dataType, e.scalar)
	}, a.data, b.data, out.data)
}

// Nrm2 submits the Euclidean norm of x, which goes to the one element of result. x has at most 2³¹-1 elements.
func Nrm2[T Float](h *Handle, x, result core.Buffer[T]) error {
	in, out := row("x", x), row("the result", result)
	if err := cmp.Or(checkResult(&out), checkApart(&out, &in)); err != nil {
		return err
	}
	if in.cols > math.MaxInt32 { // it reports success, and gives a wrong norm
		return errorf(core.ErrRange, "x has %d elements, and cuBLAS takes the norm of at most %d; take those of its parts", in.cols, math.MaxInt32)
	}
	if in.empty() {
		return h.clear(out.data)
	}
	e := out.element
	return h.doWithScalars(cublas.PointerModeDevice, func(s cublas.Handle) error {
		return cublas.Nrm2Ex64(s, int64(in.cols), in.ptr, e.dataType, 1, cublas.OnDevice[T](out.ptr).Untyped(), e.dataType, e.scalar)
	}, in.data, out.data)
}

func checkLengths(x, y *operand) error {
	if x.cols != y.cols {
		return errorf(core.ErrMismatch, "x has %d elements and y has %d", x.cols, y.cols)
	}
	return nil
}

func checkResult(result *operand) error {
	if result.cols != 1 {
		return errorf(core.ErrMismatch, "the result has %d elements, and must have 1; use Buffer.Slice", result.cols)
	}
	return nil
}

func (h *Handle) doWithScalars(mode cublas.PointerMode, f func(cublas.Handle) error, buffers ...core.Buffer[byte]) error {
	return h.do(func(s *session) error {
		if err := s.scalarsAt(mode); err != nil {
			return err
		}
		return f(s.blas)
	}, buffers...)
}

// clear submits the sum of no terms.
func (h *Handle) clear(result core.Buffer[byte]) error {
	if err := h.usable(); err != nil {
		return err
	}
	return result.Fill(h.stream, 0)
}
