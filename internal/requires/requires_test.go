package requires

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"
)

// module unpacks an invented program, which imports no standard package and so loads quickly.
func module(t *testing.T) string {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/module.txtar")
	require.NoError(t, err)
	files, err := txtar.FS(archive)
	require.NoError(t, err)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, files))
	return dir
}

func lines(uses []Use) (out []string) {
	for _, u := range uses {
		out = append(out, fmt.Sprintf("%s:%d %s %s %v", filepath.ToSlash(u.File), u.Line, u.Kind, u.Name, u.Version))
	}
	return out
}

func TestUsesRaiseTheVersion(t *testing.T) {
	dir := module(t)
	for _, test := range []struct {
		pattern, tags, version string
		uses, optional         []string
	}{
		{pattern: "./old", version: "12.0"},
		{pattern: "./old", tags: "new", version: "13.2", uses: []string{"old/tagged.go:7 function gpu.New 13.2"}},
		{pattern: "./kinds", version: "13.2", uses: []string{
			"kinds/kinds.go:6 function gpu.New 13.2",
			"kinds/kinds.go:7 method gpu.Props.Atomic 13.1",
			"kinds/kinds.go:8 constant gpu.Wrapped 12.9",
			"kinds/kinds.go:9 constant gpu.Alone 12.8",
			"kinds/kinds.go:10 type gpu.Green 12.4",
			"kinds/kinds.go:11 field gpu.Props.MaxSize 12.2",
			"kinds/kinds.go:12 field gpu.Props.MaxSize 12.2",
		}},
		{pattern: "./indirect", version: "12.8", uses: []string{"library/library.go:5 constant gpu.Alone 12.8"}},
		{pattern: "./guarded", version: "12.0", optional: []string{
			"guarded/guarded.go:7 method core.Buffer.Batch 12.8",
			"guarded/guarded.go:6 field core.Options.MaxSize 12.2",
		}},
		{pattern: "./lookalike", version: "12.0"},
		{pattern: "./gpu", version: "12.0"},
	} {
		t.Run(test.pattern+test.tags, func(t *testing.T) {
			t.Setenv("GOFLAGS", "-tags="+test.tags)
			report, err := Analyze(dir, test.pattern)
			require.NoError(t, err)
			assert.Equal(t, test.version, report.Version.String())
			assert.Equal(t, test.uses, lines(report.Uses))
			assert.Equal(t, test.optional, lines(report.Optional))
			assert.NotEmpty(t, report.Bindings)
		})
	}
}

func TestEachLibraryHasItsOwnVersion(t *testing.T) {
	dir := module(t)
	for pattern, want := range map[string][]string{
		"./widget":    nil,
		"./oldwidget": {"Widget 2.0"},
		"./newwidget": {"Widget 2.27", "newwidget/main.go:5 function widget.New 2.27"},
	} {
		report, err := Analyze(dir, pattern)
		require.NoError(t, err)
		var got []string
		for _, l := range report.Libraries {
			got = append(append(got, fmt.Sprint(l.Product, " ", l.Version)), lines(l.Uses)...)
		}
		assert.Equal(t, want, got, pattern)
		assert.Equal(t, Floor, report.Version)
	}
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	dir := module(t)
	for pattern, want := range map[string]string{
		"./broken":             "undefined: gpu.Absent",
		"./absent":             "absent",
		"example.com/app/x...": "no Go package matches example.com/app/x...",
	} {
		_, err := Analyze(dir, pattern)
		assert.ErrorContains(t, err, want)
	}
}

func TestAProductOfSeveralWordsIsRead(t *testing.T) {
	assert.Equal(t, "Tone Box", oneLine(sinceSentence.FindStringSubmatch("Old calls toneOld. Since Tone\nBox 1.2.\n")[1]))
	assert.Equal(t, "Tone Box", packageSentence.FindStringSubmatch("Package tone binds tone.h for Tone Box 1.0 to 1.2. It needs")[1])
}
