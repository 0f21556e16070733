package load

import (
	"go/ast"
	"go/token"
	"go/types"
)

// skipArray has a loop over the indexes of an array range over a nil pointer instead. Go does not evaluate the array unless that takes
// a call, so `for i := range p.cells` cannot panic, but go/ssa does.
func (p *Program) skipArray(n ast.Node) bool {
	loop, ok := n.(*ast.RangeStmt)
	if !ok || loop.Value != nil || p.Info.TypeOf(loop.X) == nil {
		return true
	}
	t := p.Info.TypeOf(loop.X)
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	_, isName := loop.X.(*ast.Ident)
	if _, isArray := t.Underlying().(*types.Array); isArray && !isName && !p.calls(loop.X) {
		null := &ast.Ident{NamePos: loop.X.Pos(), Name: "nil"}
		loop.X, p.Info.Uses[null], p.Info.Types[null] = null, types.Universe.Lookup("nil"), types.TypeAndValue{Type: types.NewPointer(t)}
	}
	return true
}

func (p *Program) calls(e ast.Expr) bool {
	for n := range ast.Preorder(e) {
		switch n := n.(type) {
		case *ast.CallExpr:
			if !p.Info.Types[n.Fun].IsType() && p.Info.Types[n].Value == nil {
				return true
			}
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				return true
			}
		}
	}
	return false
}
