//go:build windows && amd64 && !purego

package ffi

import "syscall"

const maxSent = 42

func sendWords(r *request, args []uintptr, _ []byte) {
	result, floatResult, _ := syscall.SyscallN(r.fn, args...)
	if r.result = Word(result); r.more != nil {
		r.more.floats[0] = Word(floatResult)
	}
}
