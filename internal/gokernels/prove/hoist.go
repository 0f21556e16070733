package prove

import (
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// hoister writes, before a loop, the arithmetic of intervals that bounds its indexes.
type hoister struct {
	*prover
	loop    *ir.Loop
	before  ir.Builder
	emitted map[operation]*ir.Value
	copies  map[*ir.Value]*term

	index *ir.Value // of the check in hand
	steps int
}

// maxHoisted bounds the size of a guard.
const maxHoisted = 128

// hoist gives a loop a guard for the checks in it, and in the loops inside it.
func (p *prover) hoist(l *ir.Loop) {
	h := &hoister{
		prover: p, loop: l, before: ir.Builder{Func: p.Func, Block: l.Header.Preds[0]},
		emitted: map[operation]*ir.Value{}, copies: map[*ir.Value]*term{},
	}
	all := new(term)
	for _, b := range l.Blocks {
		for _, v := range b.Values {
			if v.Op != ir.Check || len(l.Hoisted) == maxHoisted {
				continue
			}
			h.before.At = v.At
			if guard := h.guard(v.Args[0], p.points[v.ID]); guard != nil {
				all, l.Hoisted = all.needing(guard), append(l.Hoisted, v)
			}
		}
	}
	if len(l.Hoisted) > 0 {
		l.Guard = p.Bool(true)
		for _, need := range all.needs {
			l.Guard = h.before.Do(ir.And, l.Guard, need)
		}
	}
}

// guard returns a term whose needs make a condition hold at a point in every round, or nil.
func (h *hoister) guard(cond *ir.Value, at point) *term {
	h.steps = 200
	if same := h.invariant(cond); same != nil {
		return h.require(same.value)
	}
	if cond.Op == ir.Not && cond.Args[0].Op == ir.Eq && cond.Args[0].Args[0].Type.IsInteger() && cond.Args[0].Args[1].Is(0) {
		return h.clamp(h.bounds(cond.Args[0].Args[0], at).lo, span{1, notNegative.hi})
	} else if !cond.Compares() || cond.Op == ir.Eq {
		return nil
	}
	a, b, op, gap := cond.Args[0], cond.Args[1], ir.Le, int64(0)
	if cond.Op == ir.Lt || cond.Op == ir.Below {
		op, gap = ir.Lt, 1
	}
	h.index = bare(a)
	small, guard := h.bounds(a, at), new(term)
	if (cond.Op == ir.Below || cond.Op == ir.AtMost) && !h.notNegative(a, at) {
		guard = guard.needing(h.clamp(small.lo, notNegative))
	}
	if h.atMost(a, gap, b, at) {
		return guard
	}
	large := h.bounds(b, at).lo
	if small.hi == nil || large == nil {
		return nil
	}
	return guard.needing(small.hi, large, h.require(h.emit(op, small.hi.value, large.value)))
}

// require returns a term that needs a condition, or nil if that can never hold.
func (h *hoister) require(cond *ir.Value) *term {
	if cond.Is(0) {
		return nil
	}
	return &term{needs: []*ir.Value{cond}}
}

// invariant returns a value of any type as it is before the loop, or nil if it can change.
func (h *hoister) invariant(v *ir.Value) *term {
	if t, ok := h.copies[v]; ok {
		return t
	}
	h.copies[v] = nil
	if !h.loop.Contains(v.Block) {
		h.copies[v] = &term{value: v, span: h.spanAt(v, h.ends[h.before.Block])}
		return h.copies[v]
	} else if !v.IsPure() || v.Op == ir.Closure {
		return nil
	}
	// What is known of it where it stands may not hold before the loop, so that is worked out again.
	var args []*ir.Value
	for _, arg := range v.Args {
		t := h.invariant(arg)
		if t == nil {
			return nil
		}
		args = append(args, t.value)
	}
	first, last := h.copies[v.Args[0]].span, h.copies[v.Args[len(args)-1]].span
	if (v.Op == ir.Div || v.Op == ir.Rem) && v.Type.IsInteger() && last.has(0) {
		args[1] = h.before.Do(ir.Select, h.emit(ir.Eq, args[1], h.Const(v.Type, 0)), h.Const(v.Type, 1), args[1])
	}
	s, _ := transfer(v, first, last)
	h.copies[v] = &term{value: h.before.Emit(ir.Value{Op: v.Op, Type: v.Type, Args: args, Int: v.Int, Size: v.Size, Text: v.Text}), span: s}
	return h.copies[v]
}

// number is [hoister.invariant] for an integer, as an int.
func (h *hoister) number(v *ir.Value) *term {
	t := h.invariant(v)
	if t == nil || t.value.Type == ir.Int {
		return t
	}
	return &term{value: h.before.Convert(t.value, ir.Int), span: t.span}
}

// addend is the same for what is added, where a large unsigned constant subtracts.
func (h *hoister) addend(v *ir.Value) *term {
	if v.Op == ir.Const {
		return h.constant(v.Signed())
	}
	return h.number(v)
}

// plausible is the bounds that are worth guarding where only a value's type or mask gives them. A buffer with an element for
// every int32 would be a surprise, and then the guard would always fail.
var plausible = span{0, 1 << 16}

// bounds returns the interval of an integer at a point, over all rounds.
func (h *hoister) bounds(v *ir.Value, at point) interval {
	if t := h.number(bare(v)); t != nil {
		return interval{t, t}
	} else if h.steps--; h.steps < 0 {
		return interval{}
	}
	s := h.spanAt(v, at)
	v = bare(v)
	i := h.boundsByOperands(v, at)
	if v.Op != ir.Phi || !isHeader(v.Block) || !i.known() { // a counter's tests are in its bounds
		for f := range h.known(v, at) {
			if !f.tested || !h.orders(f) || i.known() && h.limits(f, v) {
				continue
			}
			if f.small == v {
				i.hi = h.either(ir.Min, i.hi, h.do(ir.Sub, h.number(f.large), h.constant(f.gap)))
			} else {
				i.lo = h.either(ir.Max, i.lo, h.do(ir.Add, h.number(f.small), h.constant(f.gap)))
			}
		}
	}
	if i.lo == nil && s.lo >= plausible.lo {
		i.lo = h.constant(s.lo)
	}
	if i.hi == nil && s.hi <= plausible.hi {
		i.hi = h.constant(s.hi)
	}
	return i
}

// limits reports whether a fact about a sum is the limit of a counter in it, and so in its bounds already.
func (h *hoister) limits(f *fact, v *ir.Value) bool {
	return v.Op == ir.Add && slices.ContainsFunc(v.Args, func(arg *ir.Value) bool {
		if arg.Op != ir.Phi || !isHeader(arg.Block) {
			return false
		}
		c, _ := h.counterOf(arg)
		return c.limit != nil && c.limit.fact == f
	})
}

func (h *hoister) boundsByOperands(v *ir.Value, at point) interval {
	switch {
	case v.Op == ir.Phi && isHeader(v.Block):
		return h.counterBounds(v, at)
	case v.Op == ir.Phi:
		all := h.bounds(v.Args[0], h.edge(v, 0))
		for i, arg := range v.Args[1:] {
			more := h.bounds(arg, h.edge(v, i+1))
			all = interval{h.do(ir.Min, all.lo, more.lo), h.do(ir.Max, all.hi, more.hi)}
		}
		return all
	case !v.IsPure() || v.Op > ir.Convert || !v.Args[0].Type.IsInteger():
		return interval{}
	}
	a, last := h.bounds(v.Args[0], at), v.Args[len(v.Args)-1]
	switch v.Op {
	case ir.Convert:
		return h.fit(a, v.Type, nil)
	case ir.Neg:
		return h.fit(h.negate(a), v.Type, nil)
	case ir.Add:
		if last.Op == ir.Const && !v.Exact {
			return h.fit(h.add(a, interval{h.addend(last), h.addend(last)}), v.Type, nil)
		}
		return h.fit(h.add(a, h.bounds(last, at)), v.Type, v)
	case ir.Sub:
		return h.fit(h.add(a, h.negate(h.bounds(last, at))), v.Type, v)
	case ir.Mul:
		return h.fit(h.multiply(a, h.bounds(last, at)), v.Type, v)
	case ir.Shl:
		if last.Op == ir.Const && uint64(last.Int) < 31 {
			factor := h.constant(1 << last.Int)
			return h.fit(h.multiply(a, interval{factor, factor}), v.Type, nil)
		}
	case ir.Rem:
		modulus := h.clamp(h.number(last), span{1, notNegative.hi})
		lo := h.constant(0).needing(modulus)
		if v.Type.Kind == ir.Signed {
			lo = lo.needing(h.clamp(a.lo, notNegative))
		}
		return interval{lo, h.do(ir.Sub, modulus, h.constant(1))}
	case ir.And:
		mask := h.clamp(h.either(ir.Min, h.number(last), h.number(v.Args[0])), notNegative)
		return interval{h.constant(0).needing(mask), mask}
	case ir.Shr, ir.Div, ir.Min, ir.Max:
		return h.boundsByOrder(v, a, h.bounds(last, at))
	}
	return interval{}
}

// boundsByOrder is for the operations that keep the order of their first operand.
func (h *hoister) boundsByOrder(v *ir.Value, a, b interval) interval {
	if v.Type == ir.Uint { // its order is an int's only where that is not negative
		aLo, bLo := h.clamp(a.lo, notNegative), h.clamp(b.lo, notNegative)
		a, b = interval{aLo.needing(bLo), a.hi.needing(aLo, bLo)}, interval{bLo.needing(aLo), b.hi.needing(aLo, bLo)}
	}
	var second *term
	switch last := v.Args[1]; {
	case v.Op == ir.Min:
		return interval{h.do(ir.Min, a.lo, b.lo), h.either(ir.Min, a.hi, b.hi)}
	case v.Op == ir.Max:
		return interval{h.either(ir.Max, a.lo, b.lo), h.do(ir.Max, a.hi, b.hi)}
	case v.Op == ir.Div:
		second = h.clamp(h.number(last), span{1, notNegative.hi})
	case last.Op == ir.Const && last.Int >= 0:
		second = h.constant(last.Int)
	}
	return interval{h.do(v.Op, a.lo, second), h.do(v.Op, a.hi, second)}
}
