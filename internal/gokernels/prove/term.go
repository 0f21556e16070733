package prove

import (
	"math"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// term is an int that is computed before a loop. If the conditions that it needs hold, it lies in its span and nothing on the
// way to it has overflowed. A nil term is one that is not known, and so is all that is computed from it.
type term struct {
	value *ir.Value
	span
	needs []*ir.Value
}

// interval is the least and the greatest that a value can be in a loop. Where the value is never computed it can be anything.
type interval struct{ lo, hi *term }

func (i interval) known() bool { return i.lo != nil && i.hi != nil }

var notNegative = span{0, math.MaxInt64}

// needing returns t with the needs of others too.
func (t *term) needing(others ...*term) *term {
	if t == nil || slices.Contains(others, nil) {
		return nil
	}
	result := t
	for _, other := range others {
		for _, need := range other.needs {
			if !slices.Contains(result.needs, need) {
				result = &term{t.value, t.span, append(slices.Clip(result.needs), need)}
			}
		}
	}
	return result
}

type operation struct {
	op   ir.Op
	a, b *ir.Value
}

// emit adds an operation before the loop, once.
func (h *hoister) emit(op ir.Op, a, b *ir.Value) *ir.Value {
	key := operation{op, a, b}
	if h.emitted[key] == nil {
		h.emitted[key] = h.before.Do(op, a, b)
	}
	return h.emitted[key]
}

func (h *hoister) constant(n int64) *term { return &term{value: h.Const(ir.Int, n), span: span{n, n}} }

// clamp returns a term that needs to lie in a span.
func (h *hoister) clamp(t *term, s span) *term {
	switch {
	case t == nil || t.hi < s.lo || t.lo > s.hi:
		return nil
	case t.within(s):
		return t
	}
	var need *ir.Value
	switch {
	case t.lo >= s.lo:
		need = h.emit(ir.Le, t.value, h.Const(ir.Int, s.hi))
	case t.hi <= s.hi:
		need = h.emit(ir.Le, h.Const(ir.Int, s.lo), t.value)
	default:
		need = h.emit(ir.AtMost, h.emit(ir.Sub, t.value, h.Const(ir.Int, s.lo)), h.Const(ir.Int, s.hi-s.lo))
	}
	return (&term{t.value, t.meet(s), t.needs}).needing(h.require(need))
}

func symmetric(magnitude int64) span { return span{-magnitude, magnitude - 1} }

// do computes with terms. Where that could overflow, the result needs the operands to be small.
func (h *hoister) do(op ir.Op, a, b *term) *term {
	if a == nil || b == nil {
		return nil
	}
	switch op {
	case ir.Min, ir.Max:
		if a.hi <= b.lo && op == ir.Min || a.lo >= b.hi && op == ir.Max {
			return a.needing(b)
		} else if a.hi <= b.lo || a.lo >= b.hi {
			return b.needing(a)
		}
	case ir.Div, ir.Rem: // it is computed even if its needs fail, so it must not divide by zero
		b = &term{h.emit(ir.Max, b.value, h.Const(ir.Int, 1)), b.span, b.needs}
	case ir.Add, ir.Sub, ir.Mul:
		if _, fits := corners(op, a.span, b.span); !fits {
			if a, b = h.shrink(op, a, b); a == nil || b == nil {
				return nil
			}
		}
	}
	second := b.value
	if op == ir.Shr {
		second = h.Const(ir.Uint, b.lo)
	}
	s, _ := transfer(&ir.Value{Op: op, Type: ir.Int, Args: []*ir.Value{a.value, second}}, a.span, b.span)
	return (&term{h.emit(op, a.value, second), s, a.needs}).needing(b)
}

func (h *hoister) shrink(op ir.Op, a, b *term) (_, _ *term) {
	const sum, product = 1 << 58, 1 << 60 // which leave room for more sums
	switch {
	case op != ir.Mul:
		return h.clamp(a, symmetric(sum)), h.clamp(b, symmetric(sum))
	case b.magnitude() < 1<<30:
		return h.clamp(a, symmetric(product/b.magnitude())), b
	case a.magnitude() < 1<<30:
		return a, h.clamp(b, symmetric(product/a.magnitude()))
	}
	return h.clamp(a, symmetric(1<<31)), h.clamp(b, symmetric(1<<31))
}

// either is a minimum or a maximum, of which either side may be missing.
func (h *hoister) either(op ir.Op, a, b *term) *term {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	return h.do(op, a, b)
}

func (h *hoister) meet(a, b interval) interval {
	return interval{h.either(ir.Max, a.lo, b.lo), h.either(ir.Min, a.hi, b.hi)}
}

func (h *hoister) negate(i interval) interval {
	negative := h.do(ir.Sub, h.constant(0), i.hi)
	if i.lo == i.hi {
		return interval{negative, negative}
	}
	return interval{negative, h.do(ir.Sub, h.constant(0), i.lo)}
}

func (h *hoister) add(a, b interval) interval {
	return interval{h.do(ir.Add, a.lo, b.lo), h.do(ir.Add, a.hi, b.hi)}
}

// multiply needs a factor that is not negative, unless it is sure to be.
func (h *hoister) multiply(a, b interval) interval {
	if a.known() && a.lo == a.hi {
		a, b = b, a
	}
	switch {
	case !b.known():
		return interval{}
	case b.lo == b.hi && b.hi.hi < 0:
		return h.negate(h.multiply(a, h.negate(b)))
	case b.lo == b.hi:
		factor := h.clamp(b.lo, notNegative)
		if b.lo.lo < 0 {
			factor = h.clamp(b.lo, span{0, 1<<31 - 1}) // the same test rules out most overflows
		}
		return interval{h.do(ir.Mul, a.lo, factor), h.do(ir.Mul, a.hi, factor)}
	}
	lo := h.do(ir.Mul, h.clamp(a.lo, notNegative), h.clamp(b.lo, notNegative))
	return interval{lo, h.do(ir.Mul, a.hi, b.hi).needing(lo)}
}

// fit turns the bounds of an exact result into those of one that wraps to a type, which needs both to lie in it.
func (h *hoister) fit(i interval, t ir.Type, v *ir.Value) interval {
	if v != nil && v.Exact {
		return i
	}
	lo, hi := h.clamp(i.lo, span{spanOf(t).lo, math.MaxInt64}), h.clamp(i.hi, span{math.MinInt64, spanOf(t).hi})
	return interval{lo.needing(hi), hi.needing(lo)}
}
