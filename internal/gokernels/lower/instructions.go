package lower

import (
	"encoding/binary"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

func (f *frame) translate(instruction ssa.Instruction) parts {
	switch in := instruction.(type) {
	case *ssa.Alloc:
		return f.variable(in)
	case *ssa.Store:
		f.store(f.notNil(f.one(in.Addr)), f.layouts.Of(in.Val.Type()), f.value(in.Val))
		f.noteConstant(in, f.value(in.Val))
	case *ssa.UnOp:
		return f.unary(in)
	case *ssa.BinOp:
		return f.binary(in)
	case *ssa.Call:
		f.Block.Unroll = max(f.Block.Unroll, f.program.Unrolls(in.Pos()))
		return f.call(in)
	case *ssa.ChangeType:
		return f.retype(in.X, in.Type())
	case *ssa.Convert:
		var converted parts
		for i, v := range f.value(in.X) {
			converted = append(converted, f.Convert(v, f.layouts.Of(in.Type()).Parts[i].Type))
		}
		return converted
	case *ssa.MakeClosure:
		return parts{f.Emit(ir.Value{Op: ir.Closure, Type: ir.Known, Callee: in.Fn.(*ssa.Function), Args: f.all(in.Bindings)})}
	case *ssa.Extract:
		return f.fieldOf(f.value(in.Tuple), in.Tuple.Type(), in.Index)
	case *ssa.Field:
		return f.fieldOf(f.value(in.X), in.X.Type(), in.Field)
	case *ssa.FieldAddr:
		field := f.pointee(in.X).Fields[in.Field]
		return parts{f.field(f.notNil(f.one(in.X)), field.Offset, field.Size)}
	case *ssa.IndexAddr:
		address, length, _ := f.elements(in.X)
		return parts{f.element(address, f.index(in.Index, length), f.pointee(in).Size)}
	case *ssa.Index:
		return f.indexValue(in)
	case *ssa.Slice:
		return f.slice(in)
	case *ssa.SliceToArrayPointer:
		slice, n := f.value(in.X), f.Const(ir.Int, in.Type().Underlying().(*types.Pointer).Elem().Underlying().(*types.Array).Len())
		f.check(f.Do(ir.Le, n, slice[1]), "cannot convert slice with length %y to array or pointer to array with length %x", n, slice[1])
		if n.Is(0) {
			return slice[:1]
		}
		return parts{f.field(slice[0], 0, f.pointee(in).Size)}
	case *ssa.TypeAssert:
		return f.assertion(in)
	case *ssa.Range:
		return f.startString(in)
	case *ssa.Next:
		return f.nextRune(in)
	case *ssa.Panic:
		f.explicitPanic(in)
	case *ssa.RunDefers:
	default:
		panic(fmt.Sprintf("%v: no translation for %T", f.At.Position, in))
	}
	return nil
}

// retype returns a value as one of a type with the same underlying one. Only gpu.Thread has other parts than that.
func (f *frame) retype(v ssa.Value, to types.Type) parts {
	if len(f.value(v)) != len(f.layouts.Of(to).Parts) {
		return f.constant(to, nil)
	}
	return f.value(v)
}

func (l *lowerer) fieldOf(values parts, t types.Type, i int) parts {
	field := l.layouts.Of(t).Fields[i]
	return slices.Clip(values[field.Part : field.Part+len(field.Parts)])
}

// constant returns a constant of a type, or its zero for nil.
func (l *lowerer) constant(t types.Type, c constant.Value) (values parts) {
	for i, part := range l.layouts.Of(t).Parts {
		var v *ir.Value
		switch kind := part.Type.Kind; {
		case kind == ir.Array:
			v = l.Emit(ir.Value{Op: ir.Zero, Type: part.Type})
		case c == nil:
			v = l.Const(part.Type, 0)
		case kind == ir.Bool:
			v = l.Bool(constant.BoolVal(c))
		case kind == ir.Static:
			v = l.text(constant.StringVal(c))
		case kind == ir.Float:
			component := []constant.Value{constant.Real(c), constant.Imag(c)}[i]
			x, _ := constant.Float64Val(component)
			if single, _ := constant.Float32Val(component); part.Type == ir.Float32 {
				x = float64(single)
			}
			v = l.Const(part.Type, int64(math.Float64bits(x+0))) // a constant is never -0
		case kind == ir.Unsigned:
			n, _ := constant.Uint64Val(constant.ToInt(c))
			v = l.Const(part.Type, int64(n))
		default:
			n, _ := constant.Int64Val(constant.ToInt(c))
			v = l.Const(part.Type, n)
		}
		values = append(values, v)
	}
	return values
}

func (l *lowerer) text(s string) *ir.Value {
	if s == "" {
		return l.Const(ir.Known, 0)
	}
	return l.Intern(ir.Value{Op: ir.String, Type: ir.Known, Text: s})
}

// startString begins a range over a constant string: a table of each rune's offset and value, their number, and a counter.
func (f *frame) startString(in *ssa.Range) parts {
	text, known := f.one(in.X).Constant()
	if !known {
		f.refuse(subset.NoStrings)
	}
	var table []byte
	for offset, r := range text + " " { // the last is read, and not used
		table = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(table, uint32(offset)), uint32(r))
	}
	counter := f.local(f.layouts.Of(types.Typ[types.Int]), "")
	f.Emit(ir.Value{Op: ir.Store, Args: parts{counter, f.Const(ir.Int, 0)}})
	return parts{f.Intern(ir.Value{Op: ir.Table, Type: ir.Address, Text: string(table)}), f.Const(ir.Int, int64(len(table)/8-1)), counter}
}

func (f *frame) nextRune(in *ssa.Next) parts {
	if !in.IsString {
		return f.unknown(in.Type()) // the map has been refused
	}
	state := f.value(in.Iter)
	i := f.Emit(ir.Value{Op: ir.Load, Type: ir.Int, Args: parts{state[2]}})
	f.Emit(ir.Value{Op: ir.Store, Args: parts{state[2], f.Do(ir.Add, i, f.Const(ir.Int, 1))}})
	entry := f.load(f.element(state[0], i, 8), f.layouts.Of(types.NewArray(types.Typ[types.Int32], 2)))
	return parts{f.Do(ir.Lt, i, state[1]), f.Convert(entry[0], ir.Int), entry[1]}
}

func (f *frame) unary(in *ssa.UnOp) (result parts) {
	if in.Op == token.MUL {
		if values, ok := f.constants[f.one(in.X)]; ok {
			return slices.Clone(values)
		}
		return f.load(f.notNil(f.one(in.X)), f.layouts.Of(in.Type()))
	}
	for _, v := range f.value(in.X) {
		switch {
		case in.Op == token.NOT:
			v = f.Do(ir.Not, v)
		case f.program.Rounds(in.Pos()):
			v = f.Do(ir.Round, v)
		case in.Op == token.XOR:
			v = f.Do(ir.Xor, v, f.Const(v.Type, -1))
		default:
			v = f.Do(ir.Neg, v)
		}
		result = append(result, v)
	}
	return result
}
