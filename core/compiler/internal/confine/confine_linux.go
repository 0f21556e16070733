//go:build linux && (amd64 || arm64)

package confine

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

var denied = map[string]bool{"signal": true, "sigaction": true, "setrlimit": true}

// The loader's structures, as link.h and elf.h have them for 64 bits.
type (
	linkMap struct {
		base    unsafe.Pointer
		_       *byte
		dynamic *[1 << 16]struct{ tag, value uintptr }
	}
	relocation struct {
		offset       uintptr
		kind, symbol uint32
		addend       int64
	}
	symbol struct {
		name uint32
		_    [20]byte
	}
)

// Library confines the library that was loaded from a path. It reads the loader's tables, not the file, which may have been replaced.
func Library(path string) error {
	runtime.LockOSThread() // the loader keeps the cause of a failure for the thread
	defer runtime.UnlockOSThread()
	const noLoad = 4
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|noLoad)
	if err != nil {
		return fmt.Errorf("finding %s in the process: %w", path, err)
	}
	// This takes any arguments and returns 0, which is success for two of the functions and SIG_DFL for the third.
	nothing, err := purego.Dlsym(purego.RTLD_DEFAULT, "sched_yield")
	if err != nil {
		return err
	}
	library := *(**linkMap)(unsafe.Pointer(&handle))
	for _, slot := range library.imports() {
		size := uintptr(os.Getpagesize())
		page := unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(slot), -(uintptr(unsafe.Pointer(slot))%size))), size)
		if err := syscall.Mprotect(page, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
			return fmt.Errorf("keeping %s from the program's signals: %w", path, err)
		}
		*slot = nothing
	}
	return nil
}

// imports returns the words through which the library calls the denied functions.
func (l *linkMap) imports() (slots []*uintptr) {
	const pltRelSize, strTab, symTab, jmpRel = 2, 5, 6, 23
	values := map[uintptr]uintptr{}
	for i := 0; l.dynamic[i].tag != 0; i++ {
		values[l.dynamic[i].tag] = l.dynamic[i].value
	}
	table := func(tag uintptr) unsafe.Pointer {
		offset := values[tag]
		if offset >= uintptr(l.base) { // glibc has added the base
			offset -= uintptr(l.base)
		}
		return unsafe.Add(l.base, offset)
	}
	for _, r := range unsafe.Slice((*relocation)(table(jmpRel)), values[pltRelSize]/unsafe.Sizeof(relocation{})) {
		s := (*symbol)(unsafe.Add(table(symTab), uintptr(r.symbol)*unsafe.Sizeof(symbol{})))
		name, n := unsafe.Add(table(strTab), s.name), 0
		for *(*byte)(unsafe.Add(name, n)) != 0 {
			n++
		}
		if denied[unsafe.String((*byte)(name), n)] {
			slots = append(slots, (*uintptr)(unsafe.Add(l.base, r.offset)))
		}
	}
	return slots
}
