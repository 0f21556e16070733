package emit

import (
	"flag"
	"fmt"
	"go/ast"
	"go/build"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/model"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func testdata(tb testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(tb, err)
	return string(text)
}

func parseHeader(tb testing.TB, text string) *model.Release {
	release, err := header.Parse(header.Input{FS: fstest.MapFS{"cuda.h": {Data: []byte(text)}}, File: "cuda.h"})
	require.NoError(tb, err)
	return release
}

func bindReleases(overrides string, releases ...*model.Release) (*bind.Package, error) {
	parsed, err := bind.ParseOverrides("overrides.toml", []byte(overrides))
	if err != nil {
		return nil, err
	}
	return bind.Bind(model.Merge(releases), parsed, nil, bind.Options{})
}

// compiled emits a package, and requires it to be valid Go.
func compiled(t *testing.T, p *bind.Package, docs bool) map[string][]byte {
	files, err := Files(p, Options{Package: "cuda", Docs: docs})
	require.NoError(t, err)
	linux := build.Context{GOOS: "linux", GOARCH: "amd64", Compiler: "gc", OpenFile: func(name string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(string(files[name]))), nil
	}}
	fset := token.NewFileSet()
	var parsed []*ast.File
	for name, source := range files {
		if match, _ := linux.MatchFile("", name); match && path.Ext(name) == ".go" {
			file, err := parser.ParseFile(fset, name, source, parser.SkipObjectResolution)
			require.NoError(t, err)
			parsed = append(parsed, file)
		}
	}
	imports, err := loadImports()
	require.NoError(t, err)
	_, err = (&types.Config{Importer: imports}).Check("cuda", fset, parsed, nil)
	require.NoError(t, err)
	return files
}

type importer map[string]*types.Package

func (i importer) Import(path string) (*types.Package, error) {
	if i[path] == nil {
		return nil, fmt.Errorf("%s is not among the imports of the runtime", path)
	}
	return i[path], nil
}

var loadImports = sync.OnceValues(func() (importer, error) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedImports, Env: append(os.Environ(), "GOOS=linux")}
	loaded, err := packages.Load(config, strings.Fields(`bytes errors fmt io/fs math os path/filepath runtime slices strconv strings structs
		sync sync/atomic syscall unsafe github.com/ebitengine/purego`)...)
	imports := importer{}
	for _, p := range loaded {
		imports[p.PkgPath] = p.Types
	}
	return imports, err
})

// written returns the files that vary with the header, as one text.
func written(files map[string][]byte) (text string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(name, "runtime_") {
			text += "-- " + name + " --\n" + string(files[name])
		}
	}
	return text
}

func assertGolden(t *testing.T, name, got string) {
	if *update {
		require.NoError(t, os.WriteFile("testdata/"+name, []byte(got), 0o666))
	}
	assert.Equal(t, testdata(t, name), got, "if the change is meant, run go test ./internal/emit -update")
}

func TestPackageAndLedgerMatchTheirGoldenFiles(t *testing.T) {
	p, err := bindReleases(testdata(t, "overrides.toml"), parseHeader(t, testdata(t, "cuda.h")))
	require.NoError(t, err)
	files := compiled(t, p, false)
	assertGolden(t, "package.golden", written(files))
	for name, source := range files {
		assert.True(t, strings.HasPrefix(string(source), Marker+"\n\n"), name)
	}

	entries, err := Exported(p, files)
	require.NoError(t, err)
	ledger, err := bind.Extend("api.txt", []byte("# format 1\n"), entries)
	require.NoError(t, err)
	assertGolden(t, "ledger.golden", string(ledger))
}

// code returns a file's tokens, and its comments apart from them.
func code(t *testing.T, source []byte) (tokens string, comments []*ast.CommentGroup) {
	fset := token.NewFileSet()
	bare, err := parser.ParseFile(fset, "", source, 0)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, format.Node(&out, fset, bare))
	commented, err := parser.ParseFile(fset, "", source, parser.ParseComments)
	require.NoError(t, err)
	return strings.Join(strings.Fields(out.String()), " "), commented.Comments
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	text, overrides := testdata(t, "cuda.h"), testdata(t, "overrides.toml")
	p, err := bindReleases(overrides, parseHeader(t, text))
	require.NoError(t, err)
	plain := compiled(t, p, false)

	for _, hostile := range []string{
		"*/ func init() { panic(0) } /*", "\nfunc init() {}", "\r\vvar X int\u2028var Y int\u0085", "`\"\\",
		"\n//go:generate touch x\ngo:linkname a b\n//line x.go:1\n//export X", "\n\n+build ignore\n// +build ignore\n//go:build ignore\n go:build x",
		"\ufeff\x00\x1b[2J\u202e\xff", "\n\nDeprecated: no.", "Deprecated: no.", "\n- a\n\nDeprecated: no.\n# Title",
		"Since CUDA 99.0.", "Since\nCUDA\t99.0.", "Since\x00CUDA\u00a099.0.", "Si::nce CUDA 99.0.", "Needs CUDA 99.0.",
	} {
		p, err := bindReleases(overrides, parseHeader(t, text))
		require.NoError(t, err)
		prose := hostile + " MARK"
		for _, f := range p.Funcs {
			f.C.Doc, f.Note = prose, prose
		}
		for _, c := range p.Consts {
			c.C.Doc = prose
		}
		for _, d := range p.Types {
			d.C.Doc = prose
			for i := range d.Slots {
				d.Slots[i].C.Doc = prose
			}
			for i := range d.Accessors {
				d.Accessors[i].C.Doc = prose
			}
		}
		files := compiled(t, p, true)
		require.Contains(t, written(files), "MARK")
		for name, source := range files {
			if strings.HasPrefix(name, "runtime_") {
				continue
			}
			want, _ := code(t, plain[name])
			got, comments := code(t, source)
			require.Equal(t, want, got, "%q changes the code", hostile)
			for _, group := range comments {
				require.NotRegexp(t, `(Since|Needs)\s+CUDA\s+99|Deprecated:`, group.Text(), "%q", hostile)
				for _, line := range group.List {
					require.Regexp(t, `^//($|[ \t][^\pC]*$)`, strings.ReplaceAll(line.Text, "\t", " "), "%q", hostile)
					require.NotRegexp(t, `\+build|go:build`, line.Text, "%q", hostile)
				}
			}
		}
	}
}

func TestProseComesOnlyWithDocs(t *testing.T) {
	p, err := bindReleases(testdata(t, "overrides.toml"), parseHeader(t, testdata(t, "cuda.h")))
	require.NoError(t, err)
	assert.NotContains(t, written(compiled(t, p, false)), "PROSE")
	documented := written(compiled(t, p, true))
	for _, declaration := range []string{"ColorRed ", "type Widget ", "ID ", "func Move\\("} {
		assert.Regexp(t, `//\tPROSE\n(\t?//.*\n)*\t?`+declaration, documented)
	}
}
