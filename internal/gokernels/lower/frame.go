package lower

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

// frame is one inlined call.
type frame struct {
	*lowerer
	fn      *ssa.Function
	caller  *frame
	site    *ssa.Call
	from    *ir.Place
	dynamic bool // it was called through a function value

	values  map[ssa.Value]parts
	blocks  map[*ssa.BasicBlock]*ir.Block
	carried map[*ssa.Alloc]*ssa.Alloc // see [carries]
	exit    *ir.Block
	results parts
}

func (f *frame) place(pos token.Pos) *ir.Place {
	at := &ir.Place{Position: f.program.Position(pos), Caller: f.from}
	outer := f.fn
	for outer.Parent() != nil {
		outer = outer.Parent()
	}
	at.Func, _, _ = strings.Cut(outer.Name(), "[")
	at.Source, at.Library = f.program.Source(at.Filename)
	at.Library = at.Library || f.fn.Syntax() == nil // a wrapper that go/ssa made
	return at
}

// inline reads a function into the current block, and returns its results in the block that follows it.
func (l *lowerer) inline(f *frame, arguments, captured parts) parts {
	f.values, f.blocks, f.carried = map[ssa.Value]parts{}, map[*ssa.BasicBlock]*ir.Block{f.fn.Blocks[0]: l.Block}, map[*ssa.Alloc]*ssa.Alloc{}
	for _, p := range f.fn.Params {
		n := len(l.layouts.Of(p.Type()).Parts)
		f.values[p], arguments = arguments[:n:n], arguments[n:]
	}
	for _, v := range f.fn.FreeVars {
		n := len(l.layouts.Of(v.Type()).Parts)
		f.values[v], captured = captured[:n:n], captured[n:]
	}
	outside := l.At
	f.exit = l.NewBlock()
	f.results = l.phis(f.exit, f.fn.Signature.Results())
	l.At = f.place(f.fn.Pos())
	order, reducible := inOrder(f.fn)
	if !reducible {
		l.refuse("a goto here jumps into a loop; start the loop at one place")
		l.At = outside
		return l.unknown(f.fn.Signature.Results())
	}
	for _, b := range order {
		if f.blocks[b] != nil {
			f.readBlock(b)
		}
	}
	l.Block, l.At = f.exit, outside
	return l.settled(f.results)
}

// inOrder returns a function's blocks, each after those that lead forward to it, and whether every loop has one entry.
func inOrder(fn *ssa.Function) (order []*ssa.BasicBlock, reducible bool) {
	const open, done = 1, 2
	state, reducible := make([]byte, len(fn.Blocks)), true
	var visit func(*ssa.BasicBlock)
	visit = func(b *ssa.BasicBlock) {
		state[b.Index] = open
		for _, to := range slices.Backward(b.Succs) {
			if state[to.Index] == 0 {
				visit(to)
			} else if state[to.Index] == open && !to.Dominates(b) {
				reducible = false
			}
		}
		state[b.Index], order = done, append(order, b)
	}
	visit(fn.Blocks[0])
	slices.Reverse(order)
	return order, reducible
}

func (l *lowerer) phis(b *ir.Block, t types.Type) (values parts) {
	for _, part := range l.layouts.Of(t).Parts {
		values = append(values, l.New(ir.Value{Op: ir.Phi, Type: part.Type, Block: b, At: l.At}))
	}
	b.Values = append(b.Values, values...)
	return values
}

// settled returns what phis that have all their arguments are, so that constants and functions are known at once.
func (l *lowerer) settled(phis parts) parts {
	values := slices.Clone(phis)
	for i, phi := range phis {
		if len(phi.Args) > 0 && !slices.ContainsFunc(phi.Args, func(arg *ir.Value) bool { return arg != phi.Args[0] }) {
			values[i] = phi.Args[0]
		}
	}
	return values
}

// carries returns the first variable of a phi that gives each round of a loop its own copy, or nil. go/ssa makes the next round's
// copy at the end of a round, whose address would seem to outlive it. Here the loop has one variable that carries the value
// round, and each round starts by copying that.
func carries(phi *ssa.Phi) *ssa.Alloc {
	for _, edge := range phi.Edges {
		if variable, ok := edge.(*ssa.Alloc); !ok || variable.Pos() != phi.Pos() || !phi.Pos().IsValid() {
			return nil
		}
	}
	return phi.Edges[0].(*ssa.Alloc)
}

func (f *frame) readBlock(b *ssa.BasicBlock) {
	f.Block = f.blocks[b]
	if slices.ContainsFunc(b.Preds, b.Dominates) {
		f.Block.Header = true
	}
	for _, instruction := range f.instructions(f.fn)[b.Index] {
		if f.work++; f.work+f.Count() > maxOperations {
			panic(tooLarge{})
		}
		if pos := position(instruction); pos.IsValid() {
			f.At = f.place(pos)
		}
		switch in := instruction.(type) {
		case *ssa.Phi:
			f.readPhi(in)
		case *ssa.Jump:
			f.jump(b, b.Succs[0])
		case *ssa.If:
			cond := f.one(in.Cond)
			if cond.Op == ir.Const {
				f.jump(b, b.Succs[1-cond.Int])
				break
			}
			f.Block.Cond = cond
			f.jump(b, b.Succs[0])
			f.jump(b, b.Succs[1])
		case *ssa.Return:
			for i, v := range f.all(in.Results) {
				f.results[i].Args = append(f.results[i].Args, v)
			}
			f.Block.Link(f.exit)
		default:
			f.read(in)
		}
	}
}

func (f *frame) readPhi(phi *ssa.Phi) {
	first := carries(phi)
	if first == nil {
		if !f.Block.Header {
			f.values[phi] = f.settled(f.values[phi])
		}
		return
	}
	layout := f.pointee(phi)
	f.one(first).Carried = true
	f.values[phi] = parts{f.local(layout, phi.Comment)}
	f.store(f.one(phi), layout, f.load(f.one(first), layout))
	for _, next := range phi.Edges[1:] {
		f.carried[next.(*ssa.Alloc)] = first
	}
}

func (f *frame) jump(from, to *ssa.BasicBlock) {
	isNew := f.blocks[to] == nil
	if isNew {
		f.blocks[to] = f.NewBlock()
	}
	edge, earlier := slices.Index(to.Preds, from), 0
	for _, instruction := range to.Instrs {
		phi, ok := instruction.(*ssa.Phi)
		if !ok {
			break
		} else if carries(phi) != nil {
			continue
		}
		if isNew {
			f.values[phi] = f.phis(f.blocks[to], phi.Type())
		}
		for _, v := range f.value(phi.Edges[edge]) {
			target := f.blocks[to].Values[earlier]
			target.Args, earlier = append(target.Args, v), earlier+1
		}
	}
	f.Block.Link(f.blocks[to])
}

// read translates an instruction that is not part of the flow of control.
func (f *frame) read(instruction ssa.Instruction) {
	v, isValue := instruction.(ssa.Value)
	why := ""
	if !subset.Absorbed(instruction) {
		if why = f.layouts.Refuse(instruction); why == "" {
			if result := f.translate(instruction); isValue {
				f.values[v] = result
			}
			return
		}
	}
	if why != "" {
		f.refuse(why)
		if isValue {
			f.values[v] = f.unknown(v.Type())
		}
	}
}

// fail refuses an instruction that has a result.
func (f *frame) fail(v ssa.Value, why string) parts {
	f.refuse(why)
	return f.unknown(v.Type())
}

func (f *frame) value(v ssa.Value) parts {
	switch v := v.(type) {
	case *ssa.Const:
		return f.constant(v.Type(), v.Value)
	case *ssa.Function:
		if f.functions[v] == nil {
			f.functions[v] = f.New(ir.Value{Op: ir.Closure, Type: ir.Known, Callee: v})
		}
		return parts{f.functions[v]}
	case *ssa.Global:
		return parts{f.global(v)}
	}
	if values, ok := f.values[v]; ok {
		return values
	}
	return f.unknown(v.Type()) // the operand of something that is refused
}

func (f *frame) one(v ssa.Value) *ir.Value { return f.value(v)[0] }

func (f *frame) all(values []ssa.Value) (all parts) {
	for _, v := range values {
		all = append(all, f.value(v)...)
	}
	return all
}
