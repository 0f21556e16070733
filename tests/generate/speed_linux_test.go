package generate

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkGenerateEverything runs the command for both APIs into empty folders. The target is 2 s and 200 MB.
func BenchmarkGenerateEverything(b *testing.B) {
	cudagen, err := buildCudagen()
	require.NoError(b, err)
	var peak int64
	var cpu time.Duration
	for b.Loop() {
		for _, api := range []string{"cuda", "nvrtc"} {
			cmd := exec.Command(cudagen, "generate", "--api", api, "-o", b.TempDir())
			require.NoError(b, cmd.Run())
			peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
	}
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
