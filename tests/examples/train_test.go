//go:build linux && amd64

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/simdriver"
)

func TestTwoRanksTrainAsOneDoes(t *testing.T) {
	libraries := t.TempDir()
	for _, name := range []string{"libcuda.so.1", "libnccl.so.2", "libcublas.so.13", "libcublasLt.so.13"} {
		require.NoError(t, os.Symlink(simdriver.Build(t), filepath.Join(libraries, name)))
	}
	cmd := exec.Command("go", "run", "../../examples/train")
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+libraries)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `^one rank is within 0\.[01]\d of the true weights, .*\nok\n$`, string(out))
}
