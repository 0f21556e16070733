package blas

import (
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublaslt"
)

// Activation is a function that is applied to each element of a result.
type Activation uint8

// The activations.
const (
	Identity Activation = iota
	ReLU                // max(x, 0)
	GELU                // in its approximation by tanh: x/2 · (1 + tanh(√(2/π) · (x + 0.044715x³)))
)

// Epilogue is what [GemmFused] does to a product. Some kernels round the product to T first, and the result again.
type Epilogue[T Float] struct {
	Bias       core.Buffer[T] // an element for each column, added to every row; the zero Buffer means none
	Activation Activation
}

// GemmFused submits c = activation(alpha·a·b + beta·c + bias) in one call. The types are those of [Gemm].
// With a bias, c must not be transposed.
func GemmFused[In, Out Float](h *Handle, alpha float64, a, b Matrix[In], beta float64, c Matrix[Out], e Epilogue[Out]) error {
	p := product{alpha: alpha, beta: beta, a: a.operand("a"), b: b.operand("b"), c: c.operand("c"), activation: e.Activation}
	if e.Activation > GELU {
		return errorf(core.ErrArgument, "%d is no activation", e.Activation)
	}
	if e.Bias != (core.Buffer[Out]{}) {
		bias := row("the bias", e.Bias)
		if err := p.c.check(); err != nil {
			return err
		}
		if bias.cols != c.Cols {
			return errorf(core.ErrMismatch, "the bias has %d elements, and c (%d×%d) needs one for each column", bias.cols, c.Rows, c.Cols)
		}
		if c.Transposed {
			return errorf(core.ErrArgument, "cuBLASLt cannot add a bias to a transposed c; compute a row-major one, and Copy it")
		}
		if err := checkApart(&p.c, &bias); err != nil {
			return err
		}
		p.bias, p.biasPtr = bias.data, bias.ptr
		p.biased = true
	}
	return p.submit(h)
}

// epilogues has, for each activation, the library's names without and with a bias.
var epilogues = [...][2]cublaslt.Epilogue{
	Identity: {cublaslt.EpilogueDefault, cublaslt.EpilogueBias},
	ReLU:     {cublaslt.EpilogueReLU, cublaslt.EpilogueReLUBias},
	GELU:     {cublaslt.EpilogueGELU, cublaslt.EpilogueGELUBias},
}
