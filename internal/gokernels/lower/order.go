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
		statement, waiting := statementsOf(fn), map[*ssa.BasicBlock][]ssa.Instruction{}
		l.ordered[fn] = make([][]ssa.Instruction, len(fn.Blocks))
		for _, b := range fn.DomPreorder() {
			l.ordered[fn][b.Index] = callsFirst(b, statement, waiting)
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

// statementsOf numbers the statement of each instruction. It is 0 where that is not known.
func statementsOf(fn *ssa.Function) map[ssa.Instruction]int {
	limits, statement := statementLimits(fn.Syntax()), map[ssa.Instruction]int{}
	note := func(in ssa.Instruction, pos token.Pos) {
		if statement[in] == 0 && pos.IsValid() {
			statement[in], _ = slices.BinarySearch(limits, pos+1)
		}
	}
	for _, b := range fn.Blocks {
		for _, in := range b.Instrs {
			if ref, ok := in.(*ssa.DebugRef); !ok {
				note(in, position(in))
				note(in, variadicPos(in))
			} else if read, ok := ref.X.(ssa.Instruction); ok { // the load of a variable has no position of its own
				note(read, ref.Pos())
			}
		}
	}
	return statement
}

// position returns where an instruction is. The * that p.m() implies for a method of a value has no place but that of the call.
func position(in ssa.Instruction) token.Pos {
	if load, ok := in.(*ssa.UnOp); ok && !load.Pos().IsValid() && len(*load.Referrers()) == 1 {
		switch user := (*load.Referrers())[0].(type) {
		case *ssa.Call, *ssa.MakeClosure, *ssa.FieldAddr, *ssa.UnOp:
			return position(user)
		}
	}
	return in.Pos()
}

// joined returns the value of the && or || that a block branches for, or nil if it branches for a statement.
func joined(b *ssa.BasicBlock) ssa.Instruction {
	for _, later := range b.Dominees() {
		if phi, ok := later.Instrs[0].(*ssa.Phi); ok && later.Comment == "binop.done" {
			return phi
		}
	}
	return nil
}

// callsFirst orders a block. The reads that wait for the end of an && or || are left in waiting, for the block where that is.
func callsFirst(b *ssa.BasicBlock, statement map[ssa.Instruction]int, waiting map[*ssa.BasicBlock][]ssa.Instruction) (done []ssa.Instruction) {
	pending := waiting[b]
	for _, in := range b.Instrs {
		variable, _ := filled(in).(*ssa.Alloc)
		isNew := variable != nil && variable.Comment == "new"                           // new(v), which is a call
		fills := statement[in] != 0 && statement[filled(in)] == statement[in] && !isNew // a literal of the same statement
		if _, ok := in.(*ssa.DebugRef); ok {
			continue
		} else if fills || onlyReads(in) {
			pending = append(pending, in)
			continue
		}
		var later map[ssa.Instruction]bool
		part := in
		if _, branches := in.(*ssa.If); branches {
			part = joined(b)
		} else if isNew {
			part = variable
		}
		if _, isValue := part.(ssa.Value); isValue && statement[part] != 0 { // and so no assignment or jump
			later = unneeded(pending, in, func(read ssa.Instruction) bool { return statement[read] == statement[part] })
		}
		pending = slices.DeleteFunc(pending, func(read ssa.Instruction) bool {
			if !later[read] {
				done = append(done, read)
			}
			return !later[read]
		})
		done = append(done, in)
	}
	if len(pending) > 0 {
		waiting[joined(b).Block()] = pending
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
	switch in := in.(type) {
	case *ssa.Slice:
		list, ok := in.X.(*ssa.Alloc)
		return ok && list.Comment == "slicelit"
	case *ssa.MakeClosure:
		return in.Fn.(*ssa.Function).Parent() == nil // a method with its receiver
	case *ssa.UnOp, *ssa.BinOp, *ssa.Convert, *ssa.ChangeType, *ssa.Extract, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.SliceToArrayPointer:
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
