package emit

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
)

// wrapper writes the body of one function.
type wrapper struct {
	*jen.Group
	f       *bind.Func
	results []bind.Value // without the error
	after   []jen.Code   // what follows the call
}

func (e *emitter) function(f *bind.Func) {
	shape := f
	if f.Forward != nil {
		shape = f.Forward
	}
	w := &wrapper{f: shape}
	if shape.Result != nil {
		w.results = append(w.results, *shape.Result)
	}
	for _, p := range shape.Outputs() {
		w.results = append(w.results, p.Value)
	}
	var params, results []jen.Code
	for _, p := range shape.Inputs() {
		params = append(params, jen.Id(p.Name).Add(goType(p.Type)))
	}
	for _, r := range w.results {
		results = append(results, jen.Id(r.Name).Add(goType(r.Type)))
	}
	if w.isOneCall() && len(results) == 0 {
		results = append(results, jen.Error())
	} else {
		results = append(results, jen.Err().Error())
	}

	file := e.file(f.File)
	file.Add(e.funcDoc(f).code()).Func().Id(f.Name).Params(params...).Params(results...).BlockFunc(func(g *jen.Group) {
		if w.Group = g; f.Forward != nil {
			g.Return(call(shape.Name, w.inputNames()...))
		} else {
			w.body()
		}
	}).Line()
	if f.Forward == nil {
		file.Add(e.proc(f)).Line()
	}
}

// isOneCall reports whether nothing has to follow the call, so that its error can be returned directly.
func (w *wrapper) isOneCall() bool {
	return len(w.results) == 0 && w.f.Thread == "" && !slices.ContainsFunc(w.f.Params, func(p *bind.Param) bool {
		return p.Kind == bind.Pointer || p.Releases || !slices.Contains([]bind.Role{bind.ByValue, bind.Struct, bind.In, bind.InValue}, p.Role)
	})
}

func (w *wrapper) inputNames() (names []jen.Code) {
	for _, p := range w.f.Inputs() {
		names = append(names, jen.Id(p.Name))
	}
	return names
}

func (w *wrapper) body() {
	for _, p := range w.f.Params {
		w.check(p)
	}
	w.checkScalars()
	w.holdThread()
	w.declareFrame()
	for _, p := range w.f.Params {
		w.prepare(p)
	}
	w.makeArrays()
	if w.isOneCall() {
		w.Return(w.call())
		return
	}
	for _, p := range w.f.Params {
		if p.Role == bind.Function {
			w.registerCallback(p)
		}
	}
	switch {
	case w.f.Result != nil:
		w.Id("raw, err").Op(":=").Add(w.call())
	case w.scalarRefs() != nil:
		w.Id("_, err").Op("=").Add(w.call())
	default:
		w.Err().Op("=").Add(w.call())
	}
	for _, step := range w.after {
		w.Add(step)
	}
	for _, p := range w.f.Params {
		if p.Recount != nil {
			w.Add(w.recount(p))
		}
	}
	w.finish()
}

func (w *wrapper) proc(method string, args ...jen.Code) *jen.Statement {
	return jen.Id(procName(w.f)).Dot(method).Call(args...)
}

// fail returns from the wrapper before any result has been set.
func (w *wrapper) fail(err jen.Code) *jen.Statement {
	return jen.ReturnFunc(func(g *jen.Group) {
		for _, r := range w.results {
			if strings.HasPrefix(string(r.Type), "[]") {
				g.Nil()
			} else {
				g.Id(r.Name)
			}
		}
		g.Add(err)
	})
}

func (w *wrapper) failIf(step jen.Code) *jen.Statement {
	return jen.If(step, jen.Err().Op("!=").Nil()).Block(w.fail(jen.Err()))
}

// length leaves out the NUL that is put after a slice.
func length(p *bind.Param) *jen.Statement {
	if p.Role == bind.Slice {
		return call("len", jen.Id(p.Name))
	}
	return call("len", array(p))
}

// array returns the slice that C gets for an array.
func array(p *bind.Param) *jen.Statement {
	if p.Temp != "" && p.Role != bind.Strings {
		return jen.Id(p.Temp)
	}
	return jen.Id(p.Name)
}

func slot(p *bind.Param) *jen.Statement { return jen.Id("frame").Dot(p.Name) }

// check refuses an argument that C would crash on or misread.
func (w *wrapper) check(p *bind.Param) {
	refuse := func(condition jen.Code, reason string) {
		w.If(condition).Block(w.fail(w.proc("Invalid", jen.Lit(p.Name+reason))))
	}
	switch p.Role {
	case bind.In, bind.InOut, bind.Function:
		if !p.Optional {
			refuse(jen.Id(p.Name).Op("==").Nil(), " is nil")
		}
	case bind.Scalar:
		if !p.Optional {
			refuse(jen.Id(p.Name).Dot("isZero").Call(), " is neither on the host nor on the device")
		}
		if p.Type == bind.UntypedScalar {
			refuse(jen.Id(p.Name).Dot("isTooLarge").Call(), " is too large for a scalar")
		}
	case bind.Image:
		refuse(call("len", jen.Id(p.Name)).Op("==").Lit(0), " is empty")
	case bind.String:
		refuse(call("hasNUL", jen.Id(p.Name)), " holds a NUL")
	case bind.Strings:
		refuse(call("hasNUL", jen.Id(p.Name+"...")), " holds a NUL")
	}
	if p.Role != bind.Slice && p.Role != bind.Strings || p.Count == nil {
		return
	}
	if p.Count.Source == p {
		if p.Count.Narrow {
			refuse(length(p).Op(">").Qual("math", "MaxInt32"), " is too long for its 32-bit count")
		}
		return
	}
	want := func() *jen.Statement {
		if p.Less > 0 {
			return call("max", length(p.Count.Source).Op("-").Lit(p.Less), jen.Lit(0))
		}
		return length(p.Count.Source)
	}
	condition := length(p).Op("!=").Add(want())
	if p.Optional {
		condition.Op("&&").Add(length(p)).Op("!=").Lit(0)
	}
	w.If(condition).Block(w.fail(w.proc("WrongLength", jen.Lit(p.Name), length(p), want())))
}

func (w *wrapper) declareFrame() {
	if len(w.f.Frame) == 0 {
		return
	}
	w.Var().Id("frame").StructFunc(func(g *jen.Group) {
		if w.f.PadFrame {
			g.Id("_").Id("[0]uint32")
		}
		for _, p := range w.f.Frame {
			g.Id(p.Name).Add(goType(p.Slot))
		}
	})
}

// prepare converts an argument, and keeps what C is given the address of alive until the call has returned.
func (w *wrapper) prepare(p *bind.Param) {
	keep := func(name string) { w.after = append(w.after, jen.Qual("runtime", "KeepAlive").Call(jen.Id(name))) }
	converted := func(value jen.Code) {
		w.Id(p.Temp).Op(":=").Add(value)
		keep(p.Temp)
	}
	if p.Stamped != nil {
		w.stamp(p)
	}
	switch {
	case p.Wider != nil:
		w.widen(p)
	case p.Role == bind.Status:
		w.Defer().Add(call("withStatus", jen.Id("&err"), jen.Op("&").Add(slot(p))))
	case p.Role == bind.String:
		converted(call(byWidth(p.Value, "cString", "wideString"), jen.Id(p.Name), jen.Lit(p.Optional)))
	case p.Role == bind.Strings:
		converted(call("cStrings", jen.Id(p.Name)))
	case p.Role == bind.Image, p.Role == bind.Slice && p.Temp != "":
		converted(call("terminated", jen.Id(p.Name)))
	case p.Role == bind.Slice && p.Less > 0 && !p.Optional:
		// Such an array is empty in a call that is valid, where a library may still insist on a pointer.
		w.If(length(p).Op("==").Lit(0)).Block(jen.Id(p.Name).Op("=").Make(goType(p.Type), jen.Lit(1)))
		keep(p.Name)
	case p.Role == bind.Slice, p.Role == bind.ByValue && p.Kind == bind.Pointer:
		keep(p.Name)
	case p.Role == bind.InOut:
		w.after = append(w.after, call("back", jen.Id(p.Name), jen.Op("&").Add(slot(p))))
	case p.Role == bind.Scalar && p.Written:
		w.after = append(w.after, jen.Id(p.Name).Dot("back").Call(jen.Op("&").Add(slot(p))))
	case p.Role == bind.Written:
		w.Add(slot(p)).Op("=").Add(goType(p.Slot)).Call(length(p.Source))
	case p.Text && w.queries():
		w.Var().Id(p.Temp).Id(byWidth(p.Value, "[]byte", "[]WChar"))
	case p.Message:
		w.Qual("runtime", "LockOSThread").Call()
		w.Defer().Qual("runtime", "UnlockOSThread").Call()
	case p.Releases:
		w.after = append(w.after, jen.If(jen.Err().Op("==").Nil()).Block(call("releaseHandle", call("word", jen.Id(p.Name)))))
	}
}

// makeArrays allocates what the library fills, asking for the length first where that is how it is found.
func (w *wrapper) makeArrays() {
	if w.f.CountFrom != nil {
		w.Add(w.failIf(jen.Err().Op("=").Add(w.proc("Resolve")))) // so that a refusal names this function, and not its counter
		w.Id("counted, err").Op(":=").Add(call(w.f.CountFrom.Name, w.inputNames()...))
		if len(w.results) == 1 {
			w.If(jen.Id("err != nil || counted <= 0")).Block(w.fail(jen.Err()))
		} else {
			w.If(jen.Id("err != nil")).Block(w.fail(jen.Err()))
			w.Id("counted = max(counted, 0)")
		}
	}
	if w.queries() {
		ask, stop := jen.Err(), jen.Id("err != nil")
		if w.f.Result != nil || w.scalarRefs() != nil {
			ask = jen.Id("_, err")
		}
		if count := w.onlyCount(); count != nil {
			stop.Op("||").Add(slot(count)).Op("<=").Lit(0)
		}
		w.If(ask.Op("=").Add(w.call()), stop).Block(w.fail(jen.Err()))
	}
	for _, p := range w.f.Params {
		if p.Role != bind.Fill {
			continue
		}
		n := jen.Id("counted")
		switch {
		case w.f.Capacity != 0:
			n = jen.Lit(w.f.Capacity)
		case w.f.CountFrom != nil:
		case p.Count == w.onlyCount():
			n = slot(p.Count)
		case p.Count.Role == bind.Queried:
			n = call("max", slot(p.Count), jen.Lit(0))
		default:
			n = length(p.Count.Source)
		}
		switch {
		case !p.Text:
			w.Add(array(p)).Op("=").Make(goType(p.Type), n)
		case w.queries():
			w.Add(array(p)).Op("=").Make(jen.Id(byWidth(p.Value, "[]byte", "[]WChar")), n)
		default:
			w.Add(array(p)).Op(":=").Make(jen.Id(byWidth(p.Value, "[]byte", "[]WChar")), n)
		}
	}
}

// queries reports whether a first call asks for a count.
func (w *wrapper) queries() bool {
	return slices.ContainsFunc(w.f.Params, func(p *bind.Param) bool { return p.Role == bind.Queried })
}

// onlyCount returns the count that is asked for, if the call has nothing to give back when that is zero.
func (w *wrapper) onlyCount() *bind.Param {
	outputs := w.f.Outputs()
	count := outputs[0].Count
	if !w.queries() || w.f.Result != nil || slices.ContainsFunc(outputs, func(p *bind.Param) bool { return p.Count != count }) ||
		slices.ContainsFunc(w.f.Params, func(p *bind.Param) bool { return p.Role == bind.InOut || p.Releases }) {
		return nil
	}
	return count
}

func (w *wrapper) call() *jen.Statement {
	args := []jen.Code{jen.Nil(), jen.Lit(0)}
	if len(w.f.Frame) > 0 {
		args = []jen.Code{unsafeCall("Pointer", jen.Id("&frame")), unsafeCall("Sizeof", jen.Id("frame"))}
	}
	for _, p := range w.f.Params {
		args = append(args, argument(p))
	}
	method := jen.Id(procName(w.f)).Dot("Call")
	if refs := w.scalarRefs(); refs != nil {
		method, args[0] = jen.Id(procName(w.f)).Dot("InvokeRefs"), jen.List(refs, args[0])
	} else if w.f.Result != nil {
		method = jen.Id(procName(w.f)).Dot("Invoke")
	}
	if len(w.f.Params) > 4 || len(w.f.Frame) > 0 && len(w.f.Params) > 1 {
		return method.Custom(lines("(", ")"), append([]jen.Code{jen.List(args[:2]...)}, args[2:]...)...)
	}
	return method.Call(args...)
}

// scalarRefs returns the bits of the scalars that are on the host, or nil if the function takes no scalar.
func (w *wrapper) scalarRefs() (refs *jen.Statement) {
	for i, p := range w.f.Params {
		switch {
		case p.Role != bind.Scalar:
		case refs == nil:
			refs = jen.Id(p.Name).Dot("ref").Call(number(i))
		default:
			refs.Op("|").Id(p.Name).Dot("ref").Call(number(i))
		}
	}
	return refs
}

func argument(p *bind.Param) jen.Code {
	offset := unsafeCall("Offsetof", slot(p))
	switch p.Role {
	case bind.ByValue:
		return toWord(p.Value, jen.Id(p.Name))
	case bind.Struct, bind.InValue:
		return call("in", jen.Op("&").Add(slot(p)), jen.Id("&"+p.Name), offset)
	case bind.In, bind.InOut:
		return call("in", jen.Op("&").Add(slot(p)), jen.Id(p.Name), offset)
	case bind.Scalar:
		return jen.Id(p.Name).Dot("in").Call(jen.Op("&").Add(slot(p)), offset)
	case bind.Strings:
		return call("first", jen.Id(p.Temp))
	case bind.String, bind.Image, bind.Slice, bind.Fill:
		return call("first", array(p))
	case bind.Count:
		return call("word", length(p.Source))
	case bind.Function:
		return call("word", jen.Id(p.Temp).Dot("Func"))
	case bind.UserData:
		return call("word", jen.Id(p.Source.Temp).Dot("Data"))
	}
	return call("at", offset)
}

// finish returns the results. Single outputs come back even with an error, since some say what went wrong.
func (w *wrapper) finish() {
	var values []jen.Code
	if w.f.Result != nil {
		values = append(values, fromWord(*w.f.Result, jen.Id("raw")))
	}
	var err jen.Code = jen.Err()
	for _, p := range w.f.Outputs() {
		value := slot(p)
		switch {
		case p.First:
			value.Index(jen.Lit(0))
		case p.Kind == bind.CString:
			value = call(byWidth(p.Value, "goString", "wideGoString"), value)
		case p.Role == bind.Written, p.Converted:
			value = goType(p.Type).Call(value)
		case p.Role == bind.Borrowed:
			value = call("borrowed", value, call("int", slot(p.Count)))
		case p.Role == bind.Fill:
			if value = array(p); p.Count != nil && p.Count.Role == bind.Queried {
				value.Index(jen.Empty(), call("min", length(p), call("int", slot(p.Count))))
			}
			if p.Text {
				value = call(byWidth(p.Value, "text", "wideText"), value)
			}
		}
		values = append(values, value)
	}
	if slices.ContainsFunc(w.f.Outputs(), readsMemory) {
		w.If(jen.Err().Op("!=").Nil()).Block(w.fail(jen.Err()))
		err = jen.Nil()
	}
	w.Return(append(values, err)...)
}

// readsMemory reports whether an output is memory that means nothing after a failure.
func readsMemory(p *bind.Param) bool {
	return p.Kind == bind.CString && !p.Message || p.Role == bind.Borrowed || p.Role == bind.Fill
}
