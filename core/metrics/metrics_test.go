package metrics

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/nvml"
	"github.com/cudagen/cudagen/internal/simdriver"
)

func simulator(t *testing.T) *simdriver.Control {
	t.Helper()
	if !coretest.Simulated() {
		t.Skip("this needs the simulator")
	}
	sim, err := simdriver.Open(simdriver.Build(t))
	require.NoError(t, err)
	return sim
}

func read(t *testing.T, d *core.Device) Sample {
	t.Helper()
	sample, err := Read(d)
	require.NoError(t, err)
	return sample
}

var simulated = Sample{Utilization: 0.5, MemoryUtilization: 0.25, MemoryTotal: 8 << 30, Temperature: 40, Power: 120.5, PowerLimit: 700}

func TestEachDeviceHasItsOwnSample(t *testing.T) {
	simulator(t)
	for i := range uint64(8) {
		t.Run("", func(t *testing.T) {
			d, want := coretest.Device(t), simulated
			want.MemoryUsed, want.MemoryTotal = 100+i, 1000+i
			coretest.LimitMemory(t, d, want.MemoryTotal)
			b, err := core.Alloc[byte](d.PlainResource(core.DeviceMemory), d.DefaultStream(), int(want.MemoryUsed))
			require.NoError(t, err)
			defer b.Close()
			t.Parallel()
			assert.Equal(t, want, read(t, d))
		})
	}
}

func TestWhatAGPUDoesNotReportIsNamed(t *testing.T) {
	sim, d := simulator(t), coretest.Device(t)
	for _, code := range []nvml.Result{nvml.ErrNotSupported, nvml.ErrNoPermission} {
		sim.Fail(simdriver.Fault{Nth: 1, Symbol: "nvmlDeviceGetPowerUsage", Code: int(code)})
		want := simulated
		want.Power, want.Unsupported = 0, []string{"Power"}
		assert.Equal(t, want, read(t, d))
	}
}

func TestAFailureIsReportedAndNotKept(t *testing.T) {
	sim, d := simulator(t), coretest.Device(t)
	for _, symbol := range []string{"nvmlInit_v2", "nvmlDeviceGetHandleByUUID", "nvmlDeviceGetMemoryInfo_v2", "nvmlDeviceGetEnforcedPowerLimit"} {
		known.gpus = nil
		sim.Fail(simdriver.Fault{Nth: 1, Symbol: symbol, Code: int(nvml.ErrGPUIsLost)})
		_, err := Read(d)
		require.ErrorIs(t, err, nvml.ErrGPUIsLost, symbol)
		require.ErrorContains(t, err, d.Info().UUID.String())
		assert.Equal(t, simulated, read(t, d))
	}
	for _, d := range []*core.Device{nil, {}} {
		_, err := Read(d)
		assert.ErrorIs(t, err, core.ErrArgument)
	}
}

func TestAMIGInstanceHasTheReadingsOfItsGPU(t *testing.T) {
	sim, d := simulator(t), coretest.Device(t)
	known.gpus = nil
	sim.Fail(simdriver.Fault{Nth: 1, Symbol: "nvmlDeviceGetHandleByUUID", Code: int(nvml.ErrNotFound)})
	assert.Equal(t, simulated, read(t, d))
}

// The readings change from moment to moment, so each has to agree in one of several tries. No other process may be busy on the GPU.
func TestAGPUIsWhatNvidiaSMIShows(t *testing.T) {
	if coretest.Simulated() {
		t.Skip("this needs a GPU")
	}
	d := coretest.Device(t)
	const query = "--query-gpu=uuid,pci.bus_id,utilization.gpu,utilization.memory,memory.used,memory.total,temperature.gpu,power.draw,enforced.power.limit"
	differing := map[int]float64{0: 2, 1: 2, 2: 1, 3: 1, 4: 1, 5: 3, 6: 0} // the tolerance of each reading
	var uuid, address string
	for try := 0; try < 10 && len(differing) > 0; try++ {
		out, err := exec.Command("nvidia-smi", "--format=csv,noheader,nounits", "--id="+d.Info().UUID.String(), query).Output()
		require.NoError(t, err)
		s, shown := read(t, d), [7]float64{}
		_, err = fmt.Sscan(strings.ReplaceAll(string(out), ",", ""), &uuid, &address, &shown[0], &shown[1], &shown[2], &shown[3], &shown[4], &shown[5], &shown[6])
		require.NoError(t, err, "%s", out)
		ours := []float64{100 * s.Utilization, 100 * s.MemoryUtilization, float64(s.MemoryUsed >> 20), float64(s.MemoryTotal >> 20), s.Temperature, s.Power, s.PowerLimit}
		t.Log(uuid, address, shown, ours, s.Unsupported)
		for i, tolerance := range differing {
			if max(ours[i]-shown[i], shown[i]-ours[i]) <= tolerance {
				delete(differing, i)
			}
		}
	}
	assert.Empty(t, differing)

	parsed, err := core.ParseUUID(uuid)
	require.NoError(t, err)
	byUUID, err := core.OpenDeviceByUUID(parsed)
	require.NoError(t, err)
	defer byUUID.Close()
	byPCI, err := core.OpenDeviceByPCI(address)
	require.NoError(t, err)
	defer byPCI.Close()
	assert.Equal(t, []core.DeviceInfo{d.Info(), d.Info()}, []core.DeviceInfo{byUUID.Info(), byPCI.Info()})
}
