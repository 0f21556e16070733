//go:build !(linux && (amd64 || arm64))

package confine

// Library does nothing on this platform.
func Library(string) error { return nil }
