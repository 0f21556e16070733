//go:build linux && amd64

package compiler_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestStandardHeaders(t *testing.T) {
	useNVRTC(t)
	image, err := compiler.CompileFile(t.Context(), "testdata/standard.cu", "compute_80", nil)
	require.NoError(t, err)
	assert.Empty(t, image.Log)
	assert.Empty(t, image.Includes)
	compile(t, "#include <algorithm>\n#include <array>\n#include <cmath>\n#include <limits>", &compiler.Options{Flags: []string{"-std=c++11"}})
}

func TestToolkitHeaders(t *testing.T) {
	useNVRTC(t)
	for _, cached := range []bool{false, true} {
		image, err := compiler.CompileFile(t.Context(), "testdata/toolkit.cu", "sm_90", &compiler.Options{CacheDir: cacheDir(t)})
		require.NoError(t, err)
		assert.NotContains(t, image.Log, "redefinition")
		assert.Equal(t, cached, image.Cached)
	}
}

func cacheDir(t *testing.T) string { return filepath.Dir(t.TempDir()) }

func TestSourceForNVCCAndForNVRTC(t *testing.T) {
	useNVRTC(t)
	for name, source := range map[string]string{
		"what nvcc declares":           "#define VALUE (INT_MAX - 2147479326 + (uint)sqrt(0) + (M_PI > INFINITY))",
		"what its <cmath> brings":      "#include <cmath>\n#define VALUE std::min(4321, std::numeric_limits<int>::max())",
		"an unannotated helper":        "constexpr int twice(int x) { return 2 * x; }\n#define VALUE twice(2160) + 1",
		"the driver's header":          "#include <cuda.h>\n#define VALUE 4321 * (CUDA_VERSION >= 12000)",
		"a programmatic launch":        "#define VALUE (cudaGridDependencySynchronize(), cudaTriggerProgrammaticLaunchCompletion(), 4321)",
		"text in Windows-1251":         "// \xe8\xec\xff\n#define VALUE 4066 + (unsigned char)'\xff'",
		"an extension of GNU's":        "__extension__ typedef long long wide;\n#define VALUE __extension__ wide(4321)",
		"a uint64_t of its own":        "typedef unsigned long uint64_t; constexpr double M_PI = 4321;\n#define VALUE M_PI",
		"that, and an unannotated one": "typedef unsigned long uint64_t; inline int f() { return 4321; }\n#define VALUE f()",
	} {
		t.Run(name, func(t *testing.T) { assert.Contains(t, string(compile(t, source+store, nil).Code), "4321") })
	}
	_, err := compiler.Compile(t.Context(), "#define VALUE INT_MAX + missing"+store, "", nil)
	require.ErrorContains(t, err, `kernel.cu(2): error: identifier "missing"`)
	assert.NotContains(t, err.Error(), `"INT_MAX"`)
}

// project has a header of each kind that the search must get right. Its kernel stores 4321.
var project = map[string]string{
	"src/my kernel.cu": "\ufeff#include \"math.h\"\r\n#include <lib/a.h>\r\n#include \"../inc/lib/a.h\"\r\n#include <cstdint>\r\n" +
		"#if !__has_include(<lib/a.h>) || __has_include(\"absent.h\") || !__has_include(<cmath>)\r\n#error\r\n#endif\r\n" +
		"#if 0\r\n#include <vector>\r\n#endif\r\n#define VALUE (MINE + A::n + OWN_STDINT + (uint8_t)M_PI - 3)" + store,
	"src/math.h":   "#include <math.h>\n#define MINE 4000",
	"inc/lib/a.h":  "\ufeff#pragma once\r\n#include \"b.h\"\r\nstruct A { static const int n = \\\r\nB; };",
	"inc/lib/b.h":  "#define B 300",
	"inc/b.h":      "#error the one beside the includer comes first",
	"inc/stdint.h": "#include_next <stdint.h>\n#define OWN_STDINT 21",
}

func checkProject(t *testing.T, o *compiler.Options) {
	o.Flags = []string{"-I", "inc"}
	image, err := compiler.CompileFile(t.Context(), "src/my kernel.cu", "compute_80", o)
	require.NoError(t, err)
	assert.Contains(t, string(image.Code), "4321")
	assert.Equal(t, []string{"inc/lib/a.h", "inc/lib/b.h", "inc/stdint.h", "src/math.h"}, image.Includes)

	o.Flags = append(o.Flags, `-DNAME="lib/b.h"`, "-include=src/math.h")
	assert.Contains(t, string(compile(t, "#include NAME\n#define VALUE MINE + B"+store, o).Code), "4300")
}

func TestIncludesFromAnFS(t *testing.T) {
	useNVRTC(t)
	files := fstest.MapFS{}
	for name, text := range project {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	checkProject(t, &compiler.Options{FS: files})
	_, err := compiler.Compile(t.Context(), `#include "testdata/standard.cu"`, "", &compiler.Options{FS: files})
	require.ErrorContains(t, err, "open source file", "the working directory is not searched")
}

func TestHasIncludeOfAMacroIsNotAnsweredFromTheWorkingDirectory(t *testing.T) {
	useNVRTC(t)
	const name = "#define NAME \"testdata/standard.cu\"\n"
	for _, o := range []*compiler.Options{{FS: fstest.MapFS{}}, {Dir: t.TempDir()}} {
		for _, condition := range []string{"#if __has_include(NAME)", "#if 0\n#elif 1 && __has_include (NAME)"} {
			_, err := compiler.Compile(t.Context(), name+condition+"\n#endif", "", o)
			require.ErrorContains(t, err, "__has_include cannot take a macro")
		}
		compile(t, name+"#if 0\n#if __has_include(NAME)\n#endif\n#endif\n#define HAS(x) __has_include(x)\n#if HAS(<absent.h>)\n#error\n#endif", o)
	}
	compile(t, name+"#if !__has_include(NAME)\n#error\n#endif", nil)
}

func TestIncludesFromTheDisk(t *testing.T) {
	useNVRTC(t)
	dir := t.TempDir()
	t.Chdir(dir)
	write(t, dir, project)
	checkProject(t, &compiler.Options{})

	require.NoError(t, os.Symlink("inc/lib", "link"))
	source := "#include <lib/a.h>\n#include \"link/a.h\"\n#include \"link/../lib/a.h\"\n#define VALUE A::n + 4021" + store
	assert.Contains(t, string(compile(t, source, &compiler.Options{Flags: []string{"-I" + dir + "/inc"}}).Code), "4321", "one file, by three paths")

	write(t, dir, map[string]string{"wide.h": "\xff\xfe#\x00"})
	_, err := compiler.Compile(t.Context(), `#include "wide.h"`, "", nil)
	require.ErrorContains(t, err, "wide.h holds NUL bytes")
}

func TestTheFolderIsNoPartOfTheResult(t *testing.T) {
	useNVRTC(t)
	var results []string
	for _, dir := range []string{t.TempDir(), t.TempDir()} {
		write(t, dir, project)
		checkProject(t, &compiler.Options{Dir: dir})
		write(t, dir, map[string]string{"up.h": "namespace { __global__ void f() { assert(!threadIdx.x); } }"})
		results = append(results, string(compile(t, `#include "../up.h"`, &compiler.Options{Dir: dir + "/src"}).Code))
	}
	assert.Contains(t, results[0], "__assertfail")
	assert.Equal(t, results[0], results[1])
}

func TestHeadersInMemoryComeFirst(t *testing.T) {
	useNVRTC(t)
	o := &compiler.Options{Headers: map[string]string{"stdint.h": "#define A 4000", "cuda_fp16.h": "#define B 321"}}
	assert.Contains(t, string(compile(t, "#include <cstdint>\n#include <cuda_fp16.h>\n#define VALUE A + B"+store, o).Code), "4321")
}

func TestAStandInYieldsToTheUsersHeaderAndNotToTheHosts(t *testing.T) {
	useNVRTC(t)
	dir := t.TempDir()
	write(t, dir, map[string]string{
		"shims/cuda_runtime_api.h": "", "shims/math.h": "#define MINE 4066", "host/stdc-predef.h": "", "host/stdint.h": "#error", "host/math.h": "#error",
	})
	o := &compiler.Options{Dir: dir, Flags: []string{"-Ihost", "-Ishims"}}
	assert.Contains(t, string(compile(t, "#include <cmath>\n#include <stdint.h>\n#define VALUE MINE + UINT8_MAX"+store, o).Code), "4321")
}

func TestAHeaderThatCannotBeServedSaysWhatToUse(t *testing.T) {
	useNVRTC(t)
	for header, advice := range map[string]string{
		"vector": "a pointer and a length", "iostream": "printf", "tuple": "<cuda/std/tuple>", "curand_kernel.h": "libcurand-dev cuda-version=13.2",
	} {
		_, err := compiler.Compile(t.Context(), "#include <"+header+">", "", nil)
		require.ErrorIs(t, err, nvrtc.ErrCompilation)
		require.ErrorContains(t, err, advice)
	}
}

func TestHostCodeIsNamedAsTheCause(t *testing.T) {
	useNVRTC(t)
	dir := t.TempDir()
	write(t, dir, map[string]string{"nv/target": "", "thrust/old.h": "#include <iterator>", "thrust/fine.h": "", "cub/device/new.cuh": "__host__ void f() {}"})
	for source, advice := range map[string]string{
		"__global__ void k() {}\nvoid launch() { k<<<1, 1>>>(); }": "kernel.cu(2)",
		"__host__ void f() {}":                       "kernel.cu(1)",
		"void f(void **p) { cudaMallocHost(p, 1); }": "cudaMallocHost",
		"#include <thrust/old.h>":                    "<cub/block/...>",
		"#include <cub/device/new.cuh>":              "<cub/block/...>",
		"int x = 1 +;\n#include <vector>":            "<cuda/std/span>",
	} {
		_, err := compiler.Compile(t.Context(), source, "", &compiler.Options{Flags: []string{"-I" + dir}})
		require.ErrorIs(t, err, compiler.ErrHostCode, source)
		require.ErrorContains(t, err, advice)
		assert.Regexp(t, `^.*host code.*#ifndef __CUDACC_RTC__.*--nvcc.*(\n.*){1,2}$`, err.Error())
	}
	_, err := compiler.Compile(t.Context(), "#include <thrust/fine.h>\nint f() { return 1 +; }", "", &compiler.Options{Flags: []string{"-I" + dir}})
	require.ErrorContains(t, err, "expected an expression")
	require.NotErrorIs(t, err, compiler.ErrHostCode)
	assert.NotContains(t, err.Error(), "-default-device", "which was tried")
}

func TestCompiledCodeIsNoSource(t *testing.T) {
	useNVRTC(t)
	for arch, want := range map[string]string{"sm_80": "a.out is machine code for sm_80", "compute_80": "a.out is PTX"} {
		image, err := compiler.Compile(t.Context(), "#define VALUE 1"+store, arch, nil)
		require.NoError(t, err)
		_, err = compiler.CompileFile(t.Context(), "a.out", arch, &compiler.Options{FS: fstest.MapFS{"a.out": {Data: image.Code}}})
		require.ErrorContains(t, err, want)
	}
}

func TestALibrarysHeaderThatMentionsFILE(t *testing.T) {
	useNVRTC(t)
	compile(t, "#include <cublasLt.h>\n#define VALUE CUBLASLT_ORDER_ROW"+store, &compiler.Options{Flags: []string{"-I" + fixture.LibraryInclude(t, "cublas", "13.3")}})
}

func TestAnIncludeThatAMacroNamesIsFoundAsAnyOther(t *testing.T) {
	useNVRTC(t)
	files := map[string]string{
		"main.cu": "#define NAME \"value.h\"\n#define PLAIN(x) #x\n#include NAME // one\n#include PLAIN(sub/more.h) /* two */\n" +
			"#define SYSTEM <limits.h>\n#include SYSTEM\n#define VALUE A + B + CHAR_BIT" + store,
		"value.h": "\ufeff#define A 4000", "sub/more.h": "#include NAME", "sub/value.h": "#define B 313",
	}
	dir, memory := t.TempDir(), fstest.MapFS{}
	write(t, dir, files)
	for name, text := range files {
		memory[name] = &fstest.MapFile{Data: []byte(text)}
	}
	t.Chdir(t.TempDir())
	write(t, ".", map[string]string{"value.h": "#error", "sub/more.h": "#error", "only-here.h": ""})
	for _, o := range []*compiler.Options{{Dir: dir}, {FS: memory}} {
		image, err := compiler.CompileFile(t.Context(), "main.cu", "compute_80", o)
		require.NoError(t, err)
		assert.Contains(t, string(image.Code), "4321")
		assert.Empty(t, image.Log)
		assert.Equal(t, []string{"sub/more.h", "sub/value.h", "value.h"}, image.Includes)
		_, err = compiler.Compile(t.Context(), "#define NAME \"only-here.h\"\n#include NAME", "", o)
		require.ErrorContains(t, err, `open source file "only-here.h"`)
	}
}

func TestAMissingPackageIsNamed(t *testing.T) {
	if useNVRTC(t); release != "12.0" {
		t.Skip("this release has CCCL")
	}
	_, err := compiler.Compile(t.Context(), "#include <cub/cub.cuh>", "", nil)
	require.ErrorContains(t, err, "`conda install -c conda-forge cuda-cccl cuda-version=12.0` or `pip install nvidia-cuda-cccl-cu12`")
}
