//go:build linux && amd64

package compiler_test

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/tests/fixture"
)

// inUseIs does the part of a test that needs a process of its own, if this is one.
func inUseIs(t *testing.T) bool {
	want := os.Getenv("WANT")
	if want == "" {
		return false
	}
	info, err := compiler.Describe()
	require.NoError(t, err)
	assert.Equal(t, want, info.Path)
	assert.Contains(t, info.Archs, 80)
	compile(t, "#include <cuda_fp16.h>\n#define VALUE __half2int_rn(__int2half_rn(*x))"+store, &compiler.Options{CacheDir: "off"})
	return true
}

func TestAWheelWithoutARunPathFindsItsNeighbourAndItsHeaders(t *testing.T) {
	if inUseIs(t) {
		return
	}
	original, env := fixture.NVRTC(t, "12.0"), t.TempDir()
	text, err := os.ReadFile(original)
	require.NoError(t, err)
	file, err := elf.Open(original)
	require.NoError(t, err)
	defer file.Close()
	dynamic, removed := file.Section(".dynamic"), 0
	for at := dynamic.Offset; at < dynamic.Offset+dynamic.Size; at += 16 {
		if tag := elf.DynTag(binary.LittleEndian.Uint64(text[at:])); tag == elf.DT_RPATH || tag == elf.DT_RUNPATH { // conda's, and no wheel's
			binary.LittleEndian.PutUint64(text[at:], uint64(elf.DT_DEBUG))
			removed++
		}
	}
	require.NotZero(t, removed)
	wheels := env + "/lib/python3.12/site-packages/nvidia"
	write(t, wheels, map[string]string{"cuda_nvrtc/lib/libnvrtc.so.12": string(text), "cuda_runtime/__init__.py": ""})
	require.NoError(t, os.Symlink(filepath.Dir(original)+"/libnvrtc-builtins.so.12.0", wheels+"/cuda_nvrtc/lib/libnvrtc-builtins.so.12.0"))
	require.NoError(t, os.Symlink(fixture.Include(t, "12.0"), wheels+"/cuda_runtime/include"))
	rerun(t, t.Name(), "WANT="+wheels+"/cuda_nvrtc/lib/libnvrtc.so.12", "VIRTUAL_ENV="+env, "LD_LIBRARY_PATH=", "CUDA_HOME=", "CUDA_PATH=")
}

func TestTheCompilerThatSuitsTheDriverIsTaken(t *testing.T) {
	if inUseIs(t) {
		return
	}
	old, recent := fixture.Toolkit(t, "12.9"), fixture.Toolkit(t, "13.2")
	for driver, want := range map[string]string{"12.9": old + "/lib/libnvrtc.so.12", "13.2": recent + "/lib/libnvrtc.so.13"} {
		rerun(t, t.Name(), "WANT="+want, "LD_LIBRARY_PATH="+filepath.Dir(fixture.Driver(t, driver))+":"+recent+"/lib", "CONDA_PREFIX="+old,
			"CUDA_HOME=", "CUDA_PATH=", "VIRTUAL_ENV=")
	}
}

func TestNVRTCsOwnHeadersNeedNothingInstalled(t *testing.T) {
	cache := os.Getenv("OWN_HEADERS")
	if cache == "" {
		cache = t.TempDir()
		rerun(t, t.Name(), "OWN_HEADERS="+cache, "CUDAGEN_CACHE="+cache, "LD_LIBRARY_PATH="+filepath.Dir(fixture.NVRTC(t, "13.3")),
			"CUDA_HOME=", "CUDA_PATH=", "CONDA_PREFIX=")
		return
	}
	image := compile(t, "#include <cub/cub.cuh>\n#include <cuda_bf16.h>\n#define VALUE sizeof(cub::BlockReduce<float, 128>::TempStorage)"+store, nil)
	assert.Empty(t, image.Log)
	info, err := compiler.Describe()
	require.NoError(t, err)
	assert.Contains(t, info.IncludeDirs[0], cache)

	require.NoError(t, os.RemoveAll(cache))
	compile(t, "#include <cuda_fp16.h>\n#define VALUE sizeof(half)"+store, nil)
}
