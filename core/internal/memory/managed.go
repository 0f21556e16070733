package memory

import (
	"encoding/binary"
	"slices"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Managed steers managed memory with the calls that a driver has.
type Managed struct{ Version cuda.Version }

// NUMASince is the version from which a location can be a NUMA node. Before it, none may be given.
const NUMASince cuda.Version = 12020

// Advice is core.Advice.
type Advice struct {
	ReadMostly        bool
	PreferredLocation cuda.MemLocation
	AccessedBy        []cuda.MemLocation
	LastPrefetch      cuda.MemLocation
}

// AllConcurrent reports whether every device has concurrent managed access, which managed pools and the calls for batches demand.
func AllConcurrent() (bool, error) {
	count, err := cuda.DeviceGetCount()
	if err != nil {
		return false, err
	}
	for ordinal := range count {
		device, err := cuda.DeviceGet(ordinal)
		if err != nil {
			return false, err
		}
		if concurrent, err := cuda.DeviceGetAttribute(cuda.DeviceAttributeConcurrentManagedAccess, device); err != nil || concurrent == 0 {
			return false, err
		}
	}
	return true, nil
}

// oldLocation returns a location as older drivers take it.
func oldLocation(location cuda.MemLocation) cuda.Device {
	if location.Type == cuda.MemLocationTypeDevice {
		return cuda.Device(location.ID)
	}
	return cuda.DeviceCPU
}

// Advise gives advice for a range. The context is current.
func (m Managed) Advise(ptr cuda.DevicePtr, size uint64, advice cuda.MemAdvice, location cuda.MemLocation) error {
	if m.Version >= NUMASince {
		return cuda.MemAdviseV2(ptr, size, advice, location)
	}
	return cuda.MemAdvise(ptr, size, advice, oldLocation(location)) //nolint:staticcheck // older drivers have no other
}

// Prefetch submits a move of ranges. The context is current.
func (m Managed) Prefetch(ptrs []cuda.DevicePtr, sizes []uint64, to cuda.MemLocation, stream cuda.Stream) (err error) {
	if len(ptrs) > 1 && m.Version >= 13000 && stream != cuda.StreamLegacy {
		if batches, err := AllConcurrent(); err != nil {
			return err
		} else if batches {
			return cuda.MemPrefetchBatchAsync(ptrs, sizes, []cuda.MemLocation{to}, []uint64{0}, 0, stream)
		}
	}
	for i := 0; i < len(ptrs) && err == nil; i++ {
		if m.Version >= NUMASince {
			err = cuda.MemPrefetchAsyncV2(ptrs[i], sizes[i], to, 0, stream)
		} else {
			err = cuda.MemPrefetchAsync(ptrs[i], sizes[i], oldLocation(to), stream) //nolint:staticcheck // older drivers have no other
		}
	}
	return err
}

// Advice reads back the advice for a range. The context is current.
func (m Managed) Advice(ptr cuda.DevicePtr, size uint64) (advice Advice, err error) {
	read := func(attribute cuda.MemRangeAttribute, n int) []int32 {
		data, values := make([]byte, 4*n), make([]int32, n)
		if err == nil {
			err = cuda.MemRangeGetAttribute(data, attribute, ptr, size)
		}
		_, _ = binary.Decode(data, binary.NativeEndian, values) // the sizes match
		return values
	}
	fromDevice := func(device int32) (location cuda.MemLocation) {
		if cuda.Device(device) == cuda.DeviceCPU {
			return cuda.MemLocation{Type: cuda.MemLocationTypeHost}
		} else if device >= 0 {
			return cuda.MemLocation{Type: cuda.MemLocationTypeDevice, ID: device}
		}
		return location
	}
	location := func(device, kind, id cuda.MemRangeAttribute) cuda.MemLocation {
		if m.Version >= NUMASince && cuda.MemLocationType(read(kind, 1)[0]) == cuda.MemLocationTypeHostNUMA {
			return cuda.MemLocation{Type: cuda.MemLocationTypeHostNUMA, ID: read(id, 1)[0]}
		}
		return fromDevice(read(device, 1)[0])
	}

	count, err := cuda.DeviceGetCount()
	advice.ReadMostly = read(cuda.MemRangeAttributeReadMostly, 1)[0] != 0
	advice.PreferredLocation = location(cuda.MemRangeAttributePreferredLocation, cuda.MemRangeAttributePreferredLocationType, cuda.MemRangeAttributePreferredLocationID)
	advice.LastPrefetch = location(cuda.MemRangeAttributeLastPrefetchLocation, cuda.MemRangeAttributeLastPrefetchLocationType, cuda.MemRangeAttributeLastPrefetchLocationID)
	for _, device := range slices.Sorted(slices.Values(read(cuda.MemRangeAttributeAccessedBy, int(count)+1))) {
		if cuda.Device(device) != cuda.DeviceInvalid {
			advice.AccessedBy = append(advice.AccessedBy, fromDevice(device))
		}
	}
	if err != nil {
		return Advice{}, err
	}
	return advice, nil
}
