package generate

import (
	"go/scanner"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestThePipelineNamesNoLibrary(t *testing.T) {
	for _, stage := range strings.Fields("library source header model bind emit generate diff coverage") {
		libraries := strings.Join(library.Shipped(), "|")
		if stage == "source" { // it knows where the toolkit is installed and published
			libraries = strings.Replace(libraries, "cuda", `cuda\w*\.h`, 1)
		}
		named := regexp.MustCompile(`(?i:` + libraries + `)|\b(cu[A-Z]|CU[a-z_])`)
		names, err := filepath.Glob("../../internal/" + stage + "/*.go")
		require.NoError(t, err)
		require.NotEmpty(t, names)
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") || strings.HasPrefix(filepath.Base(name), "kernels") || slices.Contains([]string{"nvrtc.go", "program.go"}, filepath.Base(name)) { // the other front end's
				continue
			}
			text := read(t, name)
			var s scanner.Scanner
			s.Init(token.NewFileSet().AddFile(name, -1, len(text)), []byte(text), nil, 0)
			for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
				assert.NotRegexp(t, named, strings.ReplaceAll(literal, "cudagen", ""), name)
			}
		}
	}
}

func TestGeneratingOurPackagesNeedsNoneOfThem(t *testing.T) {
	checkout := module{t: t, dir: fixture.Root(t)}
	assert.NotContains(t, checkout.run("go", "list", "-deps", "./internal/generate/shipped"), modulePath+"/generated")
}

// The files in testdata/format1 were written by the first release, or for it.
func TestFilesOfTheFirstReleaseStillOpen(t *testing.T) {
	m := newModule(t)
	for _, name := range []string{"13.9.json", "overrides.toml", "api.txt"} {
		m.write(name, read(t, "testdata/format1/"+name))
	}
	m.generate("--api", "nvrtc", "13.9.json", "--overrides", "overrides.toml", "--ledger", "api.txt")
	assert.True(t, strings.HasPrefix(m.read("api.txt"), read(t, "testdata/format1/api.txt")), "every name is kept as it was")
	assert.Contains(t, m.read("api.txt"), "nvrtcWidgetFind\tWidgetFind\tfunc(string, *Widget) (int32, error)\n")
	m.run("go", "vet", "./cuda")
}
