//go:build (linux && (amd64 || arm64)) || (windows && amd64)

package search

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/templates/ffi"
	"github.com/cudagen/cudagen/tests/fixture"
)

const windows = runtime.GOOS == "windows"

var (
	mock   []byte
	worlds int
)

// world is a folder of installations. Its libraries have names of their own, since a process cannot forget one.
type world struct {
	*testing.T
	root, id string
}

func newWorld(t *testing.T, driver string) world {
	if mock == nil {
		path := os.Getenv("CUDAGEN_MOCK") // tests/cross builds it for another platform
		if path == "" {
			path = filepath.Join(t.TempDir(), "mock")
			out, err := exec.Command(fixture.Tool(t, "gcc"), "-shared", "-fPIC", "-Wl,-soname,SELF@@@@.so", "-o", path, "testdata/mock.c").CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
		var err error
		mock, err = os.ReadFile(path)
		require.NoError(t, err)
	}
	root, err := os.MkdirTemp("", "search[x]") // Windows cannot remove a library that is loaded
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	worlds++
	w := world{t, root, fmt.Sprintf("%04d", worlds)}
	for _, name := range []string{"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"} {
		t.Setenv(name, filepath.Join(root, name))
	}
	l := w.library()
	l.Header = "cuda.h"
	require.NoError(t, l.Load(w.install("driver/cuda", driver)))
	return w
}

func (w world) file(name string) string {
	return name + w.id + map[bool]string{false: ".so", true: ".dll"}[windows]
}

// install writes a library whose name has four letters, and returns its path.
func (w world) install(name, version string) string {
	path := filepath.Join(w.root, w.file(name))
	text := bytes.ReplaceAll(mock, []byte("SELF@@@@"), []byte(filepath.Base(name)+w.id))
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("@@@@"), []byte(w.id)), []byte("version 00.00"), []byte("version "+version))
	require.NoError(w, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(w, os.WriteFile(path, text, 0o777))
	return path
}

func (w world) library() *ffi.Library {
	files := []string{w.file("newr"), w.file("oldr")}
	return &ffi.Library{
		Package: "mock", Product: "Mock", Noun: "library", Header: "mock.h", Advice: "install it", Linux: files, Windows: files,
		Version: ffi.VersionCall{Symbol: "mockParts", Form: "parts"}, ToolkitVersion: true, Oldest: 12000,
		Neighbours: []ffi.Neighbourhood{{File: files[0], Needs: []string{"near*"}}},
		Failure:    func(_ string, status int32) error { return fmt.Errorf("%w", fmt.Errorf("status %d", status)) },
		Refusal:    func(string, ffi.Release, ffi.Release, bool) error { return errors.ErrUnsupported },
	}
}

func (w world) takes(l *ffi.Library, want string) {
	w.Helper()
	path, _, err := l.Loaded()
	require.NoError(w, err)
	assert.Equal(w, want, path)
}

// folders returns where this platform keeps libraries: a toolkit's, conda's, and the wheels' of CUDA 12 and 13.
func folders() (toolkit, conda, wheel12, wheel13 string) {
	if windows {
		return "bin/x64", "Library/bin/x64", "Lib/site-packages/nvidia/mock/bin", "Lib/site-packages/nvidia/cu13/bin/x86_64"
	}
	return "lib64", "lib", "lib/python3.12/site-packages/nvidia/mock/lib", "lib/python3.13/site-packages/nvidia/cu13/lib"
}

func TestEachLayoutIsFoundWithItsNeighbours(t *testing.T) {
	toolkit, conda, wheel12, wheel13 := folders()
	for _, test := range []struct{ folder, neighbour string }{
		{folder: "CUDA_HOME/" + toolkit}, {folder: "CUDA_PATH/" + toolkit}, {folder: "CONDA_PREFIX/" + conda},
		{folder: "VIRTUAL_ENV/" + wheel13}, {folder: "CONDA_PREFIX/" + wheel12},
		{"VIRTUAL_ENV/" + wheel12, "VIRTUAL_ENV/" + strings.Replace(wheel12, "mock", "other", 1)},
	} {
		t.Run(test.folder, func(t *testing.T) {
			w := newWorld(t, "13.00")
			w.install(cmp.Or(test.neighbour, test.folder)+"/near", "13.00")
			l := w.library()
			w.takes(l, w.install(test.folder+"/newr", "13.00"))
			assert.NoError(t, (&ffi.Proc{Library: l, Symbol: "mockFindsNeighbour"}).Call(nil, 0))
		})
	}
}

func TestLoadBringsTheNeighbours(t *testing.T) {
	for _, described := range []bool{true, false} {
		w := newWorld(t, "13.00")
		w.install("anywhere/near", "13.00")
		l := w.library()
		if !described {
			l.Neighbours = nil
		}
		require.NoError(t, l.Load(w.install("anywhere/newr", "13.00")))
		assert.Equal(t, described, (&ffi.Proc{Library: l, Symbol: "mockFindsNeighbour"}).Call(nil, 0) == nil)
	}
}

func TestTheFirstThatSuitsTheDriverBestIsTaken(t *testing.T) {
	toolkit, conda, _, _ := folders()
	for _, test := range []struct {
		name, driver, home, env string
		needs                   []ffi.DriverNeed
		wantHome                bool
	}{
		{"both suit", "13.02", "12.09", "13.02", nil, true},
		{"a later major", "12.09", "13.00", "12.09", nil, false},
		{"a later minor", "13.00", "13.04", "12.09", nil, false},
		{"a later minor beats a later major", "12.04", "13.00", "12.09", nil, false},
		{"none suits", "12.04", "13.00", "13.02", nil, true},
		{"older than the bindings", "12.04", "11.08", "12.09", nil, false},
		{"its own numbers", "12.09", "12.06", "12.05", []ffi.DriverNeed{{From: 12000, Driver: 12000}, {From: 12060, Driver: 13000}}, false},
		{"its own numbers, which are not the driver's", "13.00", "13.03", "12.05", []ffi.DriverNeed{{From: 13000, Driver: 13000}}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, test.driver)
			paths := map[bool]string{true: w.install("CUDA_HOME/"+toolkit+"/newr", test.home), false: w.install("CONDA_PREFIX/"+conda+"/newr", test.env)}
			l := w.library()
			l.NeedsDriver, l.ToolkitVersion = test.needs, test.needs == nil
			w.takes(l, paths[test.wantHome])
		})
	}
}

func TestWhatTheProcessHasLoadedComesFirst(t *testing.T) {
	toolkit, _, _, _ := folders()
	w := newWorld(t, "13.00")
	w.install("CUDA_HOME/"+toolkit+"/newr", "13.00")
	loaded := w.install("anywhere/oldr", "12.09")
	require.NoError(t, w.library().Load(loaded))
	w.takes(w.library(), loaded)
}

func TestWindowsSearchesPATH(t *testing.T) {
	if !windows {
		t.Skip("the system's loader has the path")
	}
	w := newWorld(t, "13.00")
	path := w.install("anywhere/oldr", "12.09")
	t.Setenv("PATH", filepath.Dir(path))
	driver := w.library()
	driver.WithDriver = true
	_, _, err := driver.Loaded()
	require.Error(t, err)
	w.takes(w.library(), path)
}

func TestAFailureSaysWhatWasTriedAndNeverUsesTheWorkingFolder(t *testing.T) {
	toolkit, conda, _, _ := folders()
	w := newWorld(t, "13.00")
	w.install("here/newr", "13.00")
	w.install("here/"+toolkit+"/newr", "13.00")
	t.Chdir(filepath.Join(w.root, "here"))
	t.Setenv("CUDA_HOME", ".")
	t.Setenv("PATH", ".")
	damaged := w.install("CONDA_PREFIX/"+conda+"/oldr", "12.09")
	require.NoError(t, os.Truncate(damaged, 10))
	l := w.library()
	_, _, err := l.Loaded()
	require.ErrorIs(t, err, ffi.Missing{Of: l})
	for _, want := range []string{w.file("newr"), damaged, filepath.Join(w.root, "VIRTUAL_ENV"), "install it"} {
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryKindOfVersionCall(t *testing.T) {
	w := newWorld(t, "13.00")
	path := w.install("anywhere/newr", "12.02")
	for _, call := range []ffi.VersionCall{
		{Symbol: "mockNumber", Form: "number", Major: 1000, Minor: 10},
		{Symbol: "mockParts", Form: "parts"},
		{Symbol: "mockProperty", Form: "property"},
		{Symbol: "mockHandle", Form: "handle", Major: 1000, Minor: 100},
		{Symbol: "mockResult", Form: "result", Major: 10000, Minor: 100},
		{Symbol: "mockText", Form: "text"},
		{Symbol: "mockStarted", Form: "number", Major: 1000, Minor: 10, Start: "mockStart", Stop: "mockStop"},
		{Symbol: "mockAbsent", Marker: "__mockLink_{major}_{minor}"},
	} {
		l := w.library()
		l.Version, l.VersionedSymbols = call, "__{name}_{major}_{minor}"
		require.NoError(t, l.Load(path), call.Symbol)
		_, version, err := l.Loaded()
		require.NoError(t, err)
		assert.EqualValues(t, 12020, version, call.Symbol)
		result, err := (&ffi.Proc{Library: l, Symbol: "mockLink", Plain: true}).Invoke(nil, 0)
		require.NoError(t, err)
		assert.EqualValues(t, 122, int32(result), "the symbol of this release")
	}
	l := w.library()
	l.Version = ffi.VersionCall{Symbol: "mockStarted", Form: "number", Major: 1000, Minor: 10}
	assert.ErrorContains(t, l.Load(path), "answers status 1", "it was stopped again")
}

// The loader keeps its message for the thread that called it, and a busy program moves goroutines between threads.
func TestAFailedLoadKeepsItsOwnCauseAmongManyGoroutines(t *testing.T) {
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			l, path := new(ffi.Library), filepath.Join(os.TempDir(), "cudagen-absent", fmt.Sprint(i, ".so"))
			for n := range 200 {
				if n%50 == 0 {
					runtime.GC()
				}
				if !assert.ErrorContains(t, l.Load(path), path) {
					return
				}
			}
		})
	}
	group.Wait()
}
