//go:build linux && (amd64 || arm64)

package ffi

import (
	"runtime"

	"github.com/ebitengine/purego"
)

// libraryFolders are where an installation keeps libraries: pip's wheels, a toolkit's own, and conda's packages.
var libraryFolders = []string{"lib/python*/site-packages/nvidia/*/lib", "lib64", "lib"}

func (l *Library) platformFiles() []string { return l.Linux }

// loaderFolders returns the part of the loader's path that openLibrary leaves out.
func loaderFolders() []string { return nil }

func openLibrary(path string) (uintptr, error) {
	runtime.LockOSThread() // the loader keeps the cause of a failure for the thread
	defer runtime.UnlockOSThread()
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// reopenLibrary opens a library that the process has loaded, or returns 0.
func reopenLibrary(name string) uintptr {
	const noLoad = 4
	handle, _ := purego.Dlopen(name, purego.RTLD_NOW|noLoad)
	return handle
}

func libraryPath(handle uintptr) string {
	const wantLinkMap = 2
	var linkMap *struct {
		base uintptr
		name *byte
	}
	direct(findSymbol(purego.RTLD_DEFAULT, "dlinfo"), &linkMap, 0b100, Word(handle), wantLinkMap, At(0))
	return GoString(linkMap.name)
}

func closeLibrary(handle uintptr) { _ = purego.Dlclose(handle) }

func findSymbol(handle uintptr, symbol string) uintptr {
	address, _ := purego.Dlsym(handle, symbol)
	return address
}

// NewEntry returns a C function that calls fn.
func NewEntry[F any](fn F) uintptr { return purego.NewCallback(fn) }
