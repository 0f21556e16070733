package lower

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

func (l *lowerer) pointee(pointer ssa.Value) *subset.Layout {
	return l.layouts.Of(pointer.Type().Underlying().(*types.Pointer).Elem())
}

func (l *lowerer) local(layout *subset.Layout, name string) *ir.Value {
	return l.Emit(ir.Value{Op: ir.Local, Type: ir.Address, Size: max(layout.Size, layout.Align), Int: layout.Align, Name: name})
}

func (f *frame) variable(in *ssa.Alloc) parts {
	if first := f.carried[in]; first != nil {
		return f.value(first)
	}
	address := f.local(f.pointee(in), in.Comment)
	f.store(address, f.pointee(in), f.constant(in.Type().Underlying().(*types.Pointer).Elem(), nil))
	return parts{address}
}

func (l *lowerer) notNil(address *ir.Value) *ir.Value {
	l.check(l.Do(ir.Not, l.Do(ir.Eq, address, l.Const(address.Type, 0))), "invalid memory address or nil pointer dereference")
	return address
}

func (l *lowerer) field(address *ir.Value, offset, size int64) *ir.Value {
	return l.Emit(ir.Value{Op: ir.Field, Type: ir.Address, Args: parts{address}, Int: offset, Size: size})
}

func (l *lowerer) element(address, index *ir.Value, size int64) *ir.Value {
	return l.Emit(ir.Value{Op: ir.Element, Type: ir.Address, Args: parts{address, index}, Size: size})
}

func (l *lowerer) contents(array *ir.Value) *ir.Value {
	return l.Emit(ir.Value{Op: ir.Contents, Type: ir.Address, Args: parts{array}})
}

func (l *lowerer) partAt(address *ir.Value, layout *subset.Layout, part subset.Part) *ir.Value {
	if part.Type.Size == layout.Size {
		return address
	}
	return l.field(address, part.Offset, part.Type.Size)
}

func (l *lowerer) load(address *ir.Value, layout *subset.Layout) (values parts) {
	for _, part := range layout.Parts {
		values = append(values, l.Emit(ir.Value{Op: ir.Load, Type: part.Type, Args: parts{l.partAt(address, layout, part)}}))
	}
	return values
}

func (l *lowerer) store(address *ir.Value, layout *subset.Layout, values parts) {
	for i, part := range layout.Parts {
		l.Emit(ir.Value{Op: ir.Store, Args: parts{l.partAt(address, layout, part), values[i]}})
	}
}

// elements returns those of a slice, a string or a pointer to an array.
func (f *frame) elements(v ssa.Value) (address, length, capacity *ir.Value) {
	values := f.value(v)
	switch t := v.Type().Underlying().(type) {
	case *types.Pointer:
		length = f.Const(ir.Int, t.Elem().Underlying().(*types.Array).Len())
		return f.notNil(values[0]), length, length
	case *types.Basic:
		length = f.Emit(ir.Value{Op: ir.Length, Type: ir.Int, Args: parts{values[0]}})
		return f.bytes(values[0]), length, length
	}
	return values[0], values[1], values[2]
}

// bound checks an index of any integer type against a limit, and returns it as an int.
func (f *frame) bound(op ir.Op, index ssa.Value, limit *ir.Value, message string) *ir.Value {
	if f.one(index).Type.Kind == ir.Unsigned {
		message = strings.Replace(message, "%x", "%u", 1)
	}
	i := f.Convert(f.one(index), ir.Int)
	f.check(f.Do(op, i, limit), message, i, limit)
	return i
}

func (f *frame) index(index ssa.Value, length *ir.Value) *ir.Value {
	return f.bound(ir.Below, index, length, "index out of range [%x] with length %y")
}

// indexValue reads an element of a string, or of an array that is not a variable.
func (f *frame) indexValue(in *ssa.Index) parts {
	layout := f.layouts.Of(in.Type())
	array, ok := in.X.Type().Underlying().(*types.Array)
	if !ok {
		address, length, _ := f.elements(in.X)
		return f.load(f.element(address, f.index(in.Index, length), 1), layout)
	}
	i, values, whole := f.index(in.Index, f.Const(ir.Int, array.Len())), f.value(in.X), f.layouts.Of(array)
	var address *ir.Value
	switch n := int64(len(layout.Parts)); {
	case whole.Whole():
		address = f.contents(values[0])
	case i.Op == ir.Const && i.Int >= 0 && i.Int < array.Len():
		return slices.Clip(values[i.Int*n : (i.Int+1)*n])
	default:
		address = f.local(whole, "")
		f.store(address, whole, values)
	}
	return f.load(f.element(address, i, layout.Size), layout)
}

func (f *frame) slice(in *ssa.Slice) parts {
	address, high, most := f.elements(in.X)
	const prefix = "slice bounds out of range "
	with := " with length %y"
	if _, ok := in.X.Type().Underlying().(*types.Slice); ok {
		with = " with capacity %y"
	}
	low, lowMessage := f.Const(ir.Int, 0), "[%x:%y]"
	if in.Max != nil {
		most = f.bound(ir.AtMost, in.Max, most, prefix+"[::%x]"+with)
		high, lowMessage = f.bound(ir.AtMost, in.High, most, prefix+"[:%x:%y]"), "[%x:%y:]"
	} else if in.High != nil {
		high = f.bound(ir.AtMost, in.High, most, prefix+"[:%x]"+with)
	}
	if in.Low != nil {
		low = f.bound(ir.AtMost, in.Low, high, prefix+lowMessage)
	}
	if subset.IsString(in.Type()) {
		text, known := f.one(in.X).Constant()
		if !known || low.Op != ir.Const || high.Op != ir.Const {
			return f.fail(in, subset.NoStrings)
		} else if low.Int < 0 || low.Int > high.Int || high.Int > int64(len(text)) {
			return f.value(in.X) // a check has failed
		}
		return parts{f.text(text[low.Int:high.Int])}
	}
	size := f.layouts.Of(in.Type().Underlying().(*types.Slice).Elem()).Size
	address = f.Emit(ir.Value{Op: ir.Advance, Type: ir.Address, Args: parts{address, low}, Size: size})
	return parts{address, f.Do(ir.Sub, high, low), f.Do(ir.Sub, most, low)}
}

// move emits a Move or a Clear of n elements.
func (l *lowerer) move(op ir.Op, function string, element *subset.Layout, n *ir.Value, addresses ...*ir.Value) {
	words := l.Do(ir.Mul, n, l.Const(ir.Int, element.Size/element.Align))
	l.Emit(ir.Value{Op: op, Text: function, Size: element.Align, Args: append(addresses, words)})
}
