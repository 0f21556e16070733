package bindings

import (
	"reflect"
	"unsafe"
)

// Scalar is one value that the library reads or writes, on the host or on the device. [OnHost] and [OnDevice] make one.
// The library goes by a setting of its own, such as the handle's pointer mode, so a call refuses a scalar in the other place.
type Scalar[T any] struct {
	host   *T
	device word
}

// OnHost returns the scalar in *p. It is copied for the call, and back if the library may write it, so p does not escape.
func OnHost[T any](p *T) Scalar[T] { return Scalar[T]{host: p} }

// UntypedScalar is a [Scalar] whose type the library learns from other arguments. A call refuses one of another type.
type UntypedScalar struct {
	typ    scalarType
	host   []byte
	device word
}

// Untyped returns s for a parameter that C declares as void *. T must hold no pointers, and have at most 48 bytes.
func (s Scalar[T]) Untyped() UntypedScalar {
	typ := scalarTypeFor(reflect.TypeFor[T]())
	if s.host == nil {
		return UntypedScalar{typ: typ, device: s.device}
	}
	return UntypedScalar{typ: typ, host: unsafe.Slice((*byte)(unsafe.Pointer(s.host)), unsafe.Sizeof(*s.host))}
}

func (s Scalar[T]) isZero() bool { return s.host == nil && s.device == 0 }

// ref returns the bit that marks the argument at a position as pointing into the frame, if it does.
func (s Scalar[T]) ref(position int) uint64 { return uint64(truth(s.host != nil)) << position }

func (s Scalar[T]) in(slot *T, offset uintptr) word {
	if s.host == nil {
		return s.device
	}
	return in(slot, s.host, offset)
}

func (s Scalar[T]) back(slot *T) { back(s.host, slot) }

// untypedSlot is the place of an UntypedScalar in the frame. What the value leaves of it is zero.
type untypedSlot = [6]uint64

func (s UntypedScalar) isZero() bool { return len(s.host) == 0 && s.device == 0 }

func (s UntypedScalar) isTooLarge() bool { return len(s.host) > int(unsafe.Sizeof(untypedSlot{})) }

func (s UntypedScalar) ref(position int) uint64 { return uint64(truth(len(s.host) > 0)) << position }

func (s UntypedScalar) in(slot *untypedSlot, offset uintptr) word {
	if len(s.host) == 0 {
		return s.device
	}
	copy(slotBytes(slot), s.host)
	return at(offset)
}

func (s UntypedScalar) back(slot *untypedSlot) { copy(s.host, slotBytes(slot)) }

func slotBytes(slot *untypedSlot) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(slot)), unsafe.Sizeof(*slot))
}
