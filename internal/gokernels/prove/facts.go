package prove

import (
	"iter"
	"math"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// point is a place in a walk of the dominator tree, in which all that a place dominates follows it without a gap.
type point int

// fact is that small + gap <= large, or that the two differ, from one point to another.
type fact struct {
	small, large *ir.Value
	gap          int64
	unsigned     bool
	differ       bool
	tested       bool // by a branch, and not by a check
	from, to     point
}

// prover is what is known of a function's integers.
type prover struct {
	*ir.Func
	spans  []span  // by ID, wherever the value is used
	points []point // by ID
	ends   map[*ir.Block]point
	edges  map[[2]*ir.Block]point
	facts  map[*ir.Value][]*fact
	sums   map[*ir.Value][]*ir.Value // that each phi is an operand of
	next   point
}

func analyze(f *ir.Func) *prover {
	p := &prover{
		Func: f, spans: make([]span, f.Count()), points: make([]point, f.Count()),
		ends: map[*ir.Block]point{}, edges: map[[2]*ir.Block]point{}, facts: map[*ir.Value][]*fact{}, sums: map[*ir.Value][]*ir.Value{},
	}
	p.walk(f.Body[0])
	for pass := 0; p.findSpans(pass) || pass == 0; {
		pass++
	}
	return p
}

func (p *prover) tick() point {
	p.next++
	return p.next
}

func (p *prover) walk(b *ir.Block) {
	var open []*fact
	if len(b.Preds) == 1 {
		open = p.enter(b.Preds[0], b)
	}
	for _, v := range b.Values {
		if p.points[v.ID] = p.tick(); v.Op == ir.Check {
			open = append(open, p.learn(v.Args[0], true, fact{from: p.tick()})...)
		}
		for _, arg := range v.Args {
			if v.Op == ir.Add && arg.Op == ir.Phi {
				p.sums[arg] = append(p.sums[arg], v)
			}
		}
	}
	p.ends[b] = p.tick()
	for _, to := range b.Succs {
		if len(to.Preds) > 1 {
			p.close(p.enter(b, to))
		}
	}
	for _, inner := range b.Dominated {
		p.walk(inner)
	}
	p.close(open)
}

func (p *prover) enter(from, to *ir.Block) []*fact {
	at := p.tick()
	if p.edges[[2]*ir.Block{from, to}] = at; from.Cond == nil {
		return nil
	}
	return p.learn(from.Cond, from.Succs[0] == to, fact{from: at, tested: true})
}

func (p *prover) close(facts []*fact) {
	for _, f := range facts {
		f.to = p.next
	}
}

// edge returns the point at which a phi takes an argument.
func (p *prover) edge(phi *ir.Value, i int) point {
	return p.edges[[2]*ir.Block{phi.Block.Preds[i], phi.Block}]
}

// learn records what follows from a condition's outcome.
func (p *prover) learn(cond *ir.Value, holds bool, f fact) []*fact {
	if cond.Op == ir.Not {
		return p.learn(cond.Args[0], !holds, f)
	} else if !cond.Compares() {
		return nil
	}
	if t := cond.Args[0].Type; !t.IsInteger() && (t.Kind != ir.Pointer || cond.Op != ir.Eq) {
		return nil
	}
	f.small, f.large, f.unsigned = bare(cond.Args[0]), bare(cond.Args[1]), cond.Op == ir.Below || cond.Op == ir.AtMost
	if strict := cond.Op == ir.Lt || cond.Op == ir.Below; cond.Op != ir.Eq && strict == holds {
		f.gap = 1
	}
	reverse := f
	reverse.small, reverse.large = f.large, f.small
	found := []*fact{&f}
	switch {
	case cond.Op == ir.Eq && holds:
		found = append(found, &reverse)
	case cond.Op == ir.Eq:
		f.differ = true
	case !holds:
		found[0] = &reverse
	}
	for i := 0; i < len(found); i++ {
		f := found[i]
		if f.large.Op == ir.Min && f.large.Type.Kind == ir.Signed && !f.differ && !f.unsigned && len(found) < 8 {
			for _, arg := range f.large.Args {
				each := *f
				each.large, each.tested = bare(arg), false
				found = append(found, &each)
			}
		}
		for _, v := range []*ir.Value{f.small, f.large} {
			if v.Op != ir.Const {
				p.facts[v] = append(p.facts[v], f)
			}
		}
	}
	return found
}

// bare returns a value without the conversions that cannot change its span.
func bare(v *ir.Value) *ir.Value {
	for v.Op == ir.Convert && v.Type.IsInteger() && v.Args[0].Type.IsInteger() && spanOf(v.Args[0].Type).within(spanOf(v.Type)) {
		v = v.Args[0]
	}
	return v
}

// known yields the facts about a bare value that hold at a point, the nearest first. Of very many it skips the middle ones.
func (p *prover) known(v *ir.Value, at point) iter.Seq[*fact] {
	const nearest, first = 64, 16
	return func(yield func(*fact) bool) {
		facts := p.facts[v]
		n, _ := slices.BinarySearchFunc(facts, at+1, func(f *fact, at point) int { return int(f.from - at) })
		for i := n - 1; i >= 0; i-- {
			if i < n-nearest {
				i = min(i, first)
			}
			if at <= facts[i].to && !yield(facts[i]) {
				return
			}
		}
	}
}

// orders reports whether a fact says small + gap <= large of signed numbers.
func (p *prover) orders(f *fact) bool { return !f.differ && (!f.unsigned || p.span(f.large).lo >= 0) }

// span returns what a value can be anywhere.
func (p *prover) span(v *ir.Value) span {
	switch {
	case !v.Type.IsInteger():
		return everything
	case v.Op == ir.Const:
		return span{v.Int, v.Int}
	case v.Block != nil:
		return p.spans[v.ID]
	case v.Size != 0:
		return span{v.Int, v.Size}
	}
	return spanOf(v.Type)
}

func (p *prover) spanAt(v *ir.Value, at point) span {
	if !v.Type.IsInteger() {
		return everything
	}
	return p.narrow(p.span(v).meet(p.span(bare(v))), bare(v), at)
}

// narrow cuts a span down by the facts about a value.
func (p *prover) narrow(s span, v *ir.Value, at point) span {
	var excluded []int64
	for f := range p.known(v, at) {
		if f.differ && f.large.Op == ir.Const {
			excluded = append(excluded, f.large.Int)
		}
		if !p.orders(f) {
			continue
		}
		least := p.span(f.small).lo
		if f.unsigned {
			least = max(least, 0)
		}
		if f.small == v {
			s = s.meet(span{least, max(p.span(f.large).hi, math.MinInt64+f.gap) - f.gap})
		} else {
			s = s.meet(span{min(least, math.MaxInt64-f.gap) + f.gap, math.MaxInt64})
		}
	}
	if s.lo < s.hi && slices.Contains(excluded, s.lo) {
		s.lo++
	}
	if s.lo < s.hi && slices.Contains(excluded, s.hi) {
		s.hi--
	}
	return s
}

// findSpans makes one pass, and reports whether that of a loop's variable grew. The first ignores the edges that lead back.
func (p *prover) findSpans(pass int) (grew bool) {
	for _, b := range p.Body {
		for _, v := range b.Values {
			switch {
			case !v.Type.IsInteger():
			case v.Op == ir.Phi:
				s := p.phiSpan(v, pass)
				grew = grew || isHeader(b) && s != p.spans[v.ID]
				p.spans[v.ID] = s
			case v.IsPure():
				p.spans[v.ID], _ = p.evaluate(v)
			default:
				p.spans[v.ID] = spanOf(v.Type)
			}
		}
	}
	return grew
}

func isHeader(b *ir.Block) bool { return b.Loop != nil && b.Loop.Header == b }

// evaluate applies [transfer] to a value where it stands.
func (p *prover) evaluate(v *ir.Value) (span, bool) {
	at := p.points[v.ID]
	s, exact := transfer(v, p.spanAt(v.Args[0], at), p.spanAt(v.Args[len(v.Args)-1], at))
	if v.Op == ir.Sub && exact { // as the length of a slice
		for f := range p.known(bare(v.Args[1]), at) {
			if f.small == bare(v.Args[1]) && f.large == bare(v.Args[0]) && p.orders(f) {
				s = s.meet(span{f.gap, math.MaxInt64})
			}
		}
	}
	return s, exact
}

// patience is how many passes a loop's variable may grow in, before it is taken to be anything.
const patience = 10

func (p *prover) phiSpan(v *ir.Value, pass int) span {
	s, header, all := span{math.MaxInt64, math.MinInt64}, isHeader(v.Block), spanOf(v.Type)
	if header && pass > 0 {
		s = p.spans[v.ID]
	}
	for i, arg := range v.Args {
		back := header && v.Block.Loop.Contains(v.Block.Preds[i])
		if back && pass == 0 {
			continue
		}
		more := p.spanAt(arg, p.edge(v, i))
		if back && !more.within(s) { // it grows at once to what the loop's test allows, but stops at zero on the way
			if pass > patience {
				return all
			}
			limit := p.narrow(all, bare(arg), p.edge(v, i))
			if more.hi > s.hi {
				more.hi = max(more.hi, limit.hi)
			}
			if more.lo < s.lo && more.lo >= 0 {
				more.lo = min(more.lo, max(limit.lo, 0))
			} else if more.lo < s.lo {
				more.lo = min(more.lo, limit.lo)
			}
		}
		s = s.join(more)
	}
	if !s.within(all) {
		return all
	}
	return s
}
