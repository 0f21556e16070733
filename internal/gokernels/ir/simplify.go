package ir

import "slices"

// Simplify folds constants and branches, shares equal values and drops unused ones, until nothing changes. It leaves f analyzed.
func (f *Func) Simplify() {
	for changed := true; changed; {
		f.Analyze()
		changed = f.foldValues()
		uses := f.DropUnused()
		changed = f.foldBranches(uses) || changed
	}
	f.Analyze()
}

func (f *Func) foldValues() (changed bool) {
	seen := map[key][]*Value{}
	for _, block := range f.Body {
		if block.order > 0 && !slices.ContainsFunc(block.Preds, func(from *Block) bool { return from.order < block.order }) {
			block.Values, changed = nil, true // it has just been cut off
			block.end()
		}
		b, values := Builder{Func: f, Block: block}, block.Values
		block.Values = make([]*Value, 0, len(values))
		for _, v := range values {
			if v.replaced != nil {
				continue
			}
			for i, arg := range v.Args {
				v.Args[i] = arg.Current()
			}
			b.At = v.At
			if v.replaced = b.fold(v); v.replaced == nil {
				v.replaced = share(seen, v)
			}
			if v.replaced != nil || v.Op == Check && v.Args[0].Is(1) || v.Op == Assume && v.Args[0] == v.Args[1] {
				changed = true
				continue
			}
			block.Values = append(block.Values, v)
			if v.Op == Check && v.Args[0].Is(0) {
				changed = changed || len(block.Succs) > 0
				block.end()
				break
			}
		}
	}
	return changed
}

// share returns an earlier value that makes v needless, or else remembers v.
func share(seen map[key][]*Value, v *Value) *Value {
	k := key{op: v.Op, t: v.Type, int: v.Int, size: v.Size, text: v.Text}
	switch {
	case v.Op == Check && v.Args[0].Op != Const:
		k = key{op: Check, args: [3]*Value{v.Args[0]}}
	case v.IsPure() && v.Op != Closure && len(v.Args) <= len(k.args):
		copy(k.args[:], v.Args)
	default:
		return nil
	}
	const recent = 8
	for _, earlier := range seen[k][max(len(seen[k])-recent, 0):] {
		if earlier.Block.Dominates(v.Block) {
			return earlier
		}
	}
	seen[k] = append(seen[k], v)
	return nil
}

// DropUnused returns how many times each remaining value is used, by its ID.
func (f *Func) DropUnused() []int32 {
	uses := make([]int32, f.values)
	var work []*Value
	use := func(v *Value) *Value {
		v = v.Current()
		if uses[v.ID]++; uses[v.ID] == 1 && !v.HasEffect() {
			work = append(work, v)
		}
		return v
	}
	for _, b := range f.Body {
		if b.Cond != nil {
			b.Cond = use(b.Cond)
		}
		for _, v := range b.Values {
			if v.HasEffect() {
				work = append(work, v)
			}
		}
	}
	for _, l := range f.Loops {
		if l.Guard != nil {
			l.Guard = use(l.Guard)
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		for i, arg := range v.Args {
			v.Args[i] = use(arg)
		}
	}
	for _, b := range f.Body {
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return uses[v.ID] == 0 && !v.HasEffect() })
	}
	return uses
}

func (f *Func) foldBranches(uses []int32) (changed bool) {
	for _, b := range f.Body {
		switch {
		case b.Cond == nil:
		case b.Cond.Op == Const:
			b.unlink(int(b.Cond.Int))
			b.Cond, changed = nil, true
		case b.Cond.Op == Not:
			b.Cond, b.Succs[0], b.Succs[1], changed = b.Cond.Args[0], b.Succs[1], b.Succs[0], true
		case b.Cond.Op == Phi && !b.Header && len(b.Values) == 1 && b.Values[0] == b.Cond && uses[b.Cond.ID] == 1:
			changed = thread(b) || changed
		}
	}
	if changed {
		return true // the counts of uses are no longer right
	}
	for _, b := range f.Body {
		for len(b.Succs) == 1 && len(b.Succs[0].Preds) == 1 && b.Succs[0] != b && !slices.ContainsFunc(b.Succs[0].Values, isPhi) {
			next := b.Succs[0]
			b.take(next, next.Values)
			next.Values, next.Preds, next.Succs, next.Cond = nil, nil, nil, nil
		}
	}
	return false
}

func isPhi(v *Value) bool { return v.Op == Phi }

// thread takes a block that only tests a phi, and leads each edge on which that is constant straight to the outcome. That turns the
// result of an inlined yield back into a loop's break.
func thread(b *Block) (changed bool) {
	for i := len(b.Preds) - 1; i >= 0; i-- {
		from, outcome := b.Preds[i], b.Cond.Args[i]
		if outcome.Op != Const || len(from.Succs) != 1 {
			continue
		}
		to := b.Succs[1-outcome.Int]
		for _, v := range to.Values {
			if v.Op == Phi {
				v.Args = append(v.Args, v.Args[slices.Index(to.Preds, b)])
			}
		}
		from.unlink(0)
		from.Link(to)
		changed = true
	}
	return changed
}
