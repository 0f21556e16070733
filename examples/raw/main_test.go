//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// A process has one driver, so the test binary runs itself as the example once for each case.
func TestMain(m *testing.M) {
	path := os.Getenv("EXAMPLE_DRIVER")
	if path == "" {
		os.Exit(m.Run())
	}
	control, err := simdriver.Open(path)
	if err == nil {
		err = cuda.Load(path)
	}
	if err != nil {
		panic(err)
	}
	if symbol := os.Getenv("EXAMPLE_FAIL"); symbol != "" {
		control.Fail(simdriver.Fault{Nth: 1, Symbol: symbol, Code: int(cuda.ErrLaunchFailed)})
	}
	main()
	live := control.Live()
	fmt.Println("left:", live.Allocations+live.Streams+live.Pools+live.Modules+live.Graphs+live.Execs+live.ContextRetains, control.Violations())
}

func TestExampleOnTheSimulatedDriver(t *testing.T) {
	for _, test := range []struct {
		name, version, fail, want string
	}{
		{"13.0 refuses the copy", "13000", "", "refused: cuda: cuMemcpyWithAttributesAsync needs CUDA 13.2, the driver provides 13.0\n"},
		{"13.2 makes the copy", "13020", "", "copy with attributes: 4000 bytes are right\n"},
		{"a failure is reported", "13020", "cuGraphLaunch", "cuda: cuGraphLaunch: "},
	} {
		t.Run(test.name, func(t *testing.T) {
			cmd := exec.Command(os.Args[0])
			cmd.Env = append(os.Environ(), "EXAMPLE_DRIVER="+simdriver.Build(t), "EXAMPLE_FAIL="+test.fail, simdriver.VersionEnv+"="+test.version)
			out, err := cmd.CombinedOutput()
			assert.Contains(t, string(out), test.want)
			if test.fail != "" {
				require.EqualError(t, err, "exit status 1")
				return
			}
			require.NoError(t, err, "%s", out)
			assert.Contains(t, string(out), "both replays\nok\nleft: 0 []\n")
		})
	}
}
