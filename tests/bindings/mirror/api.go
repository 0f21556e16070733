// Package mirror turns the specs and the real headers into a C library that checks every argument and writes every
// output, and builds the program in ../testdata/probe that calls it through the bindings.
//
// It shares nothing with internal/bind and internal/emit. It reads each release's prototypes, which gcc holds against
// the header; the overrides, with a reader of its own; and the ledger, for Go's names.
package mirror

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/tests/bindings/plan"
	"github.com/cudagen/cudagen/tests/fixture"
)

// api is one generated package, and the C that is being written for it.
type api struct {
	tb        testing.TB
	name      string
	windows   bool
	library   *library.Library
	history   []*model.Release // newest first
	ledger    []entry
	overrides overrides
	plan      plan.Plan
	constants map[*model.Release]map[string]model.Constant
	units     map[*model.Release]*unit
}

// unit is the C that is compiled against one release's header.
type unit struct{ funcs, facts strings.Builder }

type entry struct{ c, goName, declaration string }

type overrides struct {
	Type map[string]struct {
		Data   string
		String map[string]string
	}
	Func   map[string]override
	Rule   []rule
	Scalar []struct{ Place, Type string }
}

type override struct {
	Type, Slice, Fill, Borrowed                   map[string]string
	Out, In, InOut, String, Image, Optional, Text []string
	Address, Keep, Device, Scalar, Raw            []string
	Room                                          map[string]int
	CountFrom                                     string `toml:"count_from"`
	Recount                                       string
	Wider                                         struct{ Version string }
	Capacity                                      int
	Callback                                      map[string]struct{ Data, Until, Stream string }
}

func readAPI(tb testing.TB, name string, p Platform) *api {
	tb.Helper()
	l, err := library.Open(name)
	require.NoError(tb, err)
	releases, err := l.Releases()
	require.NoError(tb, err)
	slices.Reverse(releases)
	a := &api{tb: tb, name: name, windows: p.OS == "windows", library: l, history: releases, units: map[*model.Release]*unit{}}

	_, text, err := l.File("overrides.toml")
	require.NoError(tb, err)
	require.NoError(tb, toml.Unmarshal(text, &a.overrides))
	_, text, err = l.File("api.txt")
	require.NoError(tb, err)
	for line := range strings.Lines(string(text)) {
		if f := strings.Split(strings.TrimSpace(line), "\t"); len(f) == 3 {
			a.ledger = append(a.ledger, entry{f[0], f[1], f[2]})
			if f[0] == l.Invalid {
				a.plan.Invalid = f[1]
			}
		}
	}
	a.addFunctions()
	a.addFacts()
	return a
}

// hasHeader reports whether a release's header is a fixture. For any other, one is written from its spec.
func (a *api) hasHeader(r *model.Release) bool {
	return slices.Contains(fixture.LibraryVersions(a.name), r.Version.String())
}

// witness returns the release to ask about a declaration: the newest of some that has it, unless that one has no header
// and an older one that has gives the same description. An empty description says that a release lacks it.
func (a *api) witness(among []*model.Release, describe func(*model.Release) string) (newest *model.Release) {
	want := ""
	for _, r := range among {
		have := describe(r)
		if want == "" && have != "" {
			newest, want = r, have
		}
		if have != "" && have == want && a.hasHeader(r) {
			return r
		}
	}
	return newest
}

func (a *api) unit(r *model.Release) *unit {
	if a.units[r] == nil {
		a.units[r] = new(unit)
	}
	return a.units[r]
}

// compilerFlags returns what compiles a release's header.
func (a *api) compilerFlags(r *model.Release) []string {
	if !a.hasHeader(r) {
		return []string{"-I", "spec-" + a.name + r.Version.String()}
	}
	const notImported = "-DNVML_STATIC_IMPORT" // on Windows the header would declare its functions to be another library's
	flags := []string{notImported, "-isystem", fixture.LibraryInclude(a.tb, a.name, r.Version.String())}
	if release := fixture.ToolkitRelease(a.tb, a.name, r.Version.String()); a.name != "cuda" {
		flags = append(flags, "-isystem", filepath.Join(fixture.Toolkit(a.tb, map[bool]string{true: "12.9", false: "13.2"}[release < "13"]), "include"))
	}
	for _, name := range a.library.Defines {
		flags = append(flags, "-D"+name)
	}
	return flags
}

// declared returns a release's type of a name, or nil.
func declared(r *model.Release, name string) *model.Decl {
	for i := range r.Types {
		if d := &r.Types[i]; d.Name == name || slices.Contains(d.Aliases, name) {
			return d
		}
	}
	return nil
}

// differs reports whether the platform is Windows and t is or leads to a long, which has half the size there.
func (a *api) differs(r *model.Release, t model.Type, seen ...string) bool {
	name := t.Base()
	if !a.windows || slices.Contains(seen, name) {
		return false
	}
	if d := declared(r, name); d != nil {
		seen = append(seen, name)
		return a.differs(r, d.Target, seen...) || slices.ContainsFunc(d.Fields, func(f model.Field) bool { return a.differs(r, f.Type, seen...) })
	}
	return name == "long" || name == "unsigned long"
}
