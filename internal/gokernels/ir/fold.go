package ir

import (
	"encoding/binary"
	"math"
)

// fold returns a simpler value that is the same as v, or nil. It may change v, or emit what v then needs.
func (b *Builder) fold(v *Value) *Value {
	switch v.Op {
	case Phi:
		return v.onlyArgument()
	case Load:
		return b.foldLoad(v)
	case Contents:
		if array := v.Args[0]; array.Op == Load && array.Args[0].Root().Op == Table {
			return array.Args[0]
		}
	case Length, Bytes, Same:
		return b.foldString(v)
	case Select:
		if v.Args[0].Is(1) || v.Args[1] == v.Args[2] {
			return v.Args[1]
		} else if v.Args[0].Is(0) {
			return v.Args[2]
		}
	case Not:
		if x := v.Args[0]; x.Op == Const {
			return b.Bool(x.Int == 0)
		} else if x.Op == Not {
			return x.Args[0]
		}
	case Round:
		if x := v.Args[0]; v.Type.Kind != Float || x.Op != Mul && x.Op != Select && x.Op <= Pure { // which will never turn out to be a product
			return x
		}
	case Convert:
		return b.foldConvert(v, v.Args[0])
	case Element:
		if v.Args[1].Op == Const {
			v.Op, v.Int, v.Args = Field, v.Args[1].Int*v.Size, v.Args[:1]
			return b.fold(v)
		}
	case Advance:
		if v.Args[1].Is(0) {
			return v.Args[0]
		}
	case Field:
		if outer := v.Args[0]; outer.Op == Field {
			v.Int, v.Args = v.Int+outer.Int, []*Value{outer.Args[0]}
		}
	case Neg:
		if v.Type.IsInteger() && v.Args[0].Op == Const {
			return b.Const(v.Type, -v.Args[0].Int)
		}
	default:
		if v.Op >= Add && v.Op <= AtMost && v.Args[0].Type.Kind != Float {
			return b.foldBinary(v)
		}
	}
	return nil
}

// onlyArgument returns what a phi is on every edge, if it is always the same.
func (v *Value) onlyArgument() (only *Value) {
	for _, arg := range v.Args {
		if arg = arg.Current(); arg != v && arg != only {
			if only != nil {
				return nil
			}
			only = arg
		}
	}
	return only
}

// exactInFloat32 has the functions for which float32(f(float64(x))) needs no float64, which most GPUs are slow at.
var exactInFloat32 = map[string]string{
	"sqrt(%s)": "sqrtf(%s)", "fabs(%s)": "fabsf(%s)", "floor(%s)": "floorf(%s)", "ceil(%s)": "ceilf(%s)", "trunc(%s)": "truncf(%s)",
}

func (b *Builder) foldConvert(v, x *Value) *Value {
	switch {
	case x.Type == v.Type:
		return x
	case v.Type == Float32 && x.Op == Pure && exactInFloat32[x.Text] != "" && x.Args[0].Op == Convert && x.Args[0].Args[0].Type == Float32:
		return b.Emit(Value{Op: Pure, Type: Float32, Text: exactInFloat32[x.Text], Args: []*Value{x.Args[0].Args[0]}})
	case !x.Type.IsInteger() || !v.Type.IsInteger():
	case x.Op == Const:
		return b.Const(v.Type, x.Int)
	case x.Op == Convert && x.Args[0].Type.IsInteger() && v.Type.Size <= x.Type.Size:
		return b.Convert(x.Args[0], v.Type)
	}
	return nil
}

func (b *Builder) foldLoad(v *Value) *Value {
	table, offset := v.Args[0], int64(0)
	if table.Op == Field {
		table, offset = table.Args[0], table.Int
	}
	if table.Op != Table || v.Type.Kind > Float || offset < 0 || offset > int64(len(table.Text))-v.Type.Size {
		return nil
	}
	var word [8]byte
	copy(word[:v.Type.Size], table.Text[offset:])
	bits := binary.LittleEndian.Uint64(word[:])
	if v.Type == Float32 {
		bits = math.Float64bits(float64(math.Float32frombits(uint32(bits))))
	}
	return b.Const(v.Type, int64(bits))
}

// Constant returns the text of a string that is known. The zero value is one.
func (v *Value) Constant() (text string, known bool) { return v.Text, v.Op == String || v.Op == Const }

func (b *Builder) foldString(v *Value) *Value {
	text, known := v.Args[0].Constant()
	switch {
	case !known:
	case v.Op == Length:
		return b.Const(Int, int64(len(text)))
	case v.Op == Bytes:
		return b.Intern(Value{Op: Table, Type: Address, Text: text + "\x00", Name: "a string"})
	default:
		if other, known := v.Args[1].Constant(); known {
			return b.Bool(text == other)
		}
	}
	return nil
}

func (b *Builder) foldBinary(v *Value) *Value {
	x, y := v.Args[0], v.Args[1]
	if x.Op == Const && y.Op == Const {
		if (v.Op == Div || v.Op == Rem) && y.Int == 0 {
			return b.Const(v.Type, 0) // it is never reached
		}
		return b.Const(v.Type, compute(v.Op, x.Int, y.Int, x.Type.Kind == Unsigned))
	}
	switch v.Op {
	case Add, Mul, And, Or, Xor, Eq, Min, Max:
		if x.Op == Const {
			x, y = y, x
			v.Args = []*Value{x, y}
		}
	}
	switch op := v.Op; {
	case y.Is(0) && (op == Add || op == Sub || op == Or || op == Xor || op == Shl || op == Shr),
		y.Is(1) && (op == Mul || op == Div || op == And && v.Type == Boolean),
		x == y && (op == And || op == Or || op == Min || op == Max):
		return x
	case y.Is(0) && (op == Mul || op == And), y.Is(1) && op == Or && v.Type == Boolean:
		return y
	case x == y && op == Sub:
		return b.Const(v.Type, 0)
	case x == y && op >= Eq:
		return b.Bool(op != Lt && op != Below)
	case op == Eq && y.Is(0) && (x.Op == Local || x.Op == Field || x.Op == Element || x.Op == Shared || x.Op == Table || x.Op == Closure):
		return b.Bool(false)
	case op == Sub && y.Op == Const:
		return b.Do(Add, x, b.Const(v.Type, -y.Int))
	case op == Sub && x.Op == Add && x.Args[0] == y: // the length of s[i : i+n]
		return x.Args[1]
	case op == Sub && x.Op == Add && x.Args[1] == y:
		return x.Args[0]
	case op == Add && y.Op == Const && x.Op == Add && x.Args[1].Op == Const:
		return b.Do(Add, x.Args[0], b.Const(v.Type, x.Args[1].Int+y.Int))
	case op == Lt && x.Type == Uint:
		return b.Do(Below, b.Convert(x, Int), b.Convert(y, Int))
	case op == Le && x.Type == Uint:
		return b.Do(AtMost, b.Convert(x, Int), b.Convert(y, Int))
	}
	return nil
}

// compute applies an operation to constants, which are extended to 64 bits.
func compute(op Op, x, y int64, unsigned bool) int64 {
	if unsigned || op == Below || op == AtMost {
		return apply(op, uint64(x), uint64(y))
	}
	return apply(op, x, y)
}

func apply[T int64 | uint64](op Op, x, y T) int64 {
	var result T
	switch op {
	case Add:
		result = x + y
	case Sub:
		result = x - y
	case Mul:
		result = x * y
	case Div:
		result = x / y
	case Rem:
		result = x % y
	case And:
		result = x & y
	case Or:
		result = x | y
	case Xor:
		result = x ^ y
	case Shl:
		result = x << uint64(y)
	case Shr:
		result = x >> uint64(y)
	case Min:
		result = min(x, y)
	case Max:
		result = max(x, y)
	default:
		if x == y && op != Lt && op != Below || x < y && op != Eq {
			result = 1
		}
	}
	return int64(result)
}
