//go:build linux && amd64

package compiler_test

import (
	"bytes"
	"debug/elf"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvjitlink"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestLinking(t *testing.T) {
	useNVRTC(t)
	require.NoError(t, nvjitlink.Load(fixture.Library(t, "nvjitlink")))
	before := stateNow()
	for _, c := range []struct {
		caller, callee string
		inlined        bool
	}{{"lto_80", "lto_80", true}, {"compute_80", "sm_80", false}} {
		caller, err := compiler.Compile(t.Context(), "__device__ int twice(int); template <class T> __global__ void f(T *x) { *x = twice(*x); }",
			c.caller, &compiler.Options{Flags: []string{"-rdc=true"}, Names: []string{"f<int>"}})
		require.NoError(t, err)
		callee, err := compiler.Compile(t.Context(), "__device__ int twice(int x) { return 2 * x; }", c.callee, &compiler.Options{Flags: []string{"-rdc=true"}})
		require.NoError(t, err)

		for _, cached := range []bool{false, true} {
			image, err := compiler.Link(t.Context(), []*compiler.Image{caller, callee}, "sm_80", &compiler.LinkOptions{CacheDir: cacheDir(t)})
			require.NoError(t, err)
			assert.Equal(t, cached, image.Cached)
			file, err := elf.NewFile(bytes.NewReader(image.Code))
			require.NoError(t, err)
			assert.NotNil(t, file.Section(".text."+image.Symbols["f<int>"]))
			assert.Equal(t, c.inlined, file.Section(".text._Z5twicei") == nil)
		}
		_, err = compiler.Link(t.Context(), []*compiler.Image{caller}, "sm_80", nil)
		require.ErrorAs(t, err, new(*compiler.Error))
		require.ErrorContains(t, err, "twice")
		_, err = compiler.Link(t.Context(), []*compiler.Image{caller}, "sm_80", &compiler.LinkOptions{Flags: []string{"-no-such-flag"}})
		require.ErrorIs(t, err, nvjitlink.ErrUnrecognizedOption)
	}
	assert.Equal(t, before, stateNow())
}

// Left to nvJitLink, most of these end the process or succeed.
func TestLinkingRefusesMistakes(t *testing.T) {
	useNVRTC(t)
	require.NoError(t, nvjitlink.Load(fixture.Library(t, "nvjitlink")))
	build := func(arch string) *compiler.Image {
		image, err := compiler.Compile(t.Context(), "#define VALUE 1"+store, arch, &compiler.Options{Flags: []string{"-rdc=true"}})
		require.NoError(t, err)
		return image
	}
	type images = []*compiler.Image
	cubin, ptx, lto := build("sm_80"), build("compute_80"), build("lto_80")
	whole, err := compiler.Compile(t.Context(), "__global__ void k() {}", "sm_80", nil)
	require.NoError(t, err)
	for _, c := range []struct {
		images images
		arch   string
		flags  []string
		want   string
	}{
		{nil, "sm_80", nil, "at least one"},
		{images{nil}, "sm_80", nil, "image 0"},
		{images{cubin}, "compute_80", nil, "such as sm_90"},
		{images{cubin}, "sm_8.0", nil, "no architecture"},
		{images{cubin}, "sm_8", nil, "no architecture"},
		{images{cubin}, "sm_80", []string{"-arch=sm_8"}, "given twice"},
		{images{{Kind: compiler.Cubin, Code: cubin.Code[:len(cubin.Code)/2]}}, "sm_80", nil, "image 0 is empty or truncated"},
		{images{cubin, whole}, "sm_80", nil, "image 1 is a whole module"},
		{images{cubin, cubin}, "sm_80", nil, "images 0 and 1 both define store"},
		{images{ptx, cubin}, "sm_80", nil, "images 0 and 1 both define store"},
		{images{lto, cubin}, "sm_80", nil, "Multiple definition of 'store'"},
	} {
		_, err := compiler.Link(t.Context(), c.images, c.arch, &compiler.LinkOptions{Flags: c.flags})
		require.ErrorContains(t, err, c.want)
	}
}

func TestLinkedFilesOfOneNameKeepTheirPrivateSymbols(t *testing.T) {
	useNVRTC(t)
	require.NoError(t, nvjitlink.Load(fixture.Library(t, "nvjitlink")))
	var images []*compiler.Image
	for _, value := range []string{"1", "2"} {
		source := "namespace { __device__ int own; __global__ void f() { own = " + value + "; } }"
		images = append(images, compile(t, source, &compiler.Options{Flags: []string{"-rdc=true"}, Names: []string{"f"}}))
	}
	assert.NotEqual(t, images[0].Symbols, images[1].Symbols)
	_, err := compiler.Link(t.Context(), images, "sm_80", nil)
	require.NoError(t, err)
}

// The examples need NVRTC, so they cannot have Output comments, which would run them everywhere.
func TestExamplesPrintWhatTheySay(t *testing.T) {
	useNVRTC(t)
	require.NoError(t, nvjitlink.Load(fixture.Library(t, "nvjitlink")))
	out, err := os.Create(t.TempDir() + "/out")
	require.NoError(t, err)
	defer out.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	ExampleCompile()
	ExampleLink()
	printed, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	assert.Equal(t, "cubin _Z6squareI6__halfEvPT_\nLTO-IR cubin\n", string(printed))
}

func TestTheOldestLinkerLetsNoDuplicatePass(t *testing.T) {
	if useNVRTC(t); release != "12.0" {
		t.Skip("a process has one linker")
	}
	require.NoError(t, nvjitlink.Load(fixture.OldestNvJitLink(t)))
	link := func(optimised, plain string) error {
		var images []*compiler.Image
		for arch, source := range map[string]string{"lto_80": optimised, "sm_80": plain} {
			image, err := compiler.Compile(t.Context(), source, arch, &compiler.Options{Flags: []string{"-rdc=true"}})
			require.NoError(t, err)
			images = append(images, image)
		}
		_, err := compiler.Link(t.Context(), images, "sm_80", nil)
		return err
	}
	require.ErrorContains(t, link("#define VALUE 1"+store, "#define VALUE 2"+store), "both define store")
	require.ErrorContains(t, link("__device__ int count = 1;", "__device__ int count = 2;"), "both define count")
	require.NoError(t, link("__device__ int f();\n#define VALUE f()"+store, "__device__ int f() { return 1; }"))
	require.NoError(t, link("__device__ int f() { return 1; }", "__device__ int f();\n#define VALUE f()"+store))
}
