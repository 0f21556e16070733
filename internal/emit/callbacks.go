package emit

import (
	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
)

// callback writes a func type, the function that C calls for it, and the variable that holds that function's C address.
func (e *emitter) callback(file *jen.File, t *bind.Type, d doc) {
	c := t.Callback
	raw := func(name string, d doc) {
		d.paragraph("It is a C function pointer, such as purego.NewCallback returns, to:")
		d.verbatim(t.C.Prototype("f"))
		file.Add(d.code()).Type().Id(name).Op("=").Id(string(bind.FuncPtr)).Line()
	}
	if c == nil {
		raw(t.Name, d)
		return
	}
	if t.RawName != "" {
		raw(t.RawName, e.describe(t.RawName+" is "+t.C.Name+".", "", t.Since, 0))
	}

	var cParams, goParams, args []jen.Code
	for _, p := range c.Params {
		cParams = append(cParams, jen.Id(p.Name).Add(goType(p.Type)))
		switch {
		case p.Hidden:
		case p.Length != nil:
			goParams, args = append(goParams, jen.Id(p.Name).String()), append(args, call("text", call("borrowed", jen.Id(p.Name), call("int", jen.Id(p.Length.Name)))))
		case p.Kind == bind.CString:
			goParams, args = append(goParams, jen.Id(p.Name).String()), append(args, call("goString", jen.Id(p.Name)))
		default:
			goParams, args = append(goParams, cParams[len(cParams)-1]), append(args, jen.Id(p.Name))
		}
	}
	result, run := jen.Null(), call("fn", args...)
	if c.Result != nil {
		result, run = goType(c.Result.Type), jen.Return(call("uintptr", toWord(*c.Result, run)))
	}
	file.Add(d.code()).Type().Id(t.Name).Func().Params(goParams...).Add(result).Line()

	entry := "entry" + t.Name
	var body []jen.Code
	if c.Data == nil {
		file.Var().Id(entry).Id("slot").Types(jen.Id(t.Name)).Line()
		body = []jen.Code{jen.Defer().Id(entry).Dot("catch").Call(), jen.If(jen.Id("fn").Op(":=").Id(entry).Dot("fn"), jen.Id("fn != nil")).Block(run)}
	} else {
		file.Add(e.describe("Register makes fn callable from C until the result is released.", "", t.Since, 0).code()).
			Func().Params(jen.Id("fn").Id(t.Name)).Id("Register").Params().Id("Callback").Block(
			jen.Return(call("register", call("entryOf", jen.Id("&"+entry), jen.Id("run"+t.Name)), jen.Id("fn"))),
		).Line()
		file.Var().Id(entry).Id("entry").Line()
		body = []jen.Code{jen.If(jen.Id("fn, ok").Op(":=").Id("lookup").Types(jen.Id(t.Name)).Call(jen.Id(c.Data.Name)), jen.Id("ok")).Block(run)}
	}
	file.Func().Id("run" + t.Name).Params(cParams...).Uintptr().Block(append(body, jen.Return(jen.Lit(0)))...).Line()
}

// registerCallback makes a func argument callable, and says in after what becomes of it once the call has returned.
func (w *wrapper) registerCallback(p *bind.Param) {
	use, temp := p.Use, func() *jen.Statement { return jen.Id(p.Temp) }
	entry := "entry" + use.Type.Name
	var steps []jen.Code
	if use.Type.Callback.Data == nil {
		steps = []jen.Code{
			temp().Dot("Func").Op("=").Add(call("entryOf", jen.Id("&"+entry).Dot("entry"), jen.Id("run"+use.Type.Name))),
			jen.Id(entry).Dot("enter").Call(jen.Id(p.Name)),
			jen.Defer().Id(entry).Dot("leave").Call(),
		}
	} else {
		assign := ":="
		if p.Optional {
			assign = "="
		}
		steps = []jen.Code{temp().Op(assign).Id(p.Name).Dot("Register").Call()}
		onFailure := jen.If(jen.Err().Op("!=").Nil()).Block(temp().Dot("Release").Call())
		switch {
		case use.Until == bind.UntilReturn:
			steps = append(steps, jen.Defer().Add(temp()).Dot("Release").Call())
		case use.Until == bind.UntilReleased:
			w.after = append(w.after, onFailure.Else().Block(temp().Dot("releaseWith").Call(call("word", slot(use.Handle)))))
		case use.Stream != nil:
			steps = append(steps, w.failIf(jen.Err().Op("=").Add(temp()).Dot("releaseAfterStream").Call(call("word", jen.Id(use.Stream.Name)))))
			w.after = append(w.after, onFailure)
		default:
			steps = append(steps, temp().Dot("releaseOnRun").Call())
			w.after = append(w.after, onFailure)
		}
	}
	w.Add(w.failIf(jen.Err().Op("=").Add(w.proc("Resolve"))))
	if p.Optional || use.Type.Callback.Data == nil {
		w.Var().Id(p.Temp).Id("Callback")
	}
	if p.Optional {
		steps = []jen.Code{jen.If(jen.Id(p.Name).Op("!=").Nil()).Block(steps...)}
	}
	for _, step := range steps {
		w.Add(step)
	}
}
