//go:build !windows

package bindings

// WChar is C's wchar_t: a code point here, and a unit of UTF-16 on Windows.
type WChar = rune

func encodeWide(s string) []WChar { return []rune(s) }

func decodeWide(s []WChar) string { return string(s) }
