package mirror

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

// function is a symbol as the newest header that has it declares it, or else the newest spec.
type function struct {
	plan.Func
	release  *model.Release
	c        model.Signature
	override override
	wrappers []entry
}

// addFunctions starts from the headers' symbols, so that one that the bindings left out is an error.
func (a *api) addFunctions() {
	var all []*function
	bySymbol := map[string]*function{}
	for _, r := range a.history {
		for _, c := range r.Functions {
			f := bySymbol[c.Symbol]
			if f == nil {
				f = &function{override: a.overrides.Func[c.Symbol]}
				f.Symbol, all, bySymbol[c.Symbol] = c.Symbol, append(all, f), f
			}
			if f.release == nil || !a.hasHeader(f.release) && a.hasHeader(r) {
				f.release, f.c = r, c.Signature
				f.c.Params = slices.Clone(c.Params)
			}
			f.First = int(r.Version)
			for i := range f.c.Params { // overrides use the oldest names
				f.c.Params[i].Name = c.Params[i].Name
			}
		}
	}
	for _, e := range a.ledger {
		if f := bySymbol[e.c]; f != nil && strings.HasPrefix(e.declaration, "func(") {
			f.wrappers = append(f.wrappers, e)
		}
	}
	helpers := map[string]bool{}
	for _, f := range all {
		require.NotEmpty(a.tb, f.wrappers, "%s has no wrapper", f.Symbol)
		if slices.ContainsFunc(f.wrappers, isReviewed) {
			f.applyRules(a.overrides.Rule)
		} else {
			f.override = override{}
		}
		f.assignRoles(a.library.Result)
		helpers[f.Helper], f.Recounts = true, f.override.Recount != ""
	}
	for _, f := range all {
		differs := slices.ContainsFunc(f.c.Params, func(p model.Param) bool { return a.differs(f.release, p.Type) })
		a.writeFunction(f, helpers[f.Symbol])
		for _, e := range f.wrappers {
			form := f.Func
			if !isReviewed(e) {
				form = f.raw(a.library.Result).Func
			}
			form.Go, form.Revised = e.goName, f.isRevised()
			if differs || f.isRevised() && a.isSuperseded(e) {
				a.plan.Refused = append(a.plan.Refused, form)
			} else {
				a.plan.Funcs = append(a.plan.Funcs, form)
			}
		}
	}
}

// isAsked reports whether other functions' wrappers call a symbol for their checks.
func (a *api) isAsked(symbol string) bool {
	for _, o := range a.overrides.Func {
		if o.Wider.Version == symbol {
			return true
		}
	}
	return slices.ContainsFunc(a.overrides.Scalar, func(s struct{ Place, Type string }) bool { return strings.HasPrefix(s.Place+s.Type, symbol+"(") })
}

// isSuperseded reports whether a wrapper takes a layout of a struct that the newest header has replaced.
func (a *api) isSuperseded(wrapper entry) bool {
	return slices.ContainsFunc(a.ledger, func(t entry) bool {
		return t.declaration == "type struct" && strings.Contains(wrapper.declaration, "*"+t.goName+")") && !slices.Contains(a.releasesOf(t.c), a.history[0])
	})
}

func isReviewed(e entry) bool { return !strings.HasSuffix(e.goName, "Raw") }

// isRevised reports whether the symbol has a wrapper for each revision of a struct that it takes.
func (f *function) isRevised() bool {
	reviewed := slices.DeleteFunc(slices.Clone(f.wrappers), func(e entry) bool { return !isReviewed(e) })
	return slices.ContainsFunc(reviewed, func(e entry) bool { return e.declaration != reviewed[0].declaration })
}

// raw returns the function as its Raw wrapper has it.
func (f *function) raw(status string) *function {
	raw := &function{Func: plan.Func{Symbol: f.Symbol, First: f.First, Raw: true}, release: f.release, c: f.c}
	raw.assignRoles(status)
	return raw
}

func (f *function) position(name string) int {
	return slices.IndexFunc(f.c.Params, func(p model.Param) bool { return p.Name == name })
}

func (f *function) assignRoles(status string) {
	o := f.override
	switch f.Helper = o.CountFrom; f.c.Result {
	case model.Type(status):
	case model.Void:
		f.Result = plan.Void
	case "const char *":
		f.Result = plan.Text
	default:
		f.Result = plan.Plain
	}
	for _, c := range f.c.Params {
		p := plan.Param{Name: c.Name, Role: plan.Value, Optional: slices.Contains(o.Optional, c.Name), Text: slices.Contains(o.Text, c.Name)}
		for role, names := range map[plan.Role][]string{plan.Out: o.Out, plan.In: o.In, plan.InOut: o.InOut, plan.String: o.String, plan.Image: o.Image, plan.Scalar: o.Scalar} {
			if slices.Contains(names, c.Name) {
				p.Role, p.Len = role, plan.TextLen
			}
		}
		p.Written = p.Role == plan.Scalar && !c.Type.Elem().IsConst()
		p.Narrowed = o.Type[c.Name] != "" && c.Type.Base() != "void" && !strings.Contains(o.Type[c.Name], "[")
		f.Params = append(f.Params, p)
	}
	for name, use := range o.Callback {
		p := &f.Params[f.position(name)]
		p.Role, p.Once = plan.Callback, use.Until == "run"
		if use.Data != "" {
			f.Params[f.position(use.Data)].Role = plan.UserData
		}
		if use.Stream != "" {
			f.Helper = "cuStreamGetCaptureInfo_v2"
		}
	}
	f.assignArrays(o.Slice, plan.Slice, plan.Used)
	f.assignArrays(o.Fill, plan.Fill, plan.Queried)
	f.assignArrays(o.Borrowed, plan.Borrowed, plan.Returned)
}

// assignArrays gives each count of a function another value, so that two cannot be confused.
func (f *function) assignArrays(arrays map[string]string, role, pointerCount plan.Role) {
	for name, count := range arrays {
		i := f.position(name)
		p, elem := &f.Params[i], f.c.Params[i].Type.Elem()
		count, shorter, _ := strings.Cut(count, "-")
		less, _ := strconv.Atoi(shorter)
		at := f.position(count)
		n := 3 + i
		switch {
		case f.override.Capacity != 0:
			n = f.override.Capacity
		case f.override.CountFrom != "":
			n = plan.Counted
		case at >= 0:
			n = 3 + at
		}
		p.Role, p.Count, p.Len, p.Written = role, count, n-less, role == plan.Slice && !elem.IsConst()
		if role == plan.Slice && strings.HasPrefix(string(elem), "const char *") {
			p.Role, p.Written = plan.Strings, false
		}
		if at >= 0 {
			f.Params[at].Role, f.Params[at].Len = plan.Count, n
			if f.c.Params[at].Type.IsPointer() {
				f.Params[at].Role = pointerCount
			}
		}
		switch {
		case p.Text:
			p.Len = plan.TextLen
		case at >= 0 && f.Params[at].Role == plan.Queried:
			p.Len--
		}
	}
}
