//go:build amd64 || arm64

package simdriver

import (
	"runtime"

	"github.com/ebitengine/purego"
)

func load(path string) (uintptr, error) {
	runtime.LockOSThread() // the loader keeps the cause of a failure for the thread
	defer runtime.UnlockOSThread()
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func lookup(library uintptr, name string) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlsym(library, name)
}
