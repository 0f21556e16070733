package checks

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/nvml"
)

func managed(t *testing.T) nvml.Device {
	coretest.Load(t)
	require.NoError(t, nvml.Init())
	t.Cleanup(func() { assert.NoError(t, nvml.Shutdown()) })
	return must(nvml.DeviceGetHandleByUUID(must(core.Devices())[0].UUID.String()))
}

func TestAZeroStampIsFilledIn(t *testing.T) {
	device, memory := managed(t), &nvml.MemoryV2{}
	require.NoError(t, nvml.DeviceGetMemoryInfoV2(device, memory))
	assert.Positive(t, memory.Total)
	assert.Equal(t, nvml.NewMemoryV2().Version, memory.Version)
	require.Error(t, nvml.DeviceGetMemoryInfoV2(device, &nvml.MemoryV2{Version: 7}), "a stamp that was given is kept")
}

func TestOnlyAVersionIsStamped(t *testing.T) {
	assert.Zero(t, *nvml.NewC2cModeInfoV1())
	assert.Zero(t, *nvml.NewWorkloadPowerProfileUpdateProfilesV1())
	assert.Equal(t, []uint32{1, 1, 1}, []uint32{nvml.NewGPMMetrics().Version, nvml.NewGPMMetricsNVML12_9().Version, nvml.NewGPMMetricsNVML13_2().Version})
}

func TestACountIsHowManyThereAre(t *testing.T) {
	device := managed(t)
	for name, list := range map[string]func(room int) (int, error){
		"GPUs near a CPU": func(room int) (int, error) { return nvml.SystemGetTopologyGPUSet(0, make([]nvml.Device, room)) },
		"GPUs near a GPU": func(room int) (int, error) {
			return nvml.DeviceGetTopologyNearestGPUs(device, nvml.TopologySystem, make([]nvml.Device, room))
		},
		"samples": func(room int) (int, error) {
			_, n, err := nvml.DeviceGetSamples(device, nvml.TotalPowerSamples, 0, make([]nvml.Sample, room))
			return n, err
		},
		"clocks": func(room int) (int, error) { return nvml.DeviceGetSupportedMemoryClocks(device, make([]uint32, room)) },
	} {
		t.Run(name, func(t *testing.T) {
			needed, err := list(0)
			if !errors.Is(err, nvml.ErrInsufficientSize) && err != nil && !coretest.Simulated() {
				t.Skip(err)
			}
			t.Log("it needs", needed)
			n, err := list(2000)
			require.NoError(t, err)
			assert.LessOrEqual(t, n, needed)
			assert.Equal(t, needed > 0, n > 0)
			if needed > 1 {
				n, err = list(1)
				require.ErrorIs(t, err, nvml.ErrInsufficientSize)
				assert.Equal(t, needed, n)
				assert.NoError(t, errOf(list(needed)))
			}
		})
	}
}

func errOf(_ int, err error) error { return err }

// Drivers up to 535.86.05 write 32 bytes for each process, and those after them 24.
func TestProcessesAreReadOnEveryDriver(t *testing.T) {
	const driverEnv = "CUDAGEN_SIM_DRIVER"
	if !coretest.Simulated() {
		t.Skip("this needs the simulated NVML")
	}
	if os.Getenv(driverEnv) == "" {
		coretest.Load(t)
		for _, driver := range []string{"535.43.02", "535.86.05", "535.104.05", "580.65.06"} {
			cmd := exec.Command(must(os.Executable()), "-test.run", "^"+t.Name()+"$", "-test.v")
			cmd.Env = append(os.Environ(), driverEnv+"="+driver)
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s: %s", driver, out)
			assert.Contains(t, string(out), "--- PASS")
		}
		return
	}
	device := managed(t)
	process := func(pid uint32) nvml.ProcessInfo {
		return nvml.ProcessInfo{PID: pid, UsedGPUMemory: 7, GPUInstanceID: 1<<32 - 1, ComputeInstanceID: 1<<32 - 1}
	}
	for _, list := range []func(nvml.Device, []nvml.ProcessInfo) (int, error){
		nvml.DeviceGetComputeRunningProcesses, nvml.DeviceGetGraphicsRunningProcesses, nvml.DeviceGetMPSComputeRunningProcesses,
	} {
		for room := range 6 {
			all := make([]nvml.ProcessInfo, 8)
			n, err := list(device, all[:room])
			assert.Equal(t, 3, n)
			assert.Equal(t, make([]nvml.ProcessInfo, 8-room), all[room:], "nothing is written past the slice")
			if room < 3 {
				require.ErrorIs(t, err, nvml.ErrInsufficientSize)
				continue
			}
			require.NoError(t, err)
			assert.Equal(t, []nvml.ProcessInfo{process(100), process(101), process(102)}, all[:n])
		}
	}
}
