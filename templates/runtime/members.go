package bindings

import "unsafe"

// member returns the member of a union, or of a packed struct, at an offset.
func member[T, Record any](r *Record, offset uintptr) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(r), offset))
}

// bitField is width bits, starting shift bits into size bytes at offset.
type bitField struct{ offset, size, shift, width uintptr }

func (f bitField) bytes(record unsafe.Pointer) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(record, f.offset)), f.size)
}

// unit returns the bytes that hold the field, padded with zeros.
func (f bitField) unit(record unsafe.Pointer) (w word) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&w)), 8), f.bytes(record))
	return w
}

func (f bitField) unsigned(record unsafe.Pointer) uint64 {
	return uint64(f.unit(record)) << (64 - f.shift - f.width) >> (64 - f.width)
}

func (f bitField) signed(record unsafe.Pointer) int64 {
	return int64(f.unsigned(record)<<(64-f.width)) >> (64 - f.width)
}

func (f bitField) set(record unsafe.Pointer, value word) {
	mask := ^word(0) >> (64 - f.width) << f.shift
	unit := f.unit(record)&^mask | value<<f.shift&mask
	copy(f.bytes(record), unsafe.Slice((*byte)(unsafe.Pointer(&unit)), 8))
}

// aligned returns a zero T at a multiple of align, which may be more than Go gives any type.
// The collector does not look for pointers in it.
func aligned[T any](align uintptr) *T {
	var zero T
	memory := make([]byte, unsafe.Sizeof(zero)+align)
	start := pointer(unsafe.Pointer(&memory[0]))
	return (*T)(unsafe.Pointer(&memory[-uintptr(start)%align]))
}
