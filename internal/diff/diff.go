// Package diff compares two releases of an API. Two model.Release values go in, and a Report comes out: each change
// classed for a C caller and, given the bindings, explained for a Go caller.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Report is every change from one release to another, breaking ones first.
type Report struct {
	API     string        `json:"api"`
	Old     model.Version `json:"old"`
	New     model.Version `json:"new"`
	Changes []Change      `json:"changes"`

	product string
}

// Compare returns the changes from before to after, which are valid releases of one API, in either order of age.
func Compare(before, after *model.Release) *Report {
	c := &comparison{before: newSide(before), after: newSide(after), changes: []Change{}}
	c.pairTypes()
	c.functions()
	c.functionNames()
	c.types()
	c.constants()
	slices.SortFunc(c.changes, Change.compare)
	return &Report{API: after.API, Old: before.Version, New: after.Version, Changes: c.changes}
}

// Breaking returns the changes that break a C caller.
func (r *Report) Breaking() []Change {
	if i := slices.IndexFunc(r.Changes, func(c Change) bool { return !c.Breaking }); i >= 0 {
		return r.Changes[:i]
	}
	return r.Changes
}

// Title names the two releases.
func (r *Report) Title() string {
	return fmt.Sprintf("%s %v to %v", cmp.Or(r.product, strings.ToUpper(r.API)), r.Old, r.New)
}

// Summary counts the changes in one line.
func (r *Report) Summary() string {
	if len(r.Changes) == 0 {
		return "No changes"
	}
	functions := map[Action]int{}
	for _, c := range r.Changes {
		if c.Kind == Function {
			functions[c.Change]++
		}
	}
	breaking := len(r.Breaking())
	return fmt.Sprintf("%d breaking, %d compatible; functions: %d added, %d removed, %d repointed, %d changed, %d deprecated",
		breaking, len(r.Changes)-breaking, functions[Added], functions[Removed], functions[Repointed], functions[Changed], functions[Deprecated])
}

// Section is the changes under one heading.
type Section struct {
	Title   string
	Changes []Change
}

// Sections returns the breaking changes and the compatible ones, without a section that would be empty.
func (r *Report) Sections() []Section {
	breaking := r.Breaking()
	sections := []Section{{"Breaking for a C caller", breaking}, {"Compatible", r.Changes[len(breaking):]}}
	return slices.DeleteFunc(sections, func(s Section) bool { return len(s.Changes) == 0 })
}

type comparison struct {
	before, after *side
	successor     map[*model.Decl]*model.Decl // what each old type became, if it is still there
	changes       []Change
}

func (c *comparison) add(change Change) { c.changes = append(c.changes, change) }

// side is a release, indexed by the names that C code uses.
type side struct {
	*model.Release
	symbols   map[string]*model.Function
	selected  map[string]*model.Function // by symbol or macro; a macro hides a symbol of its name
	types     map[string]*model.Decl     // by name or alias
	constants map[string]constant
}

func newSide(r *model.Release) *side {
	s := &side{r, map[string]*model.Function{}, map[string]*model.Function{}, map[string]*model.Decl{}, constantsOf(r)}
	for i, f := range r.Functions {
		s.symbols[f.Symbol], s.selected[f.Symbol] = &r.Functions[i], &r.Functions[i]
	}
	for i, f := range r.Functions {
		for _, macro := range f.Macros {
			s.selected[macro] = &r.Functions[i]
		}
	}
	for i, d := range r.Types {
		for _, alias := range d.Aliases {
			s.types[alias] = &r.Types[i]
		}
	}
	for i, d := range r.Types {
		s.types[d.Name] = &r.Types[i]
	}
	return s
}
