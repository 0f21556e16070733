// Package escape follows where addresses can go. A kernel goes in, and out come the places where one could outlive its variable
// or change a constant. It also tells copies and atomics what memory they cannot be on.
//
// Once all is inlined, a variable has one place for the whole thread. That is wrong only in a loop, where Go gives each round
// a new variable, so an address must not leave its round.
package escape

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

type analysis struct {
	// targets has the memory that each value may point into, by its Local, Table, Shared, Contents or Param. For an Array it is
	// that which its elements may.
	targets map[*ir.Value][]*ir.Value
	// contents has the same for what is stored in each.
	contents map[*ir.Value][]*ir.Value
	changed  bool
	problems []ir.Problem
	reported map[*ir.Value]bool
}

// Check needs a function that is analyzed.
func Check(f *ir.Func) []ir.Problem {
	a := &analysis{targets: map[*ir.Value][]*ir.Value{}, contents: map[*ir.Value][]*ir.Value{}, changed: true, reported: map[*ir.Value]bool{}}
	each := func(visit func(*ir.Value)) {
		for _, b := range f.Body {
			for _, v := range b.Values {
				visit(v)
			}
		}
	}
	for a.changed {
		a.changed = false
		each(a.flow)
	}
	each(a.judge)
	return a.problems
}

func (a *analysis) of(v *ir.Value) []*ir.Value {
	if v.Type.Kind == ir.Pointer && (v.Op == ir.Local || v.Op == ir.Table || v.Op == ir.Shared || v.Op == ir.Contents || v.Op == ir.Param) {
		return []*ir.Value{v}
	}
	return a.targets[v]
}

func (a *analysis) add(sets map[*ir.Value][]*ir.Value, key *ir.Value, more []*ir.Value) {
	for _, target := range more {
		if !slices.Contains(sets[key], target) {
			sets[key], a.changed = append(sets[key], target), true
		}
	}
}

// stored returns what the memory at an address may point into.
func (a *analysis) stored(address *ir.Value) (all []*ir.Value) {
	for _, memory := range a.of(address) {
		all = append(all, a.contents[memory]...)
	}
	return all
}

// written returns what an instruction writes to memory.
func (a *analysis) written(v *ir.Value) []*ir.Value {
	if v.Op == ir.Move {
		return a.stored(v.Args[1])
	}
	return a.of(v.Args[1])
}

func (a *analysis) flow(v *ir.Value) {
	switch v.Op {
	case ir.Field, ir.Element, ir.Advance, ir.Recast, ir.Phi, ir.Select:
		for _, arg := range v.Args {
			a.add(a.targets, v, a.of(arg))
		}
	case ir.Contents:
		a.add(a.contents, v, a.of(v.Args[0]))
	case ir.Load:
		if v.Type.Kind == ir.Pointer || v.Type.Kind == ir.Array {
			a.add(a.targets, v, a.stored(v.Args[0]))
		}
	case ir.Store, ir.Move:
		for _, memory := range a.of(v.Args[0]) {
			if memory.Op == ir.Local { // the types of all others hold no pointers
				a.add(a.contents, memory, a.written(v))
			}
		}
	}
}

func (a *analysis) judge(v *ir.Value) {
	if v.Op == ir.Phi {
		a.confine(a.of(v), func(local *ir.Value, round *ir.Loop) bool {
			return local.Carried || round != nil && (v.Block == round.Header || !round.Contains(v.Block))
		})
	}
	if v.Op != ir.Store && v.Op != ir.Move && v.Op != ir.Clear && v.Op != ir.Atomic {
		return
	}
	targets := a.of(v.Args[0])
	for _, memory := range targets {
		if memory.Op == ir.Table && (v.Op != ir.Atomic || v.Text != "Load") {
			a.problems = append(a.problems, ir.Problem{At: v.At, Message: fmt.Sprintf(
				"this may change the variable %s, which a kernel can only read; pass a slice to the kernel", memory.Name)})
		}
		if memory.Op == ir.Local && (v.Op == ir.Store || v.Op == ir.Move) {
			a.confine(a.written(v), func(local *ir.Value, round *ir.Loop) bool {
				return local.Carried || round != nil && !round.Contains(memory.Block)
			})
		}
	}
	switch v.Op {
	case ir.Atomic:
		v.Exact = !slices.ContainsFunc(targets, func(memory *ir.Value) bool { return memory.Op == ir.Local })
	case ir.Move:
		v.Exact = !slices.ContainsFunc(a.of(v.Args[1]), func(from *ir.Value) bool {
			return slices.ContainsFunc(targets, func(to *ir.Value) bool { return to == from || to.Op == ir.Param && from.Op == ir.Param })
		})
	}
}

// confine reports those of some variables whose address outlives their round.
func (a *analysis) confine(variables []*ir.Value, outlives func(local *ir.Value, round *ir.Loop) bool) {
	for _, local := range variables {
		if local.Op != ir.Local || a.reported[local] || !outlives(local, local.Block.Loop) {
			continue
		}
		name := "a variable that is made here"
		if token.IsIdentifier(local.Name) && !slices.Contains([]string{"new", "complit", "slicelit", "varargs"}, local.Name) {
			name = local.Name
		}
		a.reported[local], a.problems = true, append(a.problems, ir.Problem{At: local.At, Message: fmt.Sprintf(
			"a pointer, slice or closure may keep %s past its round of the loop, and a kernel has no heap; declare it before the loop, or keep its value", name)})
	}
}
