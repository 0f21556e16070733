package prove

import (
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// counter is a variable that changes by the same step in each round of a loop.
type counter struct {
	phi, step *ir.Value
	subtracts bool
	limit     *test // one that holds whenever the loop goes round, on the side that the counter moves to; or nil
}

// test is a fact that compares a counter, plus an offset, with what does not change in its loop.
type test struct {
	*fact
	offset *ir.Value // or nil
	other  *ir.Value
	upper  bool
}

// isInvariant reports whether a value is the same in every round of a loop.
func isInvariant(v *ir.Value, l *ir.Loop, depth int) bool {
	return !l.Contains(v.Block) ||
		v.IsPure() && depth < 8 && !slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return !isInvariant(arg, l, depth+1) })
}

// counterOf needs a loop that has a preheader, whose edge is the first.
func (p *prover) counterOf(phi *ir.Value) (c counter, ok bool) {
	l, next := phi.Block.Loop, phi.Args[1]
	if !phi.Type.IsInteger() || next.Op != ir.Add && next.Op != ir.Sub || slices.ContainsFunc(phi.Args[1:], func(v *ir.Value) bool { return v != next }) {
		return c, false
	}
	c = counter{phi: phi, step: next.Args[1], subtracts: next.Op == ir.Sub}
	if next.Op == ir.Add && c.step == phi {
		c.step = next.Args[0]
	} else if next.Args[0] != phi {
		return c, false
	}
	if !isInvariant(c.step, l, 0) {
		return c, false
	}
	for _, t := range p.tests(phi, p.edge(phi, 1)) {
		always := true
		for i := 2; i < len(phi.Args); i++ {
			always = always && t.from <= p.edge(phi, i) && p.edge(phi, i) <= t.to
		}
		if always && t.upper == c.rises() && (c.limit == nil || t.from < c.limit.from) {
			c.limit = &t
		}
	}
	return c, true
}

// rises guesses the direction where the step is no constant. A guard then checks the guess.
func (c counter) rises() bool { return (c.step.Op == ir.Const && c.step.Signed() < 0) == c.subtracts }

// counters returns those of a loop that have a limit.
func (p *prover) counters(l *ir.Loop) (found []counter) {
	for _, v := range l.Header.Values {
		if v.Op == ir.Phi {
			if c, ok := p.counterOf(v); ok && c.limit != nil {
				found = append(found, c)
			}
		}
	}
	return found
}

// tests returns what branches have shown of a loop's variable at a point.
func (p *prover) tests(phi *ir.Value, at point) (found []test) {
	l := phi.Block.Loop
	add := func(v, offset *ir.Value) {
		for f := range p.known(v, at) {
			t := test{fact: f, offset: offset, other: f.small, upper: f.small == v}
			if t.upper {
				t.other = f.large
			}
			if f.tested && !f.differ && (t.upper || !f.unsigned) && isInvariant(t.other, l, 0) {
				found = append(found, t)
			}
		}
	}
	add(phi, nil)
	for _, sum := range p.sums[phi] {
		if offset := sum.Args[1-slices.Index(sum.Args, phi)]; isInvariant(offset, l, 0) {
			add(sum, offset)
		}
	}
	return found
}

var forward = span{1, 1 << 58}

// counterBounds returns the first and last values that a loop's variable can have at a point.
func (h *hoister) counterBounds(phi *ir.Value, at point) interval {
	c, ok := h.counterOf(phi)
	if !ok {
		return interval{}
	}
	start, step := h.bounds(phi.Args[0], h.edge(phi, 0)), h.addend(c.step)
	if c.subtracts == c.rises() {
		step = h.do(ir.Sub, h.constant(0), step)
	}
	// A counter that falls is the negative of one that rises.
	facing := func(i interval) interval { return i }
	if !c.rises() {
		facing = h.negate
	}
	if start, step = facing(start), h.clamp(step, forward); !start.known() || step == nil {
		return interval{}
	} else if c.limit == nil {
		return h.fit(facing(interval{start.lo, h.do(ir.Add, start.hi, h.do(ir.Mul, h.round(phi.Block.Loop, at), step))}), phi.Type, nil)
	}
	// By induction the counter stays in this interval, since one that passes the test can take a step without wrapping.
	all := interval{start.lo, h.do(ir.Max, start.hi, h.do(ir.Add, facing(h.passing(*c.limit)).hi, step))}
	all = facing(h.fit(facing(all), phi.Type, nil))
	unwrapped := func(t test) *term {
		if t.offset == nil {
			return all.hi
		}
		offset := h.addend(t.offset)
		return h.fit(h.add(facing(all), interval{offset, offset}), phi.Type, nil).hi
	}
	if all = (interval{all.lo.needing(unwrapped(*c.limit)), all.hi.needing(unwrapped(*c.limit))}); !all.known() {
		return interval{}
	}
	here, tests := all, h.tests(phi, at)
	if slices.ContainsFunc(tests, func(t test) bool { return t.fact == c.limit.fact }) {
		here.hi = nil // that test gives less
	}
	for _, t := range tests {
		passing := facing(h.passing(t))
		here = h.meet(here, interval{passing.lo.needing(all.lo, unwrapped(t)), passing.hi.needing(all.lo, unwrapped(t))})
	}
	if start.lo == start.hi && step.hi > 1 && phi != h.index { // the last step may stop short of the limit
		here.hi = h.do(ir.Sub, here.hi, h.do(ir.Rem, h.do(ir.Sub, here.hi, start.lo), step))
	}
	return facing(here)
}

// passing returns the values of a counter that pass a test.
func (h *hoister) passing(t test) interval {
	other, offset := h.bounds(t.other, t.from), h.constant(0)
	if t.offset != nil {
		offset = h.addend(t.offset)
	}
	if t.unsigned {
		other.hi = other.hi.needing(h.clamp(other.lo, notNegative))
	}
	if t.upper {
		return interval{hi: h.do(ir.Sub, other.hi, h.do(ir.Add, offset, h.constant(t.gap)))}
	}
	return interval{lo: h.do(ir.Sub, other.lo, h.do(ir.Sub, offset, h.constant(t.gap)))}
}

// round returns the most rounds that a loop can have finished at a point.
func (h *hoister) round(l *ir.Loop, at point) *term {
	for _, c := range h.counters(l) {
		if c.rises() && !c.subtracts {
			values, start := h.counterBounds(c.phi, at), h.bounds(c.phi.Args[0], h.edge(c.phi, 0))
			return h.do(ir.Div, h.do(ir.Sub, values.hi, start.lo), h.clamp(h.addend(c.step), forward))
		}
	}
	return nil
}
