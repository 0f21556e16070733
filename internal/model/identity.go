package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// renaming maps a release's type names to the history's.
type renaming map[string]string

func (n renaming) of(t Type) Type {
	if name, ok := n[t.Base()]; ok {
		return t.WithBase(name)
	}
	return t
}

func (n renaming) signature(s Signature) Signature {
	s.Result = n.of(s.Result)
	s.Params = slices.Clone(s.Params)
	for i := range s.Params {
		s.Params[i].Type = n.of(s.Params[i].Type)
	}
	return s
}

func (n renaming) decl(d Decl) Decl {
	d.Aliases = slices.DeleteFunc(append([]string{d.Name}, d.Aliases...), func(name string) bool { return name == n[d.Name] })
	d.Name, d.Target, d.Signature = n[d.Name], n.of(d.Target), n.signature(d.Signature)
	d.Fields = slices.Clone(d.Fields)
	for i := range d.Fields {
		d.Fields[i].Type = n.of(d.Fields[i].Type)
	}
	return d
}

// keys returns what may identify d in another release, surest first. No single one does: NVIDIA has changed tags,
// moved a plain name from one revision to the next, and renamed an enum that has no tag.
func (d *Decl) keys() (keys [4][]string) {
	if d.Tag != "" {
		keys[0] = []string{"tag " + d.Tag}
	}
	for _, name := range append([]string{d.Name}, d.Aliases...) {
		if base, _ := SplitRevision(name); base != name {
			keys[1] = append(keys[1], name)
		} else {
			keys[2] = append(keys[2], name)
		}
	}
	if len(d.Values) > 0 {
		keys[3] = []string{"value " + d.Values[0].Name}
	}
	return keys
}

// addTypes merges the types of r and returns what the history calls them.
func (h *History) addTypes(r *Release) renaming {
	strided := stridedTypes(r)
	rejected := map[[2]string]bool{}
	var names renaming
	// A type is incompatible when one that it refers to is, so this repeats until nothing more is rejected.
	// That is quadratic for a long chain of pointers, so past a budget every match is given up, which is always safe.
	const budget = 100_000
	for settled, compared := false, 0; !settled; compared += len(r.Types) {
		settled = true
		names = h.matchTypes(r, rejected)
		arriving := map[string]*Decl{}
		for _, d := range r.Types {
			arriving[names[d.Name]] = new(names.decl(d))
		}
		abi := h.abi()
		abi.arriving = arriving
		for _, d := range r.Types {
			known := h.types[names[d.Name]]
			if known == nil {
				continue
			}
			older, newer := &known.Decl, arriving[known.Name]
			if r.Version < known.In.Last() {
				older, newer = newer, older
			}
			if compared > budget || !abi.compatible(older, newer, strided[d.Name]) {
				rejected[[2]string{d.Name, known.Name}], settled = true, false
			}
		}
	}
	for _, d := range r.Types {
		entry := h.addType(names.decl(d), r.Version)
		for _, keys := range d.keys() {
			for _, key := range keys {
				if !slices.Contains(h.typeKeys[key], entry) {
					h.typeKeys[key] = append(h.typeKeys[key], entry)
				}
			}
		}
	}
	return names
}

func (h *History) matchTypes(r *Release, rejected map[[2]string]bool) renaming {
	names, taken := renaming{}, map[string]bool{}
	keys := make([][4][]string, len(r.Types))
	for i := range r.Types {
		keys[i] = r.Types[i].keys()
	}
	for rank := range 4 {
		for i, d := range r.Types {
			for _, key := range keys[i][rank] {
				for _, known := range h.typeKeys[key] {
					if names[d.Name] == "" && !taken[known.Name] && !rejected[[2]string{d.Name, known.Name}] {
						names[d.Name], taken[known.Name] = known.Name, true
					}
				}
			}
		}
	}
	for i, d := range r.Types {
		if names[d.Name] != "" {
			continue
		}
		free := func(name string) bool { return h.types[name] == nil && !taken[name] }
		choices := append([]string{d.Name}, keys[i][1]...)
		name := fmt.Sprintf("%s@%v", d.Name, r.Version)
		if at := slices.IndexFunc(choices, func(name string) bool { return free(name) && h.typeKeys[name] == nil }); at >= 0 {
			name = choices[at]
		}
		for !free(name) {
			name += ".1"
		}
		names[d.Name], taken[name] = name, true
	}
	return names
}

func (h *History) addType(d Decl, v Version) *TypeHistory {
	d.Values = nil
	entry := h.types[d.Name]
	if entry == nil {
		entry = &TypeHistory{Decl: d, FieldIn: map[string]Presence{}}
		h.types[d.Name] = entry
		h.Types = append(h.Types, entry)
	}
	for _, f := range d.Fields {
		in := entry.FieldIn[f.Name]
		in.add(v)
		entry.FieldIn[f.Name] = in
	}
	d.Aliases = slices.Compact(slices.Sorted(slices.Values(slices.Concat(entry.Aliases, d.Aliases))))
	d.Doc = cmp.Or(d.Doc, entry.Doc)
	if !entry.In.add(v) {
		entry.Aliases = d.Aliases
		return entry
	}
	index := fieldIndex(d.Fields)
	for _, old := range entry.Fields {
		if i, ok := index[old.Name]; ok {
			d.Fields[i].Shared = d.Fields[i].Shared && old.Shared
			d.Fields[i].Doc = cmp.Or(d.Fields[i].Doc, old.Doc)
		} else if !old.Reserved() {
			d.Fields = append(d.Fields, old)
		}
	}
	if d.Kind == Callback || d.Kind == Typedef {
		d.Signature, d.Target = entry.Signature, entry.Target // overrides and programs use the names they were written for
	}
	entry.Decl = d
	return entry
}

func fieldIndex(fields []Field) map[string]int {
	index := make(map[string]int, len(fields))
	for i, f := range fields {
		index[f.Name] = i
	}
	return index
}

// stridedTypes returns the types whose size is part of the ABI, since they are passed or returned by value, or may be in an array.
// A struct that is stamped tells the library its size.
func stridedTypes(r *Release) map[string]bool {
	strided, stamped := map[string]bool{}, map[string]bool{}
	for _, d := range r.Types {
		stamped[d.Name] = d.Init != nil
	}
	for _, f := range r.Functions {
		if !f.Result.IsPointer() {
			strided[f.Result.Base()] = true
		}
		for _, p := range f.Params {
			if !stamped[p.Type.Base()] || !p.Type.IsPointer() {
				strided[p.Type.Base()] = true
			}
		}
	}
	for _, d := range r.Types {
		strided[d.Target.Base()] = true
		for _, p := range d.Params {
			strided[p.Type.Base()] = true
		}
		for _, f := range d.Fields {
			if strings.ContainsAny(string(f.Type), "*[") {
				strided[f.Type.Base()] = true
			}
		}
	}
	return strided
}
