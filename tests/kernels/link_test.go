//go:build linux && amd64

package kernels

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/tests/fixture"
)

func (p project) manifest() kernelpack.Manifest {
	archive, err := kernelpack.Open(p.folder("out")["images.gen.bin"])
	require.NoError(p.tb, err)
	return archive.Manifest
}

func TestFilesThatUseEachOtherAreOneModule(t *testing.T) {
	eachCompiler(t, map[string]string{
		"a.cu": `#include <stdio.h>
__device__ int scaled(int);
extern __shared__ float tile[];
static __device__ int calls;
namespace { __global__ void own(int *x) { printf("%f", tile[0]); *x = scaled(calls++); } }
__global__ void child() {}
__device__ void start() { child<<<1, 1>>>(); }
static __global__ void parent() { start(); }`,
		"b.cu": `extern __shared__ __align__(16) char tile[];
struct Shape { virtual __device__ int sides() { return tile[0]; } };
__constant__ int factor = 3;
static __device__ int calls;
__device__ int scaled(int x) { return factor * x + calls++ + (new Shape)->sides(); }
namespace { __global__ void own(int *x) { *x = 1; } }`,
		"c.cu":     "extern __constant__ int factor;\n__global__ void reads(int *x) { *x = factor; }",
		"alone.cu": "__device__ int helper() { return 1; }\n__global__ void alone(int *x) { *x = helper(); }",
	}, func(t *testing.T, p project, choice string) {
		said := p.generate(choice, "*.cu", "--flag=-lineinfo")
		assert.Contains(t, said, "a.cu:8: parent is left out: it launches kernels")
		assert.ElementsMatch(t, []string{
			"OwnInA(x Buffer[int32])", "OwnInB(x Buffer[int32])", "Child()", "Reads(x Buffer[int32])", "Alone(x Buffer[int32])",
			"CallsInA() Buffer[int32]", "CallsInB() Buffer[int32]", "Factor() Buffer[int32]",
		}, p.methods())
		m, seen := p.manifest(), map[string]bool{}
		assert.Equal(t, []string{"a.cu+b.cu+c.cu", "alone.cu"}, m.Sources)
		for _, s := range append(m.Kernels, m.Variables...) {
			assert.False(t, seen[s.Symbol], s.Symbol)
			seen[s.Symbol] = true
		}
	})
}

// The text misleads both ways: it shows a call that is not compiled, and hides one behind a macro. There is no nvJitLink at first.
func TestTheCompilerDecidesWhatIsLinked(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{
		"a.cu": "__device__ int f(int);\nextern __device__ int unused;\nstatic __global__ void k(int *x) {\n#if 0\n*x = f(1);\n#endif\n}",
		"b.cu": "__device__ int unused;\n__device__ int f(int x) { return x; }",
		"c.cu": "#define DEVICE __device__\nDEVICE int f(int);\n__global__ void calls(int *x) { *x = f(1); }",
	})
	assert.NotContains(t, p.generate("a.cu", "b.cu"), "never referenced")
	assert.Equal(t, []string{"a.cu", "b.cu"}, p.manifest().Sources)
	p.with("LD_LIBRARY_PATH=" + filepath.Dir(fixture.Library(t, "nvjitlink"))).generate("*.cu")
	assert.Equal(t, []string{"a.cu", "b.cu+c.cu"}, p.manifest().Sources)
}

func TestWhatCannotBeLinkedIsNamed(t *testing.T) {
	eachCompiler(t, map[string]string{
		"a.cu": "__device__ int f(int);\n__global__ void k(int *x) { *x = f(1); }",
		"b.cu": "__device__ int f(int x) { return x; }",
		"c.cu": "__device__ int f(int x) { return -x; }",
	}, func(t *testing.T, p project, choice string) {
		for files, want := range map[string]string{"a.cu": "a.cu uses f(int), which none of the given files defines", "*.cu": "b.cu and c.cu are linked, and both define f(int)"} {
			said, code := p.try("cudagen", "kernels", choice, files, "-o", "out", "--arch", "75")
			assert.Equal(t, 2, code)
			assert.Contains(t, said, want)
		}
	})
}
