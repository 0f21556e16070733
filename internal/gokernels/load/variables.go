package load

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

// Initializer returns the expression that a package's variable starts with, or nil for its zero value.
func (p *Program) Initializer(v *types.Var) ast.Expr {
	spec := p.decls[v].Decl.(*ast.GenDecl).Specs[0].(*ast.ValueSpec)
	if len(spec.Values) == 0 {
		return nil
	}
	i := slices.IndexFunc(spec.Names, func(name *ast.Ident) bool { return p.Info.Defs[name] == v })
	return spec.Values[min(i, len(spec.Values)-1)]
}

// Change returns a place where a package's variable is or may be changed. What kernels do through its address is left to the caller.
func (p *Program) Change(v *types.Var) token.Pos {
	_, isSlice := v.Type().Underlying().(*types.Slice)
	for _, use := range p.Uses(p.packages[v.Pkg()], v.Name()) {
		shared := use.Kind == reach.Addressed || isSlice && use.Whole || slices.ContainsFunc(use.Methods, func(name string) bool {
			return anyPart(v.Type(), func(named *types.Named) bool {
				return p.packages[named.Obj().Pkg()].HasPointerMethod(named.Obj().Name(), name)
			})
		})
		if use.Kind == reach.Assigned || shared && p.reachesHost(use, map[*reach.Decl]bool{}) {
			return use.Pos
		}
	}
	return token.NoPos
}

// OthersCanChange reports whether a variable can be named by a program of which the kernels' package is only a part.
func (p *Program) OthersCanChange(v *types.Var) bool {
	return v.Exported() && p.Root.Name != "main" && !p.packages[v.Pkg()].Standard
}

// reachesHost reports whether an address that is had at a place may come to code that is no kernel's.
func (p *Program) reachesHost(use reach.Use, seen map[*reach.Decl]bool) bool {
	d := p.declAt(use.Pos)
	fn, ok := funcOf(d)
	if !ok || !p.needed[d] || seen[d] {
		return !p.needed[d]
	}
	seen[d] = true
	signature := p.Info.Defs[fn.Name].(*types.Func).Signature()
	return handsOut(signature, false, map[passage]bool{}) &&
		slices.ContainsFunc(p.Callers(d), func(call reach.Use) bool { return p.reachesHost(call, seen) })
}

// passage is a type that a function is given by its caller, or else gives to it.
type passage struct {
	t     types.Type
	given bool
}

// handsOut reports whether a function can get an address to its caller by way of a type: as a result, through a pointer or by a callback.
func handsOut(t types.Type, given bool, seen map[passage]bool) bool {
	if seen[passage{t, given}] {
		return false
	}
	seen[passage{t, given}] = true
	var parts []*types.Var
	switch t := t.Underlying().(type) {
	case *types.Array:
		return handsOut(t.Elem(), given, seen)
	case interface{ Elem() types.Type }:
		return !given || handsOut(t.Elem(), false, seen)
	case *types.Signature:
		return t.Recv() != nil && handsOut(t.Recv().Type(), !given, seen) || handsOut(t.Params(), !given, seen) || handsOut(t.Results(), given, seen)
	case *types.Struct:
		parts = slices.DeleteFunc(slices.Collect(t.Fields()), func(field *types.Var) bool { return field.Name() == "_" })
	case *types.Tuple:
		parts = slices.Collect(t.Variables())
	}
	return slices.ContainsFunc(parts, func(v *types.Var) bool { return handsOut(v.Type(), given, seen) })
}

// anyPart asks about each named type that is part of another.
func anyPart(t types.Type, has func(*types.Named) bool) bool {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil && has(named) {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return anyPart(t.Elem(), has)
	case *types.Slice:
		return anyPart(t.Elem(), has)
	case *types.Struct:
		for field := range t.Fields() {
			if anyPart(field.Type(), has) {
				return true
			}
		}
	}
	return false
}
