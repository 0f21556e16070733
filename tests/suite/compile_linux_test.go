package suite

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/tests/fixture"
)

// nvrtcPath returns the library of the test cache, or nothing on a GPU, whose host has one on its library path.
func nvrtcPath(t *testing.T) string {
	if onGPU {
		return ""
	} else if runtime.GOARCH != "amd64" {
		t.Skip("the test cache holds libnvrtc for linux/amd64")
	}
	return fixture.NVRTC(t, "13.2")
}

func compilerRig(t *testing.T) *rig {
	t.Setenv("CUDAGEN_CACHE", "off")
	if path := nvrtcPath(t); path != "" {
		require.NoError(t, nvrtc.Load(path))
	}
	return newRig(t)
}

// runningCompilerRig skips where the compiler is newer than the simulated driver, which cannot run machine code.
func runningCompilerRig(t *testing.T) *rig {
	if !onGPU {
		needVersion(t, 13020)
	}
	return compilerRig(t)
}

const setSource = `extern "C" __global__ void set(unsigned *x) { x[threadIdx.x] = threadIdx.x + 1; }`

func TestCompiledKernelsRun(t *testing.T) {
	for _, c := range []struct {
		name, source, kernel string
		options              *compiler.Options
		first                uint32
	}{
		{"no options", setSource, "set", nil, 1},
		{"an architecture", setSource, "set", &compiler.Options{Flags: []string{"-arch=compute_80"}}, 1},
		{"an architecture after a space", setSource, "set", &compiler.Options{Flags: []string{" -arch=compute_80"}}, 1},
		{
			"flags and headers", "#include \"a.h\"\n" + `extern "C" __global__ void set(unsigned *x) { x[threadIdx.x] = threadIdx.x + A + N; }`, "set",
			&compiler.Options{Flags: []string{"-DN=4"}, Headers: map[string]string{"a.h": "#include <b.h>\n#define A (B + 20)", "b.h": "#define B 300"}}, 324,
		},
		{
			"name expressions", `namespace ns { template <int N, class T> __global__ void set(T *x) { x[threadIdx.x] = threadIdx.x + N; } }`,
			"ns::set<7, unsigned>", &compiler.Options{Names: []string{"ns::set<9, float>", "ns::set<7, unsigned>"}}, 7,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := runningCompilerRig(t)
			m, b := keep(r.device.Compile(c.source, c.options))(t), upload(t, r.pool, r.stream, make([]uint32, 32))
			require.NoError(t, must(m.Kernel(c.kernel))(t).Launch(r.stream, core.Linear(32, 32), b))
			assert.Equal(t, sequence(c.first, 32), download(t, r.stream, b))
			require.ErrorContains(t, errOf(m.Kernel("ns::set<8, unsigned>")), "compiler.Options.Names")
		})
	}
}

func TestAFailedCompilationCarriesTheLog(t *testing.T) {
	r := runningCompilerRig(t)
	for _, c := range []struct {
		source  string
		options compiler.Options
		want    error
		log     string
	}{
		{"\n__global__ void f() { missing(); }", compiler.Options{}, nvrtc.ErrCompilation, `kernel.cu(2): error: identifier "missing"`},
		{`#include "absent.h"`, compiler.Options{FileName: "mine.cu"}, nvrtc.ErrCompilation, "mine.cu(1)"},
		{setSource, compiler.Options{Names: []string{"unheard_of<1>"}}, nvrtc.ErrCompilation, "unheard_of"},
		{setSource, compiler.Options{Flags: []string{"--no-such-flag"}}, nvrtc.ErrInvalidOption, "no-such-flag"},
	} {
		err := errOf(r.device.Compile(c.source, &c.options))
		checkRefusals(t, []refusal{{c.log, err, c.want, c.log}})
		var failure *compiler.Error
		require.ErrorAs(t, err, &failure)
		assert.Contains(t, failure.Log, c.log)
	}
}

func TestCompileMisuse(t *testing.T) {
	r := runningCompilerRig(t)
	closed := must(core.OpenDevice(0))(t)
	require.NoError(t, closed.Close())
	var noContext context.Context
	checkRefusals(t, []refusal{
		{"a nil device", errOf((*core.Device)(nil).Compile(setSource, nil)), core.ErrArgument, "device"},
		{"a closed device", errOf(closed.Compile(setSource, nil)), core.ErrClosed, "device"},
		{"a nil context", errOf(r.device.CompileContext(noContext, setSource, nil)), core.ErrArgument, "context"},
		{"a NUL in the source", errOf(r.device.Compile("a\x00", nil)), nvrtc.ErrInvalidInput, "NUL"},
		{"a NUL in a name", errOf(r.device.Compile(setSource, &compiler.Options{Names: []string{"a\x00"}})), nvrtc.ErrInvalidInput, "name expression"},
	})
	flags := []string{"-DA", "untouched"}
	empty := keep(r.device.Compile("", &compiler.Options{Flags: flags[:1]}))(t)
	require.ErrorIs(t, errOf(empty.Kernel("set")), cuda.ErrNotFound)
	assert.Equal(t, "untouched", flags[1])
}

func TestTheTargetSuitsTheDriverAndTheDevice(t *testing.T) {
	needSim(t)
	r := compilerRig(t)
	compileFor := func(major int) error {
		require.NoError(t, sim.OverrideAttribute(0, int(cuda.DeviceAttributeComputeCapabilityMajor), major))
		m, err := keep(core.OpenDevice(0))(t).Compile(setSource, nil)
		return errors.Join(err, m.Close())
	}
	if err := compileFor(r.device.Info().Major); version < 13000 {
		checkRefusals(t, []refusal{{"a newer major release", err, errors.ErrUnsupported, "NVRTC 12"}})
	} else {
		require.NoError(t, err, "a driver before 13.2 refuses this compiler's PTX, and takes its machine code")
	}
	checkRefusals(t, []refusal{{"a device that the compiler has dropped", compileFor(6), errors.ErrUnsupported, "NVRTC 12"}})
}

// withLibraryPath runs the current test again in a process that looks for libraries in dirs, and in no toolkit.
func withLibraryPath(t *testing.T, dirs []string) {
	cmd := inRole(t, "compiler")
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+strings.Join(dirs, ":"), "CUDA_HOME=", "CUDA_PATH=", "CONDA_PREFIX=", "VIRTUAL_ENV=")
	require.NoError(t, cmd.Start())
	finishRole(t, cmd)
}

func nvrtcIsMapped(t *testing.T) bool {
	return bytes.Contains(must(os.ReadFile("/proc/self/maps"))(t), []byte("libnvrtc"))
}

func TestNVRTCIsLoadedOnlyToCompile(t *testing.T) {
	if os.Getenv(roleEnv) == "" {
		dirs := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
		if path := nvrtcPath(t); path != "" {
			dirs = append(dirs, filepath.Dir(path))
		}
		withLibraryPath(t, dirs)
		return
	}
	r := newRig(t)
	b := upload(t, r.pool, r.stream, []uint32{1})
	require.NoError(t, newAdder(t, r.device).add(r.stream, b, 1))
	assert.Equal(t, []uint32{2}, download(t, r.stream, b))
	assert.False(t, nvrtcIsMapped(t))
	require.Error(t, errOf(r.device.Compile("wrong", nil)))
	assert.True(t, nvrtcIsMapped(t))
}

func TestAMissingNVRTCSaysHowToInstallIt(t *testing.T) {
	if os.Getenv(roleEnv) == "" {
		withLibraryPath(t, slices.DeleteFunc(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), func(dir string) bool {
			return len(must(filepath.Glob(filepath.Join(dir, "libnvrtc.so*")))(t)) > 0
		}))
		return
	}
	r := newRig(t)
	err := errOf(r.device.Compile("wrong", nil))
	if nvrtcIsMapped(t) {
		t.Skip("NVRTC is installed on this machine")
	}
	checkRefusals(t, []refusal{{"compiling", err, nvrtc.ErrNoLibrary, "conda install"}})
	assert.Equal(t, []byte{1}, download(t, r.stream, upload(t, r.pool, r.stream, []byte{1})))
}
