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

	"github.com/cudagen/cudagen/internal/simdriver"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestExamples(t *testing.T) {
	libraries := filepath.Dir(simdriver.Build(t)) + ":" + filepath.Dir(fixture.NVRTC(t, "13.2"))
	t.Log("LD_LIBRARY_PATH=" + libraries) // for running other programs on the simulated driver
	for line, want := range map[string]string{
		"vectoradd":       `^\[11 12 13 14\]\n$`,
		"peaks":           `^load: peak 16 MiB, 16 MiB left in use\nwork: peak 64 MiB, 16 MiB left in use\nsave: peak 16 MiB, 0 MiB left in use\n$`,
		"share":           `^ok: .*\[1 2 3 42 42 42\]\n$`,
		"overlap -n 1000": `^1-stream pass is right.*\n2-stream pass is right.*\n$`,
	} {
		words := strings.Fields(line)
		t.Run(words[0], func(t *testing.T) {
			cmd := exec.Command("go", append([]string{"run", "../../examples/" + words[0]}, words[1:]...)...)
			cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+libraries)
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Regexp(t, want, string(out))
			t.Logf("%s", out)
		})
	}
}

func TestREADMEQuotesTheVectorAdd(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	example, err := os.ReadFile("../../examples/vectoradd/main.go")
	require.NoError(t, err)
	_, quoted, found := strings.Cut(string(readme), "```go\n")
	require.True(t, found)
	quoted, _, _ = strings.Cut(quoted, "```")
	assert.Contains(t, string(example), quoted)
}
