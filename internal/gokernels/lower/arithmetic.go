package lower

import (
	"go/constant"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

var operations = map[token.Token]ir.Op{
	token.ADD: ir.Add, token.SUB: ir.Sub, token.MUL: ir.Mul, token.QUO: ir.Div, token.REM: ir.Rem, token.AND: ir.And, token.OR: ir.Or,
	token.XOR: ir.Xor, token.SHL: ir.Shl, token.SHR: ir.Shr, token.LSS: ir.Lt, token.LEQ: ir.Le, token.GTR: ir.Lt, token.GEQ: ir.Le,
}

func (f *frame) binary(in *ssa.BinOp) parts {
	xs, ys := f.value(in.X), f.value(in.Y)
	switch {
	case in.Op == token.EQL:
		return parts{f.equal(in.X.Type(), xs, ys)}
	case in.Op == token.NEQ:
		return parts{f.Do(ir.Not, f.equal(in.X.Type(), xs, ys))}
	case len(xs) == 2:
		return f.complexArithmetic(operations[in.Op], xs, ys)
	}
	x, y := xs[0], ys[0]
	if x.Type == ir.Known {
		a, aKnown := x.Constant()
		if b, bKnown := y.Constant(); aKnown && bKnown {
			return parts{f.Bool(constant.Compare(constant.MakeString(a), in.Op, constant.MakeString(b)))}
		}
		return f.fail(in, subset.NoStrings)
	}
	switch in.Op {
	case token.GTR, token.GEQ:
		x, y = y, x
	case token.AND_NOT:
		return parts{f.Do(ir.And, x, f.Do(ir.Xor, y, f.Const(y.Type, -1)))}
	case token.QUO, token.REM:
		if y.Type.IsInteger() {
			f.check(f.Do(ir.Not, f.Do(ir.Eq, y, f.Const(y.Type, 0))), "integer divide by zero")
		}
	case token.SHL, token.SHR:
		if y.Type.Kind == ir.Signed {
			f.check(f.Do(ir.Le, f.Const(y.Type, 0), y), "negative shift amount")
		}
		y = f.Convert(y, ir.Uint)
	}
	return parts{f.Do(operations[in.Op], x, y)}
}

// complexArithmetic multiplies and divides in float64, as Go's compiler does.
func (l *lowerer) complexArithmetic(op ir.Op, x, y parts) parts {
	if op == ir.Add || op == ir.Sub {
		return parts{l.Do(op, x[0], y[0]), l.Do(op, x[1], y[1])}
	}
	a, b, c, d := l.Convert(x[0], ir.Float64), l.Convert(x[1], ir.Float64), l.Convert(y[0], ir.Float64), l.Convert(y[1], ir.Float64)
	product := func(x, y *ir.Value) *ir.Value { return l.Do(ir.Round, l.Do(ir.Mul, x, y)) }
	re, im := l.Do(ir.Sub, product(a, c), product(b, d)), l.Do(ir.Add, product(a, d), product(b, c))
	if op == ir.Div {
		re, im = l.pure(ir.Float64, "go_quotient(%s, %s, %s, %s).re", a, b, c, d), l.pure(ir.Float64, "go_quotient(%s, %s, %s, %s).im", a, b, c, d)
	}
	return parts{l.Convert(re, x[0].Type), l.Convert(im, x[0].Type)}
}

func (l *lowerer) pure(t ir.Type, text string, args ...*ir.Value) *ir.Value {
	return l.Emit(ir.Value{Op: ir.Pure, Type: t, Text: text, Args: args})
}

func (l *lowerer) equal(t types.Type, x, y parts) *ir.Value {
	all := l.Bool(true)
	and := func(v *ir.Value) { all = l.Do(ir.And, all, v) }
	if len(x) == 0 {
		return all
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for i := range u.NumFields() {
			if u.Field(i).Name() != "_" {
				and(l.equal(u.Field(i).Type(), l.fieldOf(x, t, i), l.fieldOf(y, t, i)))
			}
		}
	case *types.Array:
		if l.layouts.Of(t).Whole() {
			return l.equalArrays(u, x[0], y[0])
		}
		for n := len(x) / int(u.Len()); len(x) > 0; x, y = x[n:], y[n:] {
			and(l.equal(u.Elem(), x[:n], y[:n]))
		}
	case *types.Basic:
		if subset.IsString(u) {
			return l.Do(ir.Same, x[0], y[0])
		}
		for i := range x {
			and(l.Do(ir.Eq, x[i], y[i]))
		}
	default: // of a slice only the address counts, as the other is nil
		return l.Do(ir.Eq, x[0], y[0])
	}
	return all
}

func (l *lowerer) equalArrays(t *types.Array, x, y *ir.Value) *ir.Value {
	loop, done, layout := l.NewBlock(), l.NewBlock(), l.layouts.Of(t.Elem())
	i, soFar := l.phis(loop, types.Typ[types.Int])[0], l.phis(loop, types.Typ[types.Bool])[0]
	l.Block.Link(loop)
	l.Block, loop.Header = loop, true
	at := func(array *ir.Value) parts { return l.load(l.element(l.contents(array), i, layout.Size), layout) }
	same := l.equal(t.Elem(), at(x), at(y))
	same, next := l.Do(ir.And, soFar, same), l.Do(ir.Add, i, l.Const(ir.Int, 1))
	i.Args, soFar.Args = parts{l.Const(ir.Int, 0), next}, parts{l.Bool(true), same}
	l.Block.Cond = l.Do(ir.Lt, next, l.Const(ir.Int, t.Len()))
	l.Block.Link(loop)
	l.Block.Link(done)
	l.Block = done
	return same
}
