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
		d := p.DeclAt(use.Pos)
		if use.Kind == reach.Assigned || shared && (!d.IsFunc() || !p.needed[d] || loan{p, map[step]bool{}}.misusedIn(d, v)) {
			return use.Pos
		}
	}
	return token.NoPos
}

// OthersCanChange reports whether a variable can be named by a program of which the kernels' package is only a part.
func (p *Program) OthersCanChange(v *types.Var) bool {
	return v.Exported() && p.Root.Name != "main" && !p.packages[v.Pkg()].Standard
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
