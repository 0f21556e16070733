package bind

import (
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// VersionCall is how the loader asks a library for its version.
type VersionCall struct {
	Form         string  // the shape of the function, by the loader's name for it
	Major, Minor int     // what each counts in a single number
	Marker       string  // a symbol with {major} and {minor}, which tells the releases that lack the function
	Start, Stop  string  // the functions to call around it, if it fails without
	Status       Passing // of the struct that holds the status, if one does
}

// versionForms has a letter for the result and for each parameter: see shape.
var versionForms = map[string]string{"sp": "number", "spp": "parts", "sip": "property", "shp": "handle", "sti": "text", "i": "result"}

// bindVersionCall works the call out from the header, since the loader makes it before any guard can.
func (b *binder) bindVersionCall() {
	l, v := b.Library, &b.VersionCall
	if v.Form = versionForms[b.shape(l.Version)]; v.Form == "" {
		b.errs = append(b.errs, l.Fault("version", "%s must have one signature in every release, and take (int *), (int *, int *), (enum, int *), "+
			"(handle, int *) or (char *, length) and return a status, or take nothing and return an integer", l.Version))
	}
	if slices.Contains([]string{"number", "handle", "result"}, v.Form) {
		v.Major, v.Minor = l.VersionUnits[0], l.VersionUnits[1]
		// The default is safe only where the header shows it. Libraries differ, and a wrong reading opens every guard.
		if len(l.VersionMacros) == 2 && !l.Source.HasKey("library", "version_units") {
			b.errs = append(b.errs, l.Fault("version", "%s reports one number; say what a major and a minor release count in it, as in version_units = [1000, 100]", l.Version))
		}
	}
	if b.Status != nil {
		v.Status = b.returning(model.Type(b.Status.record.Name))
	}
	v.Marker = strings.Replace(l.VersionedSymbols, "{name}", b.history.Releases[0].Functions[0].Symbol, 1)
	switch pair := l.VersionInit; {
	case len(pair) == 0:
	case len(pair) == 2 && b.shape(pair[0]) == "s" && b.shape(pair[1]) == "s":
		v.Start, v.Stop = pair[0], pair[1]
	default:
		b.errs = append(b.errs, l.Fault("version_init", "name two functions that take nothing and return a status"))
	}
}

// checkUnguarded refuses, in a library that reports no release, a symbol that only a release would tell how to call.
func (b *binder) checkUnguarded() {
	for _, f := range b.Funcs {
		if len(f.C.Refused) > 0 && f.Forward == nil {
			b.errs = append(b.errs, b.Library.Fault("version", "%s has another signature in %v, which its symbol does not tell; name the function that reports the release, "+
				"list this one under left_out, or remove the specs of one side", f.C.Symbol, b.history.Symbol(f.C.Symbol)[1].Variant))
		}
	}
}

// shape spells a function's result and parameters, or returns "" if they differ between releases.
func (b *binder) shape(symbol string) (shape string) {
	for i, f := range b.history.Symbol(symbol) {
		letters := b.letter(f.Result)
		for _, p := range f.Params {
			letters += b.letter(p.Type)
		}
		if i > 0 && letters != shape {
			return ""
		}
		shape = letters
	}
	return shape
}

// letter is s for the status, i for another integer, p for a pointer to an int, t for one to text, and h for a handle.
func (b *binder) letter(t model.Type) string {
	name := strings.TrimPrefix(string(t), "const ")
	switch declared := b.types[name]; {
	case b.Status == nil && name == b.Library.Result, b.Status != nil && name == b.Status.record.Name:
		return "s"
	case slices.Contains([]model.Type{"int *", "unsigned int *", "int32_t *", "uint32_t *"}, t):
		return "p"
	case t == "char *":
		return "t"
	case declared != nil && declared.C.Kind == model.Handle:
		return "h"
	case declared != nil && declared.C.Kind == model.Enum,
		slices.Contains([]string{"int", "unsigned int", "size_t", "int32_t", "uint32_t", "int64_t", "uint64_t", "long long", "unsigned long long"}, name):
		return "i"
	}
	return "?"
}
