package cpp

import (
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// NVRTC gets three things wrong, which the random programs found on a GPU:
//
//   - From 12.9 to 13.3 at least, max(max(a, -b), c) of int32 becomes one instruction of sm_90 that has lost the minus sign.
//   - x>>n + x<<(64-n) of an int64 becomes a rotation, as if the shift were unsigned.
//   - A constant 0/0 is taken to equal itself. Package cpp divides by an intrinsic, which is not folded.
//
// hideFromOptimizer keeps the first two patterns from being seen, by an exclusive or with a zero that NVRTC cannot know.
func hideFromOptimizer(f *ir.Func) {
	for _, block := range f.Body {
		values := block.Values
		block.Values = nil
		for _, v := range values {
			b := ir.Builder{Func: f, Block: block, At: v.At}
			const hidden = "%s ^ ((i32)(u64)report.flag & 1)"
			if (v.Op == ir.Min || v.Op == ir.Max) && v.Type.Kind == ir.Signed && v.Type.Size <= 4 {
				for i, arg := range v.Args {
					if mayBecomeNegation(arg, 0) {
						v.Args[i] = b.Emit(ir.Value{Op: ir.Pure, Type: arg.Type, Text: hidden, Args: []*ir.Value{arg}})
					}
				}
			}
			// A comparison and a branch can become a maximum too, so every negation is hidden where it is made.
			if v.Type.IsInteger() && v.Type.Size <= 4 && negates(v) || v.Op == ir.Shr && v.Type == ir.Int && v.Narrow == (ir.Type{}) {
				plain := f.New(*v)
				block.Values = append(block.Values, plain)
				v.Op, v.Text, v.Args = ir.Pure, hidden, []*ir.Value{plain}
			}
			block.Values = append(block.Values, v)
		}
	}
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
