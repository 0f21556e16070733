// Package coverage measures the built-in bindings against releases of an API. Releases and, optionally, a real library go in,
// and a Report comes out: what each release declares, and how much of that is bound, reviewed, used by core and exported.
package coverage

import (
	"cmp"
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// The page is written by a cudagen that embeds the list, so the list comes first.
//go:generate go run ./scancore ../../core core.txt
//go:generate go tool cudagen coverage --format markdown -o ../../docs/coverage.md

//go:embed core.txt
var usedByCore string

// Source is a release to measure beside the built-in ones. It replaces any earlier one of its version.
type Source struct {
	Name    string
	Release *model.Release
}

// Report is the coverage of every release, oldest first.
type Report struct {
	API      string     `json:"api"`
	Releases []*Release `json:"releases"`
	Symbols  []*Symbol  `json:"symbols"`
	Driver   *Driver    `json:"driver,omitempty"`
	LeftOut  []Entry    `json:"leftOut"` // patterns of the names that are not counted, each with its reason

	product string
}

// Counts counts functions. Each of the first four is a part of the one before, except that core may use an unreviewed one.
type Counts struct {
	Declared int  `json:"declared"`
	Bound    int  `json:"bound"`
	Reviewed int  `json:"reviewed"`
	Core     int  `json:"core"`
	Exported *int `json:"exported,omitempty"` // when a library was given
}

// Share says how many of a release's types or constants are bound.
type Share struct {
	Declared int `json:"declared"`
	Bound    int `json:"bound"`
}

// Release is the coverage of one release.
type Release struct {
	Version model.Version `json:"version"`
	Source  string        `json:"source"`
	Counts
	Types     Share              `json:"types"`
	Constants Share              `json:"constants"`
	Groups    map[string]*Counts `json:"groups"`
	Missing   []string           `json:"missing"` // the C names of the functions, types, fields and constants that are not bound
}

// Status is how far a function has come.
type Status string

// The statuses, furthest first.
const (
	Core     Status = "core"
	Reviewed Status = "reviewed"
	Raw      Status = "raw"
	Missing  Status = "missing"
)

// Symbol is one C symbol with one signature. A symbol whose signature changed has one for each.
type Symbol struct {
	Name     string          `json:"name"`
	Group    string          `json:"group"`
	Go       string          `json:"go,omitempty"`
	Status   Status          `json:"status"`
	Releases []model.Version `json:"releases"`
	Exported *bool           `json:"exported,omitempty"`

	reviewed bool
}

// Driver is what a real library exports.
type Driver struct {
	Path       string   `json:"path"`
	Exported   int      `json:"exported"`
	PerThread  int      `json:"perThread"`  // the _ptds and _ptsz variants, which are never bound
	Undeclared []string `json:"undeclared"` // the other exports that no release in the report declares
}

// Measure returns the coverage of the built-in releases and the sources. The library may be nil.
func Measure(l *library.Library, sources []Source, file *Library) (*Report, error) {
	api := l.Name
	releases, err := l.Releases()
	if err != nil {
		return nil, err
	}
	if len(releases) == 0 { // a description with no specs yet has the bindings that its sources would give
		for _, s := range sources {
			releases = append(releases, s.Release)
		}
	}
	overrides, ledger, err := bind.Defaults(l)
	if err != nil {
		return nil, err
	}
	history := model.Merge(releases)
	bindings, err := bind.Bind(history, overrides, ledger, bind.Options{})
	if err != nil {
		return nil, err
	}
	var core []string
	for used := range strings.FieldsSeq(usedByCore) {
		if name, ok := strings.CutPrefix(used, api+"."); ok {
			core = append(core, name)
		}
	}
	m := newMeter(bindings, history, core, file)
	given := map[model.Version]Source{}
	for _, s := range sources {
		given[s.Release.Version] = s
	}
	for _, r := range releases {
		if _, replaced := given[r.Version]; !replaced {
			given[r.Version] = Source{"built in", r}
		}
	}

	report := &Report{API: api, product: l.Product, LeftOut: []Entry{}}
	for _, o := range l.LeftOut {
		report.LeftOut = append(report.LeftOut, Entry{o.Name.String(), o.Reason})
	}
	for _, version := range slices.Sorted(maps.Keys(given)) {
		s := given[version]
		h, r := history, *s.Release
		if !slices.Contains(releases, s.Release) {
			// No release has this number, so the history can tell the source from a built-in release of its version.
			r.Version++
			h = model.Merge(append(slices.Clip(releases), &r))
		}
		out := &Release{Version: version, Source: s.Name, Counts: m.newCounts(), Groups: map[string]*Counts{}, Missing: []string{}}
		m.functions(out, h, &r)
		m.declarations(out, h, r.Version)
		report.Releases = append(report.Releases, out)
	}
	report.Symbols = slices.SortedFunc(maps.Values(m.symbols), func(a, b *Symbol) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), slices.Compare(a.Releases, b.Releases))
	})
	if file != nil {
		report.Driver = describe(file, report.Symbols)
	}
	return report, nil
}

// signature identifies a function across histories that start with the same releases.
type signature struct {
	symbol  string
	variant model.Version
}

type meter struct {
	bound     map[signature]Symbol
	types     map[string]*model.TypeHistory
	constants map[string]bool
	library   *Library
	symbols   map[signature]*Symbol // those seen so far
}

func newMeter(bindings *bind.Package, history *model.History, core []string, library *Library) *meter {
	m := &meter{map[signature]Symbol{}, map[string]*model.TypeHistory{}, map[string]bool{}, library, map[signature]*Symbol{}}
	for _, f := range bindings.Funcs {
		key := signature{f.C.Symbol, f.C.Variant}
		s := m.bound[key]
		if !s.reviewed && f.Forward == nil { // a reviewed function may keep its Raw twin
			s.Go, s.reviewed = f.Name, !f.Raw
		}
		switch {
		case s.Status == Core || slices.Contains(core, f.Name):
			s.Status = Core
		case s.reviewed:
			s.Status = Reviewed
		default:
			s.Status = Raw
		}
		m.bound[key] = s
	}
	for _, t := range history.Types {
		if t.Kind == model.Typedef { // one that the bindings do not declare is written out wherever it is used
			m.types[t.Name] = t
		}
	}
	elsewhere := map[model.Type]bool{} // the types that are Go's own, or another package's
	for _, t := range history.Types {
		name, _, _ := strings.Cut(t.Name, "@")
		if t.From != "" || slices.ContainsFunc(append([]string{name}, t.Aliases...), func(name string) bool { return bindings.Library.Types[name] != "" }) {
			m.types[t.Name], elsewhere[model.Type(t.Name)] = t, true
		}
	}
	for _, t := range bindings.Types {
		m.types[t.C.Name] = t.C
	}
	for _, c := range history.Constants {
		m.constants[c.Name] = c.Enumerator && elsewhere[c.Type]
	}
	for _, c := range bindings.Consts {
		m.constants[c.C.Name] = true
	}
	return m
}

func (m *meter) newCounts() Counts {
	if m.library == nil {
		return Counts{}
	}
	return Counts{Exported: new(0)}
}

func (m *meter) functions(out *Release, h *model.History, r *model.Release) {
	for _, f := range r.Functions {
		variants := h.Symbol(f.Symbol)
		key := signature{f.Symbol, variants[slices.IndexFunc(variants, func(v *model.FunctionHistory) bool {
			return slices.Contains(v.In, r.Version)
		})].Variant}
		s := m.symbols[key]
		if s == nil {
			s = new(m.bound[key])
			s.Name, s.Status = f.Symbol, cmp.Or(s.Status, Missing)
			if m.library != nil {
				s.Exported = new(m.library.has(f.Symbol))
			}
			m.symbols[key] = s
		}
		s.Group = cmp.Or(f.Group, s.Group, "ungrouped")
		s.Releases = append(s.Releases, out.Version)
		if out.Groups[s.Group] == nil {
			out.Groups[s.Group] = new(m.newCounts())
		}
		out.count(s)
		out.Groups[s.Group].count(s)
		if s.Status == Missing {
			out.Missing = append(out.Missing, s.Name)
		}
	}
}

func (c *Counts) count(s *Symbol) {
	c.Declared++
	if s.Status != Missing {
		c.Bound++
	}
	if s.reviewed {
		c.Reviewed++
	}
	if s.Status == Core {
		c.Core++
	}
	if s.IsExported() {
		*c.Exported++
	}
}

// declarations measures the types, fields and constants that the history has for release v.
func (m *meter) declarations(out *Release, h *model.History, v model.Version) {
	count := func(share *Share, name string, bound bool) {
		share.Declared++
		if bound {
			share.Bound++
		} else {
			out.Missing = append(out.Missing, name)
		}
	}
	for _, t := range h.Types {
		if !slices.Contains(t.In, v) {
			continue
		}
		name, _, _ := strings.Cut(t.Name, "@") // a layout that the bindings do not have
		bound := m.types[t.Name]
		count(&out.Types, name, bound != nil)
		for _, f := range t.Fields {
			if bound != nil && !f.Reserved() && slices.Contains(t.FieldIn[f.Name], v) && bound.FieldIn[f.Name] == nil {
				out.Missing = append(out.Missing, name+"."+f.Name)
			}
		}
	}
	for _, c := range h.Constants {
		if slices.Contains(c.In, v) {
			count(&out.Constants, c.Name, m.constants[c.Name])
		}
	}
}

var perThread = regexp.MustCompile(`_pt(ds|sz)$`)

func describe(library *Library, symbols []*Symbol) *Driver {
	d := &Driver{Path: library.Path, Exported: len(library.Exports), Undeclared: []string{}}
	for _, name := range library.Exports {
		_, declared := slices.BinarySearchFunc(symbols, name, func(s *Symbol, name string) int { return strings.Compare(s.Name, name) })
		switch {
		case perThread.MatchString(name):
			d.PerThread++
		case !declared:
			d.Undeclared = append(d.Undeclared, name)
		}
	}
	return d
}
