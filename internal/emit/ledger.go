package emit

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/bind"
)

// Exported lists every exported name in the files of a package, as the ledger records it. It reads the source, so that
// the ledger holds what users get, the hand-written part included.
func Exported(p *bind.Package, files map[string][]byte) ([]bind.Entry, error) {
	cNames := cNames(p)
	entries := map[string]bind.Entry{}
	add := func(name, declaration string) {
		if !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return !token.IsExported(part) }) {
			entries[name] = bind.Entry{C: cmp.Or(cNames[name], "-"), Go: name, Declaration: strings.TrimSpace(declaration)}
		}
	}
	for name, source := range files {
		if path.Ext(name) != ".go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				if decl.Recv == nil {
					add(decl.Name.Name, spell(decl.Type))
				} else {
					receiver := spell(decl.Recv.List[0].Type)
					add(strings.TrimPrefix(receiver, "*")+"."+decl.Name.Name, "method ("+receiver+") "+spell(decl.Type))
				}
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					exportedSpec(decl.Tok, spec, add)
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b bind.Entry) int { return strings.Compare(a.Go, b.Go) }), nil
}

func exportedSpec(kind token.Token, spec ast.Spec, add func(name, declaration string)) {
	switch spec := spec.(type) {
	case *ast.ValueSpec:
		for _, name := range spec.Names {
			add(name.Name, kind.String()+" "+spell(spec.Type))
		}
	case *ast.TypeSpec:
		record, isStruct := spec.Type.(*ast.StructType)
		switch {
		case spec.Assign.IsValid():
			add(spec.Name.Name, "type = "+spell(spec.Type))
		case !isStruct:
			add(spec.Name.Name, "type "+spell(spec.Type))
		default:
			add(spec.Name.Name, "type struct")
			for _, field := range record.Fields.List {
				for _, name := range field.Names {
					add(spec.Name.Name+"."+name.Name, "field "+spell(field.Type))
				}
			}
		}
	}
}

// spell returns a type without the names of parameters, which callers do not depend on.
func spell(t ast.Expr) string {
	if t == nil {
		return ""
	}
	if function, ok := t.(*ast.FuncType); ok {
		t = &ast.FuncType{Params: unnamed(function.Params), Results: unnamed(function.Results)}
	}
	return types.ExprString(t)
}

func unnamed(list *ast.FieldList) *ast.FieldList {
	if list == nil {
		return nil
	}
	out := &ast.FieldList{}
	for _, field := range list.List {
		for range max(len(field.Names), 1) {
			out.List = append(out.List, &ast.Field{Type: field.Type})
		}
	}
	return out
}

func cNames(p *bind.Package) map[string]string {
	names := map[string]string{}
	for _, f := range p.Funcs {
		names[f.Name] = f.C.Symbol
	}
	for _, c := range p.Consts {
		names[c.Name] = c.C.Name
	}
	for _, t := range p.Types {
		if t.Macros == "" {
			names[t.Name] = t.C.Name
		}
		for _, a := range t.Aliases {
			names[a.Name] = a.C
		}
		for _, s := range t.Slots {
			names[t.Name+"."+s.Name] = t.C.Name + "." + s.C.Name
		}
	}
	return names
}
