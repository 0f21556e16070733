//go:build linux && amd64

package kernels

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/kernelpack"
)

func smallProject(t *testing.T, release string) project {
	return newProject(t, release, map[string]string{
		"inc/limit.cuh": "#include <assert.h>\n// A range.\nstruct Range { int from, to; };\n__device__ inline int limit(Range r) { assert(r.to); return r.to + MARGIN; }\n",
		"src/a.cu":      "#include \"limit.cuh\"\nnamespace {\n// Clips.\n// Twice.\n__global__ void clip(int *x, Range r) { assert(x); *x = limit(r); }\n}\n",
	})
}

var smallArgs = []string{"kernels", "src/a.cu", "-I", "inc", "-D", "MARGIN=1", "--arch", "75", "-o", "out"}

func TestCheckFollowsSourcesIncludesAndFlags(t *testing.T) {
	t.Parallel()
	p := smallProject(t, "13.2")
	check := func(want int, more ...string) {
		t.Helper()
		said, code := p.try("cudagen", append(append(more, smallArgs...), "--check")...)
		assert.Equal(t, want, code, said)
	}
	check(1)
	assert.NoDirExists(t, filepath.Join(p.dir, "out"))
	p.run("cudagen", smallArgs...)
	before := p.folder("out")
	check(0)
	check(1, "--flag=-DNDEBUG")
	p.write("inc/limit.cuh", strings.Replace(p.folder("inc")["limit.cuh"], "+ MARGIN", "- MARGIN", 1))
	check(1)
	assert.Equal(t, before, p.folder("out"))

	p.run("cudagen", smallArgs...)
	archive := []byte(p.folder("out")["images.gen.bin"])
	archive[len(archive)/2]++
	p.write("out/images.gen.bin", string(archive))
	check(1)
}

func TestAFailureLeavesTheFolderAsItWas(t *testing.T) {
	t.Parallel()
	p := smallProject(t, "13.2")
	p.run("cudagen", smallArgs...)
	before := p.folder("out")
	p.write("src/open.cu", "namespace a {\n__global__ void k() {}\n")
	p.write("src/wrong.cu", "#include \"../inc/wrong.cuh\"\n")
	p.write("inc/wrong.cuh", "\n\n__global__ void k() { nothing(); }\n")
	p.write("src/new.cu", "__global__ void k(unsigned *x) { *x = __reduce_add_sync(~0u, 1u); }")
	p.write("src/host.cu", "__global__ void k() {}\nvoid run() { k<<<1, 1>>>(); }")
	p.write("src/wide.cu", "\xff\xfe/\x00/\x00")
	p.write(`src/3.5".cu`, "__global__ void k() {}")
	for args, want := range map[string]string{
		`src/3.5".cu`:                `src/3.5".cu has a double quote in its name`,
		`-I inc/3.5"`:                `inc/3.5" has a double quote in its name`,
		"src/wrong.cu":               "inc/wrong.cuh:3: error: identifier \"nothing\" is undefined",
		"src/open.cu":                "src/open.cu:",
		"src/new.cu":                 "src/new.cu does not compile for sm_75",
		"src/host.cu":                "#ifndef __CUDACC_RTC__",
		"src/wide.cu":                "src/wide.cu holds NUL bytes",
		"src/absent.cu":              "src/absent.cu: no such file",
		"--arch sm_50":               "NVRTC 13.2 cannot compile for sm_50; it has 75 80",
		"--arch hopper":              `"hopper" is not an architecture`,
		"--instantiate scale<float>": `--instantiate "scale<float>": `,
		"--flag=-arch=sm_80":         "--flag -arch=sm_80 changes what kind of code is made",
		"--package main":             "not the name of a Go package",
	} {
		said, code := p.try("cudagen", append(smallArgs[:len(smallArgs):len(smallArgs)], strings.Fields(args)...)...)
		assert.Equal(t, 2, code, args)
		assert.Contains(t, said, want)
		assert.NotContains(t, said, "cudagen-prelude")
	}
	said, code := p.try("cudagen", "generate", "-o", "out")
	assert.Equal(t, 2, code, said)
	assert.Equal(t, before, p.folder("out"))
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			p := smallProject(t, release)
			p.run("cudagen", smallArgs...)

			// From a folder whose name is not ASCII, by absolute paths with spaces, as an editor on Windows saves it, and with no cache.
			other := newProject(t, release, nil).with("CUDAGEN_CACHE=off")
			other.dir = filepath.Join(other.dir, "José")
			for _, name := range []string{"src/a.cu", "inc/limit.cuh"} {
				other.write("my project/"+name, "\ufeff"+strings.ReplaceAll(p.folder(filepath.Dir(name))[filepath.Base(name)], "\n", "\r\n"))
			}
			root := filepath.Join(other.dir, "my project")
			other.generate(root+"/src/a.cu", "-I", root+"/inc", "-DMARGIN=1")
			files := p.folder("out")
			assert.Equal(t, files, other.folder("out"))
			assert.Contains(t, files["kernels.gen.go"], "// Clips.\n// Twice.\nfunc ")
			assert.Contains(t, files["types.gen.go"], "// A range.\ntype ")

			archive, err := kernelpack.Open(files["images.gen.bin"])
			require.NoError(t, err)
			for i := range archive.Targets {
				image, err := archive.Image(0, i)
				require.NoError(t, err)
				assert.NotContains(t, string(image), filepath.Dir(p.dir))
				assert.NotContains(t, string(image), "cudagen-test")
			}
		})
	}
}

func TestNamesOfFilesNeedNotBeASCII(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{
		"boîte/cuda_runtime_api.h": "__global__ void of_the_toolkit() {}",
		"数/é.cuh":                  "namespace geo {\n// Moves.\nextern \"C\" __global__ void move() {}\n}",
		"größe.cu":                 "#include <cuda_runtime_api.h>\n#include \"数/é.cuh\"\n__global__ void k(int &) {}",
	})
	assert.Regexp(t, `(?m)^größe.cu:3: k is left out`, p.generate("größe.cu", "-I", "boîte"))
	assert.Equal(t, []string{"Move()"}, p.methods())
	assert.Contains(t, p.folder("out")["kernels.gen.go"], "// Moves.\nfunc ")
}

func TestTheRunSaysWhatThePackageServes(t *testing.T) {
	for _, c := range []struct{ release, arch, says, since string }{
		{"13.2", "", "machine code for compute capability 7.5, 8.x, 9.x, 10.x, 11.x, 12.x (CUDA 13.0 drivers and later)\n" +
			"  PTX for compute capability 7.5 and later (CUDA 13.2 drivers and later)\n" +
			"  for older GPUs, use NVRTC 12 and list them in --arch; for CUDA 12 drivers, name an NVRTC 12 in CUDAGEN_NVRTC\n", "13.0"},
		{"12.9", "", "7.5, 8.x, 9.x, 10.x, 12.x (CUDA 12.0 drivers and later)\n  PTX for compute capability 7.5 and later (CUDA 12.9", "12.0"},
		{"12.9", "sm_90a,86", "8.6 to 8.x, 9.0 (CUDA 12.0 drivers and later)\n  PTX for compute capability 8.6 and later", "12.0"},
		{"12.9", "compute_80", ":\n  PTX for compute capability 8.0 and later (CUDA 12.9 drivers and later)\n  for older GPUs, list them in --arch", "12.9"},
	} {
		t.Run(c.release+" "+c.arch, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, c.release, map[string]string{"a.cu": "__device__ int v[2] = {1, 2};\n__global__ void k() {}"})
			assert.Contains(t, p.run("cudagen", "kernels", "a.cu", "-o", "out", "--arch="+c.arch), c.says)
			assert.Contains(t, p.folder("out")["kernels.gen.go"], "// Since CUDA "+c.since+".\nfunc Load(")
		})
	}
}
