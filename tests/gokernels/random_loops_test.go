package gokernels

import (
	"fmt"
	"strings"
)

// loop writes one of the shapes that checks are proved in or hoisted from, with bounds that may overflow or pass a slice's end.
func (p *program) loop() {
	p.risk = false
	l, i := &loop{label: p.fresh("loop")}, variable{p.fresh("i"), "int", true}
	own, first := []variable{i}, ""
	before := p.text.String()
	p.text.Reset()
	small := func() string {
		return pick(p, "n", "n", "n-1", "n/2", "4", "7", "a&7", "min(b, 9)", p.find("int", false)+"&7")
	}
	wild := func() string { return pick(p, "a", "b", "len(x)", "a+b", "0", "1", "n", "a*b", p.find("int", false)) }
	switch p.IntN(11) {
	case 0:
		p.line("for %s := range %s {", i.name, small())
	case 1:
		v := variable{p.fresh("v"), "int32", false}
		own = append(own, v)
		p.line("for %s, %s := range %s {", i.name, v.name, pick(p, "x[:n]", "squares", p.expression("[4]int32", 1), p.slice(1)+"[:1]"))
	case 2:
		p.line("for %s := %s; %[1]s %[3]s %s; %[1]s += %[5]d {", i.name, pick(p, "0", "1", "a&3", "-1"), pick(p, "<", "<="), small(), 1+p.IntN(3))
	case 3:
		p.line("for %s := %s; %[1]s %[3]s %d; %[1]s -= %[5]d {", i.name, small(), pick(p, ">", ">="), p.IntN(2), 1+p.IntN(2))
	case 4:
		p.line("for %s := 0; %[1]s+%[2]d < %s; %[1]s += %[4]d {", i.name, p.IntN(4), small(), 1+p.IntN(4))
	case 5:
		second := variable{p.fresh("j"), "int", true}
		own = append(own, second)
		p.line("for %s, %s := 0, %s; %[1]s < %[4]s; %[1]s, %[2]s = %[1]s+1, %[2]s%[5]s {", i.name, second.name, wild(), small(), pick(p, "+a", "+2", "-1", "-b"))
	case 6:
		p.line("for %s := range %s {", i.name, pick(p, "t.Each("+small()+")", fmt.Sprintf("steps(%s, %s, %s)", wild(), wild(), pick(p, "1", "b", "3")),
			"filter(steps(0, n, 1), func(i int) bool { return i&3 != a })"))
	case 7:
		p.line("for %s := %s; %[1]s > 0; %[1]s %[3]s {", i.name, small(), pick(p, "/= 2", ">>= 1"))
	default: // any type and any step, so it may wrap for ever
		own[0].typ = pick(p, integers...)
		fuel, rises := p.fresh("fuel"), p.chance(70)
		before += fuel + " := 0\n"
		first = fmt.Sprintf("if %s++; %[1]s > 12 {\nbreak\n}", fuel)
		convert := func(e string) string { return own[0].typ + "(" + e + ")" }
		test, step := pick(p, "<", "<", "<=", "!="), "+="
		if !rises {
			test, step = pick(p, ">", ">="), "-="
		}
		start, bound := convert(wild()), convert(wild())
		if p.chance(20) { // it starts near its bound, and may move away from it
			bound = convert(pick(p, "a", "b", "len(x)", "n"))
			start, step = bound+pick(p, "", "-1", "-4", "+1", "+4"), pick(p, "+=", "-=")
		}
		p.line("for %s := %s; %[1]s%[3]s %s %s; %[1]s %[6]s %s {", i.name, start, pick(p, "", "", "+2"), test, bound, step,
			convert(pick(p, "1", "1", "2", "a", "b")))
	}
	p.loops = append(p.loops, l)
	p.line("%s", first)
	for range p.IntN(3) {
		p.access(own)
	}
	p.block(3, own...)
	p.line("}")
	p.loops = p.loops[:len(p.loops)-1]
	if l.used {
		before += l.label + ":\n"
	}
	text := before + p.text.String()
	p.text.Reset()
	p.text.WriteString(text)
}

// access reads or writes at an index that follows a loop's variable, perhaps under a test of it.
func (p *program) access(own []variable) {
	counter := pick(p, own...)
	if counter.typ == "int32" && !counter.fixed {
		counter = own[0]
	}
	index, outer := counter.name, p.find("int", false)
	typed := func(e string) string { return counter.typ + "(" + e + ")" }
	for range p.IntN(3) {
		by := typed(pick(p, "1", "2", "3", "a", "b", "n", outer))
		index = pick(p, index+"+"+by, index+"+"+by, index+"*"+by, index+"-"+by, typed("len(x)-1")+"-"+index, index+"/"+typed("n"), index+"%"+typed("n"),
			index+"<<1", index+">>1", index+"&"+by, "min("+index+", "+by+")", "max("+index+", "+by+")", index+"*"+counter.name, "-"+index,
			typed("uint8("+index+")"), typed("int32("+index+")"), typed("uint("+index+")>>1"), "choose("+index+" > "+by+", "+by+", "+index+")")
		index = "(" + index + ")"
	}
	target := pick(p, "x", "x", "x", p.find("[]int32", false), p.find("[40]int32", true))
	if target == "" {
		target = "x"
	}
	statement := fmt.Sprintf(pick(p, "%s[%s] += 3", "keep(out, uint64(%s[%s]))", "%s[%s] = int32(out[7])", "keep(out, uint64(len(%s[%s:])))",
		"keep(out, uint64(len(%s)/int(%s+1)))", "keep(out, uint64(len(%s))<<%s)"), target, index)
	if p.chance(35) {
		limit := typed(pick(p, "len("+target+")", "n", "a", "b"))
		test := pick(p, "I < L", "I >= 0 && I < L", "uint(I) < uint(L)", "I <= L", "I > 0", "I != 0", counter.name+" > 0", counter.name+" < L")
		statement = "if " + strings.NewReplacer("I", index, "L", limit).Replace(test) + " {\n" + statement + "\n}"
	}
	p.line("%s", statement)
}
