package blas

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Activation is a function that is applied to each element of a result.
type Activation uint8

// The activations.
const (
	Identity Activation = iota
	ReLU                // max(x, 0)
	GELU                // in its approximation by tanh: x/2 · (1 + tanh(√(2/π) · (x + 0.044715x³)))
)

// Epilogue is what [GemmFused] does to a product before it is rounded and written.
type Epilogue[T Float] struct {
	Bias       core.Buffer[T] // an element for each column, added to every row; the zero Buffer means none
	Activation Activation
}

// GemmFused submits c = activation(alpha·a·b + beta·c + bias), without a second pass over c. The types are those of [Gemm].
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
		p.bias = &bias
	}
	return p.submit(h)
}

// epilogues has, for each activation, the library's names without and with a bias.
var epilogues = [...][2]cublaslt.Epilogue{
	Identity: {cublaslt.EpilogueDefault, cublaslt.EpilogueBias},
	ReLU:     {cublaslt.EpilogueReLU, cublaslt.EpilogueReLUBias},
	GELU:     {cublaslt.EpilogueGELU, cublaslt.EpilogueGELUBias},
}

func (p *product) fused(s *session) (err error) {
	if err := s.needLt(); err != nil {
		return err
	}
	a, b, c := &p.a, &p.b, &p.c
	epilogue, bias := epilogues[p.activation][0], cuda.DevicePtr(0)
	if p.bias != nil {
		epilogue, bias = epilogues[p.activation][1], p.bias.ptr
	}
	var layouts layouts
	defer layouts.destroy(&err)
	if err := layouts.create(b, a, c); err != nil {
		return err
	}
	desc, err := cublaslt.MatmulDescCreate(p.computeType(s), c.element.scalar)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cublaslt.MatmulDescDestroy(desc)) }()
	if err := cmp.Or(
		cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescTransA, bytes32(uint32(b.operation()))),
		cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescTransB, bytes32(uint32(a.operation()))),
		cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescEpilogue, bytes32(uint32(epilogue))),
		cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescBiasPointer, bytes64(uint64(bias))),
	); err != nil {
		return err
	}
	algorithm, err := p.choose(s, desc, &layouts, bias)
	if err != nil {
		return err
	}
	alpha, beta := c.element.scalarOf(p.alpha), c.element.scalarOf(p.beta)
	return cublaslt.Matmul(s.lt, desc, cublaslt.OnHost(&alpha).Untyped(), b.ptr, layouts[0], a.ptr, layouts[1],
		cublaslt.OnHost(&beta).Untyped(), c.ptr, layouts[2], c.ptr, layouts[2], &algorithm, s.workspace, s.size, s.target.stream)
}

// choose asks for the best algorithm. The library assumes that every address is fully aligned unless it is told otherwise,
// and a sub-matrix would then fault.
func (p *product) choose(s *session, desc cublaslt.MatmulDesc, l *layouts, bias cuda.DevicePtr) (algorithm cublaslt.MatmulAlgo, err error) {
	preference, err := cublaslt.MatmulPreferenceCreate()
	if err != nil {
		return algorithm, err
	}
	defer func() { err = errors.Join(err, cublaslt.MatmulPreferenceDestroy(preference)) }()
	set := func(attribute cublaslt.MatmulPreferenceAttributes, value []byte) error {
		return cublaslt.MatmulPreferenceSetAttribute(preference, attribute, value)
	}
	if err := cmp.Or(
		set(cublaslt.MatmulPrefMaxWorkspaceBytes, bytes64(s.size)),
		set(cublaslt.MatmulPrefReductionSchemeMask, bytes32(uint32(cublaslt.ReductionSchemeComputeType))),
		set(cublaslt.MatmulPrefMinAlignmentABytes, bytes32(alignment(p.b.ptr))),
		set(cublaslt.MatmulPrefMinAlignmentBBytes, bytes32(alignment(p.a.ptr))),
		set(cublaslt.MatmulPrefMinAlignmentCBytes, bytes32(alignment(p.c.ptr|bias))),
		set(cublaslt.MatmulPrefMinAlignmentDBytes, bytes32(alignment(p.c.ptr|bias))),
	); err != nil {
		return algorithm, err
	}
	var best [1]cublaslt.MatmulHeuristicResult
	found, err := cublaslt.MatmulAlgoGetHeuristic(s.lt, desc, l[0], l[1], l[2], l[2], preference, best[:])
	if err == nil && found == 0 || errors.Is(err, cublas.ErrNotSupported) {
		err = errorf(errors.ErrUnsupported, "cuBLASLt has no kernel with this epilogue for %s (%d×%d) from %s (%d×%d)",
			p.c.element.name, p.c.rows, p.c.cols, p.a.element.name, p.a.rows, p.a.cols)
	}
	return best[0].Algo, err
}

func alignment(ptr cuda.DevicePtr) uint32 {
	ptr |= maxAlignment
	return uint32(ptr & -ptr)
}

func bytes32(x uint32) []byte { return binary.NativeEndian.AppendUint32(make([]byte, 0, 4), x) }
func bytes64(x uint64) []byte { return binary.NativeEndian.AppendUint64(make([]byte, 0, 8), x) }

// layouts describes the operands of one call to cuBLASLt.
type layouts [3]cublaslt.MatrixLayout

func (l *layouts) create(operands ...*operand) error {
	for i, o := range operands {
		lines, length := o.lines()
		layout, err := cublaslt.MatrixLayoutCreate(o.element.dataType, uint64(length), uint64(lines), int64(o.stride))
		if err != nil {
			return err
		}
		l[i] = layout
	}
	return nil
}

func (l *layouts) destroy(err *error) {
	for _, layout := range l {
		if layout != 0 {
			*err = errors.Join(*err, cublaslt.MatrixLayoutDestroy(layout))
		}
	}
}
