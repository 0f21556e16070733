package blas

import (
	"errors"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Gemm submits c = alpha·a·b + beta·c. Out is In, or float32 where In has 16 bits.
func Gemm[In, Out Float](h *Handle, alpha float64, a, b Matrix[In], beta float64, c Matrix[Out]) error {
	p := product{alpha: alpha, beta: beta, a: a.operand("a"), b: b.operand("b"), c: c.operand("c")}
	return p.submit(h)
}

// GemmBatched is [Gemm] for each matrix of c, with those of a and b at the same place. An input whose Count is 1 is used for all of them.
func GemmBatched[In, Out Float](h *Handle, alpha float64, a, b Batch[In], beta float64, c Batch[Out]) error {
	p := product{alpha: alpha, beta: beta, a: a.operand("a"), b: b.operand("b"), c: c.operand("c")}
	return p.submit(h)
}

// Gemv submits y = alpha·a·x + beta·y. The types are those of [Gemm].
func Gemv[In, Out Float](h *Handle, alpha float64, a Matrix[In], x core.Buffer[In], beta float64, y core.Buffer[Out]) error {
	// cuBLAS picks the same kernels for a product of one column, and its own gemv neither takes 16 bits nor scales y when x is empty.
	p := product{alpha: alpha, beta: beta, a: a.operand("a"), b: row("x", x), c: row("y", y)}
	p.b.transpose()
	p.c.transpose()
	return p.submit(h)
}

// product is c = activation(alpha·a·b + beta·c + bias).
type product struct {
	alpha, beta float64
	a, b, c     operand
	biased      bool
	bias        core.Buffer[byte]
	biasPtr     cuda.DevicePtr
	activation  Activation
}

func (p *product) check() error {
	a, b, c := &p.a, &p.b, &p.c
	if in, out := a.element, c.element; in != out && (in.size != 2 || out != float32s) {
		return errorf(core.ErrMismatch, "a product of %s cannot be written as %s", in.name, out.name)
	}
	if err := checkAll(a, b, c); err != nil {
		return err
	}
	if a.cols != b.rows || a.rows != c.rows || b.cols != c.cols {
		return errorf(core.ErrMismatch, "%s (%d×%d) times %s (%d×%d) does not give %s (%d×%d)",
			a.name, a.rows, a.cols, b.name, b.rows, b.cols, c.name, c.rows, c.cols)
	}
	if a.count != 1 && a.count != c.count || b.count != 1 && b.count != c.count {
		return errorf(core.ErrMismatch, "batches of %d and %d matrices do not give one of %d", a.count, b.count, c.count)
	}
	return checkApart(c, a, b)
}

func (p *product) submit(h *Handle) error {
	if err := p.check(); err != nil {
		return err
	}
	switch {
	case p.c.empty():
		return h.usable()
	case p.a.cols == 0, (p.biased || p.activation != Identity) && p.c.element.scalarOf(p.alpha).isZero():
		return p.submitEmptySum(h)
	}
	// cuBLAS sees the transpose of a row-major matrix, and so is asked for cᵀ = bᵀ·aᵀ. It cannot write a transposed result,
	// which is therefore turned round first.
	if p.c.transposed {
		p.a, p.b = p.b, p.a
		p.a.transpose()
		p.b.transpose()
		p.c.transpose()
	}
	switch {
	case p.c.count > 1:
		return h.do(p.batched, p.a.data, p.b.data, p.c.data)
	case p.biased:
		return h.do(p.single, p.a.data, p.b.data, p.c.data, p.bias)
	}
	return h.do(p.single, p.a.data, p.b.data, p.c.data)
}

// submitEmptySum multiplies a column of zeros by a row of zeros. Given no terms at all, a library may leave c as it was,
// and given an alpha of 0 cuBLASLt may leave out the epilogue.
func (p *product) submitEmptySum(h *Handle) error {
	if err := h.usable(); err != nil {
		return err
	}
	zeros, err := core.Alloc[byte](h.options.Resource, h.stream, max(p.c.rows, p.c.cols)*p.a.element.size)
	if err != nil {
		return err
	}
	if err = zeros.Fill(h.stream, 0); err == nil {
		p.alpha = 1
		p.a = operand{element: p.a.element, data: zeros, ptr: zeros.Ptr(), rows: p.c.rows, cols: 1, count: 1}
		p.b = p.a
		p.b.rows, p.b.cols = 1, p.c.cols
		err = p.submit(h)
	}
	return errors.Join(err, zeros.Close())
}

func (p *product) computeType(s *session) cublas.ComputeType {
	switch {
	case p.a.element == float64s:
		return cublas.Compute64F
	case p.a.element == float32s && s.target.owner.options.TF32:
		return cublas.Compute32FFastTF32
	}
	return cublas.Compute32F
}

// single goes through cuBLASLt, which can be told the kernel. cuBLAS chooses it anew in every call, and that is most of the call's time.
func (p *product) single(s *session) error {
	a, b, c := &p.a, &p.b, &p.c
	wanted := problem{
		operands: [...]layout{b.layout(), a.layout(), c.layout()},
		compute:  p.computeType(s), scalar: c.element.scalar, epilogue: epilogues[p.activation][0], workspace: s.size,
	}
	if p.biased {
		wanted.epilogue, wanted.operands[2].alignment = epilogues[p.activation][1], alignment(c.ptr|p.biasPtr)
	}
	plan, err := s.planFor(&wanted, p.biasPtr)
	if err == nil && p.biased {
		err = plan.setBias(p.biasPtr)
	}
	if err != nil {
		return err
	}
	// The plan was made for scalars of this type on the host. Matmul would ask the descriptor twice, for 3% of a small product's time.
	s.alpha, s.beta = c.element.scalarOf(p.alpha), c.element.scalarOf(p.beta)
	l := &plan.layouts
	return cublaslt.MatmulRaw(s.lt, plan.desc, s.alpha.address(), raw(b.ptr), l[0], raw(a.ptr), l[1],
		s.beta.address(), raw(c.ptr), l[2], raw(c.ptr), l[2], &plan.algorithm, raw(s.workspace), s.size, s.target.stream)
}

func (p *product) batched(s *session) error {
	if err := s.scalarsAt(cublas.PointerModeHost); err != nil {
		return err
	}
	a, b, c := &p.a, &p.b, &p.c
	alpha, beta := c.element.scalarOf(p.alpha), c.element.scalarOf(p.beta)
	return cublas.GemmStridedBatchedEx(s.blas, b.operation(), a.operation(), int32(c.cols), int32(c.rows), int32(a.cols),
		alpha.forBLAS(), b.ptr, b.element.dataType, int32(b.stride), int64(b.step), a.ptr, a.element.dataType, int32(a.stride), int64(a.step),
		beta.forBLAS(), c.ptr, c.element.dataType, int32(c.stride), int64(c.step), int32(c.count), p.computeType(s), cublas.GemmDefault)
}
