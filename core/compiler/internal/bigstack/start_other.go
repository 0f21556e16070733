//go:build !((linux || windows) && (amd64 || arm64))

package bigstack

// start uses a goroutine, as no C library can be loaded on this platform.
func start(id uintptr) error {
	go entry(id)
	return nil
}
