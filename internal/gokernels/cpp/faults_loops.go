package cpp

import "github.com/cudagen/cudagen/internal/gokernels/ir"

// symbol is the round of a loop, or stands for all values of one operation, any two of which NVRTC may find to be equal.
type symbol struct {
	round *ir.Loop
	op    ir.Op
	text  string
}

// sum has the factor of each symbol, and leaves out the constant.
type sum map[symbol]int64

func (s sum) plus(other sum, factor int64) sum {
	for symbol, n := range other {
		s[symbol] += n * factor
	}
	return s
}

// counting works out how integers move with the rounds of loops.
type counting struct {
	sums      map[*ir.Value]sum
	irregular map[*ir.Loop]bool // a counter that has been met has no constant step
}

func (c *counting) sum(v *ir.Value) sum {
	if s, ok := c.sums[v]; ok {
		return s
	}
	s := sum{}
	switch {
	case v.Op == ir.Const:
	case v.Op == ir.Add:
		s.plus(c.sum(v.Args[0]), 1).plus(c.sum(v.Args[1]), 1)
	case v.Op == ir.Sub:
		s.plus(c.sum(v.Args[0]), 1).plus(c.sum(v.Args[1]), -1)
	case v.Op == ir.Neg, v.Op == ir.Xor && v.Args[1].Is(v.Type.Wrap(-1)):
		s.plus(c.sum(v.Args[0]), -1)
	case v.Op == ir.Convert && v.Args[0].Type.IsInteger():
		s = c.sum(v.Args[0])
	case v.Op == ir.Phi && v.Block.Loop != nil && v.Block.Loop.Header == v.Block:
		s = c.counter(v)
	default:
		if operand, factor := scaled(v); operand != nil {
			s.plus(c.sum(operand), factor)
		} else {
			s[symbol{op: v.Op, text: v.Text}] = 1
		}
	}
	c.sums[v] = s
	return s
}

func (c *counting) counter(phi *ir.Value) sum {
	s, l := sum{}, phi.Block.Loop
	for i, next := range phi.Args {
		if !l.Contains(phi.Block.Preds[i]) {
			s.plus(c.sum(next), 1)
			continue
		}
		var step int64
		for ; next.Op == ir.Add && next.Args[1].Op == ir.Const; next = next.Args[0] {
			step += next.Args[1].Signed()
		}
		if next != phi {
			step, c.irregular[l] = 1, true
		}
		s[symbol{round: l}] = step
	}
	return s
}

// miscounted returns the comparisons from which NVRTC may work out a wrong number of rounds. Their sides are a constant apart when a
// loop starts, and they are not known to end that loop by coming closer.
func miscounted(f *ir.Func) map[*ir.Value]bool {
	c, found := counting{map[*ir.Value]sum{}, map[*ir.Loop]bool{}}, map[*ir.Value]bool{}
	// use notes a use, with the outcome that keeps each loop going: 1 for true, -1 for false, and 0 if that is not known.
	use := func(v *ir.Value, goesOn func(*ir.Loop) int64) {
		if !v.Compares() || v.Op == ir.Eq || !v.Args[0].Type.IsInteger() || v.Args[0].Op == ir.Const || v.Args[1].Op == ir.Const {
			return
		}
		risky := false
		for symbol, n := range (sum{}).plus(c.sum(v.Args[1]), 1).plus(c.sum(v.Args[0]), -1) {
			if n != 0 && symbol.round == nil {
				return
			}
			risky = risky || n != 0 && (c.irregular[symbol.round] || n*goesOn(symbol.round) >= 0)
		}
		found[v] = found[v] || risky
	}
	for _, b := range f.Body {
		for _, v := range b.Values {
			for _, arg := range v.Args {
				use(arg, func(*ir.Loop) int64 { return one(v.Op == ir.Check) })
			}
		}
		if b.Cond != nil {
			use(b.Cond, func(l *ir.Loop) int64 { return one(l.Contains(b.Succs[0])) - one(l.Contains(b.Succs[1])) })
		}
	}
	return found
}

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
