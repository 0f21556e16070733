package cpp

import (
	"fmt"
	"math"
	"strconv"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

func typeName(t ir.Type) string {
	switch t.Kind {
	case ir.Bool:
		return "bool"
	case ir.Signed:
		return fmt.Sprint("i", 8*t.Size)
	case ir.Float:
		return fmt.Sprint("f", 8*t.Size)
	case ir.Pointer:
		return "char *"
	case ir.Array:
		return "go_array" + arrayShape(t)
	}
	return fmt.Sprint("u", 8*t.Size)
}

func arrayShape(t ir.Type) string { return fmt.Sprintf("<u%d, %d>", 8*t.Align, t.Size/t.Align) }

func constant(v *ir.Value) string {
	switch t := v.Type; {
	case t.Kind == ir.Bool:
		return strconv.FormatBool(v.Int != 0)
	case t == ir.Float32:
		return "(" + strconv.FormatFloat(v.Float(), 'x', -1, 32) + "f)"
	case t == ir.Float64:
		return "(" + strconv.FormatFloat(v.Float(), 'x', -1, 64) + ")"
	case t == ir.Int && v.Int >= 0:
		return fmt.Sprint(v.Int, "ll")
	case t.Kind == ir.Signed && v.Int > math.MinInt64, t.Kind == ir.Pointer:
		return fmt.Sprintf("(%s)%d", typeName(t), v.Int)
	}
	return fmt.Sprintf("(%s)%du", typeName(v.Type), uint64(v.Int))
}

func (w *writer) names(values []*ir.Value) (names []any) {
	for _, v := range values {
		names = append(names, w.name(v))
	}
	return names
}

// assign sets a variable. An array is copied word by word, which NVRTC does better than a struct.
func (w *writer) assign(variable string, v *ir.Value) {
	if v.Type.Kind == ir.Array {
		w.store("(char *)&"+variable, v)
	} else {
		w.put("%s = %s;", variable, w.name(v))
	}
}

func (w *writer) store(address string, v *ir.Value) {
	switch {
	case v.Op == ir.Zero:
		w.put("go_zero%s(%s);", arrayShape(v.Type), address)
	case v.Type.Kind == ir.Array:
		w.put("go_assign%s(%s, (char *)&%s);", arrayShape(v.Type), address, w.name(v))
	default:
		w.put("*(%s *)%s = %s;", typeName(v.Type), address, w.name(v))
	}
}

func (w *writer) statement(v *ir.Value) {
	if v.Op == ir.Local || v.Op == ir.Closure || v.Op == ir.Zero {
		return
	}
	if v.Op != ir.Phi {
		w.moveTo(v.At)
	}
	for _, arg := range v.Args {
		if arg.Op == ir.Zero && v.Op != ir.Store && v.Op != ir.Phi { // those two write zeros themselves
			w.assign(w.name(arg), arg)
		}
	}
	switch isArray := v.Type.Kind == ir.Array; {
	case v.Op == ir.Phi && isArray:
		w.put("go_assign%s((char *)&%s, (char *)&%[2]s_next);", arrayShape(v.Type), w.name(v))
	case v.Op == ir.Phi:
		w.put("%s = %[1]s_next;", w.name(v))
	case v.Op == ir.Load && isArray:
		w.put("go_assign%s((char *)&%s, %s);", arrayShape(v.Type), w.name(v), w.name(v.Args[0]))
	case v.Op == ir.Store:
		w.store(w.name(v.Args[0]), v.Args[1])
	case v.Type.Kind == ir.Void:
		w.put("%s;", w.expression(v))
	default:
		expression := w.expression(v)
		w.put("%s = %s;", w.name(v), expression)
	}
}

var operators = map[ir.Op]string{
	ir.Add: "+", ir.Sub: "-", ir.Mul: "*", ir.Div: "/", ir.Rem: "%%", ir.And: "&", ir.Or: "|", ir.Xor: "^", ir.Shl: "<<", ir.Shr: ">>",
	ir.Eq: "==", ir.Lt: "<", ir.Le: "<=", ir.Below: "<", ir.AtMost: "<=", ir.Min: "<", ir.Max: ">",
}

// expression returns C++ that is assigned to a variable of the value's type, which cuts an integer to size.
func (w *writer) expression(v *ir.Value) string { return fmt.Sprintf(format(v), w.names(v.Args)...) }

// format has a verb for each argument.
func format(v *ir.Value) string {
	if v.Compares() && v.Narrow != (ir.Type{}) {
		return fmt.Sprintf("(%s)%%s %s (%[1]s)%%s", typeName(v.Narrow), operators[v.Op])
	}
	switch v.Op {
	case ir.Pure, ir.Collective, ir.Effect:
		return v.Text
	case ir.Not:
		return "!%s"
	case ir.Round, ir.Recast:
		return "%s"
	case ir.Select:
		return "%s ? %s : %s"
	case ir.Convert:
		return conversion(v.Args[0].Type, v.Type)
	case ir.Field:
		return fmt.Sprintf("%%s + %d", v.Int)
	case ir.Element, ir.Advance:
		return fmt.Sprintf("%%s + %%s * %d", v.Size)
	case ir.Contents:
		return "(char *)&%s"
	case ir.Load:
		if v.Type == ir.Boolean { // memory that nothing has set may hold any byte
			return "*(u8 *)%s != 0"
		}
		return "*(" + typeName(v.Type) + " *)%s"
	case ir.Move, ir.Clear:
		function := v.Text
		if function == "go_copy" && v.Exact {
			function = "go_copy_forward"
		}
		return fmt.Sprintf("%s<u%d>(%s)", function, 8*v.Size, verbs(len(v.Args)))
	case ir.Atomic:
		return atomic(v)
	case ir.Below, ir.AtMost:
		return "(u64)%s " + operators[v.Op] + " (u64)%s"
	}
	if v.Type.IsInteger() {
		return integer(v)
	}
	switch v.Op {
	case ir.Neg:
		return "-%s"
	case ir.Div:
		if by := v.Args[1]; by.Op != ir.Const || by.Float() == 0 { // see faults.go
			return map[ir.Type]string{ir.Float32: "__fdiv_rn(%s, %s)", ir.Float64: "__ddiv_rn(%s, %s)"}[v.Type]
		}
	case ir.Min:
		return "go_min(%s, %s)"
	case ir.Max:
		return "go_max(%s, %s)"
	}
	return "%s " + operators[v.Op] + " %s"
}

func verbs(n int) string { return "%s, %s, %s"[:4*n-2] }

func atomic(v *ir.Value) string {
	switch v.Text {
	case "Load":
		return "*(volatile " + typeName(v.Type) + " *)%s"
	case "Store":
		return "*(volatile " + typeName(v.Args[1].Type) + " *)%s = %s"
	}
	call := fmt.Sprintf("go_atomic<go_%s, %t, %s>(%s)", v.Text, !v.Exact, typeName(v.Args[1].Type), verbs(len(v.Args)))
	if v.Text == "CompareAndSwap" {
		return call + " == %[2]s"
	}
	return call
}

// conversion gives the nearest integer of 32 or 64 bits for a float that is too large, where C++ would be undefined.
func conversion(from, to ir.Type) string {
	if from.Kind != ir.Float || to.Kind == ir.Float {
		return "(" + typeName(to) + ")%s"
	}
	source, target := "float", map[ir.Type]string{ir.Int: "ll", ir.Uint: "ull", ir.Uint32: "uint"}[to]
	if from == ir.Float64 {
		source = "double"
	}
	if target == "" {
		target = "int"
	}
	return "__" + source + "2" + target + "_rz(%s)"
}

// integer computes in an unsigned type of 32 bits or more, which wraps, unless a signed one is sure not to overflow.
func integer(v *ir.Value) string {
	bits, operator := 8*max(v.Type.Size, 4), " "+operators[v.Op]+" "
	unsigned := fmt.Sprintf("(u%d)", bits)
	switch v.Op {
	case ir.Neg:
		return "-" + unsigned + "%s"
	case ir.Min, ir.Max:
		return "%s" + operator + "%s ? %[1]s : %[2]s"
	case ir.Add, ir.Sub, ir.Mul:
		if !v.Exact {
			return unsigned + "%s" + operator + unsigned + "%s"
		}
	case ir.Div, ir.Rem:
		minusOne := "-" + unsigned + "%[1]s"
		if v.Op == ir.Rem {
			minusOne = "0"
		}
		in := func(t ir.Type) string { return fmt.Sprintf("(%s)%%[1]s%s(%[1]s)%%[2]s", typeName(t), operator) }
		if v.Narrow != (ir.Type{}) {
			return in(v.Narrow)
		} else if v.Exact || v.Type.Kind == ir.Unsigned {
			break
		}
		general := "%[2]s == -1 ? " + minusOne + " : " + in(v.Type)
		if bits == 64 { // NVRTC has this short way too, but only after the test for -1
			return "(u64)(%[1]s | %[2]s) >> 32 == 0 ? (u64)(" + in(ir.Uint32) + ") : " + general
		}
		return general
	case ir.Shl, ir.Shr:
		operand := unsigned + "%[1]s"
		if v.Op == ir.Shr {
			operand = "%[1]s"
		}
		switch {
		case v.Exact:
			return operand + operator + "(u32)%[2]s"
		case v.Op == ir.Shr && v.Type.Kind == ir.Signed:
			return fmt.Sprintf("%s >> (%%[2]s < %d ? (u32)%%[2]s : %d)", operand, bits, bits-1)
		}
		return fmt.Sprintf("%%[2]s < %d ? %s%s(u32)%%[2]s : 0", bits, operand, operator)
	}
	return "%s" + operator + "%s"
}
