package library

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
)

const widget = `format = 1
[library]
header = "Widget.h"
product = "Widget"
result = "widgetStatus_t"
invalid = "WIDGET_INVALID"
version = "widgetGetVersion"
linux = ["libwidget.so.2"]
`

func TestADescriptionGetsTheDefaults(t *testing.T) {
	l, err := Parse("w.toml", []byte(widget+`reviewed = "2.1"
keep_raw_after = "2.0"
windows = ["w.dll", 'C:\w\w.dll', '${W}\w.dll', 'C:\Program Files\w, v2\w.dll']
types = { gadget_t = "example.com/m/gadget.Handle", myStream = "cuda.Stream", cuComplex = "" }
[func.widgetInit]
out = ["x"]
`))
	require.NoError(t, err)
	assert.Equal(t, []string{"widget", "library", "ErrNoLibrary"}, []string{l.Name, l.Noun, l.Missing})
	assert.Contains(t, l.Advice, "install Widget")
	assert.Equal(t, model.Version(2010), l.Reviewed)
	assert.Equal(t, "example.com/m/gadget.Handle", l.Types["gadget_t"])
	assert.Equal(t, "github.com/cudagen/cudagen/generated/cuda.Stream", l.Types["myStream"])
	assert.Equal(t, l.Types["myStream"], l.Types["cudaStream_t"])
	assert.NotContains(t, l.Types, "cuComplex")
	assert.NotContains(t, Default().Types, "CUdeviceptr", "a package declares its own types")
}

func TestAWrongDescriptionGetsItsFileLineAndFix(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "w.toml:1: a description starts with the line format = 1",
		"format = 2":                       "w.toml: the file has format 2 and this cudagen reads format 1; upgrade cudagen",
		"format = 1":                       "w.toml:1: a description needs a [library] table",
		"format = 1\n\n[library]":          `w.toml:3: header: give the header's name as a program includes it, as in header = "widget.h"`,
		widget + `prefix = ["w"]`:          `w.toml:9: unknown key "library.prefix"; correct its spelling or remove it`,
		widget + `rule = [{role="out"}]`:   `w.toml:9: unknown key "library.rule"; move the list of rules above the first table`,
		widget + `windows = ['bin\w.dll']`: "w.toml:9: windows: a relative path is never loaded",
		widget + `windows = ["C:\tone\bin\tone.dll"]`:               `w.toml:9: windows: "C:\tone\bin\tone.dll" holds a control character`,
		widget + "windows = [\n'a.dll',\n'w.dll ']":                 `w.toml:11: windows: "w.dll " starts or ends with a space`,
		widget + "windows = ['w.dll\u00a0']":                        `w.toml:9: windows: "w.dll\u00a0" starts or ends with a space`,
		widget + `windows = ['a.dll, b.dll']`:                       `w.toml:9: windows: "a.dll, b.dll" is more than one name`,
		widget + `windows = ['a.so.2 a.so.1']`:                      `w.toml:9: windows: "a.so.2 a.so.1" is more than one name`,
		widget + `windows = ["C:\Program Files\w.dll"]`:             "w.toml:9: invalid escape character U+0050 'P'; put a path or a pattern in single quotes",
		widget + "[func.f]\nout = ['a']\nout = ['b']":               "w.toml:11: key out is already defined; write it once, and join lists",
		widget + `noun = “library”`:                                 `w.toml:9: U+201C '“' is a curly quote; write a straight`,
		widget + `own = ['a.h', ‘b.h’]`:                             `w.toml:9: U+2018 '‘' is a curly quote`,
		widget + "noun = \"library\u201d\n":                         `w.toml:9: U+201D '”' is a curly quote`,
		widget + "noun\u00a0= 'library'":                            "w.toml:9: U+00A0 is a no-break space",
		widget + "\u00a0noun = 'library'":                           "w.toml:9: U+00A0 is a no-break space",
		widget + "noun =\u00a0'library'":                            "w.toml:9: U+00A0 is a no-break space",
		widget + "noun = 'library'\u00a0":                           "w.toml:9: U+00A0 is a no-break space",
		widget + "noun = \x93library\x94":                           "w.toml:9: this line is not UTF-8 text",
		strings.Replace(widget, "version =", "oldest = '1.0' #", 1): "w.toml:2: version: name the function",
		strings.Replace(widget, "result =", "#", 1):                 "w.toml:2: result: name the enum",
		widget + `prefixes = "w"`:                                   `w.toml:9: expected a list such as ["name"] here, and found a TOML string`,
		widget + `with_driver = "yes"`:                              "w.toml:9: expected true or false here",
		widget + `reviewed = "2"`:                                   `w.toml:9: "2" is not a release; write it as in 13.2`,
		widget + `reviewed = 2`:                                     `w.toml:9: `,
		widget + `name = "../up"`:                                   "w.toml:9: name: give one word",
		widget + `own = ["a/b.h"]`:                                  "w.toml:9: own: list file names without their folder",
		widget + `version_units = [10, 0]`:                          "w.toml:9: version_units: give what one major and one minor release count",
		widget + `release_from = "gl"`:                              "w.toml:9: release_from: name one of ",
		widget + `versioned_symbols = "_"`:                          "w.toml:9: versioned_symbols: use each part once",
		widget + `neighbours.x = ["y"]`:                             "w.toml:9: neighbours: each key must be one of the file names",
		widget + `needs_driver.x = "12.0"`:                          "w.toml:9: needs_driver: map releases",
		widget + `handles = ["*_t"]`:                                `w.toml:9: "*_t" is not a regular expression`,
		widget + `handles = ["a)|(b"]`:                              `w.toml:9: "a)|(b" is not a regular expression`,
		widget + `left_out = [{name="a"}]`:                          "w.toml:9: left_out: give each entry a name and a reason",
		widget + `groups = [{title="a"}]`:                           `w.toml:9: unknown key "library.title"`,
		widget + `left_out = "a"`:                                   "w.toml:9: expected a list of tables",
		widget + `types.a = "cuda.Streem"`:                          "w.toml:9: types: no package of cudagen has the type cuda.Streem",
		widget + `types.a = "int32; x := "`:                         `w.toml:9: types: "int32; x := " is not a Go type`,
	} {
		_, err := Parse("w.toml", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestADescriptionSavedOnWindowsReadsTheSame(t *testing.T) {
	plain, err := Parse("w.toml", []byte(widget))
	require.NoError(t, err)
	saved, err := Parse("w.toml", []byte("\ufeff"+strings.ReplaceAll(widget, "\n", "\r\n")))
	require.NoError(t, err)
	saved.Source.Text = plain.Source.Text
	assert.Equal(t, plain, saved)
}

func TestAPatternMatchesWholeNames(t *testing.T) {
	var p Pattern
	assert.True(t, p.Match("anything"))
	require.NoError(t, p.UnmarshalText([]byte(`A|(\w+)_v2`)))
	assert.Equal(t, []bool{true, true, false, false}, []bool{p.Match("A"), p.Match("b_v2"), p.Match("AB"), p.Match("b_v2_64")})
	assert.Equal(t, "b_t", p.Expand("${1}_t", "b_v2"))
}
