// Package reach finds the declarations that a package's kernels may depend on, in any package. An import path goes in, and syntax
// trees that hold nothing else come out, with a digest of them.
//
// It goes by names alone, so it may keep too much and never too little. That makes it quick enough for every test run, and
// lets the rest of the package call launchers that do not exist yet.
package reach

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// GPU is the import path of the package that kernels call.
const GPU = "github.com/cudagen/cudagen/core/gpu"

// Launchers is the file that is generated into a package of kernels.
const Launchers = "kernels.gen.go"

// ErrNoPackage is matched when the go command does not find the package.
var ErrNoPackage = errors.New("cannot find the package")

// Package is what `go list` says of a package, and what has been read of it.
type Package struct {
	ImportPath, Name, Dir                        string
	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
	IgnoredGoFiles                               []string
	Imports                                      []string
	ImportMap                                    map[string]string
	Standard, DepOnly                            bool
	Module                                       *struct{ GoVersion string }
	Error                                        *struct{ Err string }

	Files   []*File `json:"-"`
	names   map[string]*Decl
	methods map[string][]*Decl // by the name of their type
}

// File is a source file.
type File struct {
	*ast.File
	Package *Package
	Kept    []*Decl
	text    []byte
	imports map[string]*Package // by the name that the file gives them
	dotted  []*Package
}

// Decl is a function, a type, a line of variables or a group of constants.
type Decl struct {
	ast.Decl
	File *File
	Name string // the first, if there are several
	kept bool
	uses []string // the import paths that it names
}

func list(ctx context.Context, dir, pattern string, flags []string) (*Program, error) {
	const fields = "-json=ImportPath,Name,Dir,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,IgnoredGoFiles,Imports,ImportMap,Standard,DepOnly,Module,Error"
	command := exec.CommandContext(ctx, "go", slices.Concat([]string{"list", "-e", "-deps", fields}, flags, []string{"--", pattern})...)
	var stderr strings.Builder
	command.Dir, command.Stderr = dir, &stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%w %s: go list: %w\n%s", ErrNoPackage, pattern, err, strings.TrimSpace(stderr.String()))
	}
	p := &Program{Fset: token.NewFileSet(), byPath: map[string]*Package{}, selected: map[selector]bool{}, waiting: map[string][]*Decl{}}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		pkg := new(Package)
		if err := decoder.Decode(pkg); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		p.Packages, p.byPath[pkg.ImportPath] = append(p.Packages, pkg), pkg
		if pkg.DepOnly {
			continue
		} else if p.Root != nil {
			return nil, fmt.Errorf("%s names several packages; name one", pattern)
		}
		p.Root = pkg
	}
	switch {
	case p.Root == nil:
		return nil, fmt.Errorf("%w %s", ErrNoPackage, pattern)
	case len(p.Root.GoFiles)+len(p.Root.CgoFiles) == 0 && p.Root.Error != nil:
		return nil, fmt.Errorf("%w %s: %s", ErrNoPackage, pattern, p.Root.Error.Err)
	}
	return p, nil
}

// Import returns the package that an import path means in another, or nil.
func (p *Program) Import(from *Package, path string) *Package {
	if mapped, ok := from.ImportMap[path]; ok {
		path = mapped
	}
	return p.byPath[path]
}

// Declares returns where the kernels' package or its tests declare a name outside its launchers, if they do.
func (p *Program) Declares(name string) token.Pos {
	for _, f := range slices.Concat(p.Root.Files, p.testFiles()) {
		if o := f.Scope.Lookup(name); o != nil && f.Name.Name == p.Root.Name {
			return o.Pos()
		}
	}
	return token.NoPos
}

// testFiles returns the tests of the kernels' package.
func (p *Program) testFiles() []*File {
	if p.tests == nil {
		p.tests = []*File{}
		for _, name := range slices.Concat(p.Root.TestGoFiles, p.Root.XTestGoFiles) {
			if f := p.parse(p.Root, name); f != nil {
				p.tests = append(p.tests, f)
			}
		}
	}
	return p.tests
}

// read parses a package, unless it has been.
func (p *Program) read(pkg *Package) {
	if pkg.names != nil {
		return
	}
	pkg.names, pkg.methods = map[string]*Decl{}, map[string][]*Decl{}
	if pkg.Error != nil && len(pkg.GoFiles) == 0 {
		p.errs = append(p.errs, errors.New(pkg.Error.Err))
	}
	for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
		if pkg == p.Root && name == Launchers {
			continue
		}
		if f := p.parse(pkg, name); f != nil {
			pkg.Files = append(pkg.Files, f)
			for _, d := range f.Decls {
				f.index(d)
			}
		}
	}
}

func (p *Program) parse(pkg *Package, name string) *File {
	path := filepath.Join(pkg.Dir, name)
	f := &File{Package: pkg, imports: map[string]*Package{}}
	var err error
	if f.text, err = os.ReadFile(path); err == nil {
		f.File, err = parser.ParseFile(p.Fset, path, f.text, parser.ParseComments)
	}
	if err != nil {
		p.errs = append(p.errs, err)
		return nil
	}
	for _, spec := range f.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		switch imported := p.Import(pkg, path); {
		case imported == nil:
		case spec.Name == nil && imported.Name == "": // it was not found, which is an error only if a kernel needs it
			f.imports[filepath.Base(path)] = imported
		case spec.Name == nil:
			f.imports[imported.Name] = imported
		case spec.Name.Name == ".":
			f.dotted = append(f.dotted, imported)
		default:
			f.imports[spec.Name.Name] = imported
		}
	}
	return f
}

func (f *File) index(d ast.Decl) {
	pkg := f.Package
	add := func(node ast.Decl, names ...*ast.Ident) {
		decl := &Decl{Decl: node, File: f}
		for _, name := range slices.Backward(names) {
			decl.Name, pkg.names[name.Name] = name.Name, decl
		}
	}
	switch d := d.(type) {
	case *ast.FuncDecl:
		if d.Recv == nil {
			add(d, d.Name)
		} else if len(d.Recv.List) == 1 {
			owner := rootOf(d.Recv.List[0].Type)
			pkg.methods[owner] = append(pkg.methods[owner], &Decl{Decl: d, File: f, Name: d.Name.Name})
		}
	case *ast.GenDecl:
		var constants []*ast.Ident
		for _, spec := range d.Specs {
			alone := &ast.GenDecl{TokPos: spec.Pos(), Tok: d.Tok, Specs: []ast.Spec{spec}}
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				add(alone, spec.Name)
			case *ast.ValueSpec:
				if d.Tok == token.VAR {
					add(alone, spec.Names...)
				} else {
					constants = append(constants, spec.Names...)
				}
			}
		}
		add(d, constants...) // together, for iota
	}
	delete(pkg.names, "_")
}

// rootOf returns the name of a receiver's type.
func rootOf(e ast.Expr) (name string) {
	ast.Inspect(e, func(n ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && name == "" {
			name = id.Name
		}
		return name == ""
	})
	return name
}
