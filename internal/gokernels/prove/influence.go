package prove

import (
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// influence is what other threads have a say in. Once one of them has panicked, that may be garbage, or never change.
type influence struct {
	values map[*ir.Value]bool
	loops  map[*ir.Loop]bool // whether they end
	uses   []int32
}

// findInfluence needs loops that have preheaders. Memory is taken to hold what others wrote from the thread's first meeting on,
// as to read that any sooner is a data race.
func findInfluence(f *ir.Func, uses []int32) influence {
	in, met := influence{map[*ir.Value]bool{}, map[*ir.Loop]bool{}, uses}, map[*ir.Block]bool{}
	for before := -1; before != len(in.values)+len(in.loops)+len(met); {
		before = len(in.values) + len(in.loops) + len(met)
		for _, b := range f.Body {
			after := slices.ContainsFunc(b.Preds, func(from *ir.Block) bool { return met[from] })
			for _, v := range b.Values {
				if after = after || in.meets(v); after && !in.values[v] && in.reaches(v) {
					in.values[v] = true
				}
			}
			if after {
				met[b] = true
			}
		}
		for _, l := range f.Loops {
			if ways := exits(l); len(ways) == 0 && met[l.Header] || slices.ContainsFunc(ways, func(b *ir.Block) bool { return in.decides(l, b) }) {
				in.loops[l] = true
			}
		}
	}
	return in
}

// meets reports whether an instruction may learn of other threads, or make their writes visible.
func (in influence) meets(v *ir.Value) bool {
	return v.Op == ir.Collective || v.Op == ir.Effect || v.Op == ir.Atomic && in.uses[v.ID] > 0
}

// has reports whether others have a say in a value as a block sees it. They have in all that comes out of a loop which they end.
func (in influence) has(v *ir.Value, at *ir.Block) bool {
	if v == nil || v.Block == nil {
		return false
	}
	for l := v.Block.Loop; l != nil && !l.Contains(at); l = l.Outer {
		if in.loops[l] {
			return true
		}
	}
	return in.values[v]
}

// reaches is for a value that comes after a meeting.
func (in influence) reaches(v *ir.Value) bool {
	switch b := v.Block; {
	case in.meets(v), slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return in.has(arg, b) }):
		return true
	case v.Op == ir.Phi && isHeader(b):
		return slices.ContainsFunc(v.Args[1:], func(arg *ir.Value) bool { return arg != v.Args[1] }) && in.steers(b, b.Preds[1:])
	case v.Op == ir.Phi:
		return in.steers(b.Dominator, b.Preds)
	}
	return v.Op == ir.Load && v.Args[0].Root().Op != ir.Table
}

// steers reports whether others have a say in a branch on the way from a block to some that it dominates.
func (in influence) steers(from *ir.Block, to []*ir.Block) bool {
	seen := map[*ir.Block]bool{}
	var visit func(*ir.Block) bool
	visit = func(b *ir.Block) bool {
		if seen[b] {
			return false
		}
		seen[b] = true
		return in.has(b.Cond, b) || b != from && slices.ContainsFunc(b.Preds, visit)
	}
	return slices.ContainsFunc(to, visit)
}

// decides reports whether others have a say in a loop's exit, or in whether a round comes to it.
func (in influence) decides(l *ir.Loop, exit *ir.Block) bool {
	skipped := slices.ContainsFunc(l.Header.Preds[1:], func(last *ir.Block) bool { return !exit.Dominates(last) })
	return in.has(exit.Cond, exit) || skipped && in.steers(l.Header, exit.Preds)
}

// exits returns the blocks that can leave a loop, other than for a certain panic.
func exits(l *ir.Loop) []*ir.Block {
	return slices.DeleteFunc(slices.Clone(l.Blocks), func(b *ir.Block) bool {
		return !slices.ContainsFunc(b.Succs, func(to *ir.Block) bool {
			return !l.Contains(to) && !slices.ContainsFunc(to.Values, func(v *ir.Value) bool { return v.Op == ir.Check && v.Args[0].Is(0) })
		})
	})
}
