// Package lower makes one function of a kernel and all that it calls. A kernel in go/ssa's form goes in, and comes out in that of
// package ir, with every call inlined, every value taken apart, and every check written out. What package subset refuses is
// noted and passed over, so that one run finds it all.
package lower

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/load"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

// The limits of one kernel.
const (
	maxOperations  = 300_000
	maxLocalBytes  = 256 << 10
	maxSharedBytes = 48 << 10
)

// parts is a Go value, taken apart as its layout says.
type parts = []*ir.Value

type lowerer struct {
	ir.Builder
	program   *load.Program
	layouts   *subset.Layouts
	problems  []ir.Problem
	work      int // the instructions that have been read
	functions map[*ssa.Function]*ir.Value
	recursive map[*ssa.Function]bool
	pending   map[*ir.Value]*pendingCall
	shared    []sharedVariable
	tables    map[*ssa.Global]parts
	constants map[*ir.Value]parts // see [frame.noteConstant]
	ordered   map[*ssa.Function][][]ssa.Instruction
}

// Kernel is a kernel as one function.
type Kernel struct {
	*ir.Func
	Arguments []subset.Argument
	Bytes     int64 // that the arguments take
}

// tooLarge unwinds the lowering of a kernel that has passed maxOperations.
type tooLarge struct{}

// Lower translates a kernel. If there are problems, the function is only good for finding more, and may be nil.
func Lower(program *load.Program, layouts *subset.Layouts, k *load.Kernel) (out Kernel, problems []ir.Problem) {
	l := &lowerer{
		program: program, layouts: layouts, functions: map[*ssa.Function]*ir.Value{}, recursive: map[*ssa.Function]bool{},
		pending: map[*ir.Value]*pendingCall{}, tables: map[*ssa.Global]parts{}, ordered: map[*ssa.Function][][]ssa.Instruction{},
		constants: map[*ir.Value]parts{},
	}
	l.Func = &ir.Func{Threads: k.Threads, Blocks: k.Blocks}
	start := (&frame{lowerer: l, fn: k.SSA}).place(k.Func.Name.Pos())
	l.Block, l.At, l.Func.At, out.Func = l.NewBlock(), start, start, l.Func
	defer func() {
		if failure := recover(); failure == (tooLarge{}) {
			l.At = start
			l.refuse(fmt.Sprintf(
				"with its calls inlined, %s passes the limit of %d operations; call large functions from fewer places, as in a loop", k.Text, maxOperations))
			out, problems = Kernel{}, l.problems
		} else if failure != nil {
			panic(failure)
		}
	}()
	var err error
	if out.Arguments, out.Bytes, err = layouts.Arguments(k.SSA.Signature, program.Types); err != nil {
		l.refuse(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	arguments := l.parameters(out.Arguments)
	if err != nil {
		arguments = l.unknown(k.SSA.Signature.Params())
	}
	l.inline(&frame{lowerer: l, fn: k.SSA}, arguments, nil)
	l.settle()
	if len(l.problems) == 0 {
		l.checkResult(start)
	}
	return out, l.problems
}

func (l *lowerer) refuse(why string) {
	l.problems = append(l.problems, ir.Problem{At: l.At, Message: why})
}

const refused = "refused"

// unknown stands for the value of something that is refused. It is no constant, which would hide branches.
func (l *lowerer) unknown(t types.Type) (values parts) {
	for _, part := range l.layouts.Of(t).Parts {
		values = append(values, l.Emit(ir.Value{Op: ir.Effect, Type: part.Type, Text: refused}))
	}
	return values
}

// maxLength bounds a buffer's bytes, by the width of a GPU's addresses.
const maxLength = 1 << 50

func (l *lowerer) parameters(arguments []subset.Argument) (values parts) {
	parameter := func(t ir.Type, most int64) *ir.Value {
		l.Params = append(l.Params, l.Intern(ir.Value{Op: ir.Param, Type: t, Text: fmt.Sprint("p", len(l.Params)), Size: most}))
		return l.Params[len(l.Params)-1]
	}
	for _, a := range arguments {
		switch {
		case a.Element != nil:
			address, length := parameter(ir.Address, 0), parameter(ir.Int, maxLength/a.Element.Size)
			values = append(values, address, length, length)
		case len(a.Parts) == 1 && a.Parts[0].Type.Size == a.Size:
			values = append(values, parameter(a.Parts[0].Type, 0))
		default:
			whole := parameter(ir.Type{Kind: ir.Array, Size: a.Size, Align: a.Align}, 0)
			values = append(values, l.load(l.contents(whole), a.Layout)...)
		}
	}
	return values
}

// pendingCall is a call of a function value that was not known when it was read.
type pendingCall struct {
	caller  *frame
	site    *ssa.Call
	results parts
}

// settle turns variables into values, which tells more calls their functions, whose inlining frees more variables.
func (l *lowerer) settle() {
	for {
		for l.Simplify(); l.Promote(); {
			l.Simplify()
		}
		calls := l.find(ir.Call)
		progress := false
		for _, call := range calls {
			if callee := call.Args[0]; callee.Op == ir.Closure || callee.Op == ir.Const {
				l.resolve(call, callee)
				progress = true
			}
		}
		if !progress && !slices.ContainsFunc(calls, l.guess) {
			for _, call := range calls {
				callee := call.Args[0]
				if callee.Op == ir.Load {
					callee = callee.Args[0].Root()
				}
				if l.At = call.At; callee.Text != refused {
					l.refuse(unknownFunction)
				}
			}
			return
		}
	}
}

const unknownFunction = "the function that is called here is not known when generating; choose between the calls with if or switch"

func (l *lowerer) find(op ir.Op) (found parts) {
	for _, b := range l.Body {
		for _, v := range b.Values {
			if v.Op == op {
				found = append(found, v)
			}
		}
	}
	return found
}

// guess resolves a call through a variable that cannot become a value because a closure which awaits that very call has captured
// it. The variable is taken to hold the only function that is stored in it so far, which must prove true in the end.
func (l *lowerer) guess(call *ir.Value) bool {
	callee := call.Args[0]
	for range maxReentries {
		if callee.Op != ir.Load {
			break
		}
		stored := slices.DeleteFunc(l.Stored(callee.Args[0]), func(v *ir.Value) bool { return v.Op == ir.Const })
		if len(stored) != 1 {
			return false
		}
		callee = stored[0]
	}
	if callee.Op != ir.Closure || callee.Block != nil && !callee.Block.Dominates(call.Block) {
		return false
	}
	l.resolve(call, callee)
	return true
}

func (l *lowerer) resolve(call, callee *ir.Value) {
	pending, index := l.pending[call], slices.Index(call.Block.Values, call)
	l.Block, l.At = call.Block, call.At
	rest := l.Split(l.Block, index+1)
	l.Block.Values = l.Block.Values[:index]
	l.Emit(ir.Value{Op: ir.Assume, Args: parts{call.Args[0], callee}})
	for i, result := range pending.caller.callValue(pending.site, callee, call.Args[1:]) {
		pending.results[i].Replace(result)
	}
	l.Block.Link(rest)
}

// checkResult refuses what can be judged only once all is inlined.
func (l *lowerer) checkResult(start *ir.Place) {
	var local, shared int64
	counted := map[*ir.Value]bool{}
	for _, b := range l.Body {
		for _, v := range b.Values {
			switch l.At = v.At; v.Op {
			case ir.Assume:
				l.refuse(unknownFunction)
			case ir.Length, ir.Bytes, ir.Same:
				l.refuse(subset.NoStrings)
			case ir.Check:
				l.wordPanic(v)
			case ir.Local:
				local += v.Size
			default:
				if v.Type.Kind == ir.Array && v.Op != ir.Zero {
					local += v.Type.Size
				}
			}
			for _, arg := range v.Args {
				if arg.Op == ir.Shared && arg.Size > 0 && !counted[arg] {
					counted[arg], shared = true, shared+subset.AlignUp(arg.Size, 16)
				}
			}
		}
	}
	if l.At = start; local > maxLocalBytes {
		l.refuse(fmt.Sprintf("a thread's variables and their copies take %d bytes, and the limit is %d; keep large arrays in a buffer", local, maxLocalBytes))
	}
	if shared > maxSharedBytes {
		l.refuse(fmt.Sprintf("the variables of gpu.Shared take %d bytes, and the limit is %d; gpu.DynamicShared can have more", shared, maxSharedBytes))
	}
}

// wordPanic puts the string that a panic was given into its message.
func (l *lowerer) wordPanic(check *ir.Value) {
	if len(check.Args) < 2 || check.Args[1].Type != ir.Known {
		return
	}
	text, known := check.Args[1].Constant()
	if !known {
		l.refuse(subset.NoStrings)
	}
	check.Text, check.Args = strings.ReplaceAll(text, "%", "%%"), check.Args[:1]
}
