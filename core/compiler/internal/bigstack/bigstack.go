// Package bigstack runs a function on a thread with a large stack. The C code that a goroutine calls uses the stack of its
// thread, which is 8 MiB at best, and a compiler that recurses past it kills the process.
package bigstack

import (
	"fmt"
	"sync"
)

// Size is the size of the stack in bytes. It is address space: only the pages that get used take memory, until Run returns.
const Size = 1 << 30

// jobs holds each function until its thread takes it, since C may not keep a Go pointer.
var jobs struct {
	sync.Mutex
	last    uintptr
	waiting map[uintptr]func()
}

func take(id uintptr) func() {
	jobs.Lock()
	defer jobs.Unlock()
	defer delete(jobs.waiting, id)
	return jobs.waiting[id]
}

// entry is where each thread starts. As a callback it runs Go code on that thread, and so the C code that this calls.
func entry(id uintptr) uintptr {
	take(id)()
	return 0
}

// Run calls f on a new thread, and returns when f has. f must not panic.
func Run(f func()) error {
	done := make(chan struct{})
	jobs.Lock()
	if jobs.waiting == nil {
		jobs.waiting = map[uintptr]func(){}
	}
	jobs.last++
	id := jobs.last
	jobs.waiting[id] = func() {
		defer close(done)
		f()
	}
	jobs.Unlock()
	if err := start(id); err != nil {
		take(id)
		return fmt.Errorf("starting a thread with a stack of %d MiB: %w", Size>>20, err)
	}
	<-done
	return nil
}
