package lower

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// go/ssa keeps a variable in memory once a closure captures it, and the body of every loop over Thread.Each is a closure. A constant
// must still be known there as it is read, to be a format or to rule out a branch that would be refused.

// noteConstant remembers what a store gives a variable, if that is constant and the variable never has another value.
func (f *frame) noteConstant(store *ssa.Store, values parts) {
	variable, ok := store.Addr.(*ssa.Alloc)
	if !ok || variable.Block() != store.Block() || slices.ContainsFunc(values, func(v *ir.Value) bool { return v.Op != ir.Const && v.Op != ir.String }) {
		return
	}
	instructions := store.Block().Instrs
	usedBefore := slices.ContainsFunc(instructions[slices.Index(instructions, ssa.Instruction(variable)):slices.Index(instructions, ssa.Instruction(store))],
		func(in ssa.Instruction) bool { _, captures := in.(*ssa.MakeClosure); return captures })
	if !usedBefore && onlyLoaded(variable, store) {
		f.constants[f.one(variable)] = values
	}
}

// onlyLoaded reports whether nothing but one store can change the variable at an address.
func onlyLoaded(address ssa.Value, store ssa.Instruction) bool {
	for _, user := range *address.Referrers() {
		switch user := user.(type) {
		case *ssa.DebugRef, *ssa.UnOp:
		case *ssa.MakeClosure:
			if !onlyLoaded(user.Fn.(*ssa.Function).FreeVars[slices.Index(user.Bindings, address)], nil) {
				return false
			}
		default:
			if user != store {
				return false
			}
		}
	}
	return true
}
