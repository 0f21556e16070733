package cpp

import (
	"fmt"
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// fuse makes one operation of a product and the sum that is its only use.
func fuse(f *ir.Func) {
	uses := f.DropUnused()
	for _, b := range f.Body {
		for _, v := range b.Values {
			if v.Type.Kind != ir.Float || v.Op != ir.Add && v.Op != ir.Sub {
				continue
			}
			i := slices.IndexFunc(v.Args, func(arg *ir.Value) bool { return arg.Op == ir.Mul && uses[arg.ID] == 1 })
			if i < 0 {
				continue
			}
			v.Text = "fma(%s, %s, %s)"
			if v.Op == ir.Sub {
				v.Text = []string{"fma(%s, %s, -%s)", "fma(-%s, %s, %s)"}[i]
			}
			if v.Type == ir.Float32 {
				v.Text = "fmaf" + v.Text[len("fma"):]
			}
			v.Op, v.Args = ir.Pure, append(slices.Clone(v.Args[i].Args), v.Args[1-i])
		}
	}
	f.DropUnused()
}

// shareDivisions gets a remainder from the quotient of the same numbers, since dividing by a variable takes 20 instructions or more.
func shareDivisions(f *ir.Func) {
	for _, block := range f.Body {
		type operands [2]*ir.Value
		divides := func(v *ir.Value) bool {
			return (v.Op == ir.Div || v.Op == ir.Rem) && v.Type.IsInteger() && v.Args[1].Op != ir.Const
		}
		count, quotients := map[operands]int{}, map[operands]*ir.Value{}
		for _, v := range block.Values {
			if divides(v) {
				count[operands(v.Args)]++
			}
		}
		values := block.Values
		block.Values = nil
		for _, v := range values {
			if !divides(v) || count[operands(v.Args)] < 2 {
				block.Values = append(block.Values, v)
				continue
			}
			b, key := ir.Builder{Func: f, Block: block, At: v.At}, operands(v.Args)
			if quotients[key] == nil {
				quotients[key] = b.Emit(ir.Value{Op: ir.Div, Type: v.Type, Args: slices.Clone(v.Args), Exact: v.Exact, Narrow: v.Narrow})
			}
			if v.Op == ir.Div {
				v.Replace(quotients[key])
			} else {
				v.Replace(b.Do(ir.Sub, key[0], b.Do(ir.Mul, quotients[key], key[1])))
			}
		}
	}
}

// checks writes one branch for checks that follow each other. Only a thread that fails works out which was the first.
func (w *writer) checks(checks []*ir.Value) {
	if len(checks) == 0 {
		return
	}
	var all string
	var report [3]string
	for _, check := range slices.Backward(checks) {
		holds, operands := w.name(check.Args[0]), append(w.names(check.Args[1:]), "0", "0")
		fails := "!" + holds
		if cond := check.Args[0]; cond.Op == ir.Below { // in other words, or the threads that pass would keep each outcome for this
			fails = fmt.Sprintf("%s < 0 || %[1]s >= %s", w.names(cond.Args)...)
		}
		for i, own := range []any{w.site(check), operands[0], operands[1]} {
			if text := fmt.Sprint(own); all == "" || text == report[i] {
				report[i] = text
			} else {
				report[i] = fmt.Sprintf("%s ? (u64)%s : (u64)(%s)", fails, text, report[i])
			}
		}
		if all != "" {
			holds += " & " + all
		}
		all = holds
	}
	w.moveTo(checks[0].At)
	w.put("if (__builtin_expect(!(%s), 0)) go_panic(report, %s, %s, %s);", all, report[0], report[1], report[2])
}

// statements writes the values of a block.
func (w *writer) statements(values []*ir.Value) {
	var checks []*ir.Value
	for _, v := range values {
		if v.Op != ir.Check {
			w.checks(checks)
			checks = nil
			w.statement(v)
		} else if !w.dropped[v] {
			checks = append(checks, v)
		}
	}
	w.checks(checks)
}
