package coretest

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/generated/nvml"
	"github.com/cudagen/cudagen/internal/simdriver"
)

const oldestDriver, newestDriver cuda.Version = 12000, 13030

// libraries has the Load of each package that the simulator stands in for.
var libraries = []func(path string) error{
	cuda.Load,
	nvml.Load,
	cublas.Load,
	cublaslt.Load,
	loadNCCL,
}

func loadNCCL(path string) error {
	if runtime.GOOS != "linux" { // there is no NCCL elsewhere, real or simulated
		return nil
	}
	return nccl.Load(path)
}

// driver is the one that the process tests.
var driver struct {
	sync.Mutex              // guards the rest
	version    cuda.Version // 0 unless it was chosen
	loaded     bool
	sim        *simdriver.Control
}

// Simulated reports whether devices are simulated, which they are unless CUDAGEN_GPU is 1.
func Simulated() bool { return os.Getenv("CUDAGEN_GPU") != "1" }

// SetDriverVersion makes the simulated driver that of a CUDA release from 12.0 to 13.3, such as 12080 for 12.8. It is 13.3 by
// default. A process has one driver, so call this in TestMain: it panics once a test has had a device.
// The variable CUDAGEN_SIM_VERSION overrides it, and a real driver keeps its own version.
func SetDriverVersion(version cuda.Version) {
	driver.Lock()
	defer driver.Unlock()
	if version < oldestDriver || version > newestDriver {
		panic(fmt.Sprintf("coretest: there is no simulated driver %d; give one from %d to %d", version, oldestDriver, newestDriver))
	}
	if driver.loaded {
		panic("coretest: SetDriverVersion comes after a test has had a device; call it in TestMain")
	}
	driver.version = version
}

// Load loads the driver that [Device] would, and gives no device and checks nothing. It is for a test that counts Go's allocations,
// or a benchmark, which the search for leaks would disturb. The simulator has at least two devices for [core.OpenDevice]. They are
// not the test's own, so it must not run in parallel.
func Load(tb testing.TB) {
	tb.Helper()
	load(tb)
}

var started = time.Now()

// load loads the driver, unless it has been. It returns nil for a real one.
func load(tb testing.TB) *simdriver.Control {
	tb.Helper()
	if time.Now().Round(0).Before(started.AddDate(-1, 0, 0)) { // a bubble's clock starts in 2000
		tb.Fatal("coretest: a device cannot be used inside testing/synctest, since its work runs on threads outside the bubble; use Stall and a short real deadline")
	}
	driver.Lock()
	defer driver.Unlock()
	switch {
	case driver.loaded:
	case Simulated():
		driver.sim = loadSimulator(tb)
	default:
		// This one stays open, since making the context again for each test takes a third of a second.
		if _, err := core.OpenDevice(0); err != nil {
			tb.Fatalf("coretest: CUDAGEN_GPU=1 asks for a real GPU: %v", err)
		}
	}
	driver.loaded = true
	return driver.sim
}

func loadSimulator(tb testing.TB) *simdriver.Control {
	tb.Helper()
	path := simdriver.Build(tb)
	sim, err := simdriver.Open(path)
	if err != nil {
		tb.Fatalf("coretest: %v", err)
	}
	if driver.version != 0 && os.Getenv(simdriver.VersionEnv) == "" {
		sim.SetVersion(int(driver.version))
	}
	for _, load := range libraries {
		if err := load(path); err != nil {
			tb.Fatalf("coretest: %v; call coretest.Device before anything that uses the GPU, or set CUDAGEN_GPU=1", err)
		}
	}
	sim.SetHook(simdriver.OtherDevices, func(launch *simdriver.Launch) simdriver.Outcome { return runUnowned(sim, launch) })
	testhook.PreferPTX.Store(true)
	return sim
}
