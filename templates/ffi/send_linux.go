//go:build linux && (amd64 || arm64) && !purego

package ffi

import _ "unsafe" // for go:linkname

const maxSent = maxWords

// trampoline is the address of the assembly that makes a call. It runs on the thread's own stack, as C does.
var trampoline uintptr

// cgocall is what cgo itself enters C through; the runtime keeps it linkable. Its argument stays on the goroutine's stack:
// the trampoline finds it again after the call, as cgo does, by its distance from the top of that stack.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, r *request) int32

// send makes a call. r must be on the stack; what it points to may be anywhere.
func send(r *request) { cgocall(trampoline, r) }
