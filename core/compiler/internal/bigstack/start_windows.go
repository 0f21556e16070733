//go:build amd64 || arm64

package bigstack

import (
	"sync"
	"syscall"
)

var (
	createThread = syscall.NewLazyDLL("kernel32.dll").NewProc("CreateThread")
	callback     = sync.OnceValue(func() uintptr { return syscall.NewCallback(entry) })
)

func start(id uintptr) error {
	const sizeIsAReservation = 0x10000
	thread, _, err := createThread.Call(0, Size, callback(), id, sizeIsAReservation, 0)
	if thread == 0 {
		return err
	}
	_ = syscall.CloseHandle(syscall.Handle(thread)) // the thread runs on
	return nil
}
