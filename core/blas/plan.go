package blas

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
)

// layout is an operand as cuBLASLt sees it, without its address.
type layout struct {
	dataType              cublas.DataType
	operation             cublas.Operation
	length, lines, stride int32
	alignment             uint32 // the library assumes the most unless it is told, and a sub-matrix would then fault
}

func (o *operand) layout() layout {
	lines, length := o.lines()
	return layout{o.element.dataType, o.operation(), int32(length), int32(lines), int32(o.stride), alignment(o.ptr)}
}

func alignment(ptr cuda.DevicePtr) uint32 {
	ptr |= maxAlignment
	return uint32(ptr & -ptr)
}

// problem is all that the choice of a product's kernel depends on.
type problem struct {
	operands  [3]layout // the library's A, B and C
	compute   cublas.ComputeType
	scalar    cublas.DataType
	epilogue  cublaslt.Epilogue
	_         uint32 // without padding it compares as bytes
	workspace uint64
}

// plan is how to compute a problem. Making one takes longer than launching its kernel, so a session keeps them.
type plan struct {
	problem   problem
	layouts   layouts
	desc      cublaslt.MatmulDesc
	algorithm cublaslt.MatmulAlgo
	bias      [8]byte // here, so that setting it allocates nothing
}

// maxPlans bounds what a session keeps for a program whose shapes never repeat.
const maxPlans = 1024

func (s *session) planFor(p *problem, bias cuda.DevicePtr) (*plan, error) {
	if s.recent != nil && s.recent.problem == *p {
		return s.recent, nil
	}
	if s.recent = s.plans[*p]; s.recent != nil {
		return s.recent, nil
	}
	if len(s.plans) == maxPlans {
		for key, victim := range s.plans {
			delete(s.plans, key)
			if err := victim.destroy(); err != nil {
				return nil, err
			}
			break
		}
	}
	made := &plan{problem: *p}
	if err := made.describe(bias); err != nil {
		return nil, errors.Join(err, made.destroy())
	}
	if err := made.choose(s.lt); err != nil {
		return nil, errors.Join(err, made.destroy())
	}
	s.recent, s.plans[*p] = made, made
	return made, nil
}

func (p *plan) describe(bias cuda.DevicePtr) error {
	if err := p.layouts.create(p.problem.operands[:]...); err != nil {
		return err
	}
	desc, err := cublaslt.MatmulDescCreate(p.problem.compute, p.problem.scalar)
	if err != nil {
		return err
	}
	p.desc = desc
	return cmp.Or(
		cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescTransA, bytes32(uint32(p.problem.operands[0].operation))),
		cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescTransB, bytes32(uint32(p.problem.operands[1].operation))),
		cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescEpilogue, bytes32(uint32(p.problem.epilogue))),
		p.setBias(bias),
	)
}

func (p *plan) setBias(bias cuda.DevicePtr) error {
	binary.NativeEndian.PutUint64(p.bias[:], uint64(bias))
	return cublaslt.MatmulDescSetAttribute(p.desc, cublaslt.MatmulDescBiasPointer, p.bias[:])
}

func (p *plan) choose(lt cublaslt.Handle) (err error) {
	preference, err := cublaslt.MatmulPreferenceCreate()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cublaslt.MatmulPreferenceDestroy(preference)) }()
	set := func(attribute cublaslt.MatmulPreferenceAttributes, value []byte) error {
		return cublaslt.MatmulPreferenceSetAttribute(preference, attribute, value)
	}
	operands := &p.problem.operands
	if err := cmp.Or(
		set(cublaslt.MatmulPrefMaxWorkspaceBytes, bytes64(p.problem.workspace)),
		// Otherwise the partial sums of a long product may be added up in 16 bits.
		set(cublaslt.MatmulPrefReductionSchemeMask, bytes32(uint32(cublaslt.ReductionSchemeComputeType))),
		set(cublaslt.MatmulPrefMinAlignmentABytes, bytes32(operands[0].alignment)),
		set(cublaslt.MatmulPrefMinAlignmentBBytes, bytes32(operands[1].alignment)),
		set(cublaslt.MatmulPrefMinAlignmentCBytes, bytes32(operands[2].alignment)),
		set(cublaslt.MatmulPrefMinAlignmentDBytes, bytes32(operands[2].alignment)),
	); err != nil {
		return err
	}
	var best [1]cublaslt.MatmulHeuristicResult
	l := &p.layouts
	found, err := cublaslt.MatmulAlgoGetHeuristic(lt, p.desc, l[0], l[1], l[2], l[2], preference, best[:])
	if err == nil && found == 0 || errors.Is(err, cublas.ErrNotSupported) {
		return errorf(errors.ErrUnsupported, "cuBLASLt has no kernel for a %d×%d product with these types, strides and epilogue on this GPU",
			operands[2].lines, operands[2].length)
	}
	p.algorithm = best[0].Algo
	return err
}

func (p *plan) destroy() (err error) {
	if p.desc != 0 {
		err = cublaslt.MatmulDescDestroy(p.desc)
	}
	p.layouts.destroy(&err)
	return err
}

func bytes32(x uint32) []byte { return binary.NativeEndian.AppendUint32(make([]byte, 0, 4), x) }
func bytes64(x uint64) []byte { return binary.NativeEndian.AppendUint64(make([]byte, 0, 8), x) }

// layouts describes the operands of one call to cuBLASLt.
type layouts [3]cublaslt.MatrixLayout

func (l *layouts) create(operands ...layout) error {
	for i, o := range operands {
		made, err := cublaslt.MatrixLayoutCreate(o.dataType, uint64(o.length), uint64(o.lines), int64(o.stride))
		if err != nil {
			return err
		}
		l[i] = made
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
