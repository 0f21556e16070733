package model_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
)

const sample = `{
"format": 1,
"api": "cuda",
"version": "13.3",
"functions": [
  {"symbol":"cuSpin_v2","macros":["cuSpin"],"result":"Pace","params":[{"name":"top","type":"const Top *"}],"pfn":"13.1","group":"TOYS"}
],
"types": [
  {"name":"Pace","kind":"enum","size":4,"values":[
    {"name":"SLOW","value":-1}
  ]},
  {"name":"Top","kind":"struct","tag":"Top_st","aliases":["Top_v1"],"size":16,"align":8,"fields":[
    {"name":"pace","type":"Pace","offset":0,"size":4},
    {"name":"on","type":"int","offset":4,"size":1,"bits":1},
    {"name":"next","type":"Top *","offset":8,"size":8}
  ]},
  {"name":"Id","kind":"typedef","size":4,"target":"int"},
  {"name":"Done","kind":"callback","size":8,"result":"void","params":[{"name":"id","type":"Id"}]}
],
"constants": [
  {"name":"ALL","type":"Id","value":18446744073709551615}
]
}
`

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }

func decode(t *testing.T, text string) *model.Release {
	t.Helper()
	release, err := model.Decode("s.json", []byte(text))
	require.NoError(t, err)
	return release
}

func TestSpecsSurviveARoundTripHoweverTheyWereSaved(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + sample, edited("\n", "\r\n"), edited("\n", "", ":", " : ")} {
		assert.Equal(t, sample, string(model.Encode(decode(t, text)))) //nolint:testifylint // the layout is part of the format
	}
}

func TestBadSpecsGetFileLineAndCause(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"empty", "\n", "s.json: the spec is empty"},
		{"truncated", sample[:100], "s.json:6: the spec is truncated"},
		{"syntax", edited(`"13.3",`, `"13.3"`), "s.json:5: the spec is not valid JSON"},
		{"other object", `{"name": "left-pad"}`, "s.json: not a cudagen spec"},
		{"other value", `[1]`, "s.json: not a cudagen spec"},
		{"newer format", edited(`"format": 1`, `"format": 2`), "upgrade cudagen"},
		{"unknown key", edited(`"tag"`, `"tga"`), `s.json:12: unknown field "tga"`},
		{"mistyped", edited(`"size":16`, `"size":"16"`), `s.json:12: "types.size" cannot be the JSON string`},
		{"bad version", edited(`"13.1"`, `"13"`), `s.json:6: "13" is not a release`},
		{"trailing text", sample + "{}", "s.json:23: text follows"},
		{"too large", strings.Repeat(" ", model.MaxSpecSize+1), "limit of 32 MiB"},
		{"too dense", `{"types":[` + strings.Repeat("{},", 600_000), "limit of 500000 values"},
		{"too many entries", edited(`"constants": [`, `"constants": [`+strings.Repeat("{},", 100_000)), "limit of 100000 functions"},
		{"too many parameters", edited(`{"name":"top"`, strings.Repeat("{},", 512)+`{"name":"top"`), "limit of 512 parameters"},
		{"long name", edited("cuSpin_v2", strings.Repeat("a", 5000)), "limit of 4096 bytes"},
		{"no version", edited(`"version": "13.3",`, ""), `needs an "api", a "version"`},
		{"code in a name", edited("cuSpin_v2", "x() {}"), `s.json:6: "x() {}": "x() {}" is not a plain C identifier`},
		{"path as the API", edited(`"cuda"`, `"../x"`), `needs an "api"`},
		{"unknown type", edited("const Top *", "Gone *", `"symbol":`, `"symbol": `), `s.json:6: "cuSpin_v2": unknown type "Gone *"`},
		{"type declared twice", edited(`"name":"Done"`, `"name":"Id"`), `"Id": declared twice`},
		{"constant declared twice", edited("ALL", "SLOW"), "SLOW is declared twice"},
		{"holds itself", edited(`"type":"Top *"`, `"type":"Top"`), `s.json:12: "Top": field next: Top is used before its definition`},
		{"points to itself", edited(`"size":4,"target":"int"`, `"size":8,"target":"Id *"`), "defined as itself"},
		{"field outside", edited(`"offset":8`, `"offset":9`), "lies outside"},
		{"wrong field size", edited(`"offset":0,"size":4`, `"offset":0,"size":2`), "field pace has size 4, not 2"},
		{"wide bit-field", edited(`"bits":1`, `"bits":9`), "does not fit"},
		{"wide enumerator", edited(`"value":-1`, `"value":4294967296`), "does not fit an enum of 4 bytes"},
		{"odd alignment", edited(`"align":8`, `"align":3`), "impossible"},
		{"unknown kind", edited(`"kind":"typedef","size":4,"target":"int"`, `"kind":"class"`), `unknown kind "class"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := model.Decode("s.json", []byte(c.text))
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func FuzzDecodeAndMerge(f *testing.F) {
	f.Add(sample, sample)
	f.Add(sample, edited("13.3", "13.4", `"offset":0`, `"offset":1`, "const Top *", "Id"))
	f.Add(sample, edited("13.3", "12.0", "Top_v1", "Top_v2", "Top_st", "Other", `"target":"int"`, `"target":"Pace"`))
	f.Fuzz(func(t *testing.T, first, second string) {
		var releases []*model.Release
		for _, text := range []string{first, second} {
			release, err := model.Decode("s.json", []byte(text))
			if err != nil {
				require.Regexp(t, `^s\.json(:\d+)?: `, err.Error())
				return
			}
			spec := string(model.Encode(release))
			require.Equal(t, spec, string(model.Encode(decode(t, spec))))
			releases = append(releases, release)
		}
		requireResolved(t, model.Merge(releases))
	})
}
