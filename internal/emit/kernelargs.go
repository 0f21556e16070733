package emit

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
)

// In a parameter, a struct with pointers has a twin with buffers. The launch passes the struct that the twin's layout method
// makes, and has core write each buffer's address into its copy.

func holderType(h *bind.Holder) *jen.Statement {
	switch {
	case h.Each != nil:
		return jen.Index(number(h.Count)).Add(holderType(h.Each))
	case h.Argument != nil:
		return jen.Id(h.Argument.Name)
	}
	return buffer(h.Elem)
}

// layoutOf returns the struct or the span that a value which is no array stands for, or nil if it is a pointer.
func layoutOf(h *bind.Holder, value string) *jen.Statement {
	switch {
	case h.Argument != nil:
		return jen.Id(value + ".layout()")
	case h.Span == nil:
		return nil
	case h.Length >= 0:
		return jen.Id(h.Span.Name).Values()
	}
	return jen.Id(h.Span.Name).Values(jen.Id(h.Span.Slots[1].Name + ": uint64(" + value + ".Len())"))
}

// eachElement calls f with the indexes and the offset of each element of an array of any rank, or once for what is none.
func eachElement(h *bind.Holder, index string, offset int64, f func(h *bind.Holder, index string, offset int64)) {
	if h.Each == nil {
		f(h, index, offset)
	}
	for i := range h.Count {
		eachElement(h.Each, fmt.Sprintf("%s[%d]", index, i), offset+i*h.Stride, f)
	}
}

// heldBuffer is a buffer in a parameter.
type heldBuffer struct {
	*bind.Holder
	value    string
	offset   int64
	optional bool // it is in a union, which may hold another member
}

func heldBuffers(h *bind.Holder, value string, offset int64, optional bool) (held []heldBuffer) {
	eachElement(h, value, offset, func(h *bind.Holder, value string, offset int64) {
		if h.Argument == nil {
			held = append(held, heldBuffer{h, value, offset, optional})
			return
		}
		for _, m := range h.Argument.Members {
			if m.Holder != nil {
				held = append(held, heldBuffers(m.Holder, value+"."+m.Name, offset+m.C.Offset, optional || m.C.Shared)...)
			}
		}
	})
	return held
}

func isSet(h *bind.Holder, value string) *jen.Statement {
	return jen.Id(value).Op("!=").Parens(holderType(h).Values())
}

// launchArgs is the arguments of a launch, and the statements that they need.
type launchArgs struct {
	before []jen.Code
	args   []jen.Code
	when   []jen.Code // for each argument, its condition or nil
}

func (l *launchArgs) add(arg, when jen.Code) {
	l.args, l.when = append(l.args, arg), append(l.when, when)
}

// addHolder passes a parameter that holds buffers. No parameter's name starts with an underscore.
func (l *launchArgs) addHolder(k *bind.Kernel, p bind.KernelParam) {
	local := "_" + p.Name
	l.before = append(l.before, jen.Id(local).Op(":=").Add(layoutOf(p.Holder, p.Name)))
	l.add(core("ValueArg").Call(jen.Id("&"+local)), nil)
	for _, b := range heldBuffers(p.Holder, p.Name, 0, false) {
		var when jen.Code
		wrongLength := jen.Id(b.value + ".Len() !=").Add(number(b.Length))
		if b.optional {
			when = isSet(b.Holder, b.value)
			wrongLength.Op("&&").Add(when)
		}
		if b.Length >= 0 {
			l.before = append(l.before, jen.If(wrongLength).Block(jen.Return(jen.Qual("fmt", "Errorf").Call(
				jen.Lit(fmt.Sprintf("kernels: %%w: %s of %s is a span of %d elements, and was given %%d", b.value, k.Name, b.Length)),
				core("ErrMismatch"), jen.Id(b.value+".Len()")))))
		}
		l.add(core("MemberArg").Call(jen.Id("&"+b.value), number(b.offset), number(b.Align)), when)
	}
}

// body returns the statements that launch the kernel with an index.
func (l *launchArgs) body(index int, list jen.Options) []jen.Code {
	first := []jen.Code{number(index), jen.Id("stream"), jen.Id("config")}
	if !slices.ContainsFunc(l.when, func(when jen.Code) bool { return when != nil }) {
		list.Multi = len(l.args) > 6
		return append(l.before, jen.Return(jen.Id("ks.bundle.Launch").Custom(list, append(first, l.args...)...)))
	}
	// To append would move the parameters to the heap.
	body := append(slices.Clip(l.before), jen.Id("_0, _1 :=").Index(number(len(l.args))).Add(core("Arg")).Values().Op(", 0"))
	for i, arg := range l.args {
		add := jen.Id("_0[_1], _1 =").Add(arg).Op(", _1+1")
		if l.when[i] != nil {
			add = jen.If(l.when[i]).Block(add)
		}
		body = append(body, add)
	}
	return append(body, jen.Return(jen.Id("ks.bundle.Launch").Call(append(first, jen.Id("_0[:_1]..."))...)))
}

func (e *kernelEmitter) argument(a *bind.Argument) {
	file := e.file("types")
	file.ImportName(bind.CorePath, "core")
	summary := []string{fmt.Sprintf("%s is [%s] as a kernel's parameter. It has a buffer for each pointer, which the launch orders and holds.", a.Name, a.Layout.Name)}
	if slices.ContainsFunc(a.Members, func(m bind.ArgumentMember) bool { return m.Holder != nil && m.C.Shared }) {
		summary = append(summary, "A member of a union is in use unless it is zero.")
	}
	var fields, steps []jen.Code
	var methods []bind.Member
	for _, m := range a.Members {
		from, to := "a."+m.Name, "v."+m.Name
		if m.Accessor {
			to = "(*" + to + "())"
		}
		var d doc
		d.source(m.C.Doc)
		switch {
		case m.Holder != nil:
			fields = append(fields, d.code().Id(m.Name).Add(holderType(m.Holder)))
			eachElement(m.Holder, "", 0, func(h *bind.Holder, index string, _ int64) {
				if layout := layoutOf(h, from+index); layout != nil && m.C.Shared {
					steps = append(steps, jen.If(isSet(h, from+index)).Block(jen.Id(to+index).Op("=").Add(layout)))
				} else if layout != nil {
					steps = append(steps, jen.Id(to+index).Op("=").Add(layout))
				}
			})
		case m.Accessor:
			methods = append(methods, m.Member)
		default:
			fields, steps = append(fields, d.code().Id(m.Name).Add(goType(m.Type))), append(steps, jen.Id(to+" = "+from))
		}
	}
	if len(methods) > 0 {
		fields, steps = append(fields, jen.Line().Id("rest").Id(a.Layout.Name)), slices.Insert(steps, 0, jen.Code(jen.Id("v = a.rest")))
	}
	file.Add(comment(summary...).code()).Type().Id(a.Name).Struct(fields...).Line()
	receiver := jen.Id("a").Id("*" + a.Name)
	file.Func().Params(receiver).Id("layout").Params().Params(jen.Id("v").Id(a.Layout.Name)).Block(append(steps, jen.Return(jen.Id("v")))...).Line()

	method := func(name string) *jen.Statement {
		return file.Add(comment(fmt.Sprintf("%s is [%s.%[1]s].", name, a.Layout.Name)).code()).Func().Params(receiver).Id(name)
	}
	for _, m := range methods {
		result := jen.Op("*").Add(goType(m.Type))
		if m.C.Bits != 0 {
			result = goType(m.Type)
			method(m.Setter).Params(jen.Id("value").Add(result)).Block(jen.Id("a.rest." + m.Setter + "(value)")).Line()
		}
		method(m.Name).Params().Add(result).Block(jen.Return(jen.Id("a.rest." + m.Name + "()"))).Line()
	}
}
