//go:build windows && amd64

package bindings

import (
	"fmt"
	"path/filepath"
	"syscall"
	"unsafe"
)

func platformPaths() []string { return library.windows }

// openLibrary looks for a bare name in the system folder alone, so that a file in the working folder cannot pose as it.
func openLibrary(path string) (uintptr, error) {
	const searchOwnFolder, searchSystem32 = 0x100, 0x800
	flags := uintptr(searchSystem32)
	if filepath.Base(path) != path {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return 0, err
		}
		path, flags = absolute, flags|searchOwnFolder
	}
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return 0, fmt.Errorf("%q: %w", path, err)
	}
	handle, _, err := syscall.NewLazyDLL("kernel32.dll").NewProc("LoadLibraryExW").Call(uintptr(unsafe.Pointer(name)), 0, flags)
	if handle == 0 {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return handle, nil
}

func closeLibrary(handle uintptr) { _ = syscall.FreeLibrary(syscall.Handle(handle)) }

func findSymbol(handle uintptr, symbol string) uintptr {
	address, _ := syscall.GetProcAddress(syscall.Handle(handle), symbol)
	return address
}

func newEntry[F any](fn F) FuncPtr { return FuncPtr(syscall.NewCallback(fn)) }
