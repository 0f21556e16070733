package probe

import "syscall"

func symbolAddress(path, symbol string) (uintptr, error) {
	handle, err := syscall.LoadLibrary(path)
	if err != nil {
		return 0, err
	}
	return syscall.GetProcAddress(handle, symbol)
}
