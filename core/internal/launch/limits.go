// Package launch asks the driver about kernels: their parameters and limits, why a launch was refused, and what a graph's have.
package launch

import (
	"fmt"

	"github.com/cudagen/cudagen/generated/cuda"
)

// PassedLimit returns the figure of a refused launch that is too large, and its limit, or "". It passes over a limit that cannot be read.
// cluster is zero for none, and the context is current.
func PassedLimit(device cuda.Device, kernel cuda.Function, c cuda.LaunchConfig, cluster [3]uint32, cooperative bool) string {
	attribute := func(a cuda.DeviceAttribute) (int32, error) { return cuda.DeviceGetAttribute(a, device) }
	threads, blocks := count(c.BlockDimX, c.BlockDimY, c.BlockDimZ), count(c.GridDimX, c.GridDimY, c.GridDimZ)
	if most, err := cuda.FuncGetAttribute(cuda.FuncAttributeMaxThreadsPerBlock, kernel); err == nil && threads > float64(most) {
		return fmt.Sprintf("a block of %.0f threads, where the device, the kernel's registers and its launch bounds allow %d", threads, most)
	}
	for _, side := range []struct {
		name  string
		size  uint32
		limit cuda.DeviceAttribute
	}{
		{"Block.Y", c.BlockDimY, cuda.DeviceAttributeMaxBlockDimY}, {"Block.Z", c.BlockDimZ, cuda.DeviceAttributeMaxBlockDimZ},
		{"Grid.Y", c.GridDimY, cuda.DeviceAttributeMaxGridDimY}, {"Grid.Z", c.GridDimZ, cuda.DeviceAttributeMaxGridDimZ},
	} {
		if most, err := attribute(side.limit); err == nil && side.size > uint32(most) {
			return fmt.Sprintf("%s is %d, where the device allows %d", side.name, side.size, most)
		}
	}
	if x, y, z := cluster[0], cluster[1], cluster[2]; x > 0 {
		if c.GridDimX%x != 0 || c.GridDimY%y != 0 || c.GridDimZ%z != 0 {
			return fmt.Sprintf("the grid is no multiple of the cluster of %v", cluster)
		}
		if most, err := cuda.OccupancyMaxPotentialClusterSize(kernel, &c); err == nil && count(x, y, z) > float64(most) {
			return fmt.Sprintf("a cluster of %.0f blocks, where %d fit", count(x, y, z), most)
		}
	}
	if cooperative {
		each, err := cuda.OccupancyMaxActiveBlocksPerMultiprocessor(kernel, int32(threads), uint64(c.SharedMemBytes))
		processors, _ := attribute(cuda.DeviceAttributeMultiprocessorCount)
		if most := each * processors; err == nil && most > 0 && blocks > float64(most) {
			return fmt.Sprintf("%.0f cooperative blocks, where %d fit at once (%d on each of %d multiprocessors)", blocks, most, each, processors)
		}
	}
	return ""
}

// count returns a product, which may not fit an int.
func count(x, y, z uint32) float64 { return float64(x) * float64(y) * float64(z) }
