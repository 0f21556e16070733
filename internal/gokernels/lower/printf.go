package lower

import (
	"fmt"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

var verb = regexp.MustCompile(`%([-+# 0]*\d*(?:\.\d+)?)(.?)`)

// maxPrinted is the most operands that CUDA's printf takes.
const maxPrinted = 32

// printf rewrites Go's verbs as C's.
func (f *frame) printf(site *ssa.Call) parts {
	format, known := f.one(site.Call.Args[0]).Constant()
	operands, listed := subset.Printed(&site.Call)
	if !known || !listed {
		return f.fail(site, "gpu.Printf takes a constant format, and numbers, bools and constant strings that are listed in the call")
	}
	var args parts
	var why string
	format = verb.ReplaceAllStringFunc(format, func(whole string) string {
		match := verb.FindStringSubmatch(whole)
		if match[2] == "%" {
			return "%%"
		} else if len(operands) == 0 {
			why = "gpu.Printf has no operand for " + whole
			return ""
		}
		operand := operands[0]
		operands = operands[1:]
		inC, values := f.printVerb(match[1], match[2], operand)
		if args = append(args, values...); inC == "" {
			why = fmt.Sprintf("gpu.Printf cannot print a %s with %s; it has %%v, %%d, %%x, %%o, %%e, %%f, %%g, %%t and %%s, for numbers, bools and constant strings",
				types.TypeString(operand.Type(), types.RelativeTo(f.program.Types)), whole)
		}
		return inC
	})
	switch {
	case why != "":
		return f.fail(site, why)
	case len(operands) > 0:
		return f.fail(site, "gpu.Printf has more operands than verbs")
	case len(args) > maxPrinted:
		return f.fail(site, fmt.Sprintf("gpu.Printf takes %d operands at most; split the call", maxPrinted))
	}
	args = append(parts{f.bytes(f.text(format))}, args...)
	f.Emit(ir.Value{Op: ir.Effect, Text: "printf(%s" + strings.Repeat(", %s", len(args)-1) + ")", Args: args})
	return nil
}

func (l *lowerer) bytes(text *ir.Value) *ir.Value {
	return l.Emit(ir.Value{Op: ir.Bytes, Type: ir.Address, Args: parts{text}})
}

func (f *frame) printVerb(flags, letter string, operand ssa.Value) (inC string, args parts) {
	values := f.value(operand)
	if _, basic := operand.Type().Underlying().(*types.Basic); !basic || len(values) != 1 || letter == "" {
		return "", nil
	}
	choose := func(cond *ir.Value, yes, no string) *ir.Value {
		return f.Do(ir.Select, cond, f.bytes(f.text(yes)), f.bytes(f.text(no)))
	}
	is := func(letters string) bool { return strings.Contains(letters, letter) }
	switch v := values[0]; {
	case v.Type.Kind == ir.Bool && is("vt"):
		return "%" + flags + "s", parts{choose(v, "true", "false")}
	case v.Type.Kind == ir.Static && is("vs"):
		return "%" + flags + "s", parts{f.bytes(v)}
	case v.Type.Kind == ir.Float && is("veEfFgG"):
		return "%" + flags + strings.NewReplacer("v", "g", "F", "f").Replace(letter), parts{f.Convert(v, ir.Float64)}
	case v.Type.Kind == ir.Signed && is("vd"):
		return "%" + flags + "lld", parts{f.Convert(v, ir.Int)}
	case v.Type.Kind == ir.Unsigned && is("vdxXo"):
		return "%" + flags + "ll" + strings.NewReplacer("v", "u", "d", "u").Replace(letter), parts{f.Convert(v, ir.Uint)}
	case v.Type.Kind == ir.Signed && is("xXo"): // Go writes a sign, where C would write two's complement
		n := f.Convert(v, ir.Int)
		negative := f.Do(ir.Lt, n, f.Const(ir.Int, 0))
		return "%s%" + flags + "ll" + letter, parts{choose(negative, "-", ""), f.Do(ir.Select, negative, f.Do(ir.Neg, n), n)}
	}
	return "", nil
}
