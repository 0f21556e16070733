package emit

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/model"
)

// Changing the bytes of a file seldom gets past its parser. These two change it in ways that do.

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func fuzzSeeds(f *testing.F, test func(*testing.T, *rand.Rand)) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) { test(t, rand.New(rand.NewPCG(seed, 0))) })
}

func FuzzSwappedValuesGiveAnErrorOrValidGo(f *testing.F) {
	known, overrides := parseHeader(f, testdata(f, "cuda.h")), testdata(f, "overrides.toml")
	spec := strings.Replace(string(model.Encode(known)), "13.3", "13.4", 1)
	var patterns []*regexp.Regexp
	for _, pattern := range []string{`"(?:name|symbol)":"(\w+)`, `"(?:type|result|target)":"(?:const )?([\w ]*\w)`, `"(?:type|result)":"([^"]+)`, `":(\d+)`} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	quoted := regexp.MustCompile(`[ \[]"([^"]*)"`)
	swap := func(r *rand.Rand, pattern *regexp.Regexp, text string) string {
		all := pattern.FindAllStringSubmatchIndex(text, -1)
		from, to := pick(r, all), pick(r, all)
		return text[:to[2]] + text[from[2]:from[3]] + text[to[3]:]
	}
	fuzzSeeds(f, func(t *testing.T, r *rand.Rand) {
		spec, overrides := spec, overrides
		for range 1 + r.IntN(3) {
			if r.IntN(4) == 0 {
				overrides = swap(r, quoted, overrides)
			} else {
				spec = swap(r, pick(r, patterns), spec)
			}
		}
		if release, err := model.Decode("spec.json", []byte(spec)); err == nil {
			if p, err := bindReleases(overrides, pick(r, [][]*model.Release{{known, release}, {release}})...); err == nil {
				compiled(t, p, false)
			}
		}
	})
}

func FuzzRolesGiveAnErrorOrValidGo(f *testing.F) {
	base, overrides := parseHeader(f, testdata(f, "cuda.h")), testdata(f, "overrides.toml")
	fuzzSeeds(f, func(t *testing.T, r *rand.Rand) {
		function, override := drawFunction(r)
		t.Log(function.Prototype(function.Symbol), override)
		release := *base
		release.Functions = append(slices.Clip(release.Functions), function)
		if p, err := bindReleases(overrides+override, &release); err == nil {
			p.Funcs = slices.DeleteFunc(p.Funcs, func(f *bind.Func) bool { return f.Name != "Drawn" && f.Name != "Count" })
			compiled(t, p, false)
		}
	})
}

// drawFunction returns a function, and an override that is likely to suit it.
func drawFunction(r *rand.Rand) (model.Function, string) {
	result := pick(r, []model.Type{"CUresult", "void", "int", "double", "char *", "bool", "CUnotify"})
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
	pointers := []model.Type{"char *", "int *", "const char **", "CUwidget *", "void **", "CUstream *", "bool *", "CUmap *"}
	for _, name := range []string{"a", "frame", "text", "result"}[:1+r.IntN(4)] {
		quoted := `"` + name + `"`
		switch role := pick(r, strings.Fields("value out in inout string image keep slice fill borrowed callback")); role {
		case "value":
			add(name, pick(r, []model.Type{"CUstream", "CUpoint", "float", "bool"}))
		case "slice", "fill", "borrowed":
			count := pick(r, []string{"n", "pn", "pm", "n-1", ""})
			add(name, pick(r, pointers))
			if count != "" {
				add(strings.TrimSuffix(count, "-1"), map[bool]model.Type{false: "int", true: "size_t *"}[count[0] == 'p'])
			}
			tables[role] = append(tables[role], name+` = "`+count+`"`)
		case "callback":
			add(name, "CUnotify")
			add(name+"Data", "void *")
			tables[role] = append(tables[role], name+` = { data = "`+name+`Data", `+pick(r, []string{
				`until = "return"`, `until = "run"`, `until = "run", stream = "a"`, `until = "released", handle = "a"`,
			})+" }")
		default:
			add(name, pick(r, pointers))
			lists[role] = append(lists[role], quoted)
		}
		if modifier := pick(r, []string{"", "", "", "optional", "text", "releases"}); modifier != "" {
			lists[modifier] = append(lists[modifier], quoted)
		}
	}
	override := "[func.cuDrawn]\n" + pick(r, []string{"", "", "capacity = 8\n", "count_from = \"cuCount\"\n"})
	for key, items := range lists {
		override += key + " = [" + strings.Join(items, ", ") + "]\n"
	}
	for key, items := range tables {
		override += key + " = { " + strings.Join(items, ", ") + " }\n"
	}
	return function, override
}
