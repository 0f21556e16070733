//go:build linux && amd64

package compiler_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestTheCacheKeyCoversWhatChangesTheResult(t *testing.T) {
	useNVRTC(t)
	dir := t.TempDir()
	t.Chdir(dir)
	// What is in kit is left for NVRTC to read, as the toolkit's headers are.
	write(t, dir, map[string]string{
		"second/mine.h": "#define MINE 1000", "kit/cuda_runtime_api.h": "", "kit/lib/inner.h": "#define KIT 100",
		"kit/kit.h": "#include <lib/inner.h>\n#if __has_include(<extra.h>)\n#define EXTRA 10\n#else\n#define EXTRA 0\n#endif",
	})
	source, arch := "#include \"mine.h\"\n#include <kit.h>\n#include <h>\n#define VALUE MINE + KIT + EXTRA + H + D"+store, "compute_80"
	o := &compiler.Options{CacheDir: "cache", Flags: []string{"-DD=0", "-Ifirst", "-Isecond", "-Ikit"}, Headers: map[string]string{"h": "#define H 0"}}
	file := func(name, text string) func() { return func() { write(t, dir, map[string]string{name: text}) } }
	for _, step := range []struct {
		what   string
		change func()
		value  int
	}{
		{"nothing yet", func() {}, 1100},
		{"an included file", file("second/mine.h", "#define MINE 2000"), 2100},
		{"a file in an earlier folder", file("first/mine.h", "#define MINE 3000"), 3100},
		{"a file beside the source", file("mine.h", "#define MINE 4000"), 4100},
		{"a file of the toolkit, with its old size and time", file("kit/lib/inner.h", "#define KIT 200"), 4200},
		{"a file before one of the toolkit", file("second/lib/inner.h", "#define KIT 300"), 4300},
		{"a file that the toolkit asks for", file("first/extra.h", ""), 4310},
		{"a header in memory", func() { o.Headers["h"] = "#define H 1" }, 4311},
		{"a flag", func() { o.Flags[0] = "-DD=1" }, 4312},
		{"the source", func() { source += "\n" }, 4312},
		{"the names", func() { o.Names = []string{"store"} }, 4312},
		{"the file's name", func() { o.FileName = "other.cu" }, 4312},
		{"the target", func() { arch = "compute_86" }, 4312},
	} {
		step.change()
		fresh, err := compiler.Compile(t.Context(), source, arch, o)
		require.NoError(t, err, step.what)
		assert.False(t, fresh.Cached, step.what)
		assert.Contains(t, string(fresh.Code), fmt.Sprint(step.value), step.what)
		again, err := compiler.Compile(t.Context(), source, arch, o)
		require.NoError(t, err, step.what)
		fresh.Cached = true
		assert.Equal(t, fresh, again, step.what)
	}
}

func TestTheCacheKeyCoversTheCompilersFile(t *testing.T) {
	if library := os.Getenv("LIBRARY"); library != "" {
		require.NoError(t, nvrtc.Load(library))
		assert.Equal(t, os.Getenv("CACHED"), fmt.Sprint(compile(t, "", nil).Cached))
		return
	}
	dir, original := t.TempDir(), fixture.NVRTC(t, "12.0")
	text, err := os.ReadFile(original)
	require.NoError(t, err)
	require.NoError(t, os.Symlink(filepath.Dir(original)+"/libnvrtc-builtins.so.12.0", dir+"/libnvrtc-builtins.so.12.0"))
	for _, cached := range []bool{false, true, false} {
		if !cached { // as an update to another patch level would
			write(t, dir, map[string]string{"libnvrtc.so.12": string(text)})
		}
		rerun(t, t.Name(), "LIBRARY="+dir+"/libnvrtc.so.12", "CUDAGEN_CACHE="+dir, fmt.Sprint("CACHED=", cached))
	}
}

func TestWhatCannotBeDeterminedIsNotCached(t *testing.T) {
	useNVRTC(t)
	dir := t.TempDir()
	write(t, dir, map[string]string{"kit/cuda_runtime_api.h": "#define NAME <stdint.h>\n#include NAME"})
	for _, source := range []string{
		"#define NAME <stdint.h>\n#include NAME", "#include <cuda_runtime_api.h>", "__device__ char when[] = __TIME__;",
		"#define HAS(x) __has_include(x)",
	} {
		compile(t, source, &compiler.Options{CacheDir: dir + "/cache", Flags: []string{"-I" + dir + "/kit"}})
		assert.NoDirExists(t, dir+"/cache", source)
	}
}

func TestTheCacheCanBeMovedOrTurnedOff(t *testing.T) {
	useNVRTC(t)
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("XDG_CACHE_HOME", dir+"/user")
	write(t, dir, map[string]string{"file": ""})
	for _, c := range []struct{ env, option, folder string }{
		{"off", "", ""}, {"env", "off", ""}, {"", "file/below", ""}, {"", "", "user/cudagen"}, {"env", "", "env"}, {"off", "option", "option"},
	} {
		t.Setenv("CUDAGEN_CACHE", c.env)
		assert.False(t, compile(t, "", &compiler.Options{CacheDir: c.option}).Cached, c)
		assert.Equal(t, c.folder != "", compile(t, "", &compiler.Options{CacheDir: c.option}).Cached, c)
		if c.folder != "" {
			assert.DirExists(t, c.folder+"/compiled-1")
		}
	}
	assert.NoDirExists(t, "off")
}

func TestGoroutinesGetImagesOfTheirOwn(t *testing.T) {
	useNVRTC(t)
	var wg sync.WaitGroup
	for i := range 64 {
		wg.Go(func() {
			image, err := compiler.Compile(t.Context(), fmt.Sprint("#define VALUE ", 4320+i%2, store), "compute_80", nil)
			if assert.NoError(t, err) {
				assert.Contains(t, string(image.Code), fmt.Sprint(4320+i%2))
				clear(image.Code)
			}
		})
	}
	wg.Wait()
}
