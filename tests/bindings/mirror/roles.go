package mirror

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

// function is a symbol as the newest header that has it declares it.
type function struct {
	plan.Func
	release  *model.Release
	c        model.Signature
	override override
}

// addFunctions starts from the headers' symbols, so that one that the bindings left out is an error.
func (a *api) addFunctions() {
	var all []*function
	bySymbol := map[string]*function{}
	for _, r := range a.releases {
		for _, c := range r.Functions {
			f := bySymbol[c.Symbol]
			if f == nil {
				f = &function{release: r, c: c.Signature, override: a.overrides.Func[c.Symbol]}
				f.Symbol, f.c.Params = c.Symbol, slices.Clone(c.Params)
				all, bySymbol[c.Symbol] = append(all, f), f
			}
			f.First = int(r.Version)
			for i, p := range c.Params { // overrides use the oldest names
				f.c.Params[i].Name = p.Name
			}
		}
	}
	helpers := map[string]bool{}
	for _, f := range all {
		f.assignRoles()
		helpers[f.Helper] = true
	}
	for _, f := range all {
		a.writeFunction(f, helpers[f.Symbol])
		before := len(a.plan.Funcs)
		for _, e := range a.ledger {
			if e.c == f.Symbol && strings.HasPrefix(e.declaration, "func(") {
				f.Go = e.goName
				a.plan.Funcs = append(a.plan.Funcs, f.Func)
			}
		}
		require.Greater(a.tb, len(a.plan.Funcs), before, "%s has no wrapper", f.Symbol)
	}
}

func (f *function) position(name string) int {
	return slices.IndexFunc(f.c.Params, func(p model.Param) bool { return p.Name == name })
}

func (f *function) assignRoles() {
	o := f.override
	f.Text, f.Helper = slices.Contains(o.Text, "return"), o.CountFrom
	for _, c := range f.c.Params {
		p := plan.Param{Name: c.Name, Role: plan.Value, Optional: slices.Contains(o.Optional, c.Name), Text: slices.Contains(o.Text, c.Name)}
		for role, names := range map[plan.Role][]string{plan.Out: o.Out, plan.In: o.In, plan.InOut: o.InOut, plan.String: o.String, plan.Image: o.Image} {
			if slices.Contains(names, c.Name) {
				p.Role, p.Len = role, plan.TextLen
			}
		}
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
