package emit

import (
	"bytes"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/tools/go/ast/astutil"
)

// inPackage returns a template's file with another name in its package clause. Assembly has none.
func inPackage(source []byte, name string) []byte {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly)
	if err != nil {
		return source
	}
	start, end := file.Name.Pos()-file.FileStart, file.Name.End()-file.FileStart
	return bytes.Join([][]byte{source[:start], source[end:]}, []byte(name))
}

// rewritten returns the files of a template, with the syntax trees of those in Go changed by edit.
func rewritten(folder string, edit func(*token.FileSet, []*ast.File)) (map[string][]byte, error) {
	sources, err := template(folder)
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for name, text := range sources {
		if path.Ext(name) == ".go" {
			file, err := parser.ParseFile(positions, name, text, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	edit(positions, files)
	for _, file := range files {
		var text bytes.Buffer
		if err := format.Node(&text, positions, file); err != nil {
			return nil, err
		}
		sources[positions.File(file.Package).Name()] = text.Bytes()
	}
	return sources, nil
}

// onSharedFiles returns a package's own files, importing the package of [SharedFiles].
var onSharedFiles = sync.OnceValues(func() (map[string][]byte, error) {
	return rewritten("runtime", func(_ *token.FileSet, files []*ast.File) {
		for _, file := range files {
			for _, imported := range file.Imports {
				if imported.Path.Value == strconv.Quote(templatePath) {
					imported.Path.Value = strconv.Quote(sharedPath)
				}
			}
		}
	})
})

// selfContained returns the two templates as the files of one package, in which ffi.Name is the private ffiName.
var selfContained = sync.OnceValues(func() (map[string][]byte, error) {
	sources, err := rewritten("runtime", unqualify)
	if err != nil {
		return nil, err
	}
	shared, err := rewritten("ffi", unexport)
	delete(shared, "doc.go")
	for name, text := range shared {
		sources["ffi_"+name] = text
	}
	return sources, err
})

const ffi = "ffi"

func unqualify(positions *token.FileSet, files []*ast.File) {
	for _, file := range files {
		astutil.DeleteImport(positions, file, templatePath)
		astutil.Apply(file, nil, func(c *astutil.Cursor) bool {
			if selector, ok := c.Node().(*ast.SelectorExpr); ok {
				if pkg, ok := selector.X.(*ast.Ident); ok && pkg.Name == ffi {
					c.Replace(&ast.Ident{NamePos: pkg.NamePos, Name: ffi + selector.Sel.Name})
				}
			}
			return true
		})
	}
}

// unexport puts ffi before the exported functions and types. A field or a method of the same name keeps it.
func unexport(_ *token.FileSet, files []*ast.File) {
	exported := map[string]bool{}
	declare := func(name *ast.Ident, doc *ast.CommentGroup) {
		if exported[name.Name] = name.IsExported(); name.IsExported() && doc != nil {
			doc.List[0].Text = strings.Replace(doc.List[0].Text, name.Name, ffi+name.Name, 1)
		}
	}
	for _, file := range files {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				if decl.Recv == nil {
					declare(decl.Name, decl.Doc)
				}
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					if spec, ok := spec.(*ast.TypeSpec); ok {
						declare(spec.Name, decl.Doc)
					}
				}
			}
		}
	}
	for _, file := range files {
		astutil.Apply(file, nil, func(c *astutil.Cursor) bool {
			if ident, ok := c.Node().(*ast.Ident); ok && exported[ident.Name] && !namesAMember(c) {
				ident.Name = ffi + ident.Name
			}
			return true
		})
	}
}

func namesAMember(c *astutil.Cursor) bool {
	switch parent := c.Parent().(type) {
	case *ast.SelectorExpr, *ast.KeyValueExpr, *ast.Field:
		return c.Name() == "Sel" || c.Name() == "Key" || c.Name() == "Names"
	case *ast.FuncDecl:
		return parent.Recv != nil
	}
	return false
}
