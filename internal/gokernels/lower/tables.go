package lower

import (
	"encoding/binary"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"math"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

const maxTableBytes = 1 << 20

// global returns the address of a package's variable, which must be a table of constants.
func (l *lowerer) global(g *ssa.Global) *ir.Value {
	v := g.Object().(*types.Var)
	if l.tables[g] == nil {
		table, why := l.table(v)
		if why != "" {
			why += "; pass it to the kernel, in a slice if the kernel changes it"
			if _, isFunction := v.Type().Underlying().(*types.Signature); isFunction {
				why = "could be set to any function; declare it with func"
			}
			l.refuse(fmt.Sprintf("the variable %s %s", v.Name(), why))
			return l.unknown(g.Type())[0]
		}
		l.tables[g] = table
	}
	if table := l.tables[g]; len(table) > 1 {
		header := l.local(l.pointee(g), v.Name())
		l.store(header, l.pointee(g), table)
		return header
	}
	return l.tables[g][0]
}

// table returns the address of a variable, or for a slice its value.
func (l *lowerer) table(v *types.Var) (table parts, why string) {
	t, initializer := v.Type(), l.program.Initializer(v)
	slice, isSlice := t.Underlying().(*types.Slice)
	var length int64
	if isSlice {
		if literal, ok := ast.Unparen(initializer).(*ast.CompositeLit); ok {
			l.eachElement(literal, func(i int64, _ ast.Expr) { length = max(length, i+1) })
		}
		t = types.NewArray(slice.Elem(), length)
	}
	layout := l.layouts.Of(t)
	if layout.TooLarge || layout.Size > maxTableBytes {
		return nil, fmt.Sprintf("passes the limit of %d bytes", maxTableBytes)
	}
	if l.program.OthersCanChange(v) {
		return nil, "is exported, so a package that is not seen here could change it unless it is a constant or unexported"
	}
	bytes := make([]byte, layout.Size)
	if at := l.program.Change(v); at.IsValid() {
		return nil, fmt.Sprintf("may be changed at %s, which the GPU would not see", reach.Show(l.program.Position(at)))
	} else if isSlice && initializer == nil || initializer != nil && !l.evaluate(bytes, t, initializer) {
		return nil, "does not start as a constant"
	} else if layout.Pointers {
		return nil, "holds more than numbers and bools"
	}
	address := l.Intern(ir.Value{Op: ir.Table, Type: ir.Address, Text: string(bytes), Name: v.Name(), Int: int64(len(l.tables) + 1)})
	if isSlice {
		return parts{address, l.Const(ir.Int, length), l.Const(ir.Int, length)}, ""
	}
	return parts{address}, ""
}

// eachElement gives the elements of a literal of an array or a slice their indexes.
func (l *lowerer) eachElement(literal *ast.CompositeLit, f func(int64, ast.Expr)) {
	var i int64
	for _, e := range literal.Elts {
		if pair, ok := e.(*ast.KeyValueExpr); ok {
			i, _ = constant.Int64Val(constant.ToInt(l.program.Info.Types[pair.Key].Value))
			e = pair.Value
		}
		f(i, e)
		i++
	}
}

// evaluate writes the bytes of an expression, if it is made of constants.
func (l *lowerer) evaluate(to []byte, t types.Type, e ast.Expr) bool {
	layout := l.layouts.Of(t)
	if c := l.program.Info.Types[e].Value; c != nil {
		if layout.Pointers {
			return true
		}
		for i, v := range l.constant(t, c) {
			bits := uint64(v.Int)
			if v.Type == ir.Float32 {
				bits = uint64(math.Float32bits(float32(v.Float())))
			}
			copy(to[layout.Parts[i].Offset:], binary.LittleEndian.AppendUint64(nil, bits)[:v.Type.Size])
		}
		return true
	}
	literal, ok := ast.Unparen(e).(*ast.CompositeLit)
	if !ok {
		return false
	}
	switch u := t.Underlying().(type) {
	case *types.Array:
		size := l.layouts.Of(u.Elem()).Size
		l.eachElement(literal, func(i int64, e ast.Expr) { ok = ok && l.evaluate(to[i*size:], u.Elem(), e) })
	case *types.Struct:
		fields := slices.Collect(u.Fields())
		for i, e := range literal.Elts {
			if pair, keyed := e.(*ast.KeyValueExpr); keyed {
				i, e = slices.IndexFunc(fields, func(f *types.Var) bool { return f.Name() == pair.Key.(*ast.Ident).Name }), pair.Value
			}
			ok = ok && l.evaluate(to[layout.Fields[i].Offset:], fields[i].Type(), e)
		}
	}
	return ok
}
