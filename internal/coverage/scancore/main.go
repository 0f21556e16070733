// Scancore lists the functions of generated/cuda that a package refers to. The package's folder goes in, and a file with one
// Go name a line comes out, which cudagen embeds so that its coverage report needs no checkout.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/library"
)

const bindingsPath = "github.com/cudagen/cudagen/generated/cuda"

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: scancore FOLDER OUTPUT")
		os.Exit(2)
	}
	list, err := scan(os.Args[1])
	if err == nil {
		err = os.WriteFile(os.Args[2], []byte(list), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "scancore:", err)
		os.Exit(2)
	}
}

// scan reads the files of every platform, so that the list is the same on every machine.
func scan(dir string) (string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return "", err
	}
	used := map[string]bool{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return "", err
		}
		local := importName(file)
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				if x, ok := selector.X.(*ast.Ident); ok && x.Name == local {
					used[selector.Sel.Name] = true
				}
			}
		}
	}
	bindings, err := bind.Builtin(library.Default())
	if err != nil {
		return "", err
	}
	var lines []string
	for _, f := range bindings.Funcs {
		if used[f.Name] {
			lines = append(lines, f.Name+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, ""), nil
}

// importName returns what the file calls the bindings, or "" if it does not import them.
func importName(file *ast.File) string {
	for _, spec := range file.Imports {
		switch {
		case spec.Path.Value != strconv.Quote(bindingsPath):
		case spec.Name != nil:
			return spec.Name.Name
		default:
			return "cuda"
		}
	}
	return ""
}
