package generate

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkGenerateEverything writes all nine packages into an empty folder, as `make generate` does.
// The target is 5 s and 300 MiB.
func BenchmarkGenerateEverything(b *testing.B) {
	root := b.TempDir()
	program := filepath.Join(root, "shipped")
	out, err := exec.Command("go", "build", "-o", program, "../../internal/generate/shipped").CombinedOutput()
	require.NoError(b, err, "%s", out)
	require.NoError(b, os.CopyFS(filepath.Join(root, "spec"), os.DirFS("../../spec"))) // for the ledgers
	var peak int64
	var cpu time.Duration
	for b.Loop() {
		cmd := exec.Command(program)
		cmd.Dir, err = os.MkdirTemp(root, "generated")
		require.NoError(b, err)
		require.NoError(b, cmd.Run())
		peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
