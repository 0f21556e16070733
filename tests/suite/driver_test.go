//go:build linux || windows

package suite

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

var (
	onGPU   = !coretest.Simulated()
	sim     *simdriver.Control // nil on a GPU
	version cuda.Version       // of the driver; 0 until it is loaded
)

// loadDriver loads the driver that this process tests, once.
func loadDriver(tb testing.TB) {
	tb.Helper()
	if version != 0 {
		return
	}
	if coretest.Load(tb); !onGPU {
		sim = must(simdriver.Open(simdriver.Build(tb)))(tb)
	}
	version = cuda.Version(must(cuda.DriverGetVersion())(tb))
}

// needSim skips a test that looks inside the driver, makes it fail, or needs two devices.
func needSim(tb testing.TB) {
	tb.Helper()
	if onGPU {
		tb.Skip("this needs the simulated driver")
	}
	loadDriver(tb)
}

func needVersion(tb testing.TB, least cuda.Version) {
	tb.Helper()
	if loadDriver(tb); version < least {
		tb.Skipf("this needs CUDA %v", least)
	}
}

// self returns a command that runs this test binary again, under the emulator that CUDAGEN_EXEC names if there is one.
func self(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	line := append(append(strings.Fields(os.Getenv("CUDAGEN_EXEC")), must(os.Executable())(tb)), args...)
	cmd := exec.CommandContext(tb.Context(), line[0], line[1:]...)
	cmd.Env = os.Environ()
	return cmd
}

// A process has one driver, so the suite runs itself again for each older one, without the long tests whose calls are the
// same on every driver.
func TestOlderDrivers(t *testing.T) {
	if onGPU || os.Getenv(simdriver.VersionEnv) != "" || runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		t.Skip("this process tests one driver")
	}
	coretest.Load(t)
	for _, v := range []cuda.Version{12000, 12080, 13000} {
		t.Run(v.String(), func(t *testing.T) {
			t.Parallel()
			cmd := self(t, "-test.timeout=25m", "-test.skip=FailsInTurn/transfers|ManyGoroutinesTransfer|DeadStreams")
			cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", simdriver.VersionEnv, v))
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
		})
	}
}

// The suite counts bytes and driver calls, so its devices have no guards unless a test asks for them.
func TestMain(m *testing.M) {
	if err := os.Setenv("CUDAGEN_DEBUG", "0"); err != nil {
		panic(err)
	}
	m.Run()
}
