// Package mirror turns the specs and the real headers into a C library that checks every argument and writes every
// output, and builds the program in ../testdata/probe that calls it through the bindings.
//
// It shares nothing with internal/bind and internal/emit. It reads each release's prototypes, which gcc holds against
// the header; the overrides, with a reader of its own; and the ledger, for Go's names.
package mirror

import (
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
	releases  []*model.Release // newest first
	ledger    []entry
	overrides overrides
	plan      plan.Plan
	units     map[*model.Release]*unit
}

// unit is the C that is compiled against one release's header.
type unit struct{ funcs, facts strings.Builder }

type entry struct{ c, goName, declaration string }

type overrides struct {
	Library struct{ Version string }
	Type    map[string]struct {
		Data   string
		String map[string]string
	}
	Func map[string]override
}

type override struct {
	Type, Slice, Fill, Borrowed                   map[string]string
	Out, In, InOut, String, Image, Optional, Text []string
	CountFrom                                     string `toml:"count_from"`
	Capacity                                      int
	Callback                                      map[string]struct{ Data, Until, Stream string }
}

func readAPI(tb testing.TB, name string) *api {
	tb.Helper()
	l, err := library.Open(name)
	require.NoError(tb, err)
	releases, err := l.Releases()
	require.NoError(tb, err)
	slices.Reverse(releases)
	a := &api{tb: tb, name: name, releases: releases, units: map[*model.Release]*unit{}}

	_, text, err := l.File("overrides.toml")
	require.NoError(tb, err)
	require.NoError(tb, toml.Unmarshal(text, &a.overrides))
	a.overrides.Library.Version = l.Version
	_, text, err = l.File("api.txt")
	require.NoError(tb, err)
	for line := range strings.Lines(string(text)) {
		if f := strings.Split(strings.TrimSpace(line), "\t"); len(f) == 3 {
			a.ledger = append(a.ledger, entry{f[0], f[1], f[2]})
		}
	}
	a.addFunctions()
	a.addFacts()
	return a
}

func (a *api) unit(r *model.Release) *unit {
	if a.units[r] == nil {
		a.units[r] = new(unit)
	}
	return a.units[r]
}

func (a *api) include(r *model.Release) string {
	if a.name == "nvrtc" {
		return fixture.NVRTCInclude(a.tb, r.Version.String())
	}
	return fixture.Include(a.tb, r.Version.String())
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
