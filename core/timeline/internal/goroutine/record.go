//go:build amd64 || arm64

package goroutine

// record returns the runtime's record of the calling goroutine.
func record() *start
