package imageinfo

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

func TestParametersOfPTX(t *testing.T) {
	assert.Equal(t, map[string][]uint64{"none": {}, "bare": {}, "mixed": {8, 2, 4, 24, 8}, "commented": {8}}, Parameters([]byte(`
.visible .entry none() { ret; }
.entry bare { ret; }
.visible .func (.param .b32 r) helper(.param .b32 x) { ret; }
.visible .entry mixed(
	.param .u64 .ptr .global .align 16 a,
	.param .u16 b, .param .f16x2 c,
	.param .align 8 .b8 d[24],
	.param .align 4 .b32 e[2]
)
.maxntid 256, 1, 1
{ .param .b32 argument; ret; }
.file 1 "a/*b.cu"
// .entry none(.param .u64 a)
.entry commented(.param .u64 a /* , .param .u64 b */) { ret; }
`), 90))
	assert.Empty(t, Parameters([]byte(fatbinMagic+".entry k() {"), 90))
	assert.Empty(t, Parameters([]byte(elfMagic), 90))
}

func TestParametersOfAFatbin(t *testing.T) {
	dir := t.TempDir()
	tools := filepath.Dir(fixture.NVCC(t, dir))
	run := func(tool string, args ...string) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(tools, tool), args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	const start = ".version 8.0\n.target sm_80\n.address_size 64\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "old.ptx"), []byte(start+".visible .entry old(.param .u16 a) { ret; }"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "new.ptx"), []byte(start+".visible .entry new(.param .u64 a, .param .u32 b) { ret; }"), 0o600))
	run("ptxas", "-arch=sm_90", "-o", "new.cubin", "new.ptx")

	for _, mode := range []string{"none", "speed", "size"} { // which is LZ4, and then Zstandard
		run("fatbinary", "-64", "--create", mode, "--compress-all", "--compress-mode", mode, "--image3=kind=elf,sm=90,file=new.cubin", "--image3=kind=ptx,sm=80,file=old.ptx")
		image, err := os.ReadFile(filepath.Join(dir, mode))
		require.NoError(t, err)
		assert.Equal(t, map[string][]uint64{"new": {8, 4}}, Parameters(image, 90), mode)
		assert.Equal(t, map[string][]uint64{"old": {2}}, Parameters(image, 89), mode)
		assert.Empty(t, Parameters(image, 75), mode)
		for i := range image {
			damaged := slices.Clone(image)
			damaged[i] ^= 0xff
			require.NotPanics(t, func() {
				Parameters(image[:i], 90)
				Parameters(damaged, 90)
			}, "%s, at byte %d", mode, i)
		}
	}
}
