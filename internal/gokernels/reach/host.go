package reach

import (
	"go/ast"
	"go/token"
	"slices"
)

// DeclAt returns the kept declaration that a position is in, or nil.
func (p *Program) DeclAt(pos token.Pos) *Decl {
	name := p.Fset.PositionFor(pos, false).Filename
	if i := slices.IndexFunc(p.kept, func(d *Decl) bool { return p.Fset.File(d.File.Pos()).Name() == name }); i >= 0 {
		for _, d := range p.kept[i].File.Kept {
			if d.Pos() <= pos && pos <= d.End() {
				return d
			}
		}
	}
	return nil
}

// Entries returns the functions through which the host can come to run a kept one, which may be among them. Of the kept functions,
// those that ours rejects count as the host's. A kernel is no entry unless it is generic, since it does on the host what it does on a GPU.
func (p *Program) Entries(d *Decl, ours func(*Decl) bool) (entries []*Decl) {
	for callers, i := []*Decl{d}, 0; i < len(callers); i++ {
		d := callers[i]
		fn := d.Decl.(*ast.FuncDecl)
		if fn.Type.TypeParams == nil && slices.ContainsFunc(p.Kernels, func(k *Kernel) bool { return k.Func == fn }) {
			continue
		}
		// A package that is not seen here can call what is exported, and any package can call a method through an interface.
		open := token.IsExported(d.Name) && !d.File.Package.Standard && (p.Root.Name != "main" || fn.Recv != nil)
		for _, call := range p.Callers(d) {
			if caller := p.DeclAt(call.Pos); !caller.IsFunc() || !ours(caller) {
				open = true
			} else if !slices.Contains(callers, caller) {
				callers = append(callers, caller)
			}
		}
		if open {
			entries = append(entries, d)
		}
	}
	return entries
}

// IsFunc reports whether a declaration, which may be nil, is of a function or a method.
func (d *Decl) IsFunc() bool {
	if d == nil {
		return false
	}
	_, ok := d.Decl.(*ast.FuncDecl)
	return ok
}
