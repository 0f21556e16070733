package copying

import (
	"encoding/binary"

	"github.com/cudagen/cudagen/generated/cuda"
)

// SetRun sets a range to a unit of 1, 2 or 4 bytes, over and over.
func SetRun(ptr cuda.DevicePtr, size uint64, unit []byte, stream cuda.Stream) error {
	switch len(unit) {
	case 4:
		return cuda.MemsetD32Async(ptr, binary.NativeEndian.Uint32(unit), size/4, stream)
	case 2:
		return cuda.MemsetD16Async(ptr, binary.NativeEndian.Uint16(unit), size/2, stream)
	}
	return cuda.MemsetD8Async(ptr, unit[0], size, stream)
}

// SetColumns sets a range to a value, with a column for each of its units.
func SetColumns(ptr cuda.DevicePtr, size uint64, value []byte, unit uint64, stream cuda.Stream) (err error) {
	pitch := uint64(len(value))
	for offset := uint64(0); offset < min(pitch, size) && err == nil; offset += unit {
		switch column, rows := ptr+cuda.DevicePtr(offset), size/pitch; unit {
		case 4:
			err = cuda.MemsetD2D32Async(column, pitch, binary.NativeEndian.Uint32(value[offset:]), 1, rows, stream)
		case 2:
			err = cuda.MemsetD2D16Async(column, pitch, binary.NativeEndian.Uint16(value[offset:]), 1, rows, stream)
		default:
			err = cuda.MemsetD2D8Async(column, pitch, value[offset], 1, rows, stream)
		}
	}
	return err
}

// Repeat copies the start of a range over the rest. The copies double in length until they fill a good part of the device's cache,
// and then each reads what the last has left there.
func Repeat(ptr cuda.DevicePtr, size, have uint64, stream cuda.Stream) error {
	const cached, maxCopies = 16 << 20, 256 // a stream's queue takes about a thousand
	longest := (max(cached, size/maxCopies) + have - 1) / have * have
	for step := have; have < size; {
		to := ptr + cuda.DevicePtr(have)
		if err := cuda.MemcpyAsync(to, to-cuda.DevicePtr(step), min(step, size-have), stream); err != nil {
			return err
		}
		have += step
		step = min(have, longest)
	}
	return nil
}
