// Scancore lists the functions under generated/ that a tree of packages refers to. Its folder goes in, and a file with one
// package.Name a line comes out, which cudagen embeds so that its coverage report needs no checkout.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/spec"
)

const bindingsPath = "github.com/cudagen/cudagen/generated/"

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
	used := map[string]bool{}
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		return scanFile(name, used)
	})
	if err != nil {
		return "", err
	}
	var lines []string
	for _, api := range library.Shipped() {
		ledger, err := spec.Files.ReadFile(path.Join(api, library.LedgerFile))
		if err != nil {
			return "", err
		}
		for _, m := range boundFunction.FindAllStringSubmatch(string(ledger), -1) {
			if name := api + "." + m[1]; used[name] {
				lines = append(lines, name+"\n")
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, ""), nil
}

// boundFunction matches the line of a ledger for a function that calls a C symbol.
var boundFunction = regexp.MustCompile(`(?m)^\w+\t(\w+)\tfunc\(`)

// scanFile adds each name of the bindings that a file mentions, as package.Name.
func scanFile(name string, used map[string]bool) error {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	packages := map[string]string{} // by what the file calls them
	for _, imported := range file.Imports {
		if api, ok := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), bindingsPath); ok && imported.Name != nil {
			packages[imported.Name.Name] = api
		} else if ok {
			packages[api] = api
		}
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if x, ok := selector.X.(*ast.Ident); ok && packages[x.Name] != "" {
				used[packages[x.Name]+"."+selector.Sel.Name] = true
			}
		}
	}
	return nil
}
