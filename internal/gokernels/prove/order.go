package prove

import (
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// holds reports whether a condition is sure to have an outcome at a point.
func (p *prover) holds(cond *ir.Value, outcome bool, at point) bool {
	if cond.Op == ir.Not {
		return p.holds(cond.Args[0], !outcome, at)
	} else if !cond.Compares() {
		return false
	}
	a, b := bare(cond.Args[0]), bare(cond.Args[1])
	if cond.Op == ir.Eq && !outcome {
		for f := range p.known(a, at) {
			if f.differ && f.small == a && f.large == b {
				return true
			}
		}
	}
	if !a.Type.IsInteger() {
		return false
	} else if cond.Op == ir.Eq {
		return outcome && p.atMost(a, 0, b, at) && p.atMost(b, 0, a, at) || !outcome && (p.atMost(a, 1, b, at) || p.atMost(b, 1, a, at))
	}
	var gap int64
	if strict := cond.Op == ir.Lt || cond.Op == ir.Below; strict == outcome {
		gap = 1
	}
	if !outcome {
		a, b = b, a
	}
	if cond.Op == ir.Below || cond.Op == ir.AtMost {
		for f := range p.known(a, at) {
			if f.unsigned && f.small == a && f.large == b && f.gap >= gap {
				return true
			}
		}
		if !p.notNegative(a, at) {
			return false
		}
	}
	return p.atMost(a, gap, b, at)
}

func (p *prover) notNegative(v *ir.Value, at point) bool {
	return p.atMost(p.Const(ir.Int, 0), 0, v, at)
}

// atMost reports whether a + gap <= b at a point, as numbers that do not wrap.
func (p *prover) atMost(a *ir.Value, gap int64, b *ir.Value, at point) bool {
	s := search{prover: p, steps: 100}
	return s.atMost(claim{a, b, gap}, at, 0)
}

type claim struct {
	a, b *ir.Value
	gap  int64
}

// search looks for a chain of reasons for a claim, for a limited number of steps.
type search struct {
	*prover
	steps   int
	assumed []claim // of loops' variables, by induction
}

func (s *search) atMost(c claim, at point, depth int) bool {
	const maxDepth, maxGap = 6, 1 << 60
	if s.steps--; s.steps < 0 || depth > maxDepth || c.gap > maxGap || c.gap < -maxGap {
		return false
	}
	as, bs := s.spanAt(c.a, at), s.spanAt(c.b, at)
	if top, ok := exactly(ir.Add, as.hi, c.gap); ok && top <= bs.lo {
		return true
	} else if least, ok := exactly(ir.Add, as.lo, c.gap); ok && least > bs.hi {
		return false
	}
	c.a, c.b = s.unconverted(c.a, at), s.unconverted(c.b, at)
	if c.a == c.b {
		return c.gap <= 0
	}
	if slices.ContainsFunc(s.assumed, func(h claim) bool { return h.a == c.a && h.b == c.b && h.gap >= c.gap }) {
		return true
	}
	var through []claim
	for f := range s.known(c.a, at) {
		if f.small == c.a && s.orders(f) {
			if f.large == c.b && f.gap >= c.gap {
				return true
			}
			through = append(through, claim{f.large, c.b, c.gap - f.gap})
		}
	}
	for f := range s.known(c.b, at) {
		if f.large == c.b && s.orders(f) && f.small.Op != ir.Const && c.a.Op != ir.Const {
			through = append(through, claim{c.a, f.small, c.gap - f.gap})
		}
	}
	follows := func(c claim) bool { return s.atMost(c, at, depth+1) }
	return s.byEdges(c, depth) || s.bySmall(c, at, follows) || s.byLarge(c, at, follows) || slices.ContainsFunc(through, follows)
}

// unconverted also removes the conversions that leave a value as it is at a point.
func (s *search) unconverted(v *ir.Value, at point) *ir.Value {
	for v = bare(v); v.Op == ir.Convert && v.Args[0].Type.IsInteger() && s.spanAt(v.Args[0], at).within(spanOf(v.Type)); {
		v = bare(v.Args[0])
	}
	return v
}

func (s *search) isExact(v *ir.Value) bool {
	_, exact := s.evaluate(v)
	return exact
}

// bySmall tries the operands of a claim's left side.
func (s *search) bySmall(c claim, at point, follows func(claim) bool) bool {
	if c.a.Op < ir.Add || c.a.Op > ir.Max {
		return false
	}
	x, y := c.a.Args[0], c.a.Args[1]
	xs, ys := s.spanAt(x, at), s.spanAt(y, at)
	with := func(v *ir.Value, more int64) bool {
		gap, ok := exactly(ir.Add, c.gap, more)
		return ok && follows(claim{v, c.b, gap})
	}
	switch ordered := c.a.Type != ir.Uint || xs.lo >= 0 && ys.lo >= 0; c.a.Op {
	case ir.Add:
		return s.isExact(c.a) && (with(x, ys.hi) || y.Op != ir.Const && with(y, xs.hi))
	case ir.Sub:
		return s.isExact(c.a) && ys.lo > everything.lo && with(x, -ys.lo)
	case ir.Min:
		return (ordered || xs.lo >= 0) && with(x, 0) || (ordered || ys.lo >= 0) && with(y, 0)
	case ir.Max:
		return ordered && with(x, 0) && with(y, 0)
	case ir.Rem:
		return ys.lo >= 0 && with(y, -1) || xs.lo >= 0 && with(x, 0)
	case ir.And:
		return ys.lo >= 0 && with(y, 0) || xs.lo >= 0 && with(x, 0)
	case ir.Div, ir.Shr:
		return xs.lo >= 0 && ys.lo >= 0 && with(x, 0)
	}
	return false
}

// byLarge tries those of its right side.
func (s *search) byLarge(c claim, at point, follows func(claim) bool) bool {
	if c.b.Op < ir.Add || c.b.Op > ir.Max {
		return false
	}
	x, y := c.b.Args[0], c.b.Args[1]
	xs, ys := s.spanAt(x, at), s.spanAt(y, at)
	with := func(v *ir.Value, less int64) bool {
		gap, ok := exactly(ir.Sub, c.gap, less)
		return ok && follows(claim{c.a, v, gap})
	}
	switch ordered := c.b.Type != ir.Uint || xs.lo >= 0 && ys.lo >= 0; c.b.Op {
	case ir.Add:
		return s.isExact(c.b) && (with(x, ys.lo) || y.Op != ir.Const && with(y, xs.lo))
	case ir.Sub:
		gap, ok := exactly(ir.Add, c.gap, c.a.Int)
		return c.a.Op == ir.Const && ok && s.isExact(c.b) && follows(claim{y, x, gap})
	case ir.Min:
		return ordered && with(x, 0) && with(y, 0)
	case ir.Max:
		return ordered && (with(x, 0) || with(y, 0))
	}
	return false
}

// byEdges shows a claim about a phi for each of its arguments. The other side must be older, so that it is the same on each edge.
func (s *search) byEdges(c claim, depth int) bool {
	phi, other := c.a, c.b
	if phi.Op != ir.Phi || other.Block != nil && (other.Block == phi.Block || !other.Block.Dominates(phi.Block)) {
		return false
	}
	outer := s.assumed
	defer func() { s.assumed = outer }()
	for i, arg := range phi.Args {
		if s.assumed = outer; isHeader(phi.Block) && phi.Block.Loop.Contains(phi.Block.Preds[i]) {
			s.assumed = append(slices.Clip(outer), c)
		}
		if !s.atMost(claim{arg, other, c.gap}, s.edge(phi, i), depth+1) {
			return false
		}
	}
	return true
}
