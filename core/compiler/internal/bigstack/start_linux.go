//go:build linux && (amd64 || arm64)

package bigstack

import (
	"sync"
	"syscall"

	"github.com/ebitengine/purego"
)

type attributes [16]uint64 // room for any pthread_attr_t

type pthreads struct {
	entry          uintptr
	init, destroy  func(*attributes) int32
	setStackSize   func(*attributes, uint64) int32
	setDetachState func(*attributes, int32) int32
	create         func(thread *uintptr, a *attributes, entry, argument uintptr) int32
}

var library = sync.OnceValue(func() (p pthreads) {
	p.entry = purego.NewCallback(entry)
	purego.RegisterLibFunc(&p.init, purego.RTLD_DEFAULT, "pthread_attr_init")
	purego.RegisterLibFunc(&p.destroy, purego.RTLD_DEFAULT, "pthread_attr_destroy")
	purego.RegisterLibFunc(&p.setStackSize, purego.RTLD_DEFAULT, "pthread_attr_setstacksize")
	purego.RegisterLibFunc(&p.setDetachState, purego.RTLD_DEFAULT, "pthread_attr_setdetachstate")
	purego.RegisterLibFunc(&p.create, purego.RTLD_DEFAULT, "pthread_create")
	return p
})

func start(id uintptr) error {
	const detached = 1
	p, a := library(), new(attributes)
	p.init(a)
	defer p.destroy(a)
	p.setDetachState(a, detached)
	code := p.setStackSize(a, Size)
	if code == 0 {
		code = p.create(new(uintptr), a, p.entry, id)
	}
	if code != 0 {
		return syscall.Errno(code)
	}
	return nil
}
