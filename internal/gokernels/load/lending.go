package load

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

// loan follows a table's address through the functions that the host shares with kernels. It takes every branch, since the host
// can pass what no kernel does, and gives up at all that it cannot follow.
type loan struct {
	*Program
	seen map[step]bool
}

// step is a value that may lead to the table, and where its function's results go.
type step struct {
	v    ssa.Value
	goal goal
}

type goal int

const (
	anyCaller goal = iota // the function took the address itself
	oneCall               // whose result is being followed already
	unknown               // the function is a closure
)

func (p *Program) entries(d *reach.Decl) []*reach.Decl {
	return p.Entries(d, func(d *reach.Decl) bool { return p.needed[d] })
}

// misusedIn reports whether the host, by running a needed function, may change a table or get its address by way of a name:
// that of the table, or of a function that returns the address.
func (l loan) misusedIn(d *reach.Decl, name types.Object) bool {
	var search func(*ssa.Function) bool
	search = func(fn *ssa.Function) bool {
		goal := anyCaller
		if fn.Parent() != nil {
			goal = unknown
		}
		for _, b := range fn.Blocks {
			for _, in := range b.Instrs {
				if l.misusesName(in, name, goal) {
					return true
				}
			}
		}
		return slices.ContainsFunc(fn.AnonFuncs, search)
	}
	return len(l.entries(d)) > 0 && search(l.ssa.FuncValue(l.Info.Defs[d.Decl.(*ast.FuncDecl).Name].(*types.Func)))
}

func (l loan) misusesName(in ssa.Instruction, name types.Object, goal goal) bool {
	call, _ := in.(*ssa.Call)
	if _, ok := in.(*ssa.DebugRef); ok {
		return false
	} else if call != nil && call.Call.IsInvoke() && call.Call.Method.Name() == name.Name() && l.follow(call, goal) {
		return true
	}
	return slices.ContainsFunc(in.Operands(nil), func(operand *ssa.Value) bool {
		switch v := (*operand).(type) {
		case *ssa.Global:
			return v.Object() == name && l.misuses(in, v, goal)
		case *ssa.Function:
			return origin(v.Object()) == name && (call == nil || operand != &call.Call.Value || l.follow(call, goal))
		}
		return false
	})
}

func (l loan) follow(v ssa.Value, goal goal) bool {
	if l.seen[step{v, goal}] || !mayPoint(v.Type()) {
		return false
	}
	l.seen[step{v, goal}] = true
	return slices.ContainsFunc(*v.Referrers(), func(in ssa.Instruction) bool { return l.misuses(in, v, goal) })
}

func (l loan) misuses(in ssa.Instruction, v ssa.Value, goal goal) bool {
	switch in := in.(type) {
	case *ssa.DebugRef, *ssa.BinOp:
		return false
	case *ssa.UnOp, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.Slice, *ssa.SliceToArrayPointer, *ssa.ChangeType, *ssa.Phi, *ssa.Extract:
		return l.follow(in.(ssa.Value), goal)
	case *ssa.Store:
		variable := variableAt(in.Addr)
		return variable == nil || in.Val == v && l.follow(variable, goal)
	case *ssa.MakeClosure:
		for i, captured := range in.Bindings {
			if captured == v && l.follow(in.Fn.(*ssa.Function).FreeVars[i], unknown) {
				return true
			}
		}
		return false
	case *ssa.Call:
		for i, argument := range in.Call.Args {
			if argument == v && l.misusedAs(in, i) {
				return true
			}
		}
		return in.Call.IsInvoke() || l.follow(in, goal)
	case *ssa.Return:
		return goal == unknown || goal == anyCaller && l.misusedByCallers(in.Parent().Object())
	}
	return true
}

// misusedAs follows an argument into a call.
func (l loan) misusedAs(call *ssa.Call, i int) bool {
	callee, name := call.Call.StaticCallee(), call.Call.Value.Name()
	if _, builtin := call.Call.Value.(*ssa.Builtin); builtin {
		from, ok := call.Call.Args[i].Type().Underlying().(*types.Slice)
		return name != "len" && name != "cap" && (name != "copy" || i == 0 || !ok || mayPoint(from.Elem()))
	} else if callee == nil {
		return true
	} else if o := callee.Object(); callee.Blocks == nil { // those of package gpu write through their first parameter at most
		return o == nil || o.Pkg().Path() != reach.GPU || i == 0 && o.Name() != "aligned" && o.Name() != "reinterpret"
	}
	return l.follow(callee.Params[i], oneCall)
}

func (l loan) misusedByCallers(fn types.Object) bool {
	d := l.decls[fn]
	if slices.Contains(l.entries(d), d) {
		return true
	}
	return slices.ContainsFunc(l.Callers(d), func(call reach.Use) bool { return l.misusedIn(l.DeclAt(call.Pos), fn) })
}

// variableAt returns the function's own variable that an address is part of, or nil.
func variableAt(address ssa.Value) ssa.Value {
	switch v := address.(type) {
	case *ssa.Alloc:
		return v
	case *ssa.FieldAddr:
		return variableAt(v.X)
	case *ssa.IndexAddr:
		return variableAt(v.X)
	}
	return nil
}

// mayPoint reports whether a value of a type can hold an address. What a function holds is followed into its body.
func mayPoint(t types.Type) bool {
	var parts []*types.Var
	switch t := t.Underlying().(type) {
	case *types.Basic, *types.Signature:
	case *types.Array:
		return mayPoint(t.Elem())
	case *types.Struct:
		parts = slices.Collect(t.Fields())
	case *types.Tuple:
		parts = slices.Collect(t.Variables())
	default:
		return true
	}
	return slices.ContainsFunc(parts, func(v *types.Var) bool { return mayPoint(v.Type()) })
}
