package blas

import (
	"slices"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// checkApart makes sure that no element of an output is also in an input, or twice in the output. The operands have been checked.
// It is exact, so that the left half of a matrix can be computed from the right half.
func checkApart(out *operand, inputs ...*operand) error {
	for _, in := range inputs {
		if overlap(out, in) {
			return errorf(core.ErrArgument, "%s (%d×%d with stride %d at %#x) overlaps %s (%d×%d with stride %d at %#x)",
				out.name, out.rows, out.cols, out.stride, uint64(out.ptr), in.name, in.rows, in.cols, in.stride, uint64(in.ptr))
		}
	}
	if out.count > 1 {
		first, rest := *out, *out
		first.count = 1
		rest.count--
		if rest.ptr += cuda.DevicePtr(out.step * out.element.size); overlap(&first, &rest) {
			return errorf(core.ErrArgument, "the matrices of %s (%d×%d with stride %d) overlap each other at step %d", out.name, out.rows, out.cols, out.stride, out.step)
		}
	}
	return nil
}

// progression is the offsets 0, step, ..., last*step, in bytes.
type progression struct{ step, last int }

// starts returns the progressions whose sums are where the operand's lines start, the last such sum, and the bytes in a line.
func (o *operand) starts() (line, matrix progression, reach, width int) {
	lines, length := o.lines()
	size := o.element.size
	line, matrix = progression{o.stride * size, lines - 1}, progression{o.step * size, o.count - 1}
	return line, matrix, line.step*line.last + matrix.step*matrix.last, length * size
}

func overlap(a, b *operand) bool {
	if a.empty() || b.empty() || a.ptr == 0 || b.ptr == 0 { // a closed buffer has an error of its own
		return false
	}
	lineA, matrixA, reachA, widthA := a.starts()
	lineB, matrixB, reachB, widthB := b.starts()
	distance := int(b.ptr - a.ptr)
	if distance >= reachA+widthA || -distance >= reachB+widthB {
		return false
	}
	// Counting b's lines back from its last turns the difference of two starts into a sum. Equal steps merge, which keeps the search short.
	terms := make([]progression, 0, 4)
	for _, p := range [...]progression{lineA, matrixA, lineB, matrixB} {
		if i := slices.IndexFunc(terms, func(q progression) bool { return q.step == p.step }); i >= 0 {
			terms[i].last += p.last
		} else if p.last > 0 {
			terms = append(terms, p)
		}
	}
	slices.SortFunc(terms, func(p, q progression) int { return q.step - p.step })
	return someSum(terms, reachA+reachB, distance+reachB-widthA+1, distance+reachB+widthB-1)
}

// someSum reports whether an offset can be taken from each progression so that their sum is from low to high. most is the largest sum.
func someSum(terms []progression, most, low, high int) bool {
	if len(terms) == 0 {
		return low <= 0 && 0 <= high
	}
	p := terms[0]
	most -= p.step * p.last
	for i := max(0, (low-most+p.step-1)/p.step); i <= p.last && i*p.step <= high; i++ {
		if someSum(terms[1:], most, low-i*p.step, high-i*p.step) {
			return true
		}
	}
	return false
}
