package core

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/generated/cuda"
)

type launchError struct {
	kernel string
	config LaunchConfig
	limit  string // the one that was passed, if that is known
	cause  error
}

func (e *launchError) Unwrap() error { return e.cause }

func (e *launchError) Error() string {
	if e.limit != "" {
		return fmt.Sprintf("core: launching %s with %+v: %s: %v", e.kernel, e.config, e.limit, e.cause)
	}
	return fmt.Sprintf("core: launching %s with %+v: %v", e.kernel, e.config, e.cause)
}

// failure explains a launch that the driver has refused. No submit lock is held.
func (k *Kernel) failure(config *LaunchConfig, err error) error {
	e := &launchError{kernel: k.name, config: *config, cause: err}
	for _, code := range []error{cuda.ErrInvalidValue, cuda.ErrLaunchOutOfResources, cuda.ErrCooperativeLaunchTooLarge, cuda.ErrInvalidClusterSize} {
		if errors.Is(err, code) {
			_ = k.query(0, func() error { // without the figures, the driver's error stands alone
				e.limit = k.passedLimit(&e.config)
				return nil
			})
		}
	}
	return e
}

// passedLimit returns the figure that is too large, and its limit. It passes over a limit that cannot be read.
func (k *Kernel) passedLimit(c *LaunchConfig) string {
	d := k.module.device
	if most, err := cuda.FuncGetAttribute(cuda.FuncAttributeMaxThreadsPerBlock, k.handle); err == nil && c.Block.count() > float64(most) {
		return fmt.Sprintf("a block of %.0f threads, where the device, the kernel's registers and its launch bounds allow %d", c.Block.count(), most)
	}
	for _, side := range []struct {
		name  string
		size  int
		limit cuda.DeviceAttribute
	}{
		{"Block.Y", c.Block.Y, cuda.DeviceAttributeMaxBlockDimY}, {"Block.Z", c.Block.Z, cuda.DeviceAttributeMaxBlockDimZ},
		{"Grid.Y", c.Grid.Y, cuda.DeviceAttributeMaxGridDimY}, {"Grid.Z", c.Grid.Z, cuda.DeviceAttributeMaxGridDimZ},
	} {
		if most, err := d.attribute(side.limit); err == nil && side.size > most {
			return fmt.Sprintf("%s is %d, where the device allows %d", side.name, side.size, most)
		}
	}
	config := c.forDriver()
	if cluster := k.options.Cluster; cluster.X > 0 {
		if x, y, z := cluster.sizes(); config.GridDimX%x != 0 || config.GridDimY%y != 0 || config.GridDimZ%z != 0 {
			return fmt.Sprintf("the grid is no multiple of the cluster of %v", cluster)
		}
		if most, err := cuda.OccupancyMaxPotentialClusterSize(k.handle, &config); err == nil && cluster.count() > float64(most) {
			return fmt.Sprintf("a cluster of %.0f blocks, where %d fit", cluster.count(), most)
		}
	}
	if k.options.Cooperative {
		each, err := cuda.OccupancyMaxActiveBlocksPerMultiprocessor(k.handle, int32(c.Block.count()), uint64(c.SharedMemory))
		processors, _ := d.attribute(cuda.DeviceAttributeMultiprocessorCount)
		if most := int(each) * processors; err == nil && most > 0 && c.Grid.count() > float64(most) {
			return fmt.Sprintf("%.0f cooperative blocks, where %d fit at once (%d on each of %d multiprocessors)", c.Grid.count(), most, each, processors)
		}
	}
	return ""
}
