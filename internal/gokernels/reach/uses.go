package reach

import (
	"go/ast"
	"go/token"
	"slices"
)

// Use is a mention of a package's variable.
type Use struct {
	Pos     token.Pos
	Kind    UseKind
	Methods []string // the names selected from it, of which one may be a method that takes its address
	Whole   bool     // it is not indexed, ranged over or measured
}

// UseKind says what a mention does.
type UseKind int

// The kinds of use.
const (
	Read UseKind = iota
	Addressed
	Assigned
)

type variable struct {
	pkg  *Package // nil for a field or a method
	name string
}

// Uses returns the mentions of a variable by the kernels' package, its tests, and all that it imports.
func (p *Program) Uses(pkg *Package, name string) (uses []Use) {
	for _, user := range p.Packages {
		if user == pkg || token.IsExported(name) && !user.Standard && slices.Contains(user.Imports, pkg.ImportPath) {
			uses = append(uses, p.usesBy(user)[variable{pkg, name}]...)
		}
	}
	return uses
}

// Callers returns the mentions of a function, or of any method of its name, where [Program.Uses] would look.
func (p *Program) Callers(d *Decl) (uses []Use) {
	if d.Decl.(*ast.FuncDecl).Recv == nil {
		return p.Uses(d.File.Package, d.Name)
	}
	for _, user := range p.Packages {
		if user == d.File.Package || token.IsExported(d.Name) && !user.Standard && (user == p.Root || slices.Contains(user.Imports, d.File.Package.ImportPath)) {
			uses = append(uses, p.usesBy(user)[variable{name: d.Name}]...)
		}
	}
	return uses
}

func (p *Program) usesBy(pkg *Package) map[variable][]Use {
	if found := p.uses[pkg]; found != nil {
		return found
	}
	p.read(pkg)
	files := slices.Clone(pkg.Files)
	if pkg == p.Root {
		files = append(files, p.testFiles()...)
	}
	for _, name := range pkg.IgnoredGoFiles { // other builds have them, with the same compiled kernels
		if errs := p.errs; !pkg.Standard && name != Launchers {
			if f := p.parse(pkg, name); f != nil && f.Name.Name == pkg.Name {
				files = append(files, f)
			}
			p.errs = errs
		}
	}
	found := map[variable][]Use{}
	for _, f := range files {
		ast.PreorderStack(f.File, nil, func(n ast.Node, stack []ast.Node) bool {
			note := func(owner *Package, name string) {
				found[variable{owner, name}] = append(found[variable{owner, name}], classify(n, stack))
			}
			switch n := n.(type) {
			case *ast.SelectorExpr:
				if owner := f.qualifier(n); owner != nil {
					note(owner, n.Sel.Name)
					return false
				}
				note(nil, n.Sel.Name)
			case *ast.Ident:
				if !f.isLocal(n) && !declares(stack[len(stack)-1], n) {
					for _, owner := range append(slices.Clip(f.dotted), pkg) {
						note(owner, n.Name)
					}
				}
			}
			return true
		})
	}
	if p.uses == nil {
		p.uses = map[*Package]map[variable][]Use{}
	}
	p.uses[pkg] = found
	return found
}

// declares reports whether a name is not a mention of what its scope calls so.
func declares(parent ast.Node, id *ast.Ident) bool {
	switch parent := parent.(type) {
	case *ast.SelectorExpr:
		return parent.Sel == id
	case *ast.ValueSpec:
		return slices.Contains(parent.Names, id)
	case *ast.KeyValueExpr:
		return parent.Key == id
	case *ast.FuncDecl, *ast.File:
		return true
	}
	return false
}

// classify climbs from a variable through its fields and elements, to what is done with them.
func classify(n ast.Node, stack []ast.Node) Use {
	use := Use{Pos: n.Pos(), Whole: true}
	is := func(e ast.Expr) bool { return e == n }
	for _, parent := range slices.Backward(stack) {
		switch parent := parent.(type) {
		case *ast.ParenExpr:
			n = parent
			continue
		case *ast.SelectorExpr:
			n, use.Methods = parent, append(use.Methods, parent.Sel.Name)
			continue
		case *ast.IndexExpr:
			if is(parent.X) {
				n, use.Whole = parent, false
				continue
			}
		case *ast.CallExpr:
			if id, ok := parent.Fun.(*ast.Ident); ok && (id.Name == "len" || id.Name == "cap") {
				use.Whole = false
			}
		case *ast.UnaryExpr:
			if parent.Op == token.AND {
				use.Kind = Addressed
			}
		case *ast.SliceExpr:
			if is(parent.X) {
				use.Kind = Addressed
			}
		case *ast.IncDecStmt:
			use.Kind = Assigned
		case *ast.AssignStmt:
			if slices.ContainsFunc(parent.Lhs, is) {
				use.Kind = Assigned
			}
		case *ast.RangeStmt:
			if use.Whole = false; !is(parent.X) {
				use.Kind = Assigned
			}
		}
		break
	}
	return use
}

// HasPointerMethod reports whether a type of the package has a method, kept or not, that takes its address.
func (pkg *Package) HasPointerMethod(typeName, method string) bool {
	return slices.ContainsFunc(pkg.methods[typeName], func(d *Decl) bool {
		_, pointer := ast.Unparen(d.Decl.(*ast.FuncDecl).Recv.List[0].Type).(*ast.StarExpr)
		return pointer && d.Name == method
	})
}
