package reach

import (
	"context"
	"errors"
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// Program is a package of kernels and what they reach.
type Program struct {
	Fset     *token.FileSet
	Root     *Package
	Packages []*Package // each after those that it imports
	Kernels  []*Kernel

	byPath   map[string]*Package
	kept     []*Decl
	tests    []*File
	selected map[selector]bool
	waiting  map[string][]*Decl // the methods of kept types, by name
	uses     map[*Package]map[variable][]Use
	errs     []error
}

// selector is a name that follows a dot somewhere. The standard library can select only its own methods, or through an interface.
type selector struct {
	name     string
	standard bool
}

// Find reads the package that a pattern names from a folder. The flags are for `go list`.
func Find(ctx context.Context, dir, pattern string, flags ...string) (*Program, error) {
	p, err := list(ctx, dir, pattern, flags)
	if err != nil {
		return nil, err
	}
	p.selectName(selector{name: "Error"}) // of the one interface that no package declares
	p.read(p.Root)
	for _, f := range p.Root.Files {
		p.findKernels(f)
	}
	for i := 0; i < len(p.kept); i++ {
		d := p.kept[i]
		d.hideBody()
		p.follow(d, d.Decl)
	}
	p.limitNesting()
	return p, errors.Join(p.errs...)
}

func (p *Program) keep(d *Decl) {
	if d == nil || d.kept {
		return
	}
	d.kept, d.File.Kept, p.kept = true, append(d.File.Kept, d), append(p.kept, d)
	if d.typeSpec() == nil {
		return
	}
	pkg := d.File.Package
	methods := pkg.methods[d.Name]
	for owner, more := range pkg.methods { // a method may be declared on an alias
		if pkg.names[owner].aliasOf() == d.Name {
			p.keep(pkg.names[owner])
			methods = slices.Concat(methods, more)
		}
	}
	pkg.methods[d.Name] = methods
	for _, method := range methods {
		if p.selected[selector{method.Name, false}] || pkg.Standard && p.selected[selector{method.Name, true}] {
			p.keep(method)
		} else {
			p.waiting[method.Name] = append(p.waiting[method.Name], method)
		}
	}
}

func (d *Decl) aliasOf() string {
	if spec := d.typeSpec(); spec != nil && spec.Assign.IsValid() {
		return rootOf(spec.Type)
	}
	return ""
}

func (p *Program) selectName(s selector) {
	if p.selected[s] {
		return
	}
	p.selected[s] = true
	for _, method := range p.waiting[s.name] {
		if !s.standard || method.File.Package.Standard {
			p.keep(method)
		}
	}
}

// follow keeps what the names in part of a declaration may mean.
func (p *Program) follow(d *Decl, node ast.Node) {
	f := d.File
	ast.Inspect(node, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			if pkg := f.qualifier(n); pkg != nil {
				p.read(pkg)
				p.keep(pkg.names[n.Sel.Name])
				d.uses = append(d.uses, pkg.ImportPath)
			} else {
				p.selectName(selector{n.Sel.Name, f.Package.Standard})
				p.follow(d, n.X)
			}
			return false
		case *ast.InterfaceType:
			for _, method := range n.Methods.List {
				for _, name := range method.Names {
					p.selectName(selector{name: name.Name})
				}
			}
		case *ast.Field:
			p.follow(d, n.Type)
			return false
		case *ast.FuncDecl:
			if n.Recv != nil {
				p.follow(d, n.Recv)
			}
			if p.follow(d, n.Type); n.Body != nil {
				p.follow(d, n.Body)
			}
			return false
		case *ast.Ident:
			if f.isLocal(n) {
				break
			}
			p.keep(f.Package.names[n.Name])
			for _, pkg := range f.dotted {
				if p.read(pkg); n.IsExported() {
					p.keep(pkg.names[n.Name])
				}
			}
		}
		return true
	})
}

// isLocal reports whether the parser has found a name to be declared inside a function.
func (f *File) isLocal(id *ast.Ident) bool {
	return id.Obj != nil && f.Scope.Lookup(id.Name) != id.Obj
}

func (f *File) qualifier(e *ast.SelectorExpr) *Package {
	if id, ok := e.X.(*ast.Ident); ok && !f.isLocal(id) {
		return f.imports[id.Name]
	}
	return nil
}

// hostOnly are packages of which nothing can run on a GPU, and which would bring in most of the others.
var hostOnly = []string{"fmt", "log", "log/slog", "os", "reflect", "runtime", "sync", "syscall", "testing"}

// hideBody drops what is never translated: how the CPU does the GPU's own operations, and what needs an operating system.
func (d *Decl) hideBody() {
	path := d.File.Package.ImportPath
	switch node := d.Decl.(type) {
	case *ast.FuncDecl:
		intrinsic := path == GPU && (len(directives(node.Doc, "intrinsic")) > 0 || strings.HasPrefix(d.Name, "Run"))
		if intrinsic || slices.Contains(hostOnly, path) {
			node.Body = nil
		}
	case *ast.GenDecl:
		if spec, ok := node.Specs[0].(*ast.TypeSpec); ok && path == GPU && d.Name == "Thread" {
			field := &ast.Field{Names: []*ast.Ident{ast.NewIdent("_")}, Type: &ast.StarExpr{X: ast.NewIdent("byte")}}
			spec.Type = &ast.StructType{Struct: spec.Type.Pos(), Fields: &ast.FieldList{List: []*ast.Field{field}, Closing: spec.Name.End()}}
		}
	}
}
