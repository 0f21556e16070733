package bindings

import (
	"bytes"
	"slices"
	"unsafe"
)

// untouched marks the bytes that the library has not written.
const untouched = 0xA5

// widen returns s, unless the text that p reports starts with a prefix. Such a library may take the elements to have size bytes,
// and is given a slice with room for that. narrow must follow.
func widen[T any](s []T, size int, p *proc, prefixes ...string) []T {
	if len(s) == 0 {
		return s
	}
	var frame struct {
		_    [0]uint32
		text [96]byte
	}
	_, err := p.Invoke(unsafe.Pointer(&frame), unsafe.Sizeof(frame), at(0), word(len(frame.text)))
	if err != nil || !slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(frame.text[:], []byte(prefix)) }) {
		return s
	}
	wide := make([]T, len(s)*size/int(unsafe.Sizeof(s[0]))+1)
	memory := bytesOf(wide)
	for i := range memory {
		memory[i] = untouched
	}
	return wide
}

// narrow copies n elements back from what widen returned. How much was written tells which size they have.
func narrow[T any](s, wide []T, size, n int) {
	if len(wide) == len(s) || n > len(s) {
		return
	}
	to, from, own := bytesOf(s), bytesOf(wide), int(unsafe.Sizeof(s[0]))
	end := len(from)
	for end > 0 && from[end-1] == untouched {
		end--
	}
	if end <= n*own || end == len(to) && len(bytes.Trim(from[n*own:end], "\x00")) == 0 { // it may clear the whole array first
		size = own
	}
	for i := range n {
		copy(to[i*own:][:own], from[i*size:])
	}
}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
}
