package headers

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/source"
	"github.com/cudagen/cudagen/tests/fixture"
)

// This finds functions without the parser, so it sees those that a header hides from C.
func TestEveryExportThatAHeaderDeclaresIsBoundOrListedAsLeftOut(t *testing.T) {
	comments, calls := regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`), regexp.MustCompile(`(\w+)\s*\(`)
	for api, want := range map[string]int{"cublas": 517, "cublaslt": 51, "cufft": 56, "curand": 27, "nccl": 73, "nvjitlink": 14, "nvml": 386} {
		t.Run(api, func(t *testing.T) {
			l, err := library.Open(api)
			require.NoError(t, err)
			bindings, err := bind.Builtin(l)
			require.NoError(t, err)
			file, err := elf.Open(fixture.Library(t, api))
			require.NoError(t, err)
			defer file.Close()
			symbols, err := file.DynamicSymbols()
			require.NoError(t, err)

			declared := map[string]bool{}
			for _, name := range append([]string{l.Header}, l.Own...) {
				text, err := os.ReadFile(filepath.Join(fixture.LibraryInclude(t, api, slices.MaxFunc(fixture.LibraryVersions(api), strings.Compare)), name))
				require.NoError(t, err)
				for _, m := range calls.FindAllSubmatch(comments.ReplaceAll(text, nil), -1) {
					declared[string(m[1])] = true
				}
			}
			bound := 0
			for _, s := range symbols {
				switch {
				case slices.ContainsFunc(bindings.Funcs, func(f *bind.Func) bool { return f.C.Symbol == s.Name && f.LeftIn == 0 }):
					bound++
				case declared[s.Name] && s.Section != elf.SHN_UNDEF && s.Name[0] != '_':
					assert.True(t, l.Omits(s.Name) || slices.ContainsFunc(bindings.Funcs, func(f *bind.Func) bool { return f.C.Symbol == s.Name }), s.Name)
				}
			}
			assert.Equal(t, want, bound)
		})
	}
}

func TestAToolkitsOwnHeadersGiveWhatTheStandInsDo(t *testing.T) {
	for _, api := range []string{"cublas", "cublaslt", "cufft", "curand"} {
		l, err := library.Open(api)
		require.NoError(t, err)
		toolkit := fstest.MapFS{}
		for _, dir := range []string{fixture.Include(t, "13.2"), fixture.LibraryInclude(t, api, l.Reviewed.String())} {
			names, err := filepath.Glob(filepath.Join(dir, "*.h"))
			require.NoError(t, err)
			for _, name := range names {
				text, err := os.ReadFile(name)
				require.NoError(t, err)
				toolkit[filepath.Base(name)] = &fstest.MapFile{Data: text}
			}
		}
		release, err := header.Parse(header.Input{Library: l, FS: toolkit, File: l.Header})
		require.NoError(t, err)
		requireSpec(t, api+"/"+l.Reviewed.String()+".json", release)
	}
}

func TestALibraryOfAnotherNameIsRefused(t *testing.T) {
	l, err := library.Open("cufft")
	require.NoError(t, err)
	_, err = source.Load(filepath.Join(fixture.LibraryInclude(t, "curand", "10.4"), "curand.h"), source.Options{Library: l})
	assert.ErrorContains(t, err, "this is not cufft.h: it does not define CUFFT_VER_MAJOR and CUFFT_VER_MINOR")
}
