// Package prove makes Go's checks cheap. A kernel goes in, and comes out without those that cannot fail, and with a guard for each
// loop: a condition, tested once before it, under which more of them cannot. Where the guard fails the loop runs with all its
// checks, so a panic comes after the same stores either way.
package prove

import (
	"math"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// Checks proves and hoists, and returns the checks that still run in every round of a loop.
// It must be the last to change the function's blocks.
func Checks(f *ir.Func) (remaining []*ir.Value) {
	for range 3 { // a branch that goes can tell more about a loop's variables
		if !analyze(f).decide() {
			break
		}
		f.Simplify()
	}
	f.AddPreheaders()
	for _, b := range f.Body {
		gather(b)
	}
	uses, p := f.DropUnused(), analyze(f)
	p.markExact()
	others := findInfluence(f, uses)
	for _, l := range f.Loops {
		l.Spins = others.loops[l] && !p.runsOut(l, others)
	}
	for _, l := range slices.Backward(f.Loops) {
		p.plan(l)
	}
	f.DropUnused()
	for _, b := range f.Body {
		for _, v := range b.Values {
			if v.Op == ir.Check && b.Loop != nil && !slices.Contains(b.Loop.Hoisted, v) {
				remaining = append(remaining, v)
			}
		}
	}
	return remaining
}

// decide makes constants of the checks and branches whose outcome is known.
func (p *prover) decide() (changed bool) {
	for _, b := range p.Body {
		for _, v := range b.Values {
			if v.Op == ir.Check && p.holds(v.Args[0], true, p.points[v.ID]) {
				v.Args[0], changed = p.Bool(true), true
			}
		}
		for _, outcome := range []bool{true, false} {
			if b.Cond != nil && p.holds(b.Cond, outcome, p.ends[b]) {
				b.Cond, changed = p.Bool(outcome), true
			}
		}
	}
	return changed
}

func (p *prover) markExact() {
	for _, b := range p.Body {
		for _, v := range b.Values {
			if v.Compares() && v.Args[0].Type.IsInteger() && v.Args[0].Type.Size == 8 {
				v.Narrow = forComparison(p.spanAt(v.Args[0], p.points[v.ID]).join(p.spanAt(v.Args[1], p.points[v.ID])), v)
			}
			if !v.IsPure() || !v.Type.IsInteger() {
				continue
			}
			if _, v.Exact = p.evaluate(v); v.Op == ir.Div || v.Op == ir.Rem {
				v.Narrow = narrowest(p.spanAt(v.Args[0], p.points[v.ID]).join(p.spanAt(v.Args[1], p.points[v.ID])))
			} else if v.Op == ir.Shr && p.spanAt(v.Args[0], p.points[v.ID]).lo >= 0 {
				v.Narrow = ir.Uint
			}
		}
	}
}

// forComparison returns a type of 32 bits in which operands compare the same, since NVRTC keeps to two instructions for 64.
// A loop's own test is left alone, or NVRTC could not count its rounds.
func forComparison(operands span, v *ir.Value) ir.Type {
	if l := v.Block.Loop; l != nil && v.Block.Cond == v && (!l.Contains(v.Block.Succs[0]) || !l.Contains(v.Block.Succs[1])) {
		return ir.Type{}
	} else if operands.within(spanOf(ir.Uint32)) {
		return ir.Uint32
	}
	return ir.Type{}
}

func narrowest(operands span) ir.Type {
	if operands.within(spanOf(ir.Uint32)) {
		return ir.Uint32
	} else if operands.lo >= 0 {
		return ir.Uint
	}
	return ir.Type{}
}

// How far a loop is unrolled unasked.
const (
	maxRounds     = 64
	maxOperations = 8_000
)

// plan decides how to write a loop, after those inside it.
func (p *prover) plan(l *ir.Loop) {
	for _, b := range l.Blocks {
		if b.Loop == l {
			l.Together = max(l.Together, b.Unroll)
		}
		for _, v := range b.Values {
			l.IndexesLocal = l.IndexesLocal || (v.Op == ir.Element || v.Op == ir.Advance) && v.Root().Op == ir.Local && l.Contains(v.Args[1].Block)
		}
	}
	l.Rounds = p.rounds(l)
	marked, collective := l.Together > 0, l.Has(ir.Collective)
	l.Unroll = l.Together == math.MaxInt || !marked && (l.IndexesLocal || collective) && l.Rounds > 0 && l.Rounds*p.size(l) <= maxOperations
	// Threads that took different copies of a loop would not meet at its barriers.
	if !marked && !collective {
		p.hoist(l)
	}
}

// size counts the operations of one round of a loop, once those inside it are unrolled.
func (p *prover) size(l *ir.Loop) (operations int) {
	for _, b := range l.Blocks {
		if b.Loop == l {
			operations += len(b.Values)
		}
	}
	for _, inner := range l.Inner {
		times := 1
		if inner.Unroll {
			times = max(inner.Rounds, 1)
		}
		operations += times * p.size(inner)
	}
	return operations
}

// rounds returns about how many a loop has, if that is a small constant, or else 0.
func (p *prover) rounds(l *ir.Loop) int {
	for _, c := range p.counters(l) {
		if start, limit := c.phi.Args[0], c.limit.other; start.Op == ir.Const && limit.Op == ir.Const && c.step.Op == ir.Const {
			distance, ok := exactly(ir.Sub, limit.Int, start.Int)
			if n := distance / c.step.Signed(); ok && n >= 0 && n <= maxRounds {
				return int(n) + 1
			}
		}
	}
	return 0
}
