// Package bulk copies memory that the processor will not read again soon.
package bulk

import "unsafe"

const line = 64

// Copy is the built-in copy for slices that do not overlap. Where it can, it writes past the processor's caches, which spares
// fetching the destination first.
func Copy(dst, src []byte) {
	n := min(len(dst), len(src))
	head := min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%line), n)
	tail := head + (n-head)/line*line
	copy(dst[:head], src)
	if tail > head {
		copyLines(dst[head:tail], src[head:tail])
	}
	copy(dst[tail:], src[tail:])
}
