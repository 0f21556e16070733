//go:build windows && amd64

package ffi

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"
)

// libraryFolders are where an installation keeps libraries: pip's wheels of CUDA 13 and 12, conda's packages, and a toolkit's own.
var libraryFolders = []string{"Lib/site-packages/nvidia/*/bin/x86_64", "Lib/site-packages/nvidia/*/bin", "Library/bin/x64", "Library/bin", "bin/x64", "bin"}

func (l *Library) platformFiles() []string { return l.Windows }

// loaderFolders returns the part of the loader's path that openLibrary leaves out.
func loaderFolders() []string { return filepath.SplitList(os.Getenv("PATH")) }

func kernel32(name string) *syscall.LazyProc { return syscall.NewLazyDLL("kernel32.dll").NewProc(name) }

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
	handle, _, err := kernel32("LoadLibraryExW").Call(uintptr(unsafe.Pointer(name)), 0, flags)
	if handle == 0 {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return handle, nil
}

// reopenLibrary opens a library that the process has loaded, or returns 0.
func reopenLibrary(file string) (handle uintptr) {
	if name, err := syscall.UTF16PtrFromString(file); err == nil {
		_, _, _ = kernel32("GetModuleHandleExW").Call(0, uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(&handle)))
	}
	return handle
}

func libraryPath(handle uintptr) string {
	name := make([]uint16, syscall.MAX_LONG_PATH)
	_, _, _ = kernel32("GetModuleFileNameW").Call(handle, uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)))
	return syscall.UTF16ToString(name)
}

func closeLibrary(handle uintptr) { _ = syscall.FreeLibrary(syscall.Handle(handle)) }

func findSymbol(handle uintptr, symbol string) uintptr {
	address, _ := syscall.GetProcAddress(syscall.Handle(handle), symbol)
	return address
}

// NewEntry returns a C function that calls fn.
func NewEntry[F any](fn F) uintptr { return syscall.NewCallback(fn) }
