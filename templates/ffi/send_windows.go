//go:build windows && amd64 && !purego

package ffi

import "syscall"

const maxSent = 42

func sendWords(r *request, args []uintptr) {
	result, floatResult, _ := syscall.SyscallN(r.fn, args...)
	r.result, r.floatResult = Word(result), Word(floatResult)
}
