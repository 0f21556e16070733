package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// History is every declaration of several releases. Each list is in order of arrival, and every Type in it refers to
// the history's own type names.
type History struct {
	Releases  []*Release // oldest first
	Functions []*FunctionHistory
	Types     []*TypeHistory
	Constants []*ConstantHistory // enumerators and macros

	functions map[string][]*FunctionHistory
	types     map[string]*TypeHistory
	typeKeys  map[string][]*TypeHistory
	constants map[string]*ConstantHistory
}

// Presence is the sorted list of the releases that declare something.
type Presence []Version

// First returns the oldest release that declares it.
func (p Presence) First() Version { return p[0] }

// Last returns the newest release that declares it.
func (p Presence) Last() Version { return p[len(p)-1] }

// add records v and reports whether it is the newest release so far.
func (p *Presence) add(v Version) bool {
	if i, found := slices.BinarySearch(*p, v); !found {
		*p = slices.Insert(*p, i, v)
	}
	return v == p.Last()
}

// FunctionHistory is one symbol with one signature. A symbol whose signature changed has one for each.
type FunctionHistory struct {
	Function // its signature is the one that arrived first; its other facts are the newest
	In       Presence
	Since    Version   // the oldest driver that may be called
	Refused  []Span    // the drivers after Since in which the symbol may have another signature
	Variant  Version   // the release that brought this signature, if the symbol already had another
	Selected []Meaning // the C names that selected it on their first appearance
}

// Span is the releases from From up to, and not including, To. A zero To has no end.
type Span struct{ From, To Version }

// Meaning is a C name, and the release in which it first appeared.
type Meaning struct {
	Name    string
	Release Version
}

// TypeHistory is one type. Its Decl is the newest one under the name that arrived first, with the fields that left the
// header still in place. A type that changed incompatibly is a new one, called Name@13.3 unless it has a name of its own.
type TypeHistory struct {
	Decl
	In      Presence
	FieldIn map[string]Presence
}

// ConstantHistory is one enumerator or macro, with its newest value. An enumerator's Type is its enum.
type ConstantHistory struct {
	Constant
	In         Presence
	Enumerator bool
	values     map[Version]json.Number
}

// ValueAt returns the value in the newest release that is not after v, or else the oldest value.
func (c *ConstantHistory) ValueAt(v Version) json.Number {
	i, _ := slices.BinarySearch(c.In, v+1)
	return c.values[c.In[max(i-1, 0)]]
}

// Merge builds the history of valid releases. An earlier release in the list wins when two claim one name, so the
// built-in ones go first.
func Merge(releases []*Release) *History {
	h := &History{
		Releases:  slices.SortedStableFunc(slices.Values(releases), func(a, b *Release) int { return cmp.Compare(a.Version, b.Version) }),
		functions: map[string][]*FunctionHistory{},
		types:     map[string]*TypeHistory{},
		typeKeys:  map[string][]*TypeHistory{},
		constants: map[string]*ConstantHistory{},
	}
	meant := map[string]bool{}
	for _, r := range releases {
		names := h.addTypes(r)
		h.addConstants(r, names)
		hidden := map[string]bool{} // the symbols whose name a macro gives to another
		for _, f := range r.Functions {
			for _, name := range f.Macros {
				hidden[name] = name != f.Symbol
			}
		}
		for _, f := range r.Functions {
			f.Signature = names.signature(f.Signature)
			entry := h.addFunction(f, r.Version)
			for _, name := range append([]string{f.Symbol}, f.Macros...) {
				if !meant[name] && (name != f.Symbol || !hidden[name]) {
					meant[name] = true
					entry.Selected = append(entry.Selected, Meaning{name, r.Version})
				}
			}
		}
	}
	for _, f := range h.Functions {
		h.setVersions(f)
	}
	return h
}

// Type returns the type that the history calls name, or nil.
func (h *History) Type(name string) *TypeHistory { return h.types[name] }

// Symbol returns the signatures that a symbol has had, in order of arrival.
func (h *History) Symbol(symbol string) []*FunctionHistory { return h.functions[symbol] }

// Constant returns the enumerator or macro called name, or nil.
func (h *History) Constant(name string) *ConstantHistory { return h.constants[name] }

// Newest returns the version of the newest release.
func (h *History) Newest() Version { return h.Releases[len(h.Releases)-1].Version }

// Underlying follows typedefs.
func (h *History) Underlying(t Type) Type {
	for !t.IsPointer() && !t.IsArray() {
		d := h.types[t.Base()]
		if d == nil || d.Kind != Typedef {
			break
		}
		t = d.Target
	}
	return t
}

func (h *History) addFunction(f Function, v Version) *FunctionHistory {
	known := h.functions[f.Symbol]
	i := slices.IndexFunc(known, func(k *FunctionHistory) bool { return h.abi().sameSignature(k.Signature, f.Signature) })
	if i < 0 {
		entry := &FunctionHistory{Function: f, In: Presence{v}}
		if len(known) > 0 {
			entry.Variant = v
		}
		h.functions[f.Symbol] = append(known, entry)
		h.Functions = append(h.Functions, entry)
		return entry
	}
	entry := known[i]
	entry.PFN = cmp.Or(entry.PFN, f.PFN)
	entry.Doc = cmp.Or(f.Doc, entry.Doc)
	if entry.In.add(v) {
		entry.Macros, entry.Deprecated, entry.Errors = f.Macros, f.Deprecated, f.Errors
		entry.Group = cmp.Or(f.Group, entry.Group)
	}
	return entry
}

// setVersions works out which drivers f may be called on. A PFN version is a lookup key, and no proof that a driver of
// that version has the function, so it is believed only while no release contradicts it.
func (h *History) setVersions(f *FunctionHistory) {
	first := f.In.First()
	f.Since = min(f.PFN, first)
	if f.PFN == 0 {
		f.Since = first
		if first == h.Releases[0].Version {
			f.Since = first / 1000 * 1000
		}
	}
	if slices.ContainsFunc(h.Releases, func(r *Release) bool { return f.Since <= r.Version && r.Version < first }) {
		f.Since = first
	}
	for _, other := range h.functions[f.Symbol] {
		if other == f || h.differInStamps(f.Signature, other.Signature) {
			continue
		}
		for _, v := range other.In {
			// Nobody has seen the releases between one of f's and one of the other's, so they are refused too.
			i, shared := slices.BinarySearch(f.In, v)
			if shared && f.Variant > other.Variant {
				continue // two headers claim one version: the one that was given last is believed
			}
			span := Span{From: v}
			if i > 0 {
				span.From = f.In[i-1].Next()
			}
			if shared {
				i++
			}
			if i < len(f.In) {
				span.To = f.In[i]
			}
			if i == 0 {
				f.Since = first
			} else if !slices.Contains(f.Refused, span) {
				f.Refused = append(f.Refused, span)
			}
		}
	}
	if f.Variant != 0 {
		f.Since = first
	}
}

// differInStamps reports whether two signatures are the same but for pointers to stamped structs. The library reads the
// stamp, so it either serves the other form or refuses it.
func (h *History) differInStamps(x, y Signature) bool {
	blur := func(s Signature) Signature {
		s.Params = slices.Clone(s.Params)
		for i, p := range s.Params {
			if t := h.types[p.Type.Base()]; t != nil && t.Init != nil && p.Type.IsPointer() {
				s.Params[i].Type = p.Type.WithBase("@stamped")
			}
		}
		return s
	}
	return h.abi().sameSignature(blur(x), blur(y))
}

func (h *History) addConstants(r *Release, names renaming) {
	add := func(c Constant, enumerator bool) {
		entry := h.constants[c.Name]
		if entry == nil {
			entry = &ConstantHistory{Constant: c, Enumerator: enumerator, values: map[Version]json.Number{}}
			h.constants[c.Name] = entry
			h.Constants = append(h.Constants, entry)
		}
		entry.values[r.Version] = c.Value
		entry.Doc = cmp.Or(c.Doc, entry.Doc)
		if entry.In.add(r.Version) {
			entry.Value = c.Value
			if strings.HasPrefix(string(c.Type), string(entry.Type)+"@") {
				entry.Type = c.Type // its enum changed size
			}
		}
	}
	for _, d := range r.Types {
		for _, c := range d.Values {
			c.Type = names.of(Type(d.Name))
			add(c, true)
		}
	}
	for _, c := range r.Constants {
		c.Type = names.of(c.Type)
		add(c, false)
	}
}
