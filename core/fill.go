package core

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Fill submits work that sets every element to value.
func (b Buffer[T]) Fill(s *Stream, value T) error {
	pattern := unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value))
	return s.submit(b.r, func() error { return fill(b.r.ptr, b.r.size, pattern, s.handle) })
}

// fill repeats a pattern. The driver can set runs of aligned 1, 2 or 4-byte units, and columns of them. A pattern that is one
// unit over and over takes one run, and any other takes a column for each of its units.
func fill(ptr cuda.DevicePtr, size uint64, pattern []byte, stream cuda.Stream) error {
	pitch := uint64(len(pattern))
	unit := uint64(4)
	for (uint64(ptr)|pitch)%unit != 0 {
		unit /= 2
	}
	if bytes.Equal(pattern[unit:], pattern[:pitch-unit]) {
		switch unit {
		case 4:
			return cuda.MemsetD32Async(ptr, binary.NativeEndian.Uint32(pattern), size/4, stream)
		case 2:
			return cuda.MemsetD16Async(ptr, binary.NativeEndian.Uint16(pattern), size/2, stream)
		}
		return cuda.MemsetD8Async(ptr, pattern[0], size, stream)
	}
	for offset := uint64(0); offset < pitch; offset += unit {
		var err error
		switch column, rows := ptr+cuda.DevicePtr(offset), size/pitch; unit {
		case 4:
			err = cuda.MemsetD2D32Async(column, pitch, binary.NativeEndian.Uint32(pattern[offset:]), 1, rows, stream)
		case 2:
			err = cuda.MemsetD2D16Async(column, pitch, binary.NativeEndian.Uint16(pattern[offset:]), 1, rows, stream)
		default:
			err = cuda.MemsetD2D8Async(column, pitch, pattern[offset], 1, rows, stream)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
