//go:build windows && amd64 && !purego

package bindings

import "syscall"

const maxSent = 42

func sendWords(r *request, args []uintptr) {
	result, floatResult, _ := syscall.SyscallN(r.fn, args...)
	r.result, r.floatResult = word(result), word(floatResult)
}
