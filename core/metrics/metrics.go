// Package metrics reads a GPU's utilisation, memory, temperature and power through NVML, which is part of NVIDIA's driver.
// A program that does not import it neither links nor loads NVML.
package metrics

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/nvml"
)

// Sample is the state of a whole GPU, with what other processes do on it. For a MIG instance the memory is the instance's.
type Sample struct {
	// Utilization is the share of time, from 0 to 1, in which any kernel ran, and MemoryUtilization that in which memory was read
	// or written. Both cover the driver's latest period, which lasts up to a second.
	Utilization, MemoryUtilization float64
	MemoryUsed, MemoryTotal        uint64  // in bytes, as nvidia-smi shows them
	Temperature                    float64 // in degrees Celsius
	Power, PowerLimit              float64 // in watts
	// Unsupported names the fields that this GPU does not report to this process, which are 0.
	Unsupported []string
}

// Read samples the GPU of a device, from any goroutine. It does not wait for the GPU's work.
// Without NVML the error matches [nvml.ErrNoLibrary].
func Read(d *core.Device) (Sample, error) {
	if d.Info() == (core.DeviceInfo{}) {
		return Sample{}, fmt.Errorf("metrics: %w: the device is nil or was never opened", core.ErrArgument)
	}
	uuid := d.Info().UUID
	gpu, err := find(uuid)
	if err != nil {
		return Sample{}, fmt.Errorf("metrics: finding %v: %w", uuid, err)
	}
	var s Sample
	var failed error
	note := func(err error, fields ...string) {
		if errors.Is(err, nvml.ErrNotSupported) || errors.Is(err, nvml.ErrNoPermission) {
			s.Unsupported = append(s.Unsupported, fields...)
		} else if failed == nil {
			failed = err
		}
	}
	busy, err := nvml.DeviceGetUtilizationRates(gpu.whole)
	note(err, "Utilization", "MemoryUtilization")
	memory := nvml.NewMemoryV2() // the first revision counts the driver's own reserve as used
	note(nvml.DeviceGetMemoryInfoV2(gpu.part, memory), "MemoryUsed", "MemoryTotal")
	degrees, err := nvml.DeviceGetTemperature(gpu.whole, nvml.TemperatureGPU) //nolint:staticcheck // its successor needs CUDA 12.8
	note(err, "Temperature")
	milliwatts, err := nvml.DeviceGetPowerUsage(gpu.whole)
	note(err, "Power")
	limit, err := nvml.DeviceGetEnforcedPowerLimit(gpu.whole)
	note(err, "PowerLimit")
	if failed != nil {
		return Sample{}, fmt.Errorf("metrics: reading %v: %w", uuid, failed)
	}
	s.Utilization, s.MemoryUtilization = float64(busy.GPU)/100, float64(busy.Memory)/100
	s.MemoryUsed, s.MemoryTotal = memory.Used, memory.Total
	s.Temperature, s.Power, s.PowerLimit = float64(degrees), float64(milliwatts)/1000, float64(limit)/1000
	return s, nil
}

// handles are NVML's for a device, and differ if it is a MIG instance.
type handles struct{ part, whole nvml.Device }

// NVML counts its users, and this package stays one for good: starting it again for each sample would be slow.
var known struct {
	sync.Mutex                       // guards gpus
	gpus       map[core.UUID]handles // nil until NVML has started
}

// find goes by UUID, since NVML numbers the GPUs in another order and ignores CUDA_VISIBLE_DEVICES.
func find(uuid core.UUID) (gpu handles, err error) {
	known.Lock()
	defer known.Unlock()
	if known.gpus == nil {
		if err := nvml.Init(); err != nil {
			return gpu, err
		}
		known.gpus = map[core.UUID]handles{}
	}
	if gpu, ok := known.gpus[uuid]; ok {
		return gpu, nil
	}
	gpu.part, err = nvml.DeviceGetHandleByUUID(uuid.String())
	gpu.whole = gpu.part
	if errors.Is(err, nvml.ErrNotFound) { // the driver does not say whether a UUID is that of a part of a GPU
		if gpu.part, err = nvml.DeviceGetHandleByUUID(strings.Replace(uuid.String(), "GPU-", "MIG-", 1)); err == nil {
			gpu.whole, err = nvml.DeviceGetDeviceHandleFromMIGDeviceHandle(gpu.part)
		}
	}
	if err == nil {
		known.gpus[uuid] = gpu
	}
	return gpu, err
}
