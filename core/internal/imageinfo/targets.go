package imageinfo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Targets returns the architectures to try, among those that a compiler of a release has. Machine code loads soonest, and a driver takes that of a newer compiler of
// its major release. PTX serves a device that the compiler does not know, unless the compiler is newer than the driver.
func Targets(known []int, release cuda.Version, device int, driver cuda.Version) (archs []string, err error) {
	supported := slices.DeleteFunc(known, func(arch int) bool { return arch > device })
	if slices.Contains(supported, device) && release/1000 <= driver/1000 {
		archs = append(archs, fmt.Sprint("sm_", device))
	}
	if len(supported) > 0 && release <= driver {
		archs = append(archs, fmt.Sprint("compute_", slices.Max(supported)))
	}
	if archs != nil {
		return archs, nil
	}
	suitable := driver / 1000
	if len(supported) == 0 { // each major release drops the oldest devices
		suitable = min(suitable, release/1000-1)
	}
	return nil, misuse.Errorf(errors.ErrUnsupported, "NVRTC %v cannot compile for compute capability %d.%d on a CUDA %v driver; give NVRTC %d to nvrtc.Load, or load PTX with LoadModule",
		release, device/10, device%10, driver, suitable)
}
