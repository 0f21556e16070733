//go:build linux && amd64

package kernels

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

// withNVCC gives the project an nvcc, in a folder that no other has.
func (p project) withNVCC() project {
	return p.with("CUDAGEN_NVCC=" + fixture.NVCC(p.tb, p.tb.TempDir()))
}

// existingProject has programs as people write them for nvcc.
func existingProject(t *testing.T, folder string) project {
	p := newProject(t, "13.2", nil).withNVCC()
	p.dir = filepath.Join(p.dir, folder)
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/existing")))
	return p
}

// eachCompiler runs a test with NVRTC and with nvcc, and gives it the argument that chooses.
func eachCompiler(t *testing.T, files map[string]string, test func(t *testing.T, p project, choice string)) {
	t.Parallel()
	for name, choice := range map[string]string{"NVRTC": "--nvcc=false", "nvcc": "--nvcc"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newProject(t, "13.2", files).withNVCC().with("LD_LIBRARY_PATH="+filepath.Dir(fixture.Library(t, "nvjitlink"))), choice)
		})
	}
}

func TestAProgramForNVCCIsTakenAsItIs(t *testing.T) {
	t.Parallel()
	p := existingProject(t, "a")
	args := []string{"--nvcc", "filter.cu", "-I", "common", "--flag=--extended-lambda", "--instantiate", "scale<double, 4>"}
	said := p.generate(args...)
	assert.Regexp(t, `filter.cu:\d+: apply<main::\{lambda.* is left out: its template arguments have a lambda`, said)
	assert.Contains(t, said, "has 5 of 6 kernels, compiled by nvcc 13.2")
	assert.ElementsMatch(t, []string{
		"ScaleFloat1(x Buffer[float32], by float32, n int32)", "ScaleInt2(x Buffer[int32], by int32, n int32)",
		"ScaleDouble4(x Buffer[float64], by float64, n int32)", "KeepBand(bins Buffer[Float2], band Band)", "Ramp(x Buffer[float32])",
	}, p.methods())
	assert.Equal(t, []string{"BlockSize = 128", "KSamples = 1024"}, p.constants())
	assert.Regexp(t, `// in bins\n\tTo +int32\n\t// What to multiply by.\n\tGain `, p.folder("out")["types.gen.go"])
	p.generate(append(args, "--check")...)
}

func TestThrustOnTheHostIsPassedOver(t *testing.T) {
	t.Parallel()
	p := existingProject(t, "a")
	assert.Regexp(t, `total.cu: these kernels are not bound, since they belong to a library .*DeviceReduceKernel`, p.generate("--nvcc", "total.cu", "-Icommon"))
	assert.Equal(t, []string{"Squares(out Buffer[int64], rangeArg Range)"}, p.methods())
}

func TestNVCCGivesTheSameBytesFromAnyFolder(t *testing.T) {
	t.Parallel()
	p := smallProject(t, "13.2").withNVCC()
	p.run("cudagen", append(smallArgs, "--nvcc")...)
	other := newProject(t, "13.2", nil).withNVCC().with("CUDAGEN_CACHE=off")
	root := filepath.Join(other.dir, "José's project")
	for _, name := range []string{"src/a.cu", "inc/limit.cuh"} {
		other.write("José's project/"+name, "\ufeff"+strings.ReplaceAll(p.folder(filepath.Dir(name))[filepath.Base(name)], "\n", "\r\n"))
	}
	other.generate("--nvcc", root+"/src/a.cu", "-I", root+"/inc", "-DMARGIN=1")
	assert.Equal(t, p.folder("out"), other.folder("out"))
	assert.Contains(t, p.folder("out")["kernels.gen.go"], "// Clips.\n// Twice.\nfunc ")
}

// countingNVCC gives the project an nvcc to find, and returns what counts its runs that had an argument.
func (p project) countingNVCC() (project, func(argument string) int) {
	p.write("bin/nvcc", "#!/bin/sh\necho \"$@\" >>"+p.dir+"/calls\nexec "+fixture.NVCC(p.tb, p.tb.TempDir())+" \"$@\"\n")
	require.NoError(p.tb, os.Chmod(filepath.Join(p.dir, "bin/nvcc"), 0o755))
	return p.with("CUDAGEN_NVCC=", "CUDA_HOME="+p.dir, "PATH=/usr/bin:/bin"), func(argument string) int { return strings.Count(p.folder(".")["calls"], argument) }
}

func TestWhatNVCCHasCompiledIsKeptUntilAHeaderChanges(t *testing.T) {
	t.Parallel()
	p, runs := newProject(t, "13.2", map[string]string{
		"size.h": "#define SIZE 128", "a.cu": "#include \"size.h\"\n#define EXPORT NO_NUMBER\n__global__ void k(int *x) { *x = 1; }",
	}).countingNVCC()
	for range 2 {
		p.generate("--nvcc", "a.cu")
		assert.Equal(t, 3, runs("--ptx"), "one that refuses EXPORT, one with debug information, and one for both the PTX and the machine code")
		assert.Equal(t, 1, runs("--cubin"))
	}
	p.write("size.h", "#define SIZE 64")
	said, code := p.try("cudagen", "kernels", "--nvcc", "a.cu", "-o", "out", "--arch", "75", "--check")
	assert.Equal(t, 1, code, said)
	assert.Contains(t, said, "constants.gen.go")
}

func TestLinkedFilesAndInstancesOfTemplatesTakeNoMoreCompiles(t *testing.T) {
	t.Parallel()
	p, runs := newProject(t, "13.2", map[string]string{
		"a.cu": "#define CHECK(x) x\n#define CALL CHECK\n__device__ int f(int);\ntemplate <class T> struct View { T *at; };\n__global__ void k(View<int> v) { *v.at = f(1); }",
		"b.cu": "__device__ int f(int x) { return x; }",
	}).countingNVCC()
	p.generate("--nvcc", "*.cu")
	assert.Equal(t, []string{"K(v ViewIntArg)"}, p.methods())
	assert.Equal(t, 4, runs("--ptx"), "two for each file")
}

func TestNVCCBindsWhatNVRTCDoes(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{"a.cu": language}).withNVCC()
	p.generate("a.cu")
	want := p.methods()
	assert.NotContains(t, p.generate("--nvcc", "a.cu"), "left out")
	assert.Equal(t, want, p.methods())
}

func TestTheHostsByteAndComplexAreBound(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{
		"a.cu": "#include <complex>\n#include <cstddef>\n__global__ void k(std::byte *raw, std::complex<double> *z, float _Complex w) {}",
	}).withNVCC()
	p.generate("--nvcc", "a.cu")
	assert.Equal(t, []string{"K(raw Buffer[uint8], z Buffer[StdComplexDouble], w [2]float32)"}, p.methods())
	assert.Regexp(t, `type StdComplexDouble struct \{\n.*\n\t\w+ +\[2\]float64\n\}`, p.folder("out")["types.gen.go"])
}

func TestMistakesWithNVCC(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{
		"a.cu": "int main() {}", "wrong.cu": "\n__global__ void k() { nothing(); }", "lacks.cu": "#include \"absent.h\"", "$(date).cu": "",
	}).withNVCC()
	for args, want := range map[string]string{
		"wrong.cu":                   `wrong.cu:2: error: identifier "nothing" is undefined`,
		"lacks.cu":                   "absent.h: No such file",
		"$(date).cu":                 "has '$' in its name",
		`a.cu -DA='\n'`:              "would hand to a shell",
		"a.cu -DA=$HOME":             "would hand to a shell",
		"a.cu --flag=--no-such-flag": "no-such-flag",
		"a.cu --flag=-gencode":       "changes what kind of code is made",
		"a.cu --arch sm_50":          "nvcc 13.2 cannot compile for sm_50",
	} {
		said, code := p.try("cudagen", strings.Fields("kernels --nvcc -o out --arch 75 "+args)...)
		assert.Equal(t, 2, code, args)
		assert.Contains(t, said, want)
	}
	said, _ := p.with("CUDAGEN_NVCC="+p.dir+"/absent").try("cudagen", "kernels", "--nvcc", "a.cu", "-o", "out")
	assert.Contains(t, said, "CUDAGEN_NVCC")
	assert.NoDirExists(t, filepath.Join(p.dir, "out"))
	assert.Contains(t, p.generate("--nvcc", "a.cu"), "a.cu has no kernel")
}

func TestUnderNVRTCTheFirstLineNamesHostCode(t *testing.T) {
	t.Parallel()
	p := existingProject(t, "a")
	p.write("fft.cu", "#include <cufft.h>\n#include <vector>\n__global__ void k() {}")
	p.write("main.cu", "#include <stdio.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); fprintf(stderr, \"done\"); }")
	p.write("posix.cu", "#include <sys/mman.h>\n")
	for _, name := range []string{"filter.cu", "total.cu", "fft.cu", "main.cu", "posix.cu"} {
		said, code := p.try("cudagen", "kernels", name, "-o", "out", "-Icommon", "-I", fixture.LibraryInclude(t, "cufft", "12.2"))
		assert.Equal(t, 2, code)
		assert.Regexp(t, `^cudagen: `+name+` has host code .* --nvcc, .* #ifndef __CUDACC_RTC__\n(.*\n){1,2}$`, said)
	}
}

func TestCompiledCodeIsToldWhatItIs(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{"a.cu": "__global__ void k() {}"})
	nvcc := fixture.NVCC(t, t.TempDir())
	for form, want := range map[string]string{"cubin": "a.cubin is a cubin", "ptx": "a.ptx is PTX, and no CUDA C++"} {
		p.run(nvcc, "--"+form, "a.cu")
		said, code := p.try("cudagen", "kernels", "a."+form, "-o", "out")
		assert.Equal(t, 2, code)
		assert.Contains(t, said, want)
	}
}
