package emit

import (
	"fmt"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
)

func questionName(q *bind.Question) string { return "ask_" + q.C.Symbol }

// questions declares what the wrappers' checks use.
func (e *emitter) questions(file *jen.File) {
	for _, q := range e.Questions {
		file.Line().Var().Id(questionName(q)).Op("=").Id("proc").Values(
			field("Library", true, jen.Id("&library")), field("Symbol", true, jen.Lit(q.C.Symbol)),
			field("Since", e.Library.Version != "", number(q.C.Since)), field("Refs", true, jen.Id(fmt.Sprintf("%#b", q.Refs))),
		)
	}
	if len(e.ScalarTypes) == 0 {
		return
	}
	file.Line().Func().Id("scalarTypeOf").Params(jen.Id("setting int64")).Id("scalarType").Block(
		jen.Switch(jen.Id("setting")).BlockFunc(func(g *jen.Group) {
			for _, t := range e.ScalarTypes {
				kind := "kind" + strings.ToUpper(t.Kind[:1]) + t.Kind[1:]
				g.Case(jen.Id(t.Value)).Block(jen.Return(jen.Id("scalarType").Values(jen.Id(kind), jen.Lit(t.Numbers))).Comment(t.Const))
			}
		}),
		jen.Return(jen.Id("scalarType{}")),
	)
}

func setting(s *bind.Setting) *jen.Statement {
	if s.Ask != nil {
		return jen.Id(s.Local)
	}
	return call("int64", jen.Id(s.Param.Name))
}

func isAnyOf(s *bind.Setting, numbers []string) *jen.Statement {
	if len(numbers) == 0 {
		return jen.False()
	}
	condition := setting(s).Op("==").Id(numbers[0])
	for _, n := range numbers[1:] {
		condition.Op("||").Add(setting(s)).Op("==").Id(n)
	}
	return condition
}

// checkScalars refuses a scalar that is in another place, or of another type, than the library has been told.
func (w *wrapper) checkScalars() {
	for _, s := range w.f.Asks {
		args := []jen.Code{jen.Op("&").Id(questionName(s.Ask))}
		for _, a := range s.Args {
			switch {
			case a.Param != nil:
				args = append(args, toWord(a.Param.Value, jen.Id(a.Param.Name)))
			case a.Number != "":
				args = append(args, jen.Id(a.Number))
			default:
				args = append(args, call("at", jen.Lit(a.Offset)))
			}
		}
		w.Id(s.Local).Op(":=").Add(call("ask", args...))
	}
	for _, p := range w.f.Params {
		check := func(method string, by *bind.Setting, args ...jen.Code) {
			args = append([]jen.Code{jen.Op("&").Id(procName(w.f)), jen.Lit(p.Name), jen.Lit(by.Name)}, args...)
			w.Add(w.failIf(jen.Err().Op("=").Id(p.Name).Dot(method).Call(args...)))
		}
		c := p.Check
		if c.Place != nil {
			check("checkPlace", c.Place, isAnyOf(c.Place, c.Host), isAnyOf(c.Place, c.Device))
		}
		if c.Type == nil {
			continue
		}
		want := call("scalarTypeOf", setting(c.Type))
		if c.Complex != nil {
			want.Dot("complexIf").Call(call("scalarTypeOf", setting(c.Complex)))
		}
		if c.Real {
			want.Dot("orReal").Call(jen.Id(p.Name))
		}
		if c.Length > 1 {
			want.Dot("times").Call(jen.Lit(c.Length))
		}
		check("checkType", c.Type, want)
	}
}

// holdThread keeps the goroutine on its thread from a call that begins something there to the one that ends it.
func (w *wrapper) holdThread() {
	switch w.f.Thread {
	case bind.ThreadBegins:
		w.Add(call("lockThread"))
		w.Defer().Func().Params().Block(jen.If(jen.Err().Op("!=").Nil()).Block(call("unlockThread"))).Call()
	case bind.ThreadEnds:
		w.Defer().Add(call("unlockThread"))
	}
}

// stamp fills in a struct's stamp where that is zero. If the constructor sets more, nothing tells a zero that was meant from
// one that was not, so the struct is refused.
func (w *wrapper) stamp(p *bind.Param) {
	t := p.Stamped
	first := t.Stamps[0]
	unstamped := jen.Id(p.Name).Dot(first.Field).Op("==").Lit(0)
	if p.Optional {
		unstamped = jen.Id(p.Name).Op("!=").Nil().Op("&&").Add(unstamped)
	}
	set := func(target *jen.Statement, s bind.Stamp) jen.Code { return target.Dot(s.Field).Op("=").Id(s.Value) }
	switch {
	case p.Role == bind.Out:
		for _, s := range t.Stamps {
			w.Add(set(slot(p), s))
		}
	case len(t.Stamps) > 1:
		w.If(unstamped).Block(w.fail(w.proc("Invalid", jen.Lit(p.Name+" was not made by "+t.Constructor))))
	case p.Role == bind.In: // the caller's is only read
		w.If(unstamped).Block(jen.Id("stamped").Op(":=").Op("*").Id(p.Name), set(jen.Id("stamped"), first), jen.Id(p.Name).Op("=").Id("&stamped"))
	default:
		w.If(unstamped).Block(set(jen.Id(p.Name), first))
	}
}

// widen gives the library a slice with room for elements that are too large, where it may have those.
func (w *wrapper) widen(p *bind.Param) {
	args := []jen.Code{jen.Id(p.Name), number(p.Wider.Bytes), jen.Op("&").Id(questionName(p.Wider.Version))}
	for _, prefix := range p.Wider.Prefixes {
		args = append(args, jen.Lit(prefix))
	}
	w.Id(p.Temp).Op(":=").Add(call("widen", args...))
	w.after = append(w.after,
		jen.If(jen.Err().Op("==").Nil()).Block(call("narrow", jen.Id(p.Name), jen.Id(p.Temp), number(p.Wider.Bytes), call("int", slot(p.Count)))),
		jen.Qual("runtime", "KeepAlive").Call(jen.Id(p.Temp)))
}

// recount asks again, with no slice, where a count that comes back unchanged may mean that there are fewer elements, or more.
func (w *wrapper) recount(p *bind.Param) jen.Code {
	var args, results []jen.Code
	for _, q := range w.f.Inputs() {
		args = append(args, map[bool]jen.Code{true: jen.Nil(), false: jen.Id(q.Name)}[q == p])
	}
	for _, q := range w.f.Outputs() {
		results = append(results, jen.Id(map[bool]string{true: "counted", false: "_"}[q == p.Count]))
	}
	answered := func(err string) *jen.Statement {
		return jen.Id(err).Op("==").Nil().Op("||").Qual("errors", "Is").Call(jen.Id(err), jen.Id(p.Recount.Name))
	}
	return jen.If(length(p).Op(">").Lit(0).Op("&&").Add(call("int", slot(p.Count))).Op("==").Add(length(p)).Op("&&").Parens(answered("err"))).Block(
		jen.If(jen.List(append(results, jen.Id("failed"))...).Op(":=").Add(call(w.f.Name, args...)), answered("failed")).Block(
			jen.If(slot(p.Count).Op("=").Add(goType(p.Count.Slot)).Call(jen.Id("counted")), jen.Id("counted").Op(">").Add(length(p))).Block(
				jen.Err().Op("=").Add(call("newError", jen.Lit(w.f.C.Symbol), call("int32", jen.Id(p.Recount.Name)))),
			),
		),
	)
}
