package header

import (
	"syscall"
	"time"
)

// threadClock returns the CPU time of the process: package syscall offers no thread's here.
func threadClock() func() time.Duration {
	process, _ := syscall.GetCurrentProcess()
	return func() time.Duration {
		var created, exited, kernel, user syscall.Filetime
		_ = syscall.GetProcessTimes(process, &created, &exited, &kernel, &user)
		return 100 * (time.Duration(user.HighDateTime)<<32 | time.Duration(user.LowDateTime))
	}
}
