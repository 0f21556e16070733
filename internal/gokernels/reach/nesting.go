package reach

import (
	"go/ast"
	"go/token"
)

// maxNested bounds the fields of a type, nested ones included. Go's type checker visits every one, and 60 lines can declare 2^60.
const maxNested = 100_000

// limitNesting refuses the first type that passes the limit.
func (p *Program) limitNesting() {
	counted := map[*Decl]int{}
	var ofDecl func(*Decl) int
	var count func(*File, ast.Expr) int
	ofDecl = func(d *Decl) int {
		spec := d.typeSpec()
		if _, ok := counted[d]; !ok && spec != nil {
			counted[d] = 1 // which ends a cycle
			if counted[d] = count(d.File, spec.Type); counted[d] > maxNested && len(p.errs) == 0 {
				p.fail(d.Pos(), "type %s passes the limit of %d fields, nested ones included; use arrays", d.Name, maxNested)
			}
		}
		return max(counted[d], 1)
	}
	count = func(f *File, e ast.Expr) (n int) {
		switch e := ast.Unparen(e).(type) {
		case *ast.Ident:
			n = ofDecl(f.Package.names[e.Name])
		case *ast.SelectorExpr:
			if pkg := f.qualifier(e); pkg != nil {
				n = ofDecl(pkg.names[e.Sel.Name])
			}
		case *ast.ArrayType:
			if e.Len != nil {
				n = count(f, e.Elt)
			}
		case *ast.IndexExpr:
			n = count(f, e.X) * count(f, e.Index)
		case *ast.IndexListExpr:
			for _, argument := range e.Indices {
				n = max(n, count(f, argument))
			}
			n *= count(f, e.X)
		case *ast.StructType:
			for _, field := range e.Fields.List {
				n += max(len(field.Names), 1) * count(f, field.Type)
			}
		}
		return min(max(n, 1), maxNested+1)
	}
	for _, d := range p.kept {
		ofDecl(d)
	}
}

// typeSpec returns nil unless d declares a type.
func (d *Decl) typeSpec() *ast.TypeSpec {
	if d != nil {
		if g, ok := d.Decl.(*ast.GenDecl); ok && g.Tok == token.TYPE {
			return g.Specs[0].(*ast.TypeSpec)
		}
	}
	return nil
}
