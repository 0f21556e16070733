package core

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/cudagen/cudagen/core/internal/wire"
)

// Descriptor names a pool, a buffer or an event to another process on this machine. Package ipc sends one over a socket.
// Its checksum catches damage, not forgery: share memory only with a process that you trust.
type Descriptor struct{ fields descriptorFields }

// descriptorFields is marshalled as it stands, little-endian, and followed by its CRC-32.
type descriptorFields struct {
	Magic        [8]byte
	Format       uint16
	Object       sharedObject
	Kind         MemoryKind
	Device       UUID
	Pool         [16]byte
	Offset, Size uint64 // of a buffer in its allocation, in bytes
	Payload      [64]byte
}

type sharedObject uint8

const (
	sharedPool sharedObject = iota + 1
	sharedBuffer
	sharedEvent
)

func (o sharedObject) String() string {
	if o > sharedEvent {
		o = 0
	}
	return [...]string{"nothing", "a pool", "a buffer", "an event"}[o]
}

const descriptorFormat = 1

var descriptorMagic = [8]byte([]byte("cudagen\x00"))

func newDescriptor(object sharedObject, d *Device) Descriptor {
	return Descriptor{descriptorFields{Magic: descriptorMagic, Format: descriptorFormat, Object: object, Device: d.info.UUID}}
}

// Device returns the GPU that the object is on. Find its ordinal with [Devices].
func (d Descriptor) Device() UUID { return d.fields.Device }

// MarshalBinary returns the descriptor as bytes, with a format version and a checksum.
func (d Descriptor) MarshalBinary() ([]byte, error) {
	if d.fields.Object == 0 {
		return nil, errNil("descriptor")
	}
	data, err := binary.Append(nil, binary.LittleEndian, d.fields)
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), err
}

// UnmarshalBinary reads what MarshalBinary wrote. Anything else is an error that matches [ErrArgument], and leaves d as it was.
func (d *Descriptor) UnmarshalBinary(data []byte) error {
	if d == nil {
		return errNil("descriptor")
	}
	if len(data) != wire.DescriptorSize {
		return errorf(ErrArgument, "a descriptor has %d bytes, and this has %d", wire.DescriptorSize, len(data))
	}
	var f descriptorFields
	n, err := binary.Decode(data, binary.LittleEndian, &f)
	switch {
	case err != nil || f.Magic != descriptorMagic:
		return errorf(ErrArgument, "these bytes are not a descriptor")
	case binary.LittleEndian.Uint32(data[n:]) != crc32.ChecksumIEEE(data[:n]):
		return errorf(ErrArgument, "the descriptor was altered: its checksum is wrong")
	case f.Format != descriptorFormat:
		return errorf(ErrArgument, "the descriptor has format %d, and this program reads format %d", f.Format, descriptorFormat)
	case f.Object == 0 || f.Object > sharedEvent || f.Kind > PinnedMemory:
		return errorf(ErrArgument, "the descriptor is of object type %d and memory kind %d, which cannot be shared", uint8(f.Object), uint8(f.Kind))
	}
	d.fields = f
	return nil
}

// expect checks that the descriptor is of one type of object, on a device.
func (d Descriptor) expect(object sharedObject, device *Device) error {
	switch {
	case d.fields.Object != object:
		return errorf(ErrArgument, "the descriptor is of %v, not of %v", d.fields.Object, object)
	case device != nil && d.fields.Kind == DeviceMemory && d.fields.Device != device.info.UUID:
		return errorf(ErrMismatch, "the descriptor is for %v, and device %d is %v", d.fields.Device, device.info.Ordinal, device.info.UUID)
	}
	return nil
}
