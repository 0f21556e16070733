package bindings

import (
	"bytes"
	"slices"
	"strings"
	"unsafe"

	"github.com/cudagen/cudagen/templates/ffi"
)

// FuncPtr is the address of a C function.
type FuncPtr uintptr

type word = ffi.Word

func at(offset uintptr) word { return ffi.At(offset) }

var escape struct {
	never bool
	to    unsafe.Pointer
}

// pointer returns p as an argument, and makes the compiler put what it points to on the heap, where it cannot move.
// The caller keeps p alive until the call has returned.
func pointer(p unsafe.Pointer) word {
	if escape.never {
		escape.to = p
	}
	return word(uintptr(p))
}

// first is pointer for the start of a slice. An empty slice is NULL.
func first[T any](s []T) word {
	if len(s) == 0 {
		return 0
	}
	return pointer(unsafe.Pointer(&s[0]))
}

// in copies a value into its slot in the frame, and returns the argument that points there. Since the store is through a
// pointer, the compiler puts whatever the value points to on the heap, but not the value.
func in[T any](slot, value *T, offset uintptr) word {
	if value == nil {
		return 0
	}
	*slot = *value
	return at(offset)
}

// back copies a value out of its slot.
func back[T any](value, slot *T) {
	if value != nil {
		*value = *slot
	}
}

func truth(b bool) word {
	if b {
		return 1
	}
	return 0
}

// address returns a result that is a pointer to the library's memory.
func address(w word) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&w)) }

func hasNUL(strs ...string) bool {
	return slices.ContainsFunc(strs, func(s string) bool { return strings.IndexByte(s, 0) >= 0 })
}

// cString returns s with a NUL after it. An empty string that is optional is NULL.
func cString(s string, optional bool) []byte {
	if s == "" && optional {
		return nil
	}
	out := make([]byte, len(s)+1)
	copy(out, s)
	return out
}

func cStrings(strs []string) []*byte {
	out := make([]*byte, len(strs))
	for i, s := range strs {
		out[i] = &cString(s, false)[0]
	}
	return out
}

// terminated returns an image that ends in a NUL, as one that is text must.
func terminated(image []byte) []byte {
	if len(image) == 0 || image[len(image)-1] == 0 {
		return image
	}
	return append(slices.Clip(image), 0)
}

func goString(p *byte) string { return ffi.GoString(p) }

// text returns the string in a buffer that the library has filled.
func text(buffer []byte) string {
	s, _, _ := bytes.Cut(buffer, []byte{0})
	return string(s)
}

// borrowed copies an array that the library owns.
func borrowed[T any](p *T, n int) []T {
	if p == nil || n <= 0 {
		return nil
	}
	return slices.Clone(unsafe.Slice(p, n))
}
