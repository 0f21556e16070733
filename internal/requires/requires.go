// Package requires finds the oldest CUDA driver, and the oldest of each library, that a Go program needs.
// Package patterns go in, and a Report of the uses
// that raise the need comes out. Versions are read from doc comments, so any package that cudagen generated will do.
package requires

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// Floor is the oldest driver that the bindings support, and so the least that a Report asks for.
const Floor model.Version = 12000

const (
	corePath   = "github.com/cudagen/cudagen/core"
	sharedPath = "github.com/cudagen/cudagen/generated/internal/ffi"
)

// driver is the product whose version a Report gives first.
var driver = library.Default().Product

// Report is what a program needs. Its lists have the newest version first.
type Report struct {
	Version  model.Version `json:"version"`
	Bindings []string      `json:"bindings"` // the import paths of the generated packages that it depends on
	Uses     []Use         `json:"uses"`     // what needs a driver newer than Floor
	Optional []Use         `json:"optional"` // the features of core that return an error on an older driver
	// Libraries are the others that it uses, by name.
	Libraries []*Library `json:"libraries"`
}

// Use is one mention of a declaration.
type Use struct {
	Product string        `json:"product"` // CUDA for the driver
	Version model.Version `json:"version"`
	Kind    string        `json:"kind"` // function, method, constant, variable, type or field
	Name    string        `json:"name"` // cuda.MemPoolProps.MaxSize
	File    string        `json:"file"` // relative to the working folder, if it lies inside it
	Line    int           `json:"line"`
	Column  int           `json:"column"`
}

// Above returns the uses that need a driver newer than v.
func (r *Report) Above(v model.Version) []Use {
	return slices.DeleteFunc(slices.Clone(r.Uses), func(u Use) bool { return u.Version <= v })
}

// Analyze reads the packages that the patterns name in dir, and all that they import.
func Analyze(dir string, patterns ...string) (*Report, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	roots, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.LoadAllSyntax}, patterns...)
	if err != nil {
		return nil, fmt.Errorf("cannot load the packages: %w", err)
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("no Go package matches %s", strings.Join(patterns, " "))
	}
	report := &Report{Version: Floor, Bindings: []string{}, Uses: []Use{}, Optional: []Use{}, Libraries: []*Library{}}
	required, optional := marks{}, marks{}
	bound := bindings{}
	// Imports come first, so a declaration is marked before any use of it is seen.
	for pkg := range packages.Postorder(roots) {
		if len(pkg.Errors) > 0 {
			return nil, loadError(pkg)
		}
		if pkg.PkgPath == sharedPath {
			continue
		}
		if pkg.PkgPath == corePath || strings.HasPrefix(pkg.PkgPath, corePath+"/") {
			for _, file := range pkg.Syntax {
				optional.read(pkg, file, needsSentence)
			}
			bound.lend(pkg)
			continue
		}
		var written []*ast.File
		for _, file := range pkg.Syntax {
			if isGenerated(file) {
				required.read(pkg, file, sinceSentence)
			} else {
				written = append(written, file)
			}
		}
		if len(written) < len(pkg.Syntax) {
			report.Bindings = append(report.Bindings, pkg.PkgPath)
			bound.add(pkg, required)
		}
		report.addLibraries(bound, pkg, written)
		for _, use := range required.uses(pkg, written, dir) {
			report.add(use)
		}
		report.Optional = append(report.Optional, optional.uses(pkg, written, dir)...)
	}
	report.finishLibraries()
	slices.Sort(report.Bindings)
	slices.SortFunc(report.Uses, Use.compare)
	slices.SortFunc(report.Optional, Use.compare)
	if len(report.Uses) > 0 {
		report.Version = report.Uses[0].Version
	}
	return report, nil
}

// loadError refuses a package with errors, where a use could go unseen and the answer be too low.
func loadError(pkg *packages.Package) error {
	const shown = 5
	var errs []error
	for _, err := range pkg.Errors[:min(len(pkg.Errors), shown)] {
		errs = append(errs, err)
	}
	return fmt.Errorf("%s does not compile, so its needs cannot be known:\n%w", pkg.ID, errors.Join(errs...))
}

func (u Use) compare(other Use) int {
	return cmp.Or(int(other.Version-u.Version), strings.Compare(u.File, other.File), u.Line-other.Line, u.Column-other.Column)
}

func (m marks) uses(pkg *packages.Package, files []*ast.File, dir string) (uses []Use) {
	if len(m) == 0 {
		return nil
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			ident, ok := node.(*ast.Ident)
			if !ok {
				continue
			}
			use, marked := m[origin(pkg.TypesInfo.Uses[ident])]
			if !marked {
				continue
			}
			at := pkg.Fset.Position(ident.Pos())
			use.File, use.Line, use.Column = at.Filename, at.Line, at.Column
			if inside, err := filepath.Rel(dir, at.Filename); err == nil && filepath.IsLocal(inside) {
				use.File = inside
			}
			uses = append(uses, use)
		}
	}
	return uses
}

// origin returns the declaration behind a member of an instance such as core.Buffer[float32].
func origin(object types.Object) types.Object {
	switch object := object.(type) {
	case *types.Func:
		return object.Origin()
	case *types.Var:
		return object.Origin()
	}
	return object
}
