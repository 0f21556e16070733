package source

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/library"
)

const (
	manifestPath = "/redist/redistrib_13.3.0.json"
	archivePath  = "/redist/cudart/a.tar.xz"
)

func mirrorOf(archive string) tree {
	return tree{archivePath: archive, manifestPath: fmt.Sprintf(
		`{"release_label":"13.3.0","cuda_cudart":{"name":"x","linux-x86_64":{"relative_path":"cudart/a.tar.xz","sha256":"%x","size":"%d"}}}`,
		sha256.Sum256([]byte(archive)), len(archive))}
}

func (files tree) serve(t *testing.T) (Fetcher, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := files[r.URL.Path]; ok {
			fmt.Fprint(w, text)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return Fetcher{Mirror: server.URL + "/redist", Cache: filepath.Join(t.TempDir(), "cache"), Progress: io.Discard}, server
}

// filesUnder lists everything but folders.
func filesUnder(t *testing.T, dir string) (names []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(name string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestFetchKeepsOnlyHeadersAndThenNeedsNoServer(t *testing.T) {
	link := &tar.Header{Name: "a/include/out.h", Typeflag: tar.TypeSymlink, Linkname: "../../.."}
	fetcher, server := mirrorOf(headersIn("a/include/").and("a/lib/lib.a", "binary").tarXZ(t, link)).serve(t)
	var progress strings.Builder
	fetcher.Progress = &progress
	dir, err := fetcher.Fetch(t.Context(), "13.3.0")
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(dir, "cuda.h"), filepath.Join(dir, "cudaTypedefs.h")}, filesUnder(t, filepath.Dir(fetcher.Cache)))
	assert.Contains(t, progress.String(), "100% of 1 kB")

	require.NoError(t, os.Remove(filepath.Join(dir, "cuda.h")))
	_, err = fetcher.Fetch(t.Context(), "13.3.0")
	require.NoError(t, err, "a damaged cache is refilled")

	server.Close()
	again, err := fetcher.Fetch(t.Context(), "13.3.0")
	require.NoError(t, err)
	assert.Equal(t, dir, again)
	_, err = Load(dir, Options{})
	assert.NoError(t, err)
}

func TestAFailedFetchLeavesNothing(t *testing.T) {
	good := headersIn("a/include/").tarXZ(t)
	manifest := func(old, replacement string) tree {
		return mirrorOf(good).and(manifestPath, strings.Replace(mirrorOf(good)[manifestPath], old, replacement, 1))
	}
	for _, c := range []struct {
		name, release, want string
		mirror              tree
	}{
		{"short release", "13.3", "write it as in 13.2.0", nil},
		{"unknown release", "13.9.0", "404 Not Found", mirrorOf(good)},
		{"not a manifest", "13.3.0", "not a manifest", tree{manifestPath: "<html>"}},
		{"no archive listed", "13.3.0", "no cuda_cudart archive", manifest("linux-x86_64", "other")},
		{"no checksum", "13.3.0", "no SHA-256", manifest("sha256", "md5")},
		{"path off the mirror", "13.3.0", "leaves the mirror", manifest("cudart/a", "../a")},
		{"altered archive", "13.3.0", "but the manifest says", mirrorOf(good).and(archivePath, good+"x")},
		{"entry that climbs out", "13.3.0", "lies outside", mirrorOf(headersIn("a/include/").and("a/include/../../../x.h", "").tarXZ(t))},
		{"another release", "13.3.0", "is of release 12.0", mirrorOf(tree{"cuda.h": strings.Replace(cudaH, "13030", "12000", 1)}.tarXZ(t))},
		{"endless manifest", "13.3.0", "limit of 8 MiB", tree{manifestPath: strings.Repeat(" ", maxManifest+1)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			fetcher, _ := c.mirror.serve(t)
			_, err := fetcher.Fetch(t.Context(), c.release)
			require.ErrorContains(t, err, c.want)
			assert.Empty(t, filesUnder(t, filepath.Dir(fetcher.Cache)))
		})
	}
}

func TestALibraryComesWithTheToolkitsHeadersHoweverLargeItsBinaries(t *testing.T) {
	nvrtc := nvrtc(t)
	const text = "typedef enum { OK } nvrtcResult;\nnvrtcResult nvrtcVersion(int *major, int *minor);\n"
	var zipped bytes.Buffer
	compressor, err := xz.NewWriter(&zipped)
	require.NoError(t, err)
	archive := tar.NewWriter(compressor)
	for _, entry := range []struct {
		name string
		text []byte
	}{{"a/bin/before", make([]byte, header.MaxSize+1)}, {"a/include/nvrtc.h", []byte(text)}} {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: entry.name, Size: int64(len(entry.text)), Mode: 0o644}))
		_, err := archive.Write(entry.text)
		require.NoError(t, err)
	}
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: "a/lib/after", Size: 1 << 30})) // it has no content, so it must not be read
	require.NoError(t, compressor.Close())

	mirror := mirrorOf(headersIn("a/include/").tarXZ(t)).and("/redist/n.tar.xz", zipped.String())
	mirror[manifestPath] = fmt.Sprintf(`{%q:{"linux-x86_64":{"relative_path":"n.tar.xz","sha256":"%x"}},`, nvrtc.Redistrib, sha256.Sum256(zipped.Bytes())) + mirror[manifestPath][1:]
	fetcher, _ := mirror.serve(t)
	toolkit, err := fetcher.Fetch(t.Context(), "13.3.0")
	require.NoError(t, err)
	fetcher.Library = nvrtc
	dir, err := fetcher.Fetch(t.Context(), "13.3.0")
	require.NoError(t, err)
	assert.NotEqual(t, toolkit, dir)
	release, err := Load(dir, Options{Library: nvrtc})
	require.NoError(t, err)
	assert.Equal(t, "13.3", release.Version.String())

	fetcher.Library = &library.Library{Product: "Widget", Download: "widget.h comes with the library"}
	_, err = fetcher.Fetch(t.Context(), "13.3.0")
	assert.EqualError(t, err, "Widget is not in the manifest of CUDA's archives; widget.h comes with the library")
}
