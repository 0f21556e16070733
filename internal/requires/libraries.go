package requires

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/cudagen/cudagen/internal/model"
)

// Library is what a program needs of a library other than the driver.
type Library struct {
	Product string        `json:"product"`
	Version model.Version `json:"version"` // in the library's own numbering
	Uses    []Use         `json:"uses"`    // what needs more than the oldest release that the bindings call

	floor model.Version
}

// bindings holds the libraries that using a package calls for, at the oldest release that it calls.
type bindings map[*types.Package][]Library

var packageSentence = regexp.MustCompile(`^Package \S+ binds \S+ for\s+([\w-]+(?:\s+[\w-]+){0,3})\s+\d+\.\d+\s`)

// add notes the library of a generated package, whose declarations have been marked.
func (b bindings) add(pkg *packages.Package, marked marks) {
	for _, file := range pkg.Syntax {
		match := packageSentence.FindStringSubmatch(file.Doc.Text())
		if match == nil || match[1] == driver {
			continue
		}
		l := Library{Product: oneLine(match[1])}
		for object, use := range marked {
			if object.Pkg() == pkg.Types && (l.floor == 0 || use.Version < l.floor) {
				l.floor = use.Version
			}
		}
		b[pkg.Types] = []Library{l}
	}
}

// lend gives a package under core the libraries that it imports. Core itself needs none until a program compiles a kernel.
func (b bindings) lend(pkg *packages.Package) {
	for _, imported := range pkg.Imports {
		if pkg.PkgPath != corePath && !strings.HasPrefix(imported.PkgPath, corePath) {
			b[pkg.Types] = append(b[pkg.Types], b[imported.Types]...)
		}
	}
}

// addLibraries notes the libraries of whatever the files mention.
func (r *Report) addLibraries(b bindings, pkg *packages.Package, files []*ast.File) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if ident, ok := node.(*ast.Ident); ok && pkg.TypesInfo.Uses[ident] != nil {
				for _, used := range b[pkg.TypesInfo.Uses[ident].Pkg()] {
					l := r.library(used.Product)
					l.floor = max(l.floor, used.floor)
				}
			}
		}
	}
}

func (r *Report) library(product string) *Library {
	i, found := slices.BinarySearchFunc(r.Libraries, product, func(l *Library, product string) int {
		return strings.Compare(strings.ToLower(l.Product), strings.ToLower(product))
	})
	if !found {
		r.Libraries = slices.Insert(r.Libraries, i, &Library{Product: product, Uses: []Use{}})
	}
	return r.Libraries[i]
}

func (r *Report) add(use Use) {
	if use.Product == driver {
		r.Uses = append(r.Uses, use)
		return
	}
	l := r.library(use.Product)
	l.Uses = append(l.Uses, use)
}

func (r *Report) finishLibraries() {
	for _, l := range r.Libraries {
		l.Uses = slices.DeleteFunc(l.Uses, func(u Use) bool { return u.Version <= l.floor })
		slices.SortFunc(l.Uses, Use.compare)
		if l.Version = l.floor; len(l.Uses) > 0 {
			l.Version = l.Uses[0].Version
		}
	}
}
