package headers

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
	"github.com/cudagen/cudagen/spec"
	"github.com/cudagen/cudagen/tests/fixture"
)

func requireSpec(t *testing.T, name string, release *model.Release) {
	t.Helper()
	want, err := fs.ReadFile(spec.Files, name)
	require.NoError(t, err)
	require.Equal(t, string(want), string(model.Encode(release)))
}

// read returns a header of release 13.2.
func read(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(fixture.Include(tb, "13.2"), name))
	require.NoError(tb, err)
	return data
}

func parse(text []byte) (*model.Release, error) {
	return header.Parse(header.Input{FS: fstest.MapFS{"cuda.h": {Data: text}}, File: "cuda.h"})
}

func TestRealHeadersReproduceTheSpecs(t *testing.T) {
	for _, api := range library.Shipped() {
		l, err := library.Open(api)
		require.NoError(t, err)
		require.NotEmpty(t, fixture.LibraryVersions(api))
		for _, text := range fixture.LibraryVersions(api) {
			version, err := model.ParseVersion(text)
			require.NoError(t, err)
			name := fmt.Sprintf("%s/%v.json", api, version)
			t.Run(name, func(t *testing.T) {
				release, err := source.Load(fixture.LibraryInclude(t, api, text), source.Options{Library: l, Release: version})
				require.NoError(t, err)
				requireSpec(t, name, release)
			})
		}
	}
}

func TestRealHeaderSavedOnWindowsGivesTheSameSpec(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "Données CUDA [13]")
	require.NoError(t, os.Mkdir(dir, 0o755))
	for _, name := range []string{"cuda.h", "cudaTypedefs.h"} {
		text := append([]byte("\ufeff/* \xa9 \xe9t\xe9 */\n"), read(t, name)...)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")), 0o644))
	}
	release, err := source.Load(dir, source.Options{})
	require.NoError(t, err)
	requireSpec(t, "cuda/13.2.json", release)
}

func TestRealHeaderCutAnywhereIsCalledTruncated(t *testing.T) {
	text := read(t, "cuda.h")
	for end := 500; end < len(text)-50; end += len(text) / 61 {
		_, err := parse(text[:end])
		require.Error(t, err, "cut at byte %d", end)
		assert.Regexp(t, `^cuda\.h:\d+: the header is truncated`, err.Error())
	}
}

// repeated returns n copies of a header, each with names of its own.
func repeated(text []byte, n int) []byte {
	names := regexp.MustCompile(`\b(_*(cu|CU|cl_)\w+|_?[A-Z]+_[A-Z0-9_]+)\b`)
	out := bytes.Clone(text)
	for i := 1; i < n; i++ {
		out = append(out, names.ReplaceAll(text, fmt.Appendf(nil, "c%d_$0", i))...)
	}
	return out
}

func TestTenTimesCudaHIsWithinTheLimits(t *testing.T) {
	release, err := parse(repeated(read(t, "cuda.h"), 10))
	require.NoError(t, err)
	assert.Len(t, release.Functions, 4700)
}

// BenchmarkImport reads cuda.h and cudaTypedefs.h and encodes the spec. The target is 0.5 s.
func BenchmarkImport(b *testing.B) {
	include := fixture.Include(b, "13.2")
	b.ReportAllocs()
	for b.Loop() {
		release, err := source.Load(include, source.Options{})
		require.NoError(b, err)
		model.Encode(release)
	}
}

// BenchmarkGrowth shows how time and memory follow the size of the header.
func BenchmarkGrowth(b *testing.B) {
	for _, n := range []int{1, 10} {
		b.Run(fmt.Sprintf("%dx", n), func(b *testing.B) {
			text := repeated(read(b, "cuda.h"), n)
			b.ReportAllocs()
			for b.Loop() {
				_, err := parse(text)
				require.NoError(b, err)
			}
		})
	}
}
