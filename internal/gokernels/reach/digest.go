package reach

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Digest changes when the meaning of a kernel may have. Comments, layout and the release of Go do not count.
func (p *Program) Digest() string {
	var parts []string
	for _, k := range p.Kernels {
		parts = append(parts, fmt.Sprint(k.Func.Name, k.lines))
	}
	for _, d := range p.kept {
		pkg := d.File.Package
		if pkg.Standard {
			continue
		}
		part := fmt.Sprint(pkg.Name, d.uses, p.tokens(d))
		if g, ok := d.Decl.(*ast.GenDecl); ok && g.Tok == token.VAR {
			spec := g.Specs[0].(*ast.ValueSpec)
			for _, name := range spec.Names {
				for _, use := range p.Uses(pkg, name.Name) {
					if use.Kind != Read || use.Whole && mayBeSlice(spec) || slices.ContainsFunc(use.Methods, p.takesAddress) {
						part += " changed" + p.entriesTo(use)
					}
				}
			}
		}
		parts = append(parts, part)
	}
	slices.Sort(parts)
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// entriesTo names the functions through which the host can come to a use, since each may be given the variable's address.
func (p *Program) entriesTo(use Use) string {
	var names []string
	if d := p.DeclAt(use.Pos); d.IsFunc() {
		for _, entry := range p.Entries(d, func(*Decl) bool { return true }) {
			names = append(names, " "+entry.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, "")
}

func mayBeSlice(spec *ast.ValueSpec) bool {
	return slices.ContainsFunc(spec.Values, func(e ast.Expr) bool {
		literal, ok := ast.Unparen(e).(*ast.CompositeLit)
		if !ok {
			return false
		}
		array, ok := literal.Type.(*ast.ArrayType)
		return !ok || array.Len == nil
	})
}

// takesAddress reports whether a type that was kept, of any package, has a method of a name with a pointer for its receiver.
func (p *Program) takesAddress(method string) bool {
	return slices.ContainsFunc(p.kept, func(d *Decl) bool { return d.File.Package.HasPointerMethod(d.Name, method) })
}

func (p *Program) tokens(d *Decl) (tokens []string) {
	file := p.Fset.File(d.File.Pos())
	text := d.File.text[file.Offset(d.Pos()):file.Offset(d.End())]
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), text, nil, 0)
	for {
		switch _, kind, literal := s.Scan(); {
		case kind == token.EOF:
			return tokens
		case kind.IsLiteral():
			tokens = append(tokens, literal)
		default:
			tokens = append(tokens, kind.String())
		}
	}
}

// Show writes a position as the go command does, from the working folder if the file is under it.
func Show(position token.Position) string {
	here, _ := os.Getwd()
	if short, err := filepath.Rel(here, position.Filename); err == nil && filepath.IsLocal(short) {
		position.Filename = short
	}
	return position.String()
}
