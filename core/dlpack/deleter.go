//go:build (linux || windows) && (amd64 || arm64)

package dlpack

import (
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// deleter returns the one C entry point of all tensors: a process has room for few, and never gets one back.
var deleter = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(t *Tensor) uintptr { // Windows insists on a result
		deleted(t)
		return 0
	})
})

func callDeleter(function uintptr, t *Tensor) { purego.SyscallN(function, uintptr(unsafe.Pointer(t))) }
