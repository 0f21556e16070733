package emit

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/model"
)

func FuzzOverridesGiveAnErrorOrValidGo(f *testing.F) {
	release, overrides := parseHeader(f, testdata(f, "cuda.h")), testdata(f, "overrides.toml")
	f.Add(overrides)
	for _, edit := range [][2]string{
		{`noun = "driver"`, `noun = "*/\nvar X"`}, {`missing = "ErrNoDriver"`, `missing = "Load"`}, {`"CUaddress"`, `"CUwidget *"`},
		{`"rank-1"`, `"rank-9223372036854775807"`}, {`"PaintFlags *"`, `"char[999999999][999999999] *"`},
	} {
		f.Add(strings.Replace(overrides, edit[0], edit[1], 1))
	}
	f.Fuzz(func(t *testing.T, overrides string) {
		if p, err := bindReleases(overrides, release); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "overrides.toml:"), err.Error())
		} else {
			compiled(t, p, true)
		}
	})
}

func FuzzSpecGivesAnErrorOrValidGo(f *testing.F) {
	known, overrides := parseHeader(f, testdata(f, "cuda.h")), testdata(f, "overrides.toml")
	spec := strings.Replace(string(model.Encode(known)), "13.3", "13.4", 1)
	f.Add(spec)
	for _, edit := range [][2]string{
		{`"result":"float"`, `"result":"const void"`}, {`"type":"int *"`, `"type":"char[999999999][999999999] *"`},
		{`"CU_COLOR_RED","value":1`, `"CU_COLOR_RED","value":-0`}, {`"level","type":"int"`, `"level","type":"CUpoint"`}, {`"CUnotify"`, `"CUof"`},
	} {
		require.Contains(f, spec, edit[0])
		f.Add(strings.ReplaceAll(spec, edit[0], edit[1]))
	}
	f.Fuzz(func(t *testing.T, spec string) {
		if release, err := model.Decode("spec.json", []byte(spec)); err == nil {
			if p, err := bindReleases(overrides, known, release); err == nil {
				compiled(t, p, true)
			}
		}
	})
}

// FuzzRolesGiveAnErrorOrValidGo combines parameters and roles, which changing bytes of a file seldom gets as far as.
func FuzzRolesGiveAnErrorOrValidGo(f *testing.F) {
	for _, seed := range []string{"\x00\x01\x02\x03\x04", "count, then fill, then a callback"} {
		f.Add([]byte(strings.Repeat(seed, 100)))
	}
	base, overrides := parseHeader(f, testdata(f, "cuda.h")), testdata(f, "overrides.toml")
	f.Fuzz(rapid.MakeFuzz(func(t *rapid.T) {
		function, override := drawFunction(t)
		release := *base
		release.Functions = append(release.Functions[:len(release.Functions):len(release.Functions)], function)
		if p, err := bindReleases(overrides+override, &release); err == nil {
			p.Funcs = append(p.Funcs[len(p.Funcs)-1:], p.Funcs[slices.IndexFunc(p.Funcs, func(f *bind.Func) bool { return f.Name == "Count" })])
			compiled(t, p, false)
		}
	}))
}

// drawFunction returns a function, and an override that is likely to suit it.
func drawFunction(t *rapid.T) (model.Function, string) {
	result := rapid.SampledFrom([]model.Type{"CUresult", "void", "int", "double", "char *", "bool", "CUnotify"}).Draw(t, "result")
	function := model.Function{Symbol: "cuDrawn", Signature: model.Signature{Result: result}}
	lists, tables := map[string][]string{}, map[string][]string{}
	if result == "char *" || result == "CUnotify" {
		lists["address"] = []string{`"return"`}
	}
	add := func(name string, c model.Type) {
		if !slices.ContainsFunc(function.Params, func(p model.Param) bool { return p.Name == name }) {
			function.Params = append(function.Params, model.Param{Name: name, Type: c})
		}
	}
	pointers := rapid.SampledFrom([]model.Type{"char *", "int *", "const char **", "CUwidget *", "void **", "CUstream *", "bool *", "CUmap *"})
	for _, name := range []string{"a", "frame", "text", "result"}[:rapid.IntRange(1, 4).Draw(t, "parameters")] {
		quoted := `"` + name + `"`
		switch role := rapid.SampledFrom(strings.Fields("value out in inout string image keep slice fill borrowed callback")).Draw(t, "role"); role {
		case "value":
			add(name, rapid.SampledFrom([]model.Type{"CUstream", "CUpoint", "float", "bool"}).Draw(t, "type"))
		case "slice", "fill", "borrowed":
			count := rapid.SampledFrom([]string{"n", "pn", "pm", "n-1", ""}).Draw(t, "count")
			add(name, pointers.Draw(t, "type"))
			if count != "" {
				add(strings.TrimSuffix(count, "-1"), map[bool]model.Type{false: "int", true: "size_t *"}[count[0] == 'p'])
			}
			tables[role] = append(tables[role], name+` = "`+count+`"`)
		case "callback":
			add(name, "CUnotify")
			add(name+"Data", "void *")
			tables[role] = append(tables[role], name+` = { data = "`+name+`Data", `+rapid.SampledFrom([]string{
				`until = "return"`, `until = "run"`, `until = "run", stream = "a"`, `until = "released", handle = "a"`,
			}).Draw(t, "until")+" }")
		default:
			add(name, pointers.Draw(t, "type"))
			lists[role] = append(lists[role], quoted)
		}
		if modifier := rapid.SampledFrom([]string{"", "", "", "optional", "text", "releases"}).Draw(t, "modifier"); modifier != "" {
			lists[modifier] = append(lists[modifier], quoted)
		}
	}
	override := "[func.cuDrawn]\n" + rapid.SampledFrom([]string{"", "", "capacity = 8\n", "count_from = \"cuCount\"\n"}).Draw(t, "length")
	for key, items := range lists {
		override += key + " = [" + strings.Join(items, ", ") + "]\n"
	}
	for key, items := range tables {
		override += key + " = { " + strings.Join(items, ", ") + " }\n"
	}
	t.Log(function.Prototype("cuDrawn"), override)
	return function, override
}
