package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

// intrinsic translates a call of the frame's function, if that is one of the GPU's own operations.
func (f *frame) intrinsic(args parts) (results parts, ok bool) {
	fn := f.fn
	if fn.Origin() != nil {
		fn = fn.Origin()
	}
	if fn.Pkg == nil || fn.Parent() != nil || fn.Syntax() == nil {
		return nil, false
	}
	switch name, isMethod := fn.Name(), fn.Signature.Recv() != nil; fn.Pkg.Pkg.Path() {
	case reach.GPU:
		if fn.Blocks == nil {
			return f.gpu(name, args)
		}
	case "math":
		results = f.math(name, args)
	case "math/bits":
		results = f.bits(name, args)
	case "github.com/x448/float16": // whose Float16 is package half's
		if function := halves[name]; function != "" {
			results = parts{f.pure(f.result(), function+"(%s)", args...)}
		}
	case "sync/atomic":
		if match := orderedAtomic.FindStringSubmatch(name); match != nil && !isMethod {
			return f.ordered(match[1], args), true
		}
	}
	return results, results != nil
}

var halves = map[string]string{"Float32": "go_from_half", "Fromfloat32": "go_to_half"}

// sameInC has the functions of math, and of gpu with an f, that CUDA names likewise.
var sameInC = strings.Fields(`Acos Acosh Asin Asinh Atan Atan2 Atanh Cbrt Ceil Copysign Cos Cosh Erf Erfc Erfcinv Erfinv Exp Exp2 Expm1 FMA Floor
	Hypot Log Log10 Log1p Log2 Pow Remainder Round Rsqrt Sin Sinh Sqrt Tan Tanh Trunc`)

var otherInC = map[string]string{
	"Abs": "fabs", "Gamma": "tgamma", "Mod": "fmod", "RoundToEven": "rint",
	"Float32bits": "__float_as_uint", "Float32frombits": "__uint_as_float", "Float64bits": "go_bits", "Float64frombits": "go_frombits",
}

func (f *frame) result() ir.Type { return f.layouts.Of(f.fn.Signature.Results()).Parts[0].Type }

func (f *frame) math(name string, args parts) parts {
	function := otherInC[name]
	switch {
	case name == "Sincos":
		return append(f.math("Sin", args), f.math("Cos", args)...)
	case slices.Contains(sameInC, name):
		function = strings.ToLower(name)
	case function == "":
		return nil
	}
	if args[0].Type == ir.Float32 && f.result() == ir.Float32 {
		function += "f"
	}
	return parts{f.pure(f.result(), function+"("+strings.Repeat(", %s", len(args))[2:]+")", args...)}
}

var bitCount = regexp.MustCompile(`^(Len|OnesCount|TrailingZeros)(8|16|32|64)$`)

func (f *frame) bits(name string, args parts) parts {
	switch name {
	case "Reverse32":
		return parts{f.pure(ir.Uint32, "__brev(%s)", args...)}
	case "Reverse64":
		return parts{f.pure(ir.Uint, "__brevll(%s)", args...)}
	case "Mul64":
		return parts{f.pure(ir.Uint, "__umul64hi(%s, %s)", args...), f.Do(ir.Mul, args...)}
	}
	match := bitCount.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	x, width, suffix := args[0], 8*args[0].Type.Size, "ll"
	if width < 64 {
		x, suffix = f.Convert(x, ir.Uint32), ""
	}
	text := "__popc" + suffix + "(%s)"
	switch match[1] {
	case "Len":
		text = fmt.Sprint("(", 8*x.Type.Size, " - __clz", suffix, "(%s))")
	case "TrailingZeros":
		if text = "__clz" + suffix + "(__brev" + suffix + "(%s))"; width < 32 {
			x = f.Do(ir.Or, x, f.Const(ir.Uint32, 1<<width))
		}
	}
	return parts{f.Emit(ir.Value{Op: ir.Pure, Type: ir.Int, Text: text, Args: parts{x}, Size: width})}
}

var orderedAtomic = regexp.MustCompile(`^(Add|And|Or|Swap|CompareAndSwap|Load|Store)(Int32|Int64|Uint32|Uint64|Uintptr)$`)

// ordered is an operation of sync/atomic, which nothing may pass in either direction.
func (f *frame) ordered(operation string, args parts) parts {
	f.effect(ir.Effect, "__threadfence()")
	results := f.atomic(operation, args)
	f.effect(ir.Effect, "__threadfence()")
	if operation == "Add" {
		return parts{f.Do(ir.Add, results[0], args[1])}
	}
	return results
}

func (f *frame) atomic(operation string, args parts) parts {
	f.notNil(args[0])
	v := ir.Value{Op: ir.Atomic, Text: operation, Args: slices.Clone(args)}
	if operation == "Store" {
		f.Emit(v)
		return nil
	}
	v.Type = f.result()
	return parts{f.Emit(v)}
}

func (l *lowerer) effect(op ir.Op, text string) { l.Emit(ir.Value{Op: op, Text: text}) }

func (l *lowerer) collective(t ir.Type, text string, args ...*ir.Value) *ir.Value {
	return l.Emit(ir.Value{Op: ir.Collective, Type: t, Text: text, Args: args})
}

func (l *lowerer) register(name string, least, most int64) *ir.Value {
	return l.Intern(ir.Value{Op: ir.Register, Type: ir.Int, Text: name, Int: least, Size: most})
}

// position returns a Dim3 of positions if least is 0, and of sizes if it is 1.
func (l *lowerer) position(name string, least, x, y, z int64) parts {
	return parts{l.register(name+".x", least, x-1+least), l.register(name+".y", least, y-1+least), l.register(name+".z", least, z-1+least)}
}

func (f *frame) gpu(name string, args parts) (results parts, ok bool) {
	threads := int64(1024)
	if f.Threads > 0 {
		threads = int64(f.Threads)
	}
	switch name {
	case "InBlock":
		results = f.position("threadIdx", 0, threads, threads, min(threads, 64))
	case "BlockSize":
		results = f.position("blockDim", 1, threads, threads, min(threads, 64))
	case "Block":
		results = f.position("blockIdx", 0, math.MaxInt32, math.MaxUint16, math.MaxUint16)
	case "GridSize":
		results = f.position("gridDim", 1, math.MaxInt32, math.MaxUint16, math.MaxUint16)
	case "Lane":
		results = parts{f.register("go_lane()", 0, 31)}
	case "onDevice":
		results = parts{f.Bool(true)}
	case "Sync":
		f.effect(ir.Collective, "__syncthreads()")
	case "SyncWarp":
		f.effect(ir.Collective, "__syncwarp()")
	case "Fence":
		f.effect(ir.Effect, "__threadfence()")
	case "Ballot":
		results = parts{f.collective(ir.Uint32, "__ballot_sync(~0u, %s)", args...)}
	case "agree":
		results = parts{f.collective(ir.Uint32, "go_agree(%s, %s)", args...)}
	case "Match":
		results = parts{f.collective(ir.Uint32, "__match_any_sync(~0u, %s)", args...)}
	case "Pause":
		f.Emit(ir.Value{Op: ir.Effect, Text: "__nanosleep(%s)", Args: parts{f.Convert(args[0], ir.Uint32)}})
	case "Shuffle", "Shared", "DynamicShared", "SizeOf", "load", "store", "aligned", "reinterpret":
		results = f.generic(name, f.fn.TypeArgs()[0], args)
	default:
		if operation, ok := strings.CutPrefix(name, "Atomic"); ok {
			return f.atomic(operation, args), true
		}
		results = f.math(name, args)
		return results, results != nil
	}
	return results, true
}

// sharedVariable is that of one call in the source and one type, however often it is inlined.
type sharedVariable struct {
	site token.Pos
	t    types.Type
}

// generic translates the intrinsics of package gpu that take any type.
func (f *frame) generic(name string, t types.Type, args parts) (results parts) {
	layout := f.layouts.Of(t)
	switch {
	case name == "SizeOf":
		return parts{f.Const(ir.Int, layout.Size)}
	case name == "load":
		f.move(ir.Move, "go_load", layout, args[1], args[0], args[3])
		return nil
	case name == "store":
		f.move(ir.Move, "go_store", layout, args[4], args[0], args[3])
		return nil
	case name == "aligned" && layout.Align <= f.layouts.Of(f.fn.TypeArgs()[1]).Align:
		return parts{f.Bool(true)}
	case name == "aligned":
		return parts{f.pure(ir.Boolean, fmt.Sprintf("go_aligned(%%s, %d)", layout.Align), args[0])}
	case name == "reinterpret":
		from := f.layouts.Of(f.fn.TypeArgs()[1])
		if layout.Pointers || from.Pointers || layout.Size == 0 {
			return f.fail(f.site, "only memory that holds numbers and bools can be seen as another type")
		}
		length := f.Do(ir.Div, f.Do(ir.Mul, args[1], f.Const(ir.Int, from.Size)), f.Const(ir.Int, layout.Size))
		return parts{f.Emit(ir.Value{Op: ir.Recast, Type: ir.Address, Args: args[:1:1]}), length, length}
	case layout.Pointers:
		return f.fail(f.site, fmt.Sprintf("threads cannot share a %s, which holds more than numbers and bools; use an index in place of a pointer",
			types.TypeString(t, types.RelativeTo(f.program.Types))))
	case name == "Shuffle":
		lane := f.Convert(args[len(args)-1], ir.Int32)
		for _, v := range args[:len(args)-1] {
			results = append(results, f.collective(v.Type, "go_shuffle(%s, %s)", v, lane))
		}
		return results
	case name == "DynamicShared":
		if layout.Size == 0 {
			return f.fail(f.site, "the elements of gpu.DynamicShared cannot be empty")
		}
		length := f.Do(ir.Div, f.register("go_dynamic_bytes()", 0, 1<<24), f.Const(ir.Int, layout.Size))
		return parts{f.Intern(ir.Value{Op: ir.Shared, Type: ir.Address, Size: -1}), length, length}
	}
	i := slices.IndexFunc(f.shared, func(v sharedVariable) bool { return v.site == f.site.Pos() && types.Identical(v.t, t) })
	if i < 0 {
		i, f.shared = len(f.shared), append(f.shared, sharedVariable{f.site.Pos(), t})
	}
	return parts{f.Intern(ir.Value{Op: ir.Shared, Type: ir.Address, Int: int64(i), Size: max(layout.Size, 1)})}
}
