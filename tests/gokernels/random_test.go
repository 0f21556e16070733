package gokernels

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

var statements = flag.Int("statements", 16, "the most that a random program has, beside the accesses in its loops")

// program writes a random kernel. It avoids what Go leaves open: each statement has one operation that can panic at most,
// and no product can be fused. It does read variables beside a call that changes them, as that should follow Go's compiler.
type program struct {
	*rand.Rand
	text    strings.Builder
	helpers strings.Builder
	name    string
	scope   []variable
	loops   []*loop
	names   int
	budget  int  // of statements
	risk    bool // the current statement may still gain an operation that can panic
	returns string
}

type variable struct {
	name, typ string
	fixed     bool // it is never assigned, so that its loop ends
}

type loop struct {
	label string
	used  bool
}

var (
	integers = strings.Fields("int int int int8 int16 int32 int32 int64 uint uint8 uint16 uint32 uint64 uintptr level")
	floats   = []string{"float32", "float64"}
	allTypes = slices.Concat(integers, floats, floats, strings.Fields("bool complex64 complex128 record [4]int32 [40]int32 []int32 []int32 *int32"))
)

func randomProgram(seed uint64, index int) string {
	p := &program{Rand: rand.New(rand.NewPCG(seed, uint64(index))), name: fmt.Sprint("random", index), budget: *statements}
	p.scope = []variable{{"a", "int", true}, {"b", "int", true}, {"x", "[]int32", true}, {"n", "int", true}}
	p.line("//cudagen:kernel\nfunc %s(t gpu.Thread, a, b int, x []int32, out []uint64) {", p.name)
	p.line("n := min(len(x), %d); _ = n", 3+p.IntN(10))
	p.block(9)
	p.line("}")
	return p.text.String() + p.helpers.String()
}

func pick[T any](p *program, from ...T) T { return from[p.IntN(len(from))] }

func (p *program) chance(percent int) bool { return p.IntN(100) < percent }

func (p *program) line(format string, args ...any) { fmt.Fprintf(&p.text, format+"\n", args...) }

func (p *program) fresh(prefix string) string {
	p.names++
	return fmt.Sprint(prefix, p.names)
}

// find returns a variable of a type, or "".
func (p *program) find(typ string, assignable bool) string {
	found := slices.DeleteFunc(slices.Clone(p.scope), func(v variable) bool { return v.typ != typ || assignable && v.fixed })
	if len(found) == 0 {
		return ""
	}
	return found[max(p.IntN(len(found)), p.IntN(len(found)))].name
}

// block writes statements, and then records each variable that they declared.
func (p *program) block(most int, own ...variable) {
	outer := len(p.scope)
	p.scope = append(p.scope, own...)
	for n := 1 + most/2 + p.IntN(most/2+1); n > 0 && p.budget > 0; n-- {
		p.budget, p.risk = p.budget-1, p.chance(12)
		p.statement()
	}
	for _, v := range p.scope[outer:] {
		p.line("keep(out, %s)", summary(v))
	}
	p.scope = p.scope[:outer]
}

func summary(v variable) string {
	formats := map[string]string{
		"bool": "bit(%s)", "float32": "floatBits(float64(%s))", "float64": "floatBits(%s)", "*int32": "uint64(*%s)",
		"complex64": "floatBits(float64(real(%s)))^floatBits(float64(imag(%[1]s)))*3", "complex128": "floatBits(real(%s))^floatBits(imag(%[1]s))*3",
		"record": "uint64(%s.total())+bit(%[1]s.flag)+floatBits(float64(%[1]s.ratio))", "[]int32": "uint64(len(%s)+cap(%[1]s)<<8)",
		"[4]int32": "uint64(%s[0]+%[1]s[1]*3+%[1]s[2]*5+%[1]s[3]*7)", "[40]int32": "uint64(%s[0]+%[1]s[3]*3+%[1]s[a&31]*5+%[1]s[b&31]*7)",
	}
	if format := formats[v.typ]; format != "" {
		return fmt.Sprintf(format, v.name)
	}
	return "uint64(" + v.name + ")"
}

func (p *program) statement() {
	switch n := p.IntN(100); {
	case n < 22:
		v := variable{name: p.fresh("v"), typ: pick(p, allTypes...)}
		if p.chance(15) && v.typ != "*int32" && v.typ != "[]int32" {
			p.line("var %s %s", v.name, v.typ)
		} else {
			p.line("%s := %s", v.name, p.expression(v.typ, 3))
		}
		p.scope = append(p.scope, v)
	case n < 44:
		p.assignment()
	case n < 62 && len(p.loops) < 3:
		p.loop()
	case n < 70:
		p.line("if %s {", p.expression("bool", 2))
		if p.block(2); p.chance(40) {
			p.line("} else {")
			p.block(2)
		}
		p.line("}")
	case n < 73:
		p.switchStatement()
	case n < 79:
		p.leave()
	case n < 83:
		p.closure()
	case n < 86:
		p.helper()
	case n < 90:
		p.risk = false
		p.line("%s", pick(p, "copy("+p.slice(1)+", "+p.slice(1)+")", "clear("+p.slice(1)+"[:1])", "atomic.AddInt32("+p.pointer()+", 3)"))
	default:
		v := variable{typ: pick(p, integers...)}
		p.line("keep(out, uint64(%s))", p.expression(v.typ, 4))
	}
}

func (p *program) assignment() {
	typ := pick(p, allTypes...)
	target := p.find(typ, true)
	switch {
	case target == "" || typ == "*int32" || typ == "[]int32": // those two could come to outlive a round
		typ, target = "int32", pick(p, p.element(), "*"+p.pointer())
		if p.risk = false; p.chance(70) {
			target = p.element()
		}
	case typ == "record" && p.chance(70):
		if p.chance(30) {
			p.risk = false
			p.line("%s.bump(%s)", target, p.expression("uint64", 2))
			return
		}
		field := pick(p, variable{name: ".small", typ: "int8"}, variable{name: ".wide", typ: "uint64"}, variable{name: ".bytes[1]", typ: "uint8"})
		typ, target = field.typ, target+field.name
	}
	other := p.find(typ, true)
	switch isInteger := slices.Contains(integers, typ); {
	case other != "" && p.chance(15):
		p.line("%s, %s = %[2]s, %[3]s", target, other, p.expression(typ, 2))
	case isInteger && p.chance(15):
		p.line("%s%s", target, pick(p, "++", "--"))
	case isInteger && p.chance(50):
		p.line("%s %s= %s", target, pick(p, "+", "-", "*", "^", "|", "&^"), p.operand(typ, 3))
	default:
		p.line("%s = %s", target, p.expression(typ, 3))
	}
}

func (p *program) switchStatement() {
	p.line("switch %s & 3 {", p.expression("int", 2))
	for i, clause := range []string{"case 0, 3:", "default:", "case 1:"} {
		p.line("%s", clause)
		if p.block(1); i < 2 && p.chance(30) {
			p.line("fallthrough")
		}
	}
	p.line("}")
}

func (p *program) leave() {
	jump := "return " + p.returns
	if len(p.loops) > 0 && p.chance(85) {
		l := pick(p, p.loops...)
		jump, l.used = pick(p, "break ", "continue ")+l.label, true
	} else if p.chance(20) {
		jump = "panic(" + pick(p, `"on purpose"`, p.find("int", false)) + ")"
	}
	p.line("if %s&7 == %d {\n%s\n}", p.expression("int", 2), p.IntN(8), jump)
}

// function writes the body of one that returns an int.
func (p *program) function(parameter variable) {
	loops, returns := p.loops, p.returns
	p.loops, p.returns = nil, "7"
	p.block(3, parameter)
	p.risk = false
	p.line("return %s\n}", p.expression("int", 2))
	p.loops, p.returns = loops, returns
}

func (p *program) closure() {
	name, parameter := p.fresh("f"), variable{name: p.fresh("p"), typ: "int"}
	p.line("%s := func(%s int) int {", name, parameter.name)
	p.function(parameter)
	for range 1 + p.IntN(2) {
		result := p.fresh("v")
		call := pick(p, name+"("+p.expression("int", 1)+")", "apply(a, "+name+")")
		before, after := p.expression("int", 1), p.expression("int", 1)
		p.line("%s := %s", result, pick(p, call, before+" + "+call, before+" - "+call+"*"+after, "sum("+before+", "+call+", "+after+")"))
		p.scope = append(p.scope, variable{name: result, typ: "int"})
	}
}

// helper writes a function of its own, and a call that passes it a copy of a value.
func (p *program) helper() {
	name, parameter, result := p.fresh(p.name+"_"), variable{name: p.fresh("p"), typ: pick(p, allTypes...)}, p.fresh("v")
	p.line("%s := %s(t, a, b, n, x, out, %s)", result, name, p.expression(parameter.typ, 2))
	text, scope := p.text.String(), p.scope
	p.text.Reset()
	p.scope = slices.Clone(scope[:4])
	p.line("func %s(t gpu.Thread, a, b, n int, x []int32, out []uint64, %s %s) int {", name, parameter.name, parameter.typ)
	p.function(parameter)
	p.helpers.WriteString(p.text.String())
	p.text.Reset()
	p.text.WriteString(text)
	p.scope = scope
	p.scope = append(p.scope, variable{name: result, typ: "int"})
}
