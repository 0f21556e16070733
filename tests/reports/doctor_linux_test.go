package reports

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/simdriver"
	"github.com/cudagen/cudagen/tests/fixture"
)

// diagnosis has maps, so that the test spells each key of the format.
type diagnosis struct {
	Format    int
	Driver    map[string]string
	Devices   []map[string]any
	Libraries []map[string]string
}

func (d diagnosis) library(name string) map[string]string {
	for _, l := range d.Libraries {
		if l["name"] == name {
			return l
		}
	}
	return nil
}

// bare is the report on this machine as it is.
var bare string

// diagnose runs doctor on a machine that has just the files, by the names that the loader looks for. It returns their folder too.
func diagnose(t *testing.T, files map[string]string) (diagnosis, string) {
	t.Helper()
	for _, name := range []string{"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH"} {
		t.Setenv(name, "")
	}
	if bare == "" {
		bare = output(t, "", binary, "doctor", "--format", "json")
	}
	if strings.Contains(bare, `"file"`) {
		t.Skip("this machine has some of NVIDIA's libraries")
	}
	dir := t.TempDir()
	for name, target := range files {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	t.Setenv("LD_LIBRARY_PATH", dir)
	return report[diagnosis](t, "doctor"), dir
}

func TestDoctorOnAMachineWithNothing(t *testing.T) {
	d, _ := diagnose(t, nil)
	assert.Equal(t, 1, d.Format)
	assert.Equal(t, []map[string]any{}, d.Devices)
	text := output(t, "", binary, "doctor")
	var names []string
	for _, f := range append(d.Libraries, d.Driver) {
		names = append(names, f["name"])
		assert.Equal(t, "missing", f["status"])
		assert.Regexp(t, `\.so\.\d+ was not found`, f["problem"])
		assert.Regexp(t, `^install .*\)$`, f["advice"])
		assert.Regexp(t, `\n  `+f["name"]+` +missing `, text)
		assert.Contains(t, text, "To fix it, "+f["advice"])
	}
	assert.ElementsMatch(t, library.Shipped(), names)
}

func TestDoctorShowsTheDriverAndItsDevices(t *testing.T) {
	sim := simdriver.Build(t)
	t.Setenv(simdriver.VersionEnv, "12080")
	d, dir := diagnose(t, map[string]string{"libcuda.so.1": sim, "libnvidia-ml.so.1": sim, "libcublas.so.12": sim})
	assert.Equal(t, map[string]string{"name": "cuda", "status": "ok", "version": "12.8", "build": "simulated", "file": dir + "/libcuda.so.1"}, d.Driver)
	require.Len(t, d.Devices, 2)
	assert.Equal(t, map[string]any{
		"ordinal": 1.0, "name": "Simulated GPU 1", "uuid": "GPU-d1ee0b28-4562-7f9c-b9d6-f3102d4a6784", "pci": "0000:19:00.0",
		"memory": float64(8 << 30), "capability": "9.0",
	}, d.Devices[1])
	assert.Equal(t, "ok ok 12.0", d.library("nvml")["status"]+" "+d.library("cublas")["status"]+" "+d.library("cublas")["version"])
	assert.Contains(t, d.library("nvrtc")["advice"], "cuda-nvrtc=12.8")
	assert.Contains(t, d.library("cufft")["advice"], "cuda-version=12.8")
	assert.Regexp(t, `(?s)cuda +ok +12.8 \(simulated\) +/.*1 +Simulated GPU 1 +8192 MiB +compute 9.0 +0000:19:00.0 +GPU-d1ee`, output(t, "", binary, "doctor"))
}

func TestDoctorJudgesLibrariesByTheDriver(t *testing.T) {
	files := map[string]string{"libcuda.so.1": simdriver.Build(t), "libnvJitLink.so.13": fixture.Library(t, "nvjitlink"), "libcurand.so.10": fixture.Library(t, "curand")}
	for _, c := range []struct{ driver, name, want string }{
		{"13020", "nvjitlink", `^ok 13.2  $`},
		{"13000", "nvjitlink", `^mismatch 13.2 .*refuses its PTX update the driver to CUDA 13.2, or .*cuda-version=13.0\)$`},
		{"13000", "curand", `^ok 10.4  $`},
		{"12040", "curand", `^mismatch 10.4 .*little of it will work update the driver to CUDA 13.0, or .*cuda-version=12.4\)$`},
		{"13020", "nvml", `^missing .*NVIDIA_DRIVER_CAPABILITIES=compute,utility\)$`},
		{"11080", "cuda", `^mismatch 11.8 .*older than 12.0.* install NVIDIA's driver`},
	} {
		t.Setenv(simdriver.VersionEnv, c.driver)
		d, _ := diagnose(t, files)
		d.Libraries = append(d.Libraries, d.Driver)
		f := d.library(c.name)
		assert.Regexp(t, c.want, strings.Join([]string{f["status"], f["version"], f["problem"], f["advice"]}, " "))
	}
}

func TestDoctorNamesWhatLoadsAndCannotWork(t *testing.T) {
	d, _ := diagnose(t, map[string]string{"libcuda.so.1": fixture.Driver(t, "13.2"), "libnvrtc.so.13": fixture.NVRTC(t, "13.2")})
	assert.Equal(t, "faulty", d.Driver["status"])
	assert.Contains(t, d.Driver["advice"], "CUDA_VISIBLE_DEVICES")
	assert.Equal(t, "faulty", d.library("nvrtc")["status"])
	assert.Contains(t, d.library("nvrtc")["advice"], "cuda-cccl cuda-version=13.2")

	// NVML's stub prints a notice, which must not end up in the JSON.
	d, _ = diagnose(t, map[string]string{"libcuda.so.1": fixture.LinkStub(t), "libnvidia-ml.so.1": fixture.Library(t, "nvml"), "libnccl.so.2": write(t, t.TempDir(), "text", "no library")})
	assert.Contains(t, d.Driver["advice"], "stubs folder")
	assert.NotEqual(t, "ok", d.library("nvml")["status"])
	assert.Contains(t, d.library("nccl")["problem"], "file too short")
}
