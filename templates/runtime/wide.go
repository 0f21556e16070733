package bindings

import "unsafe"

// wideString returns s with a NUL after it. An empty string that is optional is NULL.
func wideString(s string, optional bool) []WChar {
	if s == "" && optional {
		return nil
	}
	return append(encodeWide(s), 0)
}

// wideText returns the string in a buffer that the library has filled.
func wideText(buffer []WChar) string {
	for i, c := range buffer {
		if c == 0 {
			return decodeWide(buffer[:i])
		}
	}
	return decodeWide(buffer)
}

// wideGoString copies a string that the library owns.
func wideGoString(p *WChar) string {
	n := 0
	for p != nil && unsafe.Slice(p, n+1)[n] != 0 {
		n++
	}
	return decodeWide(unsafe.Slice(p, n))
}
