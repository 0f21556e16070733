package lower

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

// maxReentries is how deep a call may be nested in itself through function values, as when loops over one iterator are nested.
const maxReentries = 8

func (f *frame) call(site *ssa.Call) parts {
	switch callee := site.Call.Value.(type) {
	case *ssa.Builtin:
		return f.builtin(site, callee.Name())
	case *ssa.Function:
		if callee.String() == reach.GPU+".Printf" {
			return f.printf(site)
		}
		return f.enter(&frame{fn: callee, site: site}, f.all(site.Call.Args), nil)
	}
	return f.callValue(site, f.one(site.Call.Value), f.all(site.Call.Args))
}

func (f *frame) callValue(site *ssa.Call, callee *ir.Value, arguments parts) parts {
	switch callee.Op {
	case ir.Closure:
		return f.enter(&frame{fn: callee.Callee.(*ssa.Function), site: site, dynamic: true}, arguments, callee.Args)
	case ir.Const:
		f.notNil(callee)
		return f.constant(site.Type(), nil)
	}
	call := f.Emit(ir.Value{Op: ir.Call, Args: append(parts{callee}, arguments...)})
	pending := &pendingCall{caller: f, site: site}
	for i, part := range f.layouts.Of(site.Type()).Parts {
		pending.results = append(pending.results, f.Emit(ir.Value{Op: ir.Result, Type: part.Type, Int: int64(i), Args: parts{call}}))
	}
	f.pending[call] = pending
	return pending.results
}

func (f *frame) enter(inner *frame, arguments, captured parts) parts {
	inner.lowerer, inner.caller, inner.from = f.lowerer, f, f.At
	if results, ok := inner.intrinsic(arguments); ok {
		return results
	}
	if name, ok := strings.CutPrefix(inner.fn.String(), "math.arch"); ok && inner.fn.Pkg.Func(strings.ToLower(name)) != nil {
		inner.fn = inner.fn.Pkg.Func(strings.ToLower(name)) // the same, without assembly
	}
	if why := subset.RefuseCallee(inner.fn); why != "" {
		return f.fail(inner.site, why)
	}
	if f.recursive[inner.fn] {
		return f.unknown(inner.site.Type())
	} else if inner.recurs() {
		f.recursive[inner.fn] = true
		return f.fail(inner.site, fmt.Sprintf("%s calls itself, and a kernel has no recursion; write a loop, with an array as its stack",
			inner.place(inner.fn.Pos()).Func))
	}
	return f.inline(inner, slices.Clone(arguments), slices.Clone(captured))
}

func (f *frame) recurs() bool {
	dynamic, reentries := f.dynamic, 0
	for outer := f.caller; outer != nil; outer = outer.caller {
		if outer.fn == f.fn && !dynamic {
			return true
		}
		if dynamic = dynamic || outer.dynamic; outer.fn == f.fn && outer.site == f.site {
			reentries++
		}
	}
	return reentries >= maxReentries
}

func (f *frame) builtin(site *ssa.Call, name string) parts {
	args := site.Call.Args
	element := func() *subset.Layout { return f.layouts.Of(args[0].Type().Underlying().(*types.Slice).Elem()) }
	switch name {
	case "len", "cap":
		t := args[0].Type().Underlying()
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem().Underlying()
		}
		if array, ok := t.(*types.Array); ok {
			return parts{f.Const(ir.Int, array.Len())}
		}
		_, length, capacity := f.elements(args[0])
		return parts{map[string]*ir.Value{"len": length, "cap": capacity}[name]}
	case "min", "max":
		if subset.IsString(site.Type()) {
			return f.fail(site, subset.NoStrings)
		}
		result := f.one(args[0])
		for _, arg := range args[1:] {
			result = f.Do(map[string]ir.Op{"min": ir.Min, "max": ir.Max}[name], result, f.one(arg))
		}
		return parts{result}
	case "copy":
		to, room, _ := f.elements(args[0])
		from, length, _ := f.elements(args[1])
		n := f.Do(ir.Min, room, length)
		f.move(ir.Move, "go_copy", element(), n, to, from)
		return parts{n}
	case "clear":
		address, length, _ := f.elements(args[0])
		f.move(ir.Clear, "go_clear", element(), length, address)
		return nil
	case "real":
		return f.value(args[0])[:1:1]
	case "imag":
		return f.value(args[0])[1:]
	case "complex":
		return f.all(args)
	case "Sizeof":
		return parts{f.Const(ir.Uint, f.layouts.Of(args[0].Type()).Size)}
	case "Alignof":
		return parts{f.Const(ir.Uint, f.layouts.Of(args[0].Type()).Align)}
	case "ssa:wrapnilchk":
		return parts{f.valueReceiver(args[0])}
	case "ssa:deferstack":
		return f.constant(site.Type(), nil)
	}
	return f.fail(site, "a kernel cannot call "+name)
}
