package driver

import (
	"fmt"
	"strings"

	"github.com/cudagen/cudagen/generated/cuda"
)

// ParsePCI returns an address as sysfs writes it.
func ParsePCI(address string) (string, bool) {
	if address = strings.TrimSpace(address); strings.Count(address, ":") == 1 {
		address = "0:" + address
	}
	var domain, bus, device, function uint32
	_, err := fmt.Sscanf(address+"\n", "%x:%x:%x.%x\n", &domain, &bus, &device, &function)
	return fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, device, function), err == nil && !strings.ContainsAny(address, " \t\r\n")
}

// PCIAddress returns a GPU's, in that form.
func PCIAddress(ordinal int) (string, error) {
	handle, err := cuda.DeviceGet(int32(ordinal))
	if err != nil {
		return "", err
	}
	address, err := cuda.DeviceGetPCIBusID(handle)
	address, _ = ParsePCI(address)
	return address, err
}
