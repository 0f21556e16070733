package header

import (
	"syscall"
	"time"
	"unsafe"
)

// threadClock returns a function with which any thread can read the CPU time of this one.
func threadClock() func() time.Duration {
	id := ^syscall.Gettid()<<3 | 6 // as pthread_getcpuclockid makes it
	return func() time.Duration {
		var now syscall.Timespec
		_, _, _ = syscall.Syscall(syscall.SYS_CLOCK_GETTIME, uintptr(id), uintptr(unsafe.Pointer(&now)), 0)
		return time.Duration(now.Nano())
	}
}
