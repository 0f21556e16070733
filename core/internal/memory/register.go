package memory

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// A pinner that is collected while it pins ends the program, so one is kept here for as long as the driver has its memory.
var registered sync.Map // of *runtime.Pinner

// Register pins memory that exists already, and returns its address on the device.
func Register(c *driver.Context, start unsafe.Pointer, size uint64) (ptr cuda.DevicePtr, unregister func() error, err error) {
	pinner := new(runtime.Pinner)
	pinner.Pin(start)
	if err := c.Call(driver.Aside, func() error {
		return cuda.MemHostRegister(start, size, cuda.MemHostRegisterPortable|cuda.MemHostRegisterDeviceMap)
	}); err != nil {
		pinner.Unpin()
		return 0, nil, err
	}
	registered.Store(pinner, nil)
	unregister = func() error {
		return c.Call(driver.Release, func() error {
			err := cuda.MemHostUnregister(start)
			if err == nil {
				pinner.Unpin()
				registered.Delete(pinner)
			}
			return err
		})
	}
	if ptr, err = driver.Get(c, func() (cuda.DevicePtr, error) { return cuda.MemHostGetDevicePointer(start, 0) }); err != nil {
		return 0, nil, errors.Join(err, unregister())
	}
	return ptr, unregister, nil
}
