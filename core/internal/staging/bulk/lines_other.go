//go:build !amd64 || race || purego

package bulk

func copyLines(dst, src []byte) { copy(dst, src) }
