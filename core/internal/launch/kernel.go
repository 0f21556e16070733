package launch

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// CountSince is the version from which the driver counts a kernel's parameters.
const CountSince cuda.Version = 13020

// Parameters returns the size of each of a kernel's, or nil if they cannot be known. read is what its image says, or nil.
// From CUDA 12.4 the driver knows, but before 13.2 it says where they end just by refusing an index, which a sanitizer reports.
func Parameters(kernel cuda.Function, version cuda.Version, read []uint64) (sizes []uint64, err error) {
	count := uint64(math.MaxUint64)
	switch {
	case version >= CountSince:
		if count, err = cuda.FuncGetParamCount(kernel); err != nil {
			return nil, err
		}
	case read != nil || version < 12040:
		return read, nil
	}
	for sizes = []uint64{}; uint64(len(sizes)) < count; {
		_, size, err := cuda.FuncGetParamInfo(kernel, uint64(len(sizes)))
		if errors.Is(driver.Explain(err), cuda.ErrInvalidValue) {
			break
		} else if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

// goNames has the name of each kernel in Go by its symbol, which is unique in a program.
var goNames sync.Map

// NameGoKernel tells [SourceName] of a kernel that is written in Go.
func NameGoKernel(symbol, name string) { goNames.Store(symbol, name) }

// SourceName returns a kernel's symbol as its source has it, and any other text as it is.
func SourceName(symbol string) string {
	if name, ok := goNames.Load(symbol); ok {
		return name.(string)
	}
	return demangle.Filter(symbol, demangle.NoParams)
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
