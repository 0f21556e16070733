package generate

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

// unseen returns a module with the invented release 13.5 under include/, and a program that uses its Raw forms.
func unseen(t *testing.T) module {
	m := newModule(t)
	header, library, program := byValue()
	m.write("include/cuda.h", read(t, "testdata/unseen/cuda.h")+header)
	m.write("include/library.c", read(t, "testdata/unseen/library.c")+library)
	m.write("byvalue.go", program)
	m.write("main.go", read(t, "testdata/unseen/main.go"))
	return m
}

func assertCallsWork(m module, p platform, want string) {
	run := p.build(m, "include/library.c")
	assert.Equal(m.t, fmt.Sprintf("old refused, new called\n%d by value\n%s", len(shapes)*len(crowds), want), run("13050"))
	for release, want := range map[string]string{
		"12020": "old called, new refused\n",
		"13030": "old called, new refused\n",
		"13040": "old refused, new refused\n", // nobody has seen which signature it has
		"13060": "old refused, new called\n",
	} {
		assert.Equal(m.t, want, run(release), "release %s", release)
	}
}

func TestUnseenReleaseRunsWithNoEdit(t *testing.T) {
	t.Parallel()
	m := unseen(t)
	printed := m.generate("include")
	for _, want := range []string{
		"has no cudaTypedefs.h beside it",
		`(?s)new functions \(\d+\):.*\n  Scalars \(cuScalars\)\n`,
		`\n  CtxSynchronizeV3 \(cuCtxSynchronize_v3\)\n`,
		`\n  MemFreeCUDA13_5 \(cuMemFree_v2, with another signature\)\n`,
		`(?s)new types \(\d+\):.*\n  MemLocationCUDA13_5\n`,
		`(?s)new constants \(\d+\):.*\n  WideHigh\n`,
		`constants with a new value \(1\):\n  HeaderVersion \(13050, was 13030\)\n`,
		`(?s)awaiting review.*cuda.h:\d+: cuWidgetFind: parameters "index", "name" are unreviewed; .*\n    \[func.cuWidgetFind\]\n    string = \["name"\]\n    <slice.index`,
		`left out \(4\):\n  include/cuda.h:\d+: cuPrint cannot be bound: it takes a variable number of arguments\n`,
		`cuExtended cannot be bound: parameter "x" has a type that Go lacks`,
		`cuPassAligned cannot be bound: parameter "a" is a struct by value that is aligned`,
		`cuPassHuge cannot be bound: its arguments take 4096 bytes`,
		`warnings \(2\):\n  CUstream and cuStream are both Stream in Go; .* under \[func.cuStream\] \(it is StreamFunc for now\)\n`,
		`cuMemAlloc_v2 and CU_MEM_ALLOC are both MemAlloc in Go; .*\(it is MemAllocConst for now\)`,
	} {
		assert.Regexp(t, want, printed)
	}
	assertCallsWork(m, native, "raw\n") // the next test makes the same calls on each platform
}

func TestReviewAddsFormsAndKeepsTheRawOnes(t *testing.T) {
	t.Parallel()
	m := unseen(t)
	m.write("reviewed.go", read(t, "testdata/unseen/reviewed.go"))
	m.write("overrides.toml", read(t, "testdata/unseen/overrides.toml"))
	assert.NotContains(t, m.generate("include", "--overrides", "overrides.toml"), "awaiting review")
	onEachPlatform(m, func(m module, p platform) { assertCallsWork(m, p, "raw\nreviewed\n") })
}

func TestTheRealHeaderEditedIntoANewRelease(t *testing.T) {
	t.Parallel()
	m, include := newModule(t), fixture.Include(t, "13.2")
	header := read(t, filepath.Join(include, "cuda.h"))
	for from, to := range map[string]string{
		"#define CUDA_VERSION 13020":                   "#define CUDA_VERSION 13040",
		"    CU_DEVICE_ATTRIBUTE_MAX\n":                "    CU_DEVICE_ATTRIBUTE_WIDGETS, CU_DEVICE_ATTRIBUTE_MAX\n",
		"CUresult CUDAAPI cuInit(unsigned int Flags);": "CUresult CUDAAPI cuInit(unsigned int Flags);\nCUresult CUDAAPI cuWidgetCount(int *count, CUmemLocation where);",
	} {
		require.Contains(t, header, from)
		header = strings.Replace(header, from, to, 1)
	}
	m.write("include/cuda.h", header)
	m.write("include/cudaTypedefs.h", read(t, filepath.Join(include, "cudaTypedefs.h")))
	m.write("include/library.c", `#include "cuda.h"
		CUresult cuDriverGetVersion(int *version) { *version = atoi(getenv("RELEASE")); return 0; }
		CUresult cuWidgetCount(int *count, CUmemLocation where) { *count = where.id * 2; return 0; }
		CUresult cuDeviceGetAttribute(int *out, CUdevice_attribute a, CUdevice d) { *out = a == CU_DEVICE_ATTRIBUTE_WIDGETS; return 0; }`)
	m.write("main.go", `package main
		import ("fmt"; "os"; "example.com/user/cuda")
		func main() {
			var n int32
			fmt.Println(cuda.Load(os.Args[1]), cuda.WidgetCountRaw(&n, cuda.MemLocation{ID: 21}))
			fmt.Println(n)
			fmt.Println(cuda.DeviceGetAttribute(cuda.DeviceAttributeWidgets, 0))
		}`)

	printed := regexp.MustCompile(`\(\d+, was \d+\)|:\d+`).ReplaceAllString(m.generate("include", "--docs"), "")
	assert.Equal(t, `new functions (1):
  WidgetCountRaw (cuWidgetCount)
new constants (1):
  DeviceAttributeWidgets
constants with a new value (3):
  DeviceAttributeMax `+`
  FuncAttributeMax `+`
  HeaderVersion `+`
awaiting review, and bound with C's pointers as Raw (1):
  include/cuda.h: cuWidgetCount: parameter "count" is unreviewed; read its documentation, keep one choice of each <...>, join the lists of one role, and add:
    [func.cuWidgetCount]
    <slice.count = "COUNT" | out = ["count"] | inout = ["count"] | out = ["count"] with type.count = "int[N] *" | keep = ["count"] | address = ["count"]>
`, printed)
	assert.Contains(t, m.read("cuda/memory.gen.go"), "// From cuda.h:")
	assert.Empty(t, m.run("gofmt", "-l", "cuda"))

	run := native.build(m, "include/library.c")
	assert.Equal(t, "<nil> <nil>\n42\n1 <nil>\n", run("13040"))
	assert.Equal(t, "<nil> cuda: cuWidgetCount needs CUDA 13.4, the driver provides 13.2\n0\n1 <nil>\n", run("13020"))
}
