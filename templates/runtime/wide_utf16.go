//go:build windows

package bindings

import "unicode/utf16"

// WChar is C's wchar_t: a unit of UTF-16 here, and a code point on other systems.
type WChar = uint16

func encodeWide(s string) []WChar { return utf16.Encode([]rune(s)) }

func decodeWide(s []WChar) string { return string(utf16.Decode(s)) }
