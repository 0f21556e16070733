//go:build !race && !purego

package bulk

// copyLines copies one or more whole cache lines to an aligned destination.
//
//go:noescape
func copyLines(dst, src []byte)
