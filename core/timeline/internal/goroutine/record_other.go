//go:build !amd64 && !arm64

package goroutine

func record() *start { return nil }
