package subset

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

// The reasons that more than one construct has.
const (
	noMake      = "make needs a heap, which a kernel lacks; use an array, gpu.Shared or a buffer"
	noMaps      = "a kernel has no maps; use an array or a sorted slice"
	noChannels  = "a kernel has no channels; use gpu.Shared with Thread.Sync, or atomics"
	noInterface = "a kernel has no interfaces; use a type parameter, or a switch on a number"
	noUnsafe    = "a kernel cannot use package unsafe; convert by math.Float32bits and the like"
	// NoStrings is also why a string that turns out to vary is refused.
	NoStrings = "a kernel's strings must be constants; use an array or a slice of bytes"
)

var builtins = map[string]string{
	"append":  "append needs a heap, which a kernel lacks; use an array and a count",
	"delete":  noMaps,
	"close":   noChannels,
	"recover": "a kernel cannot recover; its panic is an error of the launch",
	"print":   "a kernel prints with gpu.Printf", "println": "a kernel prints with gpu.Printf",
	"Add": noUnsafe, "Slice": noUnsafe, "SliceData": noUnsafe, "String": noUnsafe, "StringData": noUnsafe, "Offsetof": noUnsafe,
}

// Refuse returns why a GPU cannot run an instruction, or "". It is not for those that [Absorbed] accepts.
func (ls *Layouts) Refuse(instruction ssa.Instruction) string {
	if computesWithHalves(instruction) {
		return "to Go a 16-bit float is an integer, so this works on its bits; convert with Float32() and half.ToFloat16, or to uint16 if the bits are meant"
	}
	switch in := instruction.(type) {
	case *ssa.Go:
		return "a kernel cannot start goroutines; launch more threads"
	case *ssa.Defer:
		return "a kernel cannot defer; make the call before each return"
	case *ssa.MakeSlice:
		return noMake
	case *ssa.Select:
		return noChannels
	case *ssa.Range:
		return ls.refuseType(in.X.Type())
	case *ssa.Next:
		return ""
	case *ssa.Alloc:
		if in.Comment == "makeslice" {
			return noMake
		} else if element := in.Type().Underlying().(*types.Pointer).Elem(); ls.Of(element).TooLarge {
			return ls.refuseType(element)
		}
	case *ssa.BinOp:
		if IsString(in.Type()) {
			return NoStrings
		}
	case *ssa.Convert:
		if IsString(in.Type()) != IsString(in.X.Type()) {
			return NoStrings
		}
	case *ssa.TypeAssert:
		if _, known := in.X.(*ssa.MakeInterface); known {
			return ls.refuseType(in.AssertedType)
		}
	case *ssa.Panic:
		if _, known := in.X.(*ssa.MakeInterface); known || RuntimeError(in.X) != "" {
			return ""
		}
		return "a kernel can panic with a constant string, a number or a bool"
	case *ssa.Call:
		if builtin, ok := in.Call.Value.(*ssa.Builtin); ok && builtins[builtin.Name()] != "" {
			return builtins[builtin.Name()]
		}
	}
	if v, ok := instruction.(ssa.Value); ok {
		if why := ls.refuseType(v.Type()); why != "" {
			return why
		}
	}
	for _, operand := range instruction.Operands(nil) {
		if *operand != nil {
			if why := ls.refuseType((*operand).Type()); why != "" {
				return why
			}
		}
	}
	return ""
}

// computesWithHalves reports whether an instruction treats a type of core/half as a number, outside the packages that define them.
func computesWithHalves(instruction ssa.Instruction) bool {
	var operand ssa.Value
	switch in := instruction.(type) {
	case *ssa.UnOp:
		if in.Op == token.SUB {
			operand = in
		}
	case *ssa.Convert:
		if isFloat(in.Type()) {
			operand = in.X
		} else if isFloat(in.X.Type()) {
			operand = in
		}
	case *ssa.BinOp:
		if slices.Contains([]token.Token{token.ADD, token.SUB, token.MUL, token.QUO, token.LSS, token.LEQ, token.GTR, token.GEQ}, in.Op) {
			operand = in.X
		}
	case *ssa.Call:
		if builtin, ok := in.Call.Value.(*ssa.Builtin); ok && (builtin.Name() == "min" || builtin.Name() == "max") {
			operand = in
		}
	}
	if operand == nil {
		return false
	}
	defines := func(o types.Object) bool {
		return o != nil && o.Pkg() != nil && (o.Pkg().Path() == "github.com/cudagen/cudagen/core/half" || o.Pkg().Path() == "github.com/x448/float16")
	}
	named, ok := types.Unalias(operand.Type()).(*types.Named)
	return ok && defines(named.Obj()) && !defines(instruction.Parent().Object())
}

func (ls *Layouts) refuseType(t types.Type) string {
	switch u := t.Underlying().(type) {
	case *types.Map:
		return noMaps
	case *types.Chan:
		return noChannels
	case *types.Interface:
		return noInterface
	case *types.Basic:
		if u.Kind() == types.UnsafePointer && !strings.HasSuffix(t.String(), "deferStack") { // go/ssa's own, for a defer that is refused
			return noUnsafe
		}
	case *types.Pointer:
		t = u.Elem()
	case *types.Slice:
		t = u.Elem()
	case *types.Array, *types.Struct, *types.Tuple:
	default:
		return ""
	}
	if ls.Of(t).TooLarge {
		return fmt.Sprintf("a type here passes the limit of %d fields, nested ones included, or of 1 TiB; use arrays, or a buffer", MaxParts)
	}
	return ""
}

func isFloat(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsFloat != 0
}

// IsString reports whether t is a string type.
func IsString(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsString != 0
}

// RuntimeError returns the message of one of the errors that math/bits panics with, or "".
func RuntimeError(v ssa.Value) string {
	if change, ok := v.(*ssa.ChangeInterface); ok {
		v = change.X
	}
	if load, ok := v.(*ssa.UnOp); ok && load.Op == token.MUL {
		if global, ok := load.X.(*ssa.Global); ok {
			return map[string]string{"math/bits.overflowError": "integer overflow", "math/bits.divideError": "integer divide by zero"}[global.String()]
		}
	}
	return ""
}

// Absorbed reports whether an instruction only prepares an operand of panic, of gpu.Printf or of an assertion such as
// any(x).(float32). Those look at the operand themselves, so no interface comes to exist.
func Absorbed(instruction ssa.Instruction) bool {
	switch in := instruction.(type) {
	case *ssa.MakeInterface:
		absorbed := false
		for _, user := range *in.Referrers() {
			switch user.(type) {
			case *ssa.DebugRef:
			case *ssa.Panic, *ssa.TypeAssert:
				absorbed = true
			default:
				if absorbed = Absorbed(user); !absorbed {
					return false
				}
			}
		}
		return absorbed
	case *ssa.ChangeInterface, *ssa.UnOp:
		return RuntimeError(in.(ssa.Value)) != ""
	case *ssa.Store:
		address, ok := in.Addr.(*ssa.IndexAddr)
		return ok && isPrinted(address.X)
	case *ssa.IndexAddr:
		return isPrinted(in.X)
	case *ssa.Slice:
		return isPrinted(in.X)
	case *ssa.Alloc:
		return isPrinted(in)
	}
	return false
}

// isPrinted reports whether a value is the array of a call's variadic interfaces. Unless the call is of gpu.Printf, it is refused.
func isPrinted(v ssa.Value) bool {
	array, ok := v.(*ssa.Alloc)
	return ok && array.Comment == "varargs" && types.IsInterface(elementOf(array))
}

// elementOf returns the type of the elements of a variable, or if it is no array its own.
func elementOf(variable *ssa.Alloc) types.Type {
	t := variable.Type().Underlying().(*types.Pointer).Elem()
	if array, ok := t.(*types.Array); ok {
		return array.Elem()
	}
	return t
}

// Printed returns the operands that follow the format in a call of gpu.Printf, if they are written out there.
func Printed(call *ssa.CallCommon) (operands []ssa.Value, ok bool) {
	if _, none := call.Args[1].(*ssa.Const); none {
		return nil, true
	}
	slice, ok := call.Args[1].(*ssa.Slice)
	if !ok || !isPrinted(slice.X) {
		return nil, false
	}
	for _, user := range *slice.X.Referrers() {
		if address, ok := user.(*ssa.IndexAddr); ok {
			boxed, ok := (*address.Referrers())[0].(*ssa.Store).Val.(*ssa.MakeInterface)
			if !ok {
				return nil, false
			}
			operands = append(operands, boxed.X)
		}
	}
	return operands, true
}

// RefuseCallee returns why a function that is no intrinsic cannot be called, or "".
func RefuseCallee(fn *ssa.Function) string {
	name := fn.Name()
	if o := fn.Object(); o != nil && o.Pkg() != nil {
		switch name = o.Pkg().Name() + "." + o.Name(); o.Pkg().Path() {
		case "fmt", "log":
			return name + " does not run on a GPU; print with gpu.Printf"
		case "sync":
			return "package sync does not run on a GPU; use Thread.Sync, or atomics"
		case reach.GPU:
			if fn.Blocks == nil {
				return name + " cannot be called in a kernel"
			}
		}
	}
	if fn.Blocks == nil {
		return name + " needs an operating system, or is not written in Go; call it on the host, and pass the kernel its result"
	}
	if signature := fn.Signature; signature.Variadic() {
		if rest := signature.Params().At(signature.Params().Len() - 1).Type(); types.IsInterface(rest.Underlying().(*types.Slice).Elem()) {
			return noInterface
		}
	}
	return ""
}
