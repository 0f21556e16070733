// Package wire is a descriptor's bytes, which programs that were built at different times must agree on.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// DescriptorSize is the length of every marshalled descriptor.
const DescriptorSize = 128

const format = 1

var magic = [8]byte([]byte("cudagen\x00"))

// Object is what a descriptor names.
type Object uint8

// The objects that can be shared.
const (
	Pool Object = iota + 1
	Buffer
	Event
)

func (o Object) String() string {
	if o > Event {
		o = 0
	}
	return [...]string{"nothing", "a pool", "a buffer", "an event"}[o]
}

// Descriptor is what is sent.
type Descriptor struct {
	Object       Object
	Kind         uint8 // of the memory: 0 for the device's, 1 for pinned
	Device       [16]byte
	Pool         [16]byte
	Offset, Size uint64 // of a buffer in its allocation, in bytes
	Payload      [64]byte
}

// stored is marshalled as it stands, little-endian, and followed by its CRC-32.
type stored struct {
	Magic  [8]byte
	Format uint16
	Descriptor
}

// Marshal returns a descriptor's bytes.
func Marshal(d Descriptor) ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, stored{magic, format, d})
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), err
}

// Unmarshal reads what Marshal wrote, and refuses anything else.
func Unmarshal(data []byte) (Descriptor, error) {
	if len(data) != DescriptorSize {
		return Descriptor{}, fmt.Errorf("a descriptor has %d bytes, and this has %d", DescriptorSize, len(data))
	}
	var s stored
	n, err := binary.Decode(data, binary.LittleEndian, &s)
	switch {
	case err != nil || s.Magic != magic:
		return Descriptor{}, errors.New("these bytes are not a descriptor")
	case binary.LittleEndian.Uint32(data[n:]) != crc32.ChecksumIEEE(data[:n]):
		return Descriptor{}, errors.New("the descriptor was altered: its checksum is wrong")
	case s.Format != format:
		return Descriptor{}, fmt.Errorf("the descriptor has format %d, and this program reads format %d", s.Format, format)
	case s.Object == 0 || s.Object > Event || s.Kind > 1:
		return Descriptor{}, fmt.Errorf("the descriptor is of object type %d and memory kind %d, which cannot be shared", uint8(s.Object), s.Kind)
	}
	return s.Descriptor, nil
}
