package lower

import (
	"fmt"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

// check panics unless a condition holds. In the message %x and %y are the operands, %u is an unsigned %x, and %t, %f and %g
// are a bool, a float32 and a float64.
func (l *lowerer) check(holds *ir.Value, message string, operands ...*ir.Value) {
	if !holds.Is(1) {
		l.Emit(ir.Value{Op: ir.Check, Text: message, Args: append(parts{holds}, operands...)})
	}
}

func (f *frame) explicitPanic(in *ssa.Panic) {
	if message := subset.RuntimeError(in.X); message != "" {
		f.check(f.Bool(false), message)
		return
	}
	operand := in.X.(*ssa.MakeInterface).X
	values := f.value(operand)
	if _, basic := operand.Type().Underlying().(*types.Basic); !basic || len(values) != 1 {
		f.refuse("a kernel can panic with a constant string, a number or a bool")
		return
	}
	v, message := values[0], "%x"
	switch {
	case v.Type == ir.Float32:
		v, message = f.pure(ir.Uint32, "__float_as_uint(%s)", v), "%f"
	case v.Type == ir.Float64:
		v, message = f.pure(ir.Int, "__double_as_longlong(%s)", v), "%g"
	case v.Type.Kind == ir.Bool:
		message = "%t"
	case v.Type.Kind == ir.Unsigned:
		message = "%u"
	case in.Block().Comment == "yield-invalid":
		f.lateYield(in.Block().Preds[0])
		return
	}
	f.check(f.Bool(false), message, v)
}

// lateYield has Go's words for an iterator that runs a loop's body when it must not. The block tests go/ssa's state of that loop.
func (f *frame) lateYield(test *ssa.BasicBlock) {
	const prefix, busy, done = "range function continued iteration after ", -1, -2
	state := f.one(test.Instrs[len(test.Instrs)-1].(*ssa.If).Cond.(*ssa.BinOp).X)
	f.At = f.place(f.fn.Pos())
	f.check(f.Do(ir.Not, f.Do(ir.Eq, state, f.Const(ir.Int, done))), prefix+"whole loop exit")
	f.check(f.Do(ir.Not, f.Do(ir.Eq, state, f.Const(ir.Int, busy))), prefix+"loop body panic")
	f.check(f.Bool(false), prefix+"function for loop body returned false")
}

// assertion decides any(x).(T), where the type of x is known.
func (f *frame) assertion(in *ssa.TypeAssert) parts {
	operand := in.X.(*ssa.MakeInterface).X
	holds := types.Identical(operand.Type(), in.AssertedType)
	result := f.constant(in.AssertedType, nil)
	if holds {
		result = slices.Clone(f.value(operand))
	}
	if in.CommaOk {
		return append(result, f.Bool(holds))
	}
	f.check(f.Bool(holds), "", f.text(fmt.Sprintf("interface conversion: interface {} is %s, not %s", typeName(operand.Type()), typeName(in.AssertedType))))
	return result
}

// typeName writes a type as Go's runtime does.
func typeName(t types.Type) string {
	return respelled.ReplaceAllStringFunc(types.TypeString(types.Unalias(t), (*types.Package).Name), func(word string) string {
		return map[string]string{"byte": "uint8", "rune": "int32", "struct{}": "struct {}", "struct{": "struct { ", "}": " }"}[word]
	})
}

var respelled = regexp.MustCompile(`\bbyte\b|\brune\b|struct\{\}?|\}`)

// valueReceiver checks the pointer by which a method of a value is called, where go/ssa has made a function for that.
func (f *frame) valueReceiver(pointer ssa.Value) *ir.Value {
	method := f.fn.Object().(*types.Func)
	path := method.Pkg().Path()
	if method.Pkg().Name() == "main" {
		path = "main"
	}
	_, name, _ := strings.Cut(typeName(pointer.Type().Underlying().(*types.Pointer).Elem()), ".")
	if generic, _, ok := strings.Cut(name, "["); ok {
		name = generic + "[...]"
	}
	address := f.one(pointer)
	f.check(f.Do(ir.Not, f.Do(ir.Eq, address, f.Const(address.Type, 0))), "",
		f.text(fmt.Sprintf("value method %s.%s.%s called using nil *%[2]s pointer", path, name, method.Name())))
	return address
}
