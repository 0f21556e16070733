package include

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheToolkitIsFoundWithItsCompiler(t *testing.T) {
	const runtime, cub = "/cuda_runtime_api.h ", "/cub/cub.cuh "
	for _, c := range []struct{ name, library, files, want string }{
		{"a toolkit", "cuda/lib64/nvrtc", "cuda/include" + runtime + "cuda/include/cccl" + cub, "cuda/include/cccl cuda/include"},
		{"a toolkit on Windows", "cuda/bin/x64/nvrtc", "cuda/include" + runtime, "cuda/include"},
		{"conda", "env/lib/nvrtc", "env/include/zlib.h env/targets/x86_64-linux/include" + runtime, "env/targets/x86_64-linux/include"},
		{"conda on Windows", "Library/bin/nvrtc", "Library/include" + runtime + "Library/include/targets/x64" + cub, "Library/include Library/include/targets/x64"},
		{"Debian", "usr/lib/x86_64-linux-gnu/nvrtc", "usr/include" + runtime, "usr/include"},
		{"CUDA 13's wheels", "nvidia/cu13/lib/nvrtc", "nvidia/cu13/include" + runtime + "nvidia/cu13/include/cccl" + cub, "nvidia/cu13/include/cccl nvidia/cu13/include"},
		{
			"CUDA 12's wheels", "nvidia/cuda_nvrtc/lib/nvrtc", "nvidia/cuda_runtime/include" + runtime + "nvidia/cuda_cccl/include" + cub + "nvidia/cuda_nvcc/include/crt/mma.h",
			"nvidia/cuda_cccl/include nvidia/cuda_runtime/include nvidia/cuda_nvcc/include",
		},
		{"a library on its own", "app/nvrtc", "old/include" + runtime + "home/include" + runtime, "home/include"},
		{"only another release", "app/nvrtc", "old/include" + runtime, ""},
	} {
		root := t.TempDir()
		for name := range strings.FieldsSeq(c.files) {
			text := "#define CUDART_VERSION  13020\n"
			if strings.HasPrefix(name, "old/") {
				text = "#define CUDART_VERSION  12090\n"
			}
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
		}
		found := Toolkit(filepath.Join(root, c.library), 13, []string{root + "/old", root + "/home"})
		assert.Equal(t, c.want, filepath.ToSlash(strings.ReplaceAll(strings.Join(found, " "), root+string(filepath.Separator), "")), c.name)
	}
}

func TestAFileThatWasJustWrittenIsNotTrusted(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/new.h", nil, 0o644))
	_, determined := New(Request{Source: "#include <new.h>", Toolkit: []string{dir}}).Stamps()
	assert.False(t, determined)
}
