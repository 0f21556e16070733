//go:build !((linux || windows) && (amd64 || arm64))

package dlpack

// No driver loads on this platform, so there is no stream to export or import a tensor with.

func deleter() uintptr { return 0 }

func callDeleter(uintptr, *Tensor) {}
