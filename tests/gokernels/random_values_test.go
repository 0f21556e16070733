package gokernels

import (
	"cmp"
	"fmt"
	"slices"
)

// risky reports whether to write an operation that can panic, which uses up the statement's one.
func (p *program) risky() bool {
	risk := p.risk && p.chance(60)
	p.risk = p.risk && !risk
	return risk
}

// expression is never a constant, so the Go compiler cannot refuse it for overflowing.
func (p *program) expression(typ string, depth int) string {
	if v := p.find(typ, false); v != "" && (depth <= 0 || p.chance(20)) {
		return v
	}
	same := func() string { return p.expression(typ, depth-1) }
	if depth > 0 && p.chance(6) {
		return fmt.Sprintf("choose(%s, %s, %s)", p.expression("bool", depth-1), same(), same())
	}
	switch typ {
	case "bool":
		return p.condition(depth)
	case "float32", "float64":
		return p.float(typ, depth)
	case "complex64", "complex128":
		part := map[string]string{"complex64": "float32", "complex128": "float64"}[typ]
		if depth > 0 && p.chance(60) {
			return "(" + same() + pick(p, "+", "-", "*", "/") + same() + ")"
		}
		return "complex(" + p.expression(part, depth-1) + ", " + p.expression(part, depth-1) + ")"
	case "record":
		if p.chance(30) {
			return "records[" + p.expression("int", depth-1) + "&1]"
		}
		return fmt.Sprintf("(record{small: %s, inner: inner{wide: %s}, ratio: %s})", p.operand("int8", depth-1), p.operand("uint64", depth-1), p.operand("float32", 0))
	case "[4]int32", "[40]int32":
		return fmt.Sprintf("(%s{%s, 3: %s})", typ, p.expression("int32", depth-1), p.operand("int32", depth-1))
	case "[]int32":
		return p.slice(depth)
	case "*int32":
		return p.pointer()
	}
	return p.integer(typ, depth)
}

// operand may be a constant.
func (p *program) operand(typ string, depth int) string {
	switch {
	case p.chance(60):
		return p.expression(typ, depth)
	case slices.Contains(floats, typ):
		return pick(p, "0.1", "2", "-3.5", "1e30", "1e-40", "0.0")
	case typ[0] == 'u':
		return pick(p, "1", "2", "3", "7", "64", "255", "^"+typ+"(0)", "^"+typ+"(0)>>1+1")
	}
	return pick(p, "1", "2", "3", "7", "64", "127", "-1", "-128")
}

func (p *program) integer(typ string, depth int) string {
	if depth <= 0 {
		return typ + "(" + pick(p, p.find("int", false), "x[0]", "len(x)") + ")"
	}
	same := func() string { return p.expression(typ, depth-1) }
	other := func() string { return p.expression(pick(p, integers...), depth-1) }
	switch n := p.IntN(100); {
	case n < 35:
		return "(" + same() + " " + pick(p, "+", "+", "-", "-", "*", "&", "|", "^", "&^") + " (" + p.operand(typ, depth-1) + "))"
	case n < 43 && p.risky():
		return "(" + same() + pick(p, " / ", " % ") + same() + ")"
	case n < 43:
		return "(" + same() + pick(p, " / ", " % ") + "((" + p.operand(typ, depth-1) + ") | 1))"
	case n < 53 && p.risky():
		return "(" + same() + pick(p, " << ", " >> ") + other() + ")"
	case n < 53:
		return "(" + same() + pick(p, " << ", " >> ") + pick(p, "1", "7", "31", "32", "64", "uint("+other()+")", "("+other()+" & 63)", "uint8("+other()+")") + ")"
	case n < 58:
		return "(" + pick(p, "-", "^") + same() + ")"
	case n < 64:
		return pick(p, "min", "max", "sum") + "(" + same() + ", " + p.operand(typ, depth-1) + ")"
	case n < 66:
		return "sum(divide(" + same() + ", " + same() + "))"
	case n < 76:
		return typ + "(" + other() + ")"
	case n < 79:
		return typ + "(tame(" + p.expression(pick(p, floats...), depth-1) + "))"
	case n < 83:
		width := pick(p, "8", "16", "32", "64")
		return fmt.Sprintf("%s(bits.%s%s(uint%[3]s(%s)))", typ, pick(p, "Len", "OnesCount", "TrailingZeros", "LeadingZeros", "Reverse"), width, other())
	case n < 86:
		return typ + "(" + p.expression("record", depth-1) + pick(p, ".total()", ".small", ".bytes[1]", ".wide") + ")"
	case n < 88:
		return typ + "(" + p.expression("level", depth-1) + ".twice())"
	case n < 90:
		return typ + "(" + p.expression(pick(p, "[4]int32", "[40]int32"), depth-1) + "[" + other() + "&3])"
	case n < 92:
		return typ + "(squares[" + other() + "&7])"
	}
	return typ + "(" + p.element() + ")"
}

func (p *program) float(typ string, depth int) string {
	if depth <= 0 {
		return typ + "(" + p.find("int", false) + ")"
	}
	same := func() string { return p.expression(typ, depth-1) }
	switch n := p.IntN(100); {
	case n < 30:
		return "(" + same() + pick(p, " + ", " - ") + p.operand(typ, depth-1) + ")"
	case n < 45:
		return typ + "(" + same() + " * " + p.operand(typ, depth-1) + ")"
	case n < 60:
		return "(" + same() + " / " + same() + ")"
	case n < 70:
		return pick(p, "min(", "max(") + same() + ", " + p.operand(typ, depth-1) + ")"
	case n < 75:
		return "(-" + same() + ")"
	case n < 85:
		return typ + "(math." + pick(p, "Sqrt", "Floor", "Ceil", "Abs", "Trunc") + "(float64(" + same() + ")))"
	case n < 88:
		return typ + "(" + pick(p, "real", "imag") + "(" + p.expression(pick(p, "complex64", "complex128"), depth-1) + "))"
	}
	return typ + "(" + p.expression(pick(p, slices.Concat(integers, floats)...), depth-1) + ")"
}

func (p *program) condition(depth int) string {
	switch typ := pick(p, allTypes...); {
	case depth > 0 && p.chance(25):
		return "(" + p.expression("bool", depth-1) + pick(p, " && ", " || ", " && !") + p.expression("bool", depth-1) + ")"
	case slices.Contains(integers, typ) || slices.Contains(floats, typ):
		return "(" + p.expression(typ, depth-1) + pick(p, " < ", " <= ", " > ", " >= ", " == ", " != ") + p.operand(typ, depth-1) + ")"
	case depth > 0 && typ != "[]int32":
		return "(" + p.expression(typ, depth-1) + pick(p, " == ", " != ") + p.expression(typ, depth-1) + ")"
	}
	return "(" + p.find("int", false) + " < " + p.find("int", false) + ")"
}

// slice has a capacity of 1 or more, unless it panics.
func (p *program) slice(depth int) string {
	base := p.find("[]int32", false)
	if array := p.find(pick(p, "[4]int32", "[40]int32"), true); array != "" && p.chance(50) {
		base = array + "[:]"
	}
	switch {
	case depth > 0 && p.risky():
		low, high := p.expression("int", 1)+"&3", p.find("int", false)
		return "x[" + pick(p, low+":", ":"+high, low+":"+high, low+":n:"+high) + "]"
	case p.chance(30):
		return "x[min(" + p.find("int", false) + "&15, len(x)-1):]"
	case p.chance(10):
		return "([]int32{1, " + p.expression("int32", 0) + ", 3})"
	}
	return base
}

func (p *program) element() string {
	if array := p.find("[40]int32", true); array != "" && p.chance(40) {
		return array + "[" + p.expression("int", 1) + "&31]"
	} else if p.risky() {
		return p.find("[]int32", false) + "[" + p.expression(pick(p, integers...), 1) + "]"
	}
	return "x[min(" + p.expression("int", 1) + "&31, len(x)-1)]"
}

func (p *program) pointer() string {
	if pointer := p.find("*int32", false); pointer != "" && p.chance(50) {
		return pointer
	}
	return "(&" + cmp.Or(pick(p, p.find("int32", true), ""), p.element()) + ")"
}
