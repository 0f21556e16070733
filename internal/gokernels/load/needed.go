package load

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

// findNeeded narrows what was kept by name to what the kernels do refer to.
func (p *Program) findNeeded(roots []*reach.Decl) {
	methods := map[string][]*reach.Decl{}
	for _, f := range p.files {
		for _, d := range f.Kept {
			for _, name := range namesOf(d.Decl) {
				p.decls[p.Info.Defs[name]] = d
			}
			if fn, ok := funcOf(d); ok && fn.Recv != nil {
				methods[d.Name] = append(methods[d.Name], d)
			}
		}
	}
	delete(p.decls, nil)
	var need func(*reach.Decl)
	need = func(d *reach.Decl) {
		if d == nil || p.needed[d] {
			return
		}
		p.needed[d] = true
		for n := range ast.Preorder(d.Decl) {
			if id, ok := n.(*ast.Ident); ok {
				need(p.decls[origin(p.Info.Uses[id])])
			}
		}
	}
	for _, root := range roots {
		need(root)
	}
	// A method of a type parameter can be that of any type which is needed.
	for before := 0; before != len(p.needed); {
		before = len(p.needed)
		for d := range p.needed {
			for n := range ast.Preorder(d.Decl) {
				if e, ok := n.(*ast.SelectorExpr); ok && p.isAbstract(e) {
					for _, method := range methods[e.Sel.Name] {
						if p.needed[p.receiver(method)] {
							need(method)
						}
					}
				}
			}
		}
	}
}

func (p *Program) isAbstract(e *ast.SelectorExpr) bool {
	fn, ok := p.Info.Uses[e.Sel].(*types.Func)
	return ok && fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type())
}

func (p *Program) receiver(method *reach.Decl) *reach.Decl {
	for n := range ast.Preorder(method.Decl.(*ast.FuncDecl).Recv.List[0].Type) {
		if id, ok := n.(*ast.Ident); ok && p.Info.Uses[id] != nil {
			if named, ok := types.Unalias(p.Info.Uses[id].Type()).(*types.Named); ok {
				return p.decls[named.Obj()]
			}
		}
	}
	return nil
}

func origin(o types.Object) types.Object {
	if fn, ok := o.(*types.Func); ok {
		return fn.Origin()
	}
	return o
}

func namesOf(d ast.Decl) (names []*ast.Ident) {
	if fn, ok := d.(*ast.FuncDecl); ok {
		return []*ast.Ident{fn.Name}
	}
	for _, spec := range d.(*ast.GenDecl).Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			names = append(names, spec.Name)
		case *ast.ValueSpec:
			names = append(names, spec.Names...)
		}
	}
	return names
}

// prepare leaves go/ssa only the needed bodies to build, and marks in them what it would lose.
func (p *Program) prepare() {
	p.Info.InitOrder = nil
	for _, f := range p.files {
		for _, d := range f.Kept {
			if fn, ok := funcOf(d); ok && !p.needed[d] {
				fn.Body = nil
			} else if ok {
				ast.Inspect(fn, p.markRounding)
				ast.Inspect(fn, p.skipArray)
			}
		}
	}
}

// markRounding puts a ^ inside each conversion that may be to a float. One to the same type forbids fusing, and would
// leave no instruction.
func (p *Program) markRounding(n ast.Node) bool {
	call, ok := n.(*ast.CallExpr)
	if !ok || !p.Info.Types[call.Fun].IsType() || len(call.Args) != 1 {
		return true
	}
	operand := p.Info.Types[call.Args[0]]
	if operand.Value == nil && mayBeFloat(operand.Type) && mayBeFloat(p.Info.TypeOf(call)) {
		mark := &ast.UnaryExpr{OpPos: call.Lparen, Op: token.XOR, X: call.Args[0]}
		call.Args[0], p.Info.Types[mark], p.rounding[call.Lparen] = mark, types.TypeAndValue{Type: operand.Type}, true
	}
	return true
}

func mayBeFloat(t types.Type) bool {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return true
	}
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&(types.IsFloat|types.IsComplex) != 0 && basic.Info()&types.IsUntyped == 0
}

// Rounds reports whether the ^ at a position stands for the rounding of a conversion.
func (p *Program) Rounds(pos token.Pos) bool { return p.rounding[pos] }

// markUnrolled starts the body of each loop under //cudagen:unroll with `func() {}()`, whose instruction survives go/ssa.
func (p *Program) markUnrolled(f *reach.File) {
	for body, rounds := range p.Unrolled(f) {
		at := body.Lbrace
		empty := &ast.FuncLit{Type: &ast.FuncType{Func: at, Params: &ast.FieldList{}}, Body: &ast.BlockStmt{Lbrace: at, Rbrace: at}}
		body.List = slices.Insert(body.List, 0, ast.Stmt(&ast.ExprStmt{X: &ast.CallExpr{Fun: empty, Lparen: at, Rparen: at}}))
		p.unrolled[at] = rounds
	}
}

// Unrolls returns the rounds of the //cudagen:unroll that the call at a position stands for, or 0.
func (p *Program) Unrolls(pos token.Pos) int { return p.unrolled[pos] }
