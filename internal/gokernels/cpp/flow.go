package cpp

import (
	"fmt"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// region writes the blocks of a loop, or with nil those of the function. It is slow inside a loop whose guard has failed.
func (w *writer) region(l *ir.Loop, blocks []*ir.Block, slow bool) {
	own := slices.DeleteFunc(slices.Clone(blocks), func(b *ir.Block) bool {
		return b.Loop != l && (b.Loop.Outer != l || b.Loop.Header != b)
	})
	for i, b := range own {
		if i > 0 {
			w.put("%s:;", w.label(b, l))
		}
		if b.Loop != l {
			w.loop(b.Loop, slow)
			continue
		}
		w.statements(b.Values)
		var next *ir.Block
		if i+1 < len(own) {
			next = own[i+1]
		}
		switch len(b.Succs) {
		case 0:
			w.put("return;")
		case 1:
			w.jump(b, b.Succs[0], next)
		default:
			taken, sign := 0, ""
			if b.Succs[0] == next || l != nil && b.Succs[0] == l.Header {
				taken, sign = 1, "!"
			}
			w.put("if (%s%s) {", sign, w.name(b.Cond))
			w.jump(b, b.Succs[taken], nil)
			w.put("}")
			w.jump(b, b.Succs[1-taken], next)
		}
	}
}

// label names a block in the current copy of a loop. For that loop's header it is where a round ends.
func (w *writer) label(b *ir.Block, in *ir.Loop) string {
	if _, ok := w.labels[b]; !ok {
		w.labels[b] = len(w.labels)
	}
	return fmt.Sprintf("b%d_%d", w.labels[b], w.copies[in])
}

func (w *writer) jump(from, to, next *ir.Block) {
	edge := slices.Index(to.Preds, from)
	for _, v := range to.Values {
		if v.Op == ir.Phi {
			w.assign(w.name(v)+"_next", v.Args[edge])
		}
	}
	in := to.Loop
	if in != nil && !in.Contains(from) {
		in = in.Outer
	}
	if to != next {
		w.put("goto %s;", w.label(to, in))
	}
}

// loop writes a loop twice if it has a guard: without the checks that the guard covers, and with them. Inside the second only
// innermost loops are written twice, so that the text does not double with each level.
func (w *writer) loop(l *ir.Loop, slow bool) {
	more := slices.DeleteFunc(slices.Clone(l.Hoisted), func(check *ir.Value) bool { return w.dropped[check] })
	if len(more) == 0 || slow && len(l.Inner) > 0 {
		w.copyOf(l, slow, false)
		return
	}
	w.put("if (__builtin_expect(%s, 1)) {", w.name(l.Guard))
	for _, check := range more {
		w.dropped[check] = true
	}
	w.copyOf(l, slow, false)
	for _, check := range more {
		delete(w.dropped, check)
	}
	w.put("} else {")
	w.copyOf(l, true, true)
	w.put("}")
}

func (w *writer) copyOf(l *ir.Loop, slow, rare bool) {
	w.counted++
	switch w.copies[l] = w.counted; {
	case l.Unroll && l.Rounds > 0: // with no number, a loop that has a second way out can be copied hundreds of times
		w.put(`_Pragma("unroll %d")`, l.Rounds)
	case l.Unroll:
		w.put(`_Pragma("unroll")`)
	case l.Together > 0:
		w.put(`_Pragma("unroll %d")`, l.Together)
	case rare && !l.IndexesLocal:
		w.put(`_Pragma("unroll 1")`)
	}
	w.put("for (;;) {")
	w.region(l, l.Blocks, slow)
	if w.put("%s:;", w.label(l.Header, l)); l.Spins { // what it waits for may never come, but asking in each round would double its time
		w.put("if (++go_spins %% 32 == 0 && go_has_panicked(report)) go_exit();")
	}
	w.put("}")
}
