package core

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cudagen/cudagen/core/internal/driver"
)

// OpenDeviceByUUID opens the GPU with a UUID. If the process cannot see it, the error matches [ErrRange] and lists those that it can.
func OpenDeviceByUUID(uuid UUID) (*Device, error) {
	devices, err := Devices()
	if err != nil {
		return nil, err
	}
	for _, info := range devices {
		if info.UUID == uuid {
			return OpenDevice(info.Ordinal)
		}
	}
	return nil, errUnseen(uuid.String(), devices)
}

// OpenDeviceByPCI opens the GPU at a PCI address, as nvidia-smi (00000000:18:00.0), sysfs (0000:18:00.0) or lspci (18:00.0) writes it.
// If the process cannot see one there, the error matches [ErrRange] and lists those that it can.
func OpenDeviceByPCI(address string) (*Device, error) {
	want, ok := driver.ParsePCI(address)
	if !ok {
		return nil, errorf(ErrArgument, "%.80q is not a PCI address, which looks like 0000:18:00.0", address)
	}
	devices, err := Devices()
	if err != nil {
		return nil, err
	}
	for _, info := range devices {
		have, err := driver.PCIAddress(info.Ordinal)
		if err != nil {
			return nil, err
		}
		if have == want {
			return OpenDevice(info.Ordinal)
		}
	}
	return nil, errUnseen("GPU at "+want, devices)
}

func errUnseen(what string, devices []DeviceInfo) error {
	seen := make([]string, len(devices))
	for i, info := range devices {
		address, err := driver.PCIAddress(info.Ordinal)
		if err != nil {
			return err
		}
		seen[i] = fmt.Sprintf("%v at %s", info.UUID, address)
	}
	return errorf(ErrRange, "this process sees no %s, which CUDA_VISIBLE_DEVICES or a container may hide; it sees %s", what, cmp.Or(strings.Join(seen, ", "), "none"))
}
