//go:build linux

package coretest_test

import (
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestMain(m *testing.M) {
	if version, err := strconv.Atoi(os.Getenv("CHILD_VERSION")); err == nil {
		coretest.SetDriverVersion(cuda.Version(version))
	}
	m.Run()
}

func TestWhatBelongsToTheProcess(t *testing.T) {
	if os.Getenv("CHILD") != "" {
		coretest.Device(t)
		t.Log("driver", must(cuda.DriverGetVersion())(t))
		return
	}
	needSimulator(t)
	coretest.Device(t)
	assert.PanicsWithValue(t, "coretest: SetDriverVersion comes after a test has had a device; call it in TestMain", func() { coretest.SetDriverVersion(12080) })

	const noCompiler = "CC=/no/such/compiler"
	cold := "XDG_CACHE_HOME=" + t.TempDir()
	for want, env := range map[string][]string{
		`(?s)driver 13030.*PASS`:                            nil,
		`(?s)driver 12080.*PASS`:                            {"CHILD_VERSION=12080"},
		`(?s)driver 12040.*PASS`:                            {"CHILD_VERSION=12080", "CUDAGEN_SIM_VERSION=12040"},
		`no simulated driver 11080; give one from 12000`:    {"CHILD_VERSION=11080"},
		`(?s)needs a C compiler.*--- SKIP`:                  {noCompiler}, // what another compiler has left in the cache is not taken
		`(?s)needs a C compiler.*CI is set.*--- FAIL`:       {cold, noCompiler, "CI=1"},
		`(?s)needs a cache folder.*--- SKIP`:                {"XDG_CACHE_HOME=", "HOME="},
		`(?s)building the simulated GPU: false: .*--- FAIL`: {cold, "CC=false"},
	} {
		cmd := exec.Command(must(os.Executable())(t), "-test.run=^"+t.Name()+"$", "-test.v")
		cmd.Env = append(append(os.Environ(), "CHILD=1", "GORACE=atexit_sleep_ms=0", "CI=", "CUDAGEN_SKIPS=", "CUDAGEN_SIM_VERSION=", "CUDAGEN_SIM_LIBRARY="), env...)
		out, _ := cmd.CombinedOutput() // the output says how it ended
		assert.Regexp(t, want, string(out))
	}
}
