package core

import (
	"github.com/cudagen/cudagen/core/internal/wire"
)

// Descriptor names a pool, a buffer or an event to another process on this machine. Package ipc sends one over a socket.
// Its checksum catches damage, not forgery: share memory only with a process that you trust.
type Descriptor struct{ fields wire.Descriptor }

func newDescriptor(object wire.Object, d *Device) Descriptor {
	return Descriptor{wire.Descriptor{Object: object, Device: d.info.UUID}}
}

// Device returns the GPU that the object is on. Find its ordinal with [Devices].
func (d Descriptor) Device() UUID { return d.fields.Device }

// MarshalBinary returns the descriptor as bytes, with a format version and a checksum.
func (d Descriptor) MarshalBinary() ([]byte, error) {
	if d.fields.Object == 0 {
		return nil, errNil("descriptor")
	}
	return wire.Marshal(d.fields)
}

// UnmarshalBinary reads what MarshalBinary wrote. Anything else is an error that matches [ErrArgument], and leaves d as it was.
func (d *Descriptor) UnmarshalBinary(data []byte) error {
	if d == nil {
		return errNil("descriptor")
	}
	f, err := wire.Unmarshal(data)
	if err != nil {
		return errorf(ErrArgument, "%v", err)
	}
	d.fields = f
	return nil
}

// expect checks that the descriptor is of one type of object, on a device.
func (d Descriptor) expect(object wire.Object, device *Device) error {
	switch {
	case d.fields.Object != object:
		return errorf(ErrArgument, "the descriptor is of %v, not of %v", d.fields.Object, object)
	case device != nil && MemoryKind(d.fields.Kind) == DeviceMemory && d.fields.Device != device.info.UUID:
		return errorf(ErrMismatch, "the descriptor is for %v, and device %d is %v", d.Device(), device.info.Ordinal, device.info.UUID)
	}
	return nil
}
