//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nvrtc"
)

func checkModuleAdds(t *testing.T, r *rig, image []byte) {
	t.Helper()
	module, b := keep(r.device.LoadModule(image))(t), upload(t, r.pool, r.stream, sequence(0, 100))
	kernel := must(module.Kernel("add"))(t)
	assert.Same(t, kernel, must(module.Kernel("add"))(t))
	require.NoError(t, r.device.Do(func() error {
		assert.Equal(t, must(cuda.ModuleGetFunction(module.Handle(), "add"))(t), kernel.Handle())
		return nil
	}))
	require.NoError(t, adder{kernel}.add(r.stream, b, 3))
	require.ErrorIs(t, kernel.Launch(r.stream, core.Linear(1, 1), b, uint32(1)), core.ErrMismatch)
	assert.Equal(t, sequence(3, 100), download(t, r.stream, b))
}

func TestModuleLoadsPTXThatHasNoTerminator(t *testing.T) {
	checkModuleAdds(t, newRig(t), []byte(addPTX + "what follows is not PTX")[:len(addPTX)])
}

func TestModuleLoadsMachineCode(t *testing.T) {
	for name, build := range map[string]func(t *testing.T, arch string) []byte{
		"cubin": func(t *testing.T, arch string) []byte {
			_ = nvrtc.Load(fmt.Sprintf("libnvrtc.so.%d", version/1000)) // otherwise any that the package finds
			program, err := nvrtc.CreateProgram(`extern "C" __global__ void add(unsigned *x, unsigned n, unsigned delta) {
				unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
				if (i < n) x[i] += delta;
			}`, "add.cu", nil, nil)
			if errors.Is(err, nvrtc.ErrNoLibrary) {
				t.Skip(err)
			}
			require.NoError(t, err)
			defer func() { assert.NoError(t, nvrtc.DestroyProgram(&program)) }()
			require.NoError(t, nvrtc.CompileProgram(program, []string{arch}))
			return must(nvrtc.GetCUBIN(program))(t)
		},
		"fatbin": func(t *testing.T, arch string) []byte {
			nvcc, err := exec.LookPath("nvcc")
			if err != nil {
				t.Skip(err)
			}
			source, image := filepath.Join(t.TempDir(), "add.ptx"), filepath.Join(t.TempDir(), "add.fatbin")
			require.NoError(t, os.WriteFile(source, []byte(addPTX), 0o600))
			out, err := exec.CommandContext(t.Context(), nvcc, "-fatbin", "-Xfatbin=-compress-all", arch, "-o", image, source).CombinedOutput()
			require.NoError(t, err, "%s", out)
			return must(os.ReadFile(image))(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !onGPU {
				t.Skip("the simulated driver runs only PTX")
			}
			r := newRig(t)
			image := build(t, fmt.Sprintf("-arch=sm_%d%d", r.device.Info().Major, r.device.Info().Minor))
			require.ErrorIs(t, errOf(r.device.LoadModule(image[:len(image)/2])), core.ErrArgument)
			checkModuleAdds(t, r, image)
		})
	}
}

func TestModuleThatFailsToLoadCarriesTheCompilersLog(t *testing.T) {
	r := newRig(t)
	_, err := r.device.LoadModule([]byte(strings.Replace(addPTX, "mad.lo", "frobnicate.lo", 1)))
	var build *compiler.Error
	require.ErrorAs(t, err, &build)
	require.ErrorIs(t, err, cuda.ErrInvalidPTX)
	assert.Contains(t, build.Log, "line 7")
	assert.NotContains(t, build.Log, "\x00")
	require.ErrorContains(t, err, "frobnicate")
	checkModuleAdds(t, r, []byte(addPTX))
}

func TestModuleMayCloseWhileItsKernelIsPending(t *testing.T) {
	for name, closeStream := range map[string]bool{"on an open stream": false, "on a closed stream": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			module, s := keep(r.device.LoadModule([]byte(addPTX)))(t), keep(r.device.NewStream(nil))(t)
			a, b := adder{must(module.Kernel("add"))(t)}, upload(t, r.pool, s, sequence(0, 100))
			require.NoError(t, a.add(s, b, 1))
			stallBriefly(t, s)
			require.NoError(t, a.add(s, b, 1))
			if closeStream {
				require.NoError(t, s.Close())
			}
			require.NoError(t, module.Close())
			require.NoError(t, r.stream.Sync(t.Context()))
			assert.Equal(t, sequence(2, 100), download(t, r.stream, b))
		})
	}
}
