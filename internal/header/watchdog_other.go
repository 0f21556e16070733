//go:build !linux && !windows

package header

import (
	"syscall"
	"time"
)

// threadClock returns the CPU time of the process: package syscall offers no thread's here.
func threadClock() func() time.Duration {
	return func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano())
	}
}
