package emit

import (
	"fmt"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/model"
)

func (e *emitter) typeDecl(t *bind.Type) {
	name, summary := "types", fmt.Sprintf("%s is %s.", t.Name, t.C.Name)
	switch {
	case t.Macros != "":
		name, summary = "enums", fmt.Sprintf("%s is a set of the %s macros.", t.Name, t.Macros)
	case t.C.Kind == model.Enum:
		name = "enums"
	case t.C.Kind == model.Callback:
		name = "callbacks"
	case t.C.IsRecord():
		name, summary = "structs", fmt.Sprintf("%s is the %s %s.", t.Name, t.C.Kind, t.C.Name)
		if len(t.Stamps) == 1 {
			summary += " A call fills in " + t.Stamps[0].Field + " if it is 0."
		} else if len(t.Stamps) > 1 {
			summary += " Make one with [" + t.Constructor + "]."
		}
	case t.C.Kind == model.Handle:
		summary = fmt.Sprintf("%s is the handle %s.", t.Name, t.C.Name)
	}
	file := e.file(name)
	d := e.describe(summary, t.C.Doc, t.Since, t.LeftIn)
	switch {
	case t.C.Kind == model.Callback:
		e.callback(file, t, d)
	case t.Underlying == "":
		e.record(file, t, d)
	default:
		file.Add(d.code()).Type().Id(t.Name).Add(goType(t.Underlying)).Line()
	}
	for _, a := range t.Aliases {
		file.Add(e.describe(fmt.Sprintf("%s is %s.", a.Name, a.C), "", t.Since, 0).code()).Type().Id(a.Name).Op("=").Id(t.Name).Line()
	}
	if t.C.Kind == model.Enum {
		e.enum(file, t)
	}
}

func (e *emitter) constant(c *bind.Const) jen.Code {
	return e.describe(fmt.Sprintf("%s is %s.", c.Name, c.C.Name), c.C.Doc, c.Since, c.LeftIn).code().
		Id(c.Name).Id(string(c.Type)).Op("=").Id(c.Value)
}

func (e *emitter) constants() {
	var macros []jen.Code
	for _, c := range e.Consts {
		if !c.InEnum {
			macros = append(macros, e.constant(c))
		}
	}
	if len(macros) > 0 {
		e.file("constants").Const().Defs(macros...)
	}
}

func (e *emitter) enum(file *jen.File, t *bind.Type) {
	var values, cases []jen.Code
	seen := map[string]bool{}
	for _, c := range t.Values {
		if values = append(values, e.constant(c)); !seen[c.Value] && c.Type != "" {
			seen[c.Value], cases = true, append(cases, jen.Case(jen.Id(c.Name)).Block(jen.Return(jen.Lit(c.C.Name))))
		}
	}
	if len(values) > 0 {
		file.Const().Defs(values...).Line()
	}
	format := jen.Qual("strconv", "FormatInt").Call(jen.Id("int64(v)"), jen.Lit(10))
	if strings.HasPrefix(string(t.Underlying), "u") {
		format = jen.Qual("strconv", "FormatUint").Call(jen.Id("uint64(v)"), jen.Lit(10))
	}
	file.Comment("String returns the value's C name, or its number if it has none.")
	file.Func().Params(jen.Id("v").Id(t.Name)).Id("String").Params().String().Block(
		jen.Switch(jen.Id("v")).Block(cases...),
		jen.Return(jen.Lit(t.C.Name+"(").Op("+").Add(format).Op("+").Lit(")")),
	).Line()
}

func (e *emitter) record(file *jen.File, t *bind.Type, d doc) {
	file.Add(d.code()).Type().Id(t.Name).StructFunc(func(g *jen.Group) {
		g.Id("_").Qual("structs", "HostLayout")
		if t.AlignTo != "" {
			g.Id("_").Id("[0]" + string(t.AlignTo))
		}
		for _, s := range t.Slots {
			if s.Filler {
				g.Id(s.Name).Index(number(s.Size)).Byte()
			} else {
				g.Add(e.describe("", s.C.Doc, s.Since, s.LeftIn).code()).Id(s.Name).Add(goType(s.Type))
			}
		}
	}).Line()

	if t.Constructor != "" {
		e.constructor(file, t)
	}
	for _, m := range t.Accessors {
		method := func(name, summary string, more ...string) *jen.Statement {
			return file.Add(e.describe(summary, m.C.Doc, m.Since, m.LeftIn, more...).code()).Func().Params(jen.Id("r").Id("*" + t.Name)).Id(name)
		}
		if m.C.Bits != 0 {
			bitField(m, method)
			continue
		}
		var warning string
		if m.HoldsPointer {
			warning = "The collector does not see a pointer that is stored there: hold Go memory with a [runtime.Pinner] first."
		}
		method(m.Name, fmt.Sprintf("%s points at the member %s, in place.", m.Name, m.C.Name), warning).Params().Op("*").Add(goType(m.Type)).Block(
			jen.Return(jen.Id("member").Types(goType(m.Type)).Call(jen.Id("r"), number(m.C.Offset))),
		).Line()
	}
}

func (e *emitter) constructor(file *jen.File, t *bind.Type) {
	summary := fmt.Sprintf("%s returns a zero %s at a multiple of %d bytes, which C expects and Go does not give a variable.", t.Constructor, t.Name, t.C.Align)
	value := jen.Id("aligned").Types(jen.Id(t.Name)).Call(number(t.C.Align))
	body := []jen.Code{jen.Return(value)}
	if len(t.Stamps) > 0 || t.C.Align <= 8 {
		summary = fmt.Sprintf("%s returns a %s that is filled in as %s does, by which the %s knows its layout.", t.Constructor, t.Name, t.StampedBy, e.Library.Noun)
		if len(t.Stamps) == 0 {
			summary = fmt.Sprintf("%s returns a zero %s, which has no stamp.", t.Constructor, t.Name)
		}
		if t.C.Align <= 8 {
			value = jen.New(jen.Id(t.Name))
		}
		body = []jen.Code{jen.Id("r").Op(":=").Add(value)}
		for _, s := range t.Stamps {
			body = append(body, jen.Id("r").Dot(s.Field).Op("=").Id(s.Value))
		}
		body = append(body, jen.Return(jen.Id("r")))
	}
	file.Add(e.describe(summary, "", t.Since, 0).code()).Func().Id(t.Constructor).Params().Id("*" + t.Name).Block(body...).Line()
}

func bitField(m bind.Member, method func(name, summary string, more ...string) *jen.Statement) {
	access := func(name string, args ...jen.Code) *jen.Statement {
		return jen.Id("bitField").Values(number(m.C.Offset), number(m.C.Size), number(m.C.Shift), number(m.C.Bits)).
			Dot(name).Call(append([]jen.Code{unsafeCall("Pointer", jen.Id("r"))}, args...)...)
	}
	value, get := bind.Value{Name: "value", Type: m.Type, Kind: m.Kind}, "unsigned"
	if m.Signed {
		get = "signed"
	}
	method(m.Name, fmt.Sprintf("%s returns the bit-field %s.", m.Name, m.C.Name)).Params().Add(goType(m.Type)).Block(
		jen.Return(fromWord(value, access(get))),
	).Line()
	method(m.Setter, fmt.Sprintf("%s stores the low %d bits of value in the bit-field %s.", m.Setter, m.C.Bits, m.C.Name)).
		Params(jen.Id("value").Add(goType(m.Type))).Block(access("set", toWord(value, jen.Id("value")))).Line()
}
