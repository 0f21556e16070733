//go:build linux && amd64

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/fixture"
)

// run runs an example on the driver that coretest loads, and returns what it prints.
func run(t *testing.T, line string) string {
	t.Helper()
	coretest.Load(t)
	cmd := exec.Command("go", append([]string{"run"}, strings.Fields("../../examples/"+line)...)...)
	if coretest.Simulated() {
		simulator, _, err := cuda.Loaded()
		require.NoError(t, err)
		libraries, compiler := t.TempDir(), filepath.Dir(fixture.NVRTC(t, "13.2"))
		t.Log("LD_LIBRARY_PATH=" + filepath.Dir(simulator) + ":" + compiler) // for running other programs on the simulated driver
		for _, name := range []string{"libcuda.so.1", "libnccl.so.2", "libcublas.so.13", "libcublasLt.so.13"} {
			require.NoError(t, os.Symlink(simulator, filepath.Join(libraries, name)))
		}
		cmd.Env = append(os.Environ(), "CUDAGEN_CACHE=off", "LD_LIBRARY_PATH="+libraries+":"+compiler)
	}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Logf("%s", out)
	return string(out)
}

func TestExamples(t *testing.T) {
	for line, want := range map[string]string{
		"cpp":             `^\[11 12 13 14\]\n$`,
		"peaks":           `^load: peak 16 MiB, 16 MiB left in use\nwork: peak 64 MiB, 16 MiB left in use\nsave: peak 16 MiB, 0 MiB left in use\n$`,
		"share":           `^ok: .*\[1 2 3 42 42 42\]\n$`,
		"train":           `^one rank is within 0\.[01]\d of the true weights, .*\nok\n$`,
		"overlap -n 1000": `^1-stream pass is right.*\n2-stream pass is right.*\n$`,
	} {
		t.Run(strings.Fields(line)[0], func(t *testing.T) { assert.Regexp(t, want, run(t, line)) })
	}
}
