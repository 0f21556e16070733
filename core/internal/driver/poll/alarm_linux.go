package poll

import (
	"os"
	"syscall"
	"time"
	"unsafe"
)

// alarm is a timer of the kernel's, read through Go's network poller. Go's own timers can be a millisecond late here, and
// sleeping in a system call would keep other goroutines off the processor.
type alarm struct {
	fd   uintptr
	file *os.File
	read [8]byte
}

func newAlarm() (*alarm, error) {
	const monotonic = 1
	fd, _, errno := syscall.RawSyscall(syscall.SYS_TIMERFD_CREATE, monotonic, syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if errno != 0 {
		return nil, os.NewSyscallError("timerfd_create", errno)
	}
	return &alarm{fd: fd, file: os.NewFile(fd, "timer")}, nil
}

// set makes wait return after d, in place of any earlier time. With these arguments the call cannot fail.
func (a *alarm) set(d time.Duration) {
	spec := [2]syscall.Timespec{1: syscall.NsecToTimespec(int64(d))}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_TIMERFD_SETTIME, a.fd, 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
}

func (a *alarm) wait() { _, _ = a.file.Read(a.read[:]) } // returning early would only cost a round

func (a *alarm) close() error { return a.file.Close() }
