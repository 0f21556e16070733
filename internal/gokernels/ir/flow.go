package ir

import "slices"

// Loop is blocks that can be entered only through the first.
type Loop struct {
	Header *Block
	Blocks []*Block // with those of inner loops
	Outer  *Loop
	Inner  []*Loop

	// Where Guard holds on entry, none of the Hoisted checks can fail.
	Guard   *Value
	Hoisted []*Value
	Unroll  bool // wholly
	Rounds  int  // the most that it has, if that is a small constant, or else 0
	// Together is how many rounds its directive asks to have written as one, or 0.
	Together int
	// IndexesLocal says that a variable stays in registers only if the loop is unrolled.
	IndexesLocal bool
	// Spins says that the loop may never end once another thread has panicked.
	Spins bool
}

// Contains reports whether a block is in the loop. That of a constant is nil, and in none.
func (l *Loop) Contains(b *Block) bool {
	if b != nil {
		for inner := b.Loop; inner != nil; inner = inner.Outer {
			if inner == l {
				return true
			}
		}
	}
	return false
}

// Has reports whether the loop has an instruction of an operation.
func (l *Loop) Has(op Op) bool {
	return slices.ContainsFunc(l.Blocks, func(b *Block) bool {
		return slices.ContainsFunc(b.Values, func(v *Value) bool { return v.Op == op })
	})
}

// Dominates reports whether every path to another block passes through b.
func (b *Block) Dominates(other *Block) bool { return b.first <= other.first && other.first <= b.last }

// unlink removes the edge to a successor.
func (b *Block) unlink(successor int) {
	to := b.Succs[successor]
	i := slices.Index(to.Preds, b)
	b.Succs, to.Preds = slices.Delete(b.Succs, successor, successor+1), slices.Delete(to.Preds, i, i+1)
	for _, v := range to.Values {
		if v.Op == Phi {
			v.Args = slices.Delete(v.Args, i, i+1)
		}
	}
}

// end removes a block's ways out.
func (b *Block) end() {
	for b.Cond = nil; len(b.Succs) > 0; {
		b.unlink(0)
	}
}

// Split moves the values of a block from an index on, and its way out, to a new block.
func (f *Func) Split(b *Block, at int) *Block {
	rest := f.NewBlock()
	rest.take(b, b.Values[at:])
	b.Values, b.Succs, b.Cond = slices.Clip(b.Values[:at]), nil, nil
	return rest
}

// take appends values of another block, and takes over its way out.
func (b *Block) take(from *Block, values []*Value) {
	for _, v := range values {
		v.Block = b
	}
	b.Values, b.Succs, b.Cond = append(b.Values, values...), from.Succs, from.Cond
	b.Unroll = max(b.Unroll, from.Unroll)
	for _, to := range b.Succs {
		to.Preds[slices.Index(to.Preds, from)] = b
	}
}

// Analyze drops the blocks that cannot be reached, puts each of the others after those that lead forward to it, and finds
// dominators and loops.
func (f *Func) Analyze() {
	for _, b := range f.Body {
		b.order, b.Dominator, b.Dominated, b.Loop = -1, nil, nil, nil
	}
	var order []*Block
	var visit func(*Block)
	visit = func(b *Block) {
		b.order = 0
		for _, to := range slices.Backward(b.Succs) {
			if to.order < 0 {
				visit(to)
			}
		}
		order = append(order, b)
	}
	visit(f.Body[0])
	for _, b := range f.Body {
		if b.order < 0 {
			b.end()
		}
	}
	slices.Reverse(order)
	f.Body = order
	for i, b := range order {
		b.order = i
	}
	f.findDominators()
	f.findLoops()
}

// findDominators needs one pass, as every loop has one entry.
func (f *Func) findDominators() {
	for _, b := range f.Body[1:] {
		for _, from := range b.Preds {
			if from.order >= b.order {
				continue
			}
			for b.Dominator != nil && b.Dominator != from {
				if from.order > b.Dominator.order {
					from = from.Dominator
				} else {
					b.Dominator = b.Dominator.Dominator
				}
			}
			b.Dominator = from
		}
		b.Dominator.Dominated = append(b.Dominator.Dominated, b)
	}
	count := 0
	var number func(*Block)
	number = func(b *Block) {
		count++
		b.first = count
		for _, inner := range b.Dominated {
			number(inner)
		}
		b.last = count
	}
	number(f.Body[0])
}

func (f *Func) findLoops() {
	f.Loops = nil
	for _, header := range f.Body {
		work := slices.DeleteFunc(slices.Clone(header.Preds), func(from *Block) bool { return !header.Dominates(from) })
		if len(work) == 0 {
			continue
		}
		l := &Loop{Header: header, Outer: header.Loop, Blocks: []*Block{header}}
		if f.Loops = append(f.Loops, l); l.Outer != nil {
			l.Outer.Inner = append(l.Outer.Inner, l)
		}
		header.Loop = l
		for len(work) > 0 {
			b := work[len(work)-1]
			if work = work[:len(work)-1]; b.Loop != l {
				b.Loop, l.Blocks, work = l, append(l.Blocks, b), append(work, b.Preds...)
			}
		}
		slices.SortFunc(l.Blocks, func(a, b *Block) int { return a.order - b.order })
	}
}

// AddPreheaders gives each loop one block that leads into it and nowhere else, which is then its header's dominator.
func (f *Func) AddPreheaders() {
	for _, l := range f.Loops {
		header, before := l.Header, f.NewBlock()
		var inside []*Block
		for _, v := range header.Values {
			if v.Op != Phi {
				continue
			}
			entry := f.New(Value{Op: Phi, Type: v.Type, Block: before, At: v.At})
			var around []*Value
			for i, arg := range v.Args {
				if l.Contains(header.Preds[i]) {
					around = append(around, arg)
				} else {
					entry.Args = append(entry.Args, arg)
				}
			}
			if only := entry.onlyArgument(); only != nil {
				entry = only
			} else {
				before.Values = append(before.Values, entry)
			}
			v.Args = append([]*Value{entry}, around...)
		}
		for _, from := range header.Preds {
			if l.Contains(from) {
				inside = append(inside, from)
			} else {
				from.Succs[slices.Index(from.Succs, header)], before.Preds = before, append(before.Preds, from)
			}
		}
		before.Succs, before.Loop, header.Preds = []*Block{header}, l.Outer, append([]*Block{before}, inside...)
	}
	f.Analyze()
}
