// Package load gives meaning to what package reach kept. Syntax goes in, and the kernels come out in go/ssa's form, with
// every instance of a generic function.
package load

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"strconv"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

// Program is the kernels of a package.
type Program struct {
	*reach.Program
	Types   *types.Package
	Info    *types.Info
	Kernels []*Kernel

	ssa      *ssa.Program
	packages map[*types.Package]*reach.Package
	files    map[string]*reach.File
	decls    map[types.Object]*reach.Decl
	needed   map[*reach.Decl]bool
	rounding map[token.Pos]bool
	unrolled map[token.Pos]int
}

// Kernel is one instance of a kernel.
type Kernel struct {
	*reach.Kernel
	reach.Instance
	SSA *ssa.Function
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

// Load checks the types of a program, whose syntax it changes.
func Load(r *reach.Program) (*Program, error) {
	p := &Program{
		Program: r, packages: map[*types.Package]*reach.Package{}, files: map[string]*reach.File{}, decls: map[types.Object]*reach.Decl{},
		needed: map[*reach.Decl]bool{}, rounding: map[token.Pos]bool{}, unrolled: map[token.Pos]int{},
		Info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
			Implicits: map[ast.Node]types.Object{}, Instances: map[*ast.Ident]types.Instance{}, Scopes: map[ast.Node]*types.Scope{},
			Selections: map[*ast.SelectorExpr]*types.Selection{}, FileVersions: map[*ast.File]string{},
		},
	}
	roots := p.addRoots()
	checked, syntax := map[*reach.Package]*types.Package{}, map[*reach.Package][]*ast.File{}
	var mistakes []types.Error
	for _, pkg := range r.Packages {
		if pkg.ImportPath == "unsafe" {
			checked[pkg] = types.Unsafe
			continue
		}
		if syntax[pkg] = p.prune(pkg, checked); syntax[pkg] == nil {
			continue
		}
		config := types.Config{
			Sizes: types.SizesFor("gc", "amd64"), FakeImportC: true,
			Importer: importer(func(path string) (*types.Package, error) { return checked[r.Import(pkg, path)], nil }),
			Error:    func(err error) { mistakes = append(mistakes, err.(types.Error)) }, //nolint:errorlint // it is documented to be one
		}
		if pkg.Module != nil && pkg.Module.GoVersion != "" {
			config.GoVersion = "go" + pkg.Module.GoVersion
		}
		checked[pkg], _ = config.Check(pkg.ImportPath, r.Fset, syntax[pkg], p.Info) // only those in what is needed count
		p.packages[checked[pkg]] = pkg
	}
	p.Types = checked[r.Root]
	p.findNeeded(roots)
	if err := p.relevant(mistakes); err != nil {
		return nil, err
	}
	if err := p.limitInstances(roots); err != nil {
		return nil, err
	}
	p.prepare()
	program := ssa.NewProgram(r.Fset, ssa.InstantiateGenerics|ssa.GlobalDebug|ssa.BuildSerially)
	program.CreatePackage(types.Unsafe, nil, nil, true)
	for _, pkg := range r.Packages {
		if syntax[pkg] != nil {
			program.CreatePackage(checked[pkg], syntax[pkg], p.Info, true)
		}
	}
	program.Build()
	p.ssa = program
	for i, root := range roots {
		body := program.Package(p.Types).Func(root.Name).Blocks[0].Instrs
		p.Kernels[i].SSA = body[len(body)-1].(*ssa.Return).Results[0].(*ssa.MakeInterface).X.(*ssa.Function)
	}
	return p, nil
}

// addRoots declares a function for each kernel that returns it, which is how an instance comes to be checked and built.
func (p *Program) addRoots() (roots []*reach.Decl) {
	for _, k := range p.Program.Kernels {
		for _, instance := range k.Instances {
			at, name := instance.Expr.Pos(), fmt.Sprint("kernel·", len(roots))
			result := &ast.Field{Type: &ast.InterfaceType{Interface: at, Methods: &ast.FieldList{}}}
			root := &reach.Decl{File: k.File, Name: name, Decl: &ast.FuncDecl{
				Name: &ast.Ident{NamePos: at, Name: name},
				Type: &ast.FuncType{Func: at, Params: &ast.FieldList{}, Results: &ast.FieldList{List: []*ast.Field{result}}},
				Body: &ast.BlockStmt{Lbrace: at, List: []ast.Stmt{&ast.ReturnStmt{Return: at, Results: []ast.Expr{instance.Expr}}}, Rbrace: instance.Expr.End()},
			}}
			k.File.Kept, roots = append(k.File.Kept, root), append(roots, root)
			p.Kernels = append(p.Kernels, &Kernel{Kernel: k, Instance: instance})
		}
	}
	return roots
}

// prune returns a package's files with only what was kept, and the imports that have any of it.
func (p *Program) prune(pkg *reach.Package, checked map[*reach.Package]*types.Package) (files []*ast.File) {
	for _, f := range pkg.Files {
		if len(f.Kept) == 0 {
			continue
		}
		p.files[p.Fset.File(f.Pos()).Name()] = f
		p.markUnrolled(f)
		imports := &ast.GenDecl{Tok: token.IMPORT}
		for _, spec := range f.Imports {
			if path, _ := strconv.Unquote(spec.Path.Value); checked[p.Import(pkg, path)] != nil {
				imports.Specs = append(imports.Specs, spec)
			}
		}
		pruned := *f.File
		pruned.Decls = []ast.Decl{imports}
		for _, d := range f.Kept {
			pruned.Decls = append(pruned.Decls, d.Decl)
		}
		files = append(files, &pruned)
	}
	return files
}

// relevant returns the errors that lie in what the kernels need.
func (p *Program) relevant(mistakes []types.Error) error {
	var errs []error
	for _, m := range mistakes {
		d := p.DeclAt(m.Pos)
		if fn, ok := funcOf(d); p.needed[d] && (!ok || fn.Body != nil) {
			errs = append(errs, fmt.Errorf("%s: %s", reach.Show(p.Position(m.Pos)), m.Msg))
		}
	}
	return errors.Join(errs...)
}

func funcOf(d *reach.Decl) (*ast.FuncDecl, bool) {
	if d == nil {
		return nil, false
	}
	fn, ok := d.Decl.(*ast.FuncDecl)
	return fn, ok
}

// Position ignores //line comments, whose files may not exist.
func (p *Program) Position(pos token.Pos) token.Position { return p.Fset.PositionFor(pos, false) }

// Source returns a name for a file that is the same on every machine, and whether it is part of Go or of package gpu.
func (p *Program) Source(filename string) (name string, library bool) {
	f := p.files[filename]
	if f == nil {
		return "", true
	} else if f.Package == p.Root {
		return filepath.Base(filename), false
	}
	return path.Join(f.Package.ImportPath, filepath.Base(filename)), f.Package.Standard || f.Package.ImportPath == reach.GPU
}
