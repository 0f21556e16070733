package cpp

import (
	"math/bits"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// NVRTC gets six things wrong, which the random programs found:
//
//   - From 12.9 to 13.3 at least, max(max(a, -b), c) of int32 becomes one instruction of sm_90 that has lost the minus sign.
//   - x>>n + x<<(64-n) of an int64 becomes a rotation, as if the shift were unsigned.
//   - From 12.0 to 13.3 at least, a 64-bit x<<31 can become x times -2³¹, as when two branches shift the same parameter.
//   - In the same releases, before sm_100, `for i := m - 4; i <= m; i--` stops after one round. So does any loop whose counter
//     starts a constant away from a bound that it may equal, and moves away from it.
//   - There too, a loop with `if i < m` in it can be split in two at m, taken as unsigned. Flags turns that pass off, by an option
//     that is not documented, and that those releases have.
//   - A constant 0/0 is taken to equal itself. Package cpp divides by an intrinsic, which is not folded.
//
// hideFromOptimizer keeps the first four patterns from being seen, by an exclusive or with a zero that NVRTC cannot know.
func hideFromOptimizer(f *ir.Func) {
	const hidden = "%s ^ ((i32)(u64)report.flag & 1)"
	comparisons := miscounted(f)
	for _, block := range f.Body {
		values := block.Values
		block.Values = nil
		for _, v := range values {
			hide := func(i int) {
				plain := v.Args[i]
				v.Args[i] = f.New(ir.Value{Op: ir.Pure, Type: plain.Type, Text: hidden, Args: []*ir.Value{plain}, Block: block, At: v.At})
				block.Values = append(block.Values, v.Args[i])
			}
			switch {
			case (v.Op == ir.Min || v.Op == ir.Max) && v.Type.Kind == ir.Signed && v.Type.Size <= 4:
				for i, arg := range v.Args {
					if mayBecomeNegation(arg, 0) {
						hide(i)
					}
				}
			case comparisons[v] && block.Loop != nil && block.Loop.Contains(v.Args[1].Block):
				hide(0) // the bound, which costs nothing in the loop
			case comparisons[v]:
				hide(1)
			// A comparison and a branch can become a maximum too, so every negation is hidden where it is made.
			case v.Type.IsInteger() && v.Type.Size <= 4 && negates(v), v.Op == ir.Shr && v.Type == ir.Int && v.Narrow == (ir.Type{}):
				plain := f.New(*v)
				block.Values = append(block.Values, plain)
				v.Op, v.Text, v.Args = ir.Pure, hidden, []*ir.Value{plain}
			case shiftBy31(v) >= 0:
				hide(shiftBy31(v))
			}
			block.Values = append(block.Values, v)
		}
	}
}

// scaled returns the operand of a value that is a constant multiple of it, and the factor.
func scaled(v *ir.Value) (operand *ir.Value, factor int64) {
	switch {
	case v.Op == ir.Element || v.Op == ir.Advance:
		return v.Args[1], v.Size
	case v.Op == ir.Mul && v.Type.IsInteger() && v.Args[1].Op == ir.Const:
		return v.Args[0], v.Args[1].Signed()
	case v.Op == ir.Shl && v.Args[1].Op == ir.Const:
		return v.Args[0], 1 << uint64(v.Args[1].Int)
	}
	return nil, 0
}

// shifted returns the operand of a value that only moves its bits, or adds or masks by a constant, and how far left it moves them.
func shifted(v *ir.Value) (operand *ir.Value, by int) {
	if operand, factor := scaled(v); operand != nil && bits.OnesCount64(uint64(max(factor, -factor))) == 1 {
		return operand, bits.TrailingZeros64(uint64(factor))
	}
	switch {
	case v.Op == ir.Convert || v.Op == ir.Neg:
		return v.Args[0], 0
	case len(v.Args) != 2 || v.Args[1].Op != ir.Const || !v.Type.IsInteger():
	case v.Op == ir.Shr:
		return v.Args[0], -int(v.Args[1].Int)
	case v.Op == ir.Div && bits.OnesCount64(uint64(v.Args[1].Int)) == 1:
		return v.Args[0], -bits.TrailingZeros64(uint64(v.Args[1].Int))
	case v.Op == ir.Add || v.Op == ir.And || v.Op == ir.Or || v.Op == ir.Xor:
		return v.Args[0], 0
	}
	return nil, 0
}

// shiftBy31 returns the argument to hide if a value may become such a shift, and otherwise -1. NVRTC joins shifts that follow each
// other, widens an int32 by shifting it 32 to the left and back, shifts before it narrows, and finds counts to be constants when it unrolls.
func shiftBy31(v *ir.Value) int {
	operand, total := shifted(v)
	switch {
	case total == 31 && (v.Type.Size == 8 || operand.Op == ir.Convert):
		return 1
	case v.Type.Size != 8 || v.Type.Kind == ir.Float:
		return -1
	case v.Op == ir.Shl && v.Args[0].Op != ir.Const && v.Args[1].Op != ir.Const:
		return 1
	case v.Op == ir.Mul && operand == nil:
		return slices.IndexFunc(v.Args, func(arg *ir.Value) bool { return arg.Op == ir.Shl && arg.Args[0].Op == ir.Const })
	case v.Op == ir.Convert && operand.Type == ir.Int32:
		total = 32
	case total == 0:
		return -1
	}
	for earlier, steps := operand, 0; earlier != nil && steps < 8; steps++ {
		var by int
		earlier, by = shifted(earlier)
		if total += by; total == 31 {
			return len(v.Args) - 1
		}
	}
	return -1
}

func negates(v *ir.Value) bool {
	switch v.Op {
	case ir.Neg:
		return true
	case ir.Sub:
		return v.Args[0].Is(0)
	case ir.Mul, ir.Div:
		return v.Args[1].Is(v.Type.Wrap(-1))
	case ir.Convert:
		return v.Args[0].Type.IsInteger() && v.Args[0].Type.Size == 8 && negates(v.Args[0])
	}
	return false
}

// mayBecomeNegation allows for what unrolling shows: k - x is one where k is 0.
func mayBecomeNegation(v *ir.Value, depth int) bool {
	switch v.Op {
	case ir.Add, ir.Sub, ir.Mul, ir.Div:
		return v.Type.IsInteger()
	case ir.Phi, ir.Convert, ir.Select:
		return depth < 4 && slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return mayBecomeNegation(arg, depth+1) })
	case ir.Load:
		return v.Args[0].Root().Op == ir.Local
	}
	return false
}
