package bind

import (
	"maps"
	"slices"

	"github.com/cudagen/cudagen/internal/model"
)

// Callback is a C function pointer type that a Go func can stand behind.
type Callback struct {
	Params []*CallbackParam // in C's order
	Data   *CallbackParam   // nil if C passes no user data
	Result *Value
}

// CallbackParam is what C passes to a callback. The Go func gets neither the user data nor the length of a string.
type CallbackParam struct {
	Value
	Hidden bool
	Length *CallbackParam // of a CString that has one
}

// Until is how long the library may call a Function.
type Until string

// The lifetimes of a Function.
const (
	UntilReturn   Until = "return"   // of the call that takes it
	UntilRun      Until = "run"      // once; or, on a Stream that is being captured, for as long as the graph lives
	UntilReleased Until = "released" // by the function that takes the Handle back
)

// CallbackUse is how one function uses its callback.
type CallbackUse struct {
	Type           *Type
	Until          Until
	Stream, Handle *Param
}

// callback binds a callback type, if the overrides describe it.
func (b *binder) callback(t *Type) *Callback {
	given := b.overrides.file.Type[t.C.Name]
	if t.Callback != nil || given.Data == nil {
		return t.Callback
	}
	t.Callback = &Callback{}
	wrong := func(format string, args ...any) { b.fault("type", t.C.Name, format, args...) }
	value := func(name string, c model.Type) Value {
		if p, err := b.abi.passing(c); err != nil || p != (Passing{}) || t.C.Variadic || isNothing(b.history, c) {
			wrong("a Go callback takes and returns only integers and pointers; remove data, and use a FuncPtr")
		}
		return Value{Name: name, Type: b.goType(c), Kind: b.valueKind(c)}
	}
	names, byName := b.newScope(), map[string]*CallbackParam{}
	names["fn"], names["ok"] = true, true
	for _, c := range t.C.Params {
		byName[c.Name] = &CallbackParam{Value: value(names.take(b.local(c.Name)), c.Type)}
		t.Callback.Params = append(t.Callback.Params, byName[c.Name])
	}
	if !isNothing(b.history, t.C.Result) {
		if t.Callback.Result = new(value("", t.C.Result)); t.Callback.Result.Kind == Pointer {
			wrong("a Go callback cannot return a pointer to C; remove data, and use a FuncPtr")
		}
	}
	if data := byName[*given.Data]; data != nil && data.Type == UnsafePointer {
		data.Type, data.Kind, data.Hidden, t.Callback.Data = "uintptr", Integer, true, data
	} else if *given.Data != "" {
		wrong("data must name a parameter of type void *, or be empty if there is none")
	}
	for _, name := range slices.Sorted(maps.Keys(given.String)) {
		p, length := byName[name], byName[given.String[name]]
		if p == nil || p.Type != "*byte" || given.String[name] != "" && (length == nil || length.Kind != Integer || length.Hidden) {
			wrong("string must map a parameter of type char * to its length, or to \"\"")
			continue
		}
		if p.Kind, p.Length = CString, length; length != nil {
			length.Hidden = true
		}
	}
	return t.Callback
}

func (b paramBinder) callbacks() {
	for _, name := range slices.Sorted(maps.Keys(b.f.given.Callback)) {
		given, p := b.f.given.Callback[name], b.param(name)
		if p == nil {
			continue
		}
		if b.kind(p.cType) != model.Callback || p.settled {
			b.wrong("parameter %q is described twice, or is not a callback", name)
			continue
		}
		t := b.use(b.types[b.history.Underlying(p.cType).Base()])
		callback := b.callback(t)
		if callback == nil {
			b.wrong("say which parameter of %s is its user data: add data = \"...\" under [type.%s]", t.C.Name, quoteKey(t.C.Name))
			continue
		}
		p.Role, p.settled, p.Type, p.Temp = Function, true, GoType(t.Name), b.temp(p)
		p.Use = &CallbackUse{Type: t, Until: Until(given.Until), Stream: b.byName[given.Stream], Handle: b.byName[given.Handle]}
		if callback.Data != nil {
			if data, _ := b.claim(given.Data, UserData); data != nil {
				data.Source = p
			}
		}
		if slices.ContainsFunc(b.f.Params, func(q *Param) bool {
			return q.Role == Queried || q != p && q.Use != nil && q.Use.Type == t && callback.Data == nil
		}) {
			b.wrong("callback %q cannot go with a count that is asked for first, or with a twin that lacks user data; list it under address", name)
		}
		use := p.Use
		valid := map[Until]bool{
			UntilReturn:   given.Stream == "" && given.Handle == "" && (callback.Data != nil || given.Data == ""),
			UntilRun:      callback.Data != nil && given.Handle == "" && (given.Stream == "" || use.Stream != nil && b.kind(use.Stream.cType) == model.Handle),
			UntilReleased: callback.Data != nil && given.Stream == "" && use.Handle != nil && use.Handle.Role == Out && b.isInteger(b.history.Underlying(use.Handle.cType).Elem()),
		}
		if !valid[use.Until] {
			b.wrong(`callback %q needs until = "return", or user data and until = "run" (with its stream, if it has one) or "released" (with its handle output)`, name)
		}
	}
}
