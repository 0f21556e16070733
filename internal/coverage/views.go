package coverage

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Title heads the report.
func (r *Report) Title() string { return r.product + " API coverage" }

// Legend says what the numbers in a cell are.
func (r *Report) Legend() string {
	if r.Driver != nil {
		return "declared/bound/reviewed/used by core/exported"
	}
	return "declared/bound/reviewed/used by core"
}

func (c Counts) text() string {
	if c.Declared == 0 {
		return "-"
	}
	text := fmt.Sprintf("%d/%d/%d/%d", c.Declared, c.Bound, c.Reviewed, c.Core)
	if c.Exported != nil {
		text += fmt.Sprint("/", *c.Exported)
	}
	return text
}

func (s Share) String() string { return fmt.Sprintf("%d of %d", s.Bound, s.Declared) }

// Cell is one group in one release.
type Cell struct{ Counts }

func (c Cell) String() string { return c.text() }

// Row is one group, with a cell for each release.
type Row struct {
	Group string
	Cells []Cell
}

// Rows returns the table of groups by release.
func (r *Report) Rows() []Row {
	cells := map[string][]Cell{}
	for i, release := range r.Releases {
		for group, counts := range release.Groups {
			if cells[group] == nil {
				cells[group] = make([]Cell, len(r.Releases))
			}
			cells[group][i] = Cell{*counts}
		}
	}
	var rows []Row
	for _, group := range slices.Sorted(maps.Keys(cells)) {
		rows = append(rows, Row{group, cells[group]})
	}
	return rows
}

// Gap is a list of names that fall short in one way.
type Gap struct {
	Title string
	Names []Entry
}

// Entry is a C name, with the releases that declare it.
type Entry struct {
	Name string `json:"name"`
	Note string `json:"note"`
}

// Gaps returns the names that are not bound, not reviewed and, when a library was given, not on both sides.
func (r *Report) Gaps() []Gap {
	missing := map[string][]model.Version{}
	for _, release := range r.Releases {
		for _, name := range release.Missing {
			missing[name] = append(missing[name], release.Version)
		}
	}
	var unbound, raw, absent, undeclared []Entry
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		unbound = append(unbound, Entry{name, r.span(missing[name])})
	}
	for _, s := range r.Symbols {
		if s.Status != Missing && !s.reviewed {
			raw = append(raw, Entry{s.Name, r.span(s.Releases)})
		}
		if !s.IsExported() {
			absent = append(absent, Entry{s.Name, r.span(s.Releases)})
		}
	}
	gaps := []Gap{{"Not bound", unbound}, {"Awaiting review", raw}}
	if len(r.LeftOut) > 0 {
		gaps = append(gaps, Gap{"Left out on purpose", r.LeftOut})
	}
	if r.Driver == nil {
		return gaps
	}
	for _, name := range r.Driver.Undeclared {
		undeclared = append(undeclared, Entry{Name: name})
	}
	return append(gaps, Gap{"Declared, but not exported by the library", absent}, Gap{"Exported, but declared by none of these releases", undeclared})
}

// span writes sorted versions as runs of the report's releases: "in 12.0 to 12.9, 13.2".
func (r *Report) span(versions []model.Version) string {
	has := func(i int) bool {
		return i >= 0 && i < len(r.Releases) && slices.Contains(versions, r.Releases[i].Version)
	}
	var runs []string
	for i, release := range r.Releases {
		switch {
		case has(i) && !has(i-1):
			runs = append(runs, release.Version.String())
		case has(i) && !has(i+1):
			runs[len(runs)-1] += " to " + release.Version.String()
		}
	}
	return "in " + strings.Join(runs, ", ")
}

// Statuses returns every status, furthest first.
func (*Report) Statuses() []Status { return []Status{Core, Reviewed, Raw, Missing} }

// Label says what s means.
func (s Status) Label() string {
	return map[Status]string{Core: "Used by core", Reviewed: "Reviewed, not used by core", Raw: "Awaiting review", Missing: "Not bound"}[s]
}

// Segment is a part of a release's bar in the chart, measured in functions.
type Segment struct {
	Status       Status
	Start, Count int
}

// Bar divides the functions of a release by status.
func (r *Report) Bar(release *Release) (bar []Segment) {
	start := 0
	for _, status := range r.Statuses() {
		count := 0
		for _, s := range r.Symbols {
			if s.Status == status && s.DeclaredIn(release.Version) {
				count++
			}
		}
		if count > 0 {
			bar = append(bar, Segment{status, start, count})
		}
		start += count
	}
	return bar
}

// MostDeclared returns the length of the longest bar.
func (r *Report) MostDeclared() int {
	return slices.MaxFunc(r.Releases, func(a, b *Release) int { return a.Declared - b.Declared }).Declared
}

// DeclaredIn reports whether release v declares s.
func (s *Symbol) DeclaredIn(v model.Version) bool { return slices.Contains(s.Releases, v) }

// IsExported reports whether a library was given and exports s.
func (s *Symbol) IsExported() bool { return s.Exported != nil && *s.Exported }
