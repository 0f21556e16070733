package lower

import (
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// Go's specification does not say whether v + f() reads v before or after the call. go/ssa reads it before, and Go's compiler
// after. A kernel must do what its test on the CPU did, so each statement's reads are put off here until something needs them.

// instructions returns those of each of a function's blocks, in the order of Go's compiler.
func (l *lowerer) instructions(fn *ssa.Function) [][]ssa.Instruction {
	if l.ordered[fn] == nil {
		limits := statementLimits(fn.Syntax())
		for _, b := range fn.Blocks {
			l.ordered[fn] = append(l.ordered[fn], callsFirst(b, limits))
		}
	}
	return l.ordered[fn]
}

// statementLimits returns where a function's own statements start and end, in order.
func statementLimits(syntax ast.Node) (limits []token.Pos) {
	if syntax == nil {
		return nil
	}
	ast.Inspect(syntax, func(n ast.Node) bool {
		switch n.(type) {
		case *ast.FuncLit:
			return n == syntax
		case ast.Stmt, *ast.ValueSpec:
			limits = append(limits, n.Pos(), n.End())
		}
		return true
	})
	slices.Sort(limits)
	return limits
}

func callsFirst(b *ssa.BasicBlock, limits []token.Pos) (done []ssa.Instruction) {
	statement := map[ssa.Instruction]int{} // 0 where it is not known
	note := func(in ssa.Instruction, pos token.Pos) {
		if statement[in] == 0 && pos.IsValid() {
			statement[in], _ = slices.BinarySearch(limits, pos+1)
		}
	}
	for _, in := range b.Instrs {
		if ref, ok := in.(*ssa.DebugRef); !ok {
			note(in, in.Pos())
			note(in, variadicPos(in))
		} else if read, ok := ref.X.(ssa.Instruction); ok { // the load of a variable has no position of its own
			note(read, ref.Pos())
		}
	}
	var pending []ssa.Instruction
	for _, in := range b.Instrs {
		fills := statement[in] != 0 && statement[filled(in)] == statement[in] // a literal of the same statement
		if _, ok := in.(*ssa.DebugRef); ok {
			continue
		} else if fills || onlyReads(in) {
			pending = append(pending, in)
			continue
		}
		var later map[ssa.Instruction]bool
		if _, isValue := in.(ssa.Value); isValue && statement[in] != 0 { // and so no assignment or jump
			later = unneeded(pending, in, func(read ssa.Instruction) bool { return statement[read] == statement[in] })
		}
		pending = slices.DeleteFunc(pending, func(read ssa.Instruction) bool {
			if !later[read] {
				done = append(done, read)
			}
			return !later[read]
		})
		done = append(done, in)
	}
	return done
}

// variadicPos returns the position of the call whose variadic arguments an instruction gathers, which may have none of its own.
func variadicPos(in ssa.Instruction) token.Pos {
	list, _ := filled(in).(*ssa.Alloc)
	if slice, ok := in.(*ssa.Slice); ok {
		list, _ = slice.X.(*ssa.Alloc)
	}
	if list == nil || list.Comment != "varargs" {
		return token.NoPos
	}
	return list.Pos()
}

func onlyReads(in ssa.Instruction) bool {
	switch in.(type) {
	case *ssa.UnOp, *ssa.BinOp, *ssa.Convert, *ssa.ChangeType, *ssa.Extract, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr:
		return true
	}
	return false
}

// filled returns the variable that an instruction stores into, or nil.
func filled(in ssa.Instruction) ssa.Instruction {
	store, ok := in.(*ssa.Store)
	if !ok {
		return nil
	}
	for address := store.Addr; ; {
		switch v := address.(type) {
		case *ssa.FieldAddr:
			address = v.X
		case *ssa.IndexAddr:
			address = v.X
		case *ssa.Alloc:
			return v
		default:
			return nil
		}
	}
}

func operands(in ssa.Instruction) (all []ssa.Instruction) {
	for _, operand := range in.Operands(nil) {
		if maker, ok := (*operand).(ssa.Instruction); ok {
			all = append(all, maker)
		}
	}
	return all
}

// unneeded returns those of the pending instructions that may wait, or follow from one that does, and that another does not need.
func unneeded(pending []ssa.Instruction, user ssa.Instruction, mayWait func(ssa.Instruction) bool) map[ssa.Instruction]bool {
	needed, later := map[ssa.Instruction]bool{user: true}, map[ssa.Instruction]bool{}
	for _, in := range slices.Backward(append(slices.Clip(pending), user)) {
		if needed[in] = needed[in] || needed[filled(in)]; needed[in] {
			for _, operand := range operands(in) {
				needed[operand] = true
			}
		}
	}
	for _, in := range pending {
		later[in] = !needed[in] && (mayWait(in) || slices.ContainsFunc(operands(in), func(operand ssa.Instruction) bool { return later[operand] }))
		if variable := filled(in); variable != nil && later[in] {
			later[variable] = true
		}
	}
	return later
}
