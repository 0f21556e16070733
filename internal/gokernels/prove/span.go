package prove

import (
	"math"
	"math/bits"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// span is the numbers that a value can be. A uint64 counts as the int64 of the same bits, so its order means something only
// where lo is not negative.
type span struct{ lo, hi int64 }

var everything = span{math.MinInt64, math.MaxInt64}

func spanOf(t ir.Type) span {
	switch {
	case !t.IsInteger() || t.Size == 8:
		return everything
	case t.Kind == ir.Signed:
		return span{-1 << (8*t.Size - 1), 1<<(8*t.Size-1) - 1}
	}
	return span{0, 1<<(8*t.Size) - 1}
}

func (s span) within(other span) bool { return other.lo <= s.lo && s.hi <= other.hi }
func (s span) has(n int64) bool       { return s.lo <= n && n <= s.hi }
func (s span) join(other span) span   { return span{min(s.lo, other.lo), max(s.hi, other.hi)} }

// meet intersects two spans. If they have nothing in common the code is never reached, and any answer is right.
func (s span) meet(other span) span {
	lo := max(s.lo, other.lo)
	return span{lo, max(lo, min(s.hi, other.hi))}
}

func (s span) magnitude() int64 { return max(s.hi, -max(s.lo, -math.MaxInt64)) }

// exactly does an operation, and reports whether it did not overflow.
func exactly(op ir.Op, a, b int64) (int64, bool) {
	switch op {
	case ir.Add:
		return a + b, (a+b > a) == (b > 0)
	case ir.Sub:
		return a - b, (a-b < a) == (b > 0)
	case ir.Div:
		return a / b, true
	case ir.Shr:
		return a >> b, true
	}
	return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64)
}

// corners bounds an operation that is monotonic in each operand.
func corners(op ir.Op, a, b span) (span, bool) {
	result := span{math.MaxInt64, math.MinInt64}
	for _, pair := range [...][2]int64{{a.lo, b.lo}, {a.lo, b.hi}, {a.hi, b.lo}, {a.hi, b.hi}} {
		n, ok := exactly(op, pair[0], pair[1])
		if !ok {
			return everything, false
		}
		result = result.join(span{n, n})
	}
	return result, true
}

// transfer returns the span of an integer operation, given those of its operands, and whether it is [ir.Value.Exact].
func transfer(v *ir.Value, a, b span) (result span, exact bool) {
	all := spanOf(v.Type)
	ordered := v.Type != ir.Uint || a.lo >= 0 && b.lo >= 0
	result = all
	switch v.Op {
	case ir.Add, ir.Sub, ir.Mul:
		result, exact = corners(v.Op, a, b)
		if exact = exact && result.within(all); !exact && v.Op == ir.Add && v.Args[1].Op == ir.Const {
			step := v.Args[1].Signed()
			result, _ = corners(ir.Add, a, span{step, step}) // u - 1 is written as u + 0xffffffff
		}
	case ir.Neg:
		result, _ = corners(ir.Sub, span{}, a)
	case ir.Div:
		if exact = !b.has(-1) || a.lo > all.lo; ordered && b.lo >= 0 {
			result, _ = corners(ir.Div, a, span{max(b.lo, 1), max(b.hi, 1)})
		}
	case ir.Rem:
		most := max(b.magnitude()-1, 0)
		if exact = !b.has(-1) || a.lo > all.lo; ordered && b.lo > math.MinInt64 {
			result = span{min(max(a.lo, -most), 0), max(min(a.hi, most), 0)}
		} else if b.lo >= 0 {
			result = span{0, most}
		}
	case ir.And:
		for _, s := range []span{a, b} {
			if s.lo >= 0 {
				result = result.meet(span{0, s.hi})
			}
		}
	case ir.Or, ir.Xor:
		if a.lo >= 0 && b.lo >= 0 {
			result = span{0, 1<<bits.Len64(uint64(a.hi|b.hi)) - 1}
		}
	case ir.Shl, ir.Shr:
		result, exact = shift(v, a, b), b.within(span{0, 8*v.Type.Size - 1})
	case ir.Min:
		switch {
		case ordered:
			result = span{min(a.lo, b.lo), min(a.hi, b.hi)}
		case a.lo >= 0:
			result = span{0, a.hi}
		case b.lo >= 0:
			result = span{0, b.hi}
		}
	case ir.Max:
		if ordered {
			result = span{max(a.lo, b.lo), max(a.hi, b.hi)}
		}
	case ir.Convert:
		if v.Args[0].Type.IsInteger() {
			result = a
		}
	case ir.Pure:
		if v.Size != 0 {
			result = span{v.Int, v.Size}
		}
	}
	if !result.within(all) {
		result = all
	}
	return result, exact
}

// signed returns a constant as if its type were signed, which adds the same.
func shift(v *ir.Value, a, count span) (result span) {
	if count.lo < 0 {
		count = span{0, 64}
	}
	switch {
	case v.Op == ir.Shr && (v.Type != ir.Uint || a.lo >= 0):
		result, _ = corners(ir.Shr, a, count)
	case v.Op == ir.Shr && count.lo > 0:
		result = span{0, int64(uint64(math.MaxUint64) >> count.lo)}
	case v.Op == ir.Shl && count.hi < 63:
		result, _ = corners(ir.Mul, a, span{1 << count.lo, 1 << count.hi})
	default:
		result = everything
	}
	return result
}
