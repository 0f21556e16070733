package launch

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Parameters returns the size of each of a kernel's. The driver says where they end by refusing the next index.
func Parameters(kernel cuda.Function) (sizes []uint64, err error) {
	for {
		_, size, err := cuda.FuncGetParamInfo(kernel, uint64(len(sizes)))
		if errors.Is(driver.Explain(err), cuda.ErrInvalidValue) {
			return sizes, nil
		} else if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
}

// AllowShared sets a kernel's limit on dynamic shared memory. The context is current.
func AllowShared(device cuda.Device, kernel cuda.Function, name string, bytes int) error {
	limit, err := cuda.DeviceGetAttribute(cuda.DeviceAttributeMaxSharedMemoryPerBlockOptin, device)
	if err != nil {
		return err
	}
	static, err := cuda.FuncGetAttribute(cuda.FuncAttributeSharedSizeBytes, kernel)
	if err != nil {
		return err
	}
	if bytes < 0 || bytes > int(limit-static) {
		return fmt.Errorf("%w: %w", misuse.Errorf(misuse.ErrRange, "%d bytes of shared memory, where a block can have %d, of which %s takes %d itself",
			bytes, limit, name, static), cuda.ErrInvalidValue)
	}
	return cuda.FuncSetAttribute(kernel, cuda.FuncAttributeMaxDynamicSharedSizeBytes, int32(bytes))
}
