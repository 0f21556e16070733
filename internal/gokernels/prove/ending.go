package prove

import (
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// moderate is the numbers that a loop can count through without seeming to hang.
var moderate = span{-1 << 20, 1 << 20}

// ending looks for a reason why a loop ends, whatever other threads do.
type ending struct {
	*prover
	loop   *ir.Loop
	others influence
	asked  map[side]bool
}

// side is the upper or lower side of a value at a point.
type side struct {
	v     *ir.Value
	at    point
	upper bool
}

// runsOut reports whether a loop has a variable that can take only so many steps.
func (p *prover) runsOut(l *ir.Loop, others influence) bool {
	meets := slices.ContainsFunc(l.Blocks, func(b *ir.Block) bool { return slices.ContainsFunc(b.Values, others.meets) })
	if meets && len(exits(l)) > 1 { // its count may be only the last resort of a wait
		return false
	}
	e := ending{p, l, others, map[side]bool{}}
	return slices.ContainsFunc(l.Header.Values, func(phi *ir.Value) bool {
		if phi.Op != ir.Phi || !phi.Type.IsInteger() {
			return false
		}
		for i := 1; i < len(phi.Args); i++ {
			if phi.Args[i] != phi.Args[1] || !e.advances(phi, p.edge(phi, i)) {
				return false
			}
		}
		return true
	})
}

// advances reports whether a variable has come nearer to a bound, at a point where the loop goes round.
func (e ending) advances(phi *ir.Value, at point) bool {
	start, next := phi.Args[0], phi.Args[1]
	if phi.Type.Size < 4 && !next.Exact { // it is moderate, and yet may wrap for ever
		return false
	} else if c, ok := e.counterOf(phi); ok {
		rises, unsigned := c.rises(), phi.Type.Kind == ir.Unsigned
		if e.others.has(c.step, phi.Block) || unsigned && !rises && (c.step.Op != ir.Const || e.spanAt(phi, at).lo < max(c.step.Signed(), -c.step.Signed())) {
			return false
		}
		return (unsigned && rises || e.bounded(start, e.edge(phi, 0), !rises)) && (e.bounded(phi, at, rises) || e.bounded(next, at, rises))
	} else if len(next.Args) != 2 || next.Args[0] != phi {
		return false
	}
	by, notZero := next.Args[1], !e.spanAt(phi, at).has(0)
	for f := range e.known(phi, at) {
		notZero = notZero || f.differ && f.large.Is(0)
	}
	switch least := e.span(by).lo; {
	case next.Op == ir.Mul && least > 1, next.Op == ir.Shl && least > 0:
		return by.Op == ir.Const && e.span(start).lo > 0 && e.bounded(phi, at, true)
	case next.Op == ir.Div && least > 1, next.Op == ir.Shr && least > 0 && (phi.Type.Kind == ir.Unsigned || e.spanAt(phi, at).lo >= 0):
		return notZero
	}
	return next.Op == ir.And && by.Op == ir.Add && by.Args[0] == phi && by.Args[1].Is(phi.Type.Wrap(-1)) && notZero // it drops its lowest bit
}

// bounded reports whether one side of a value is held by a moderate number, or by a variable that others have no say in.
func (e ending) bounded(v *ir.Value, at point, upper bool) bool {
	question := side{bare(v), at, upper}
	if _, asked := e.asked[question]; !asked {
		e.asked[question] = false // nothing follows from itself
		e.asked[question] = e.findBound(bare(v), at, upper)
	}
	return e.asked[question]
}

func (e ending) findBound(v *ir.Value, at point, upper bool) bool {
	s := e.spanAt(v, at)
	if upper && s.hi <= moderate.hi && (v.Type != ir.Uint || s.lo >= 0) || !upper && s.lo >= moderate.lo ||
		v.Op != ir.Const && isInvariant(v, e.loop, 0) && !e.others.has(v, e.loop.Header) {
		return true
	}
	for f := range e.known(v, at) {
		if e.orders(f) && (upper && f.small == v && e.bounded(f.large, at, true) || !upper && f.large == v && e.bounded(f.small, at, false)) {
			return true
		}
	}
	switch {
	case v.Op == ir.Min && upper, v.Op == ir.Max && !upper:
		return e.bounded(v.Args[0], at, upper) || e.bounded(v.Args[1], at, upper)
	case (v.Op == ir.Add || v.Op == ir.Sub) && v.Exact:
		return e.bounded(v.Args[0], at, upper) && e.bounded(v.Args[1], at, upper == (v.Op == ir.Add))
	case v.Op == ir.Convert && upper && v.Args[0].Type.IsInteger():
		return e.notNegative(v.Args[0], at) && e.bounded(v.Args[0], at, true)
	case v.Op == ir.Phi && v.Block != e.loop.Header:
		for i, arg := range v.Args {
			if !e.bounded(arg, e.edge(v, i), upper) {
				return false
			}
		}
		return true
	}
	return false
}
