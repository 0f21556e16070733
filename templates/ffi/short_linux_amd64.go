//go:build linux && amd64 && !purego

package ffi

import "unsafe"

// A short call has all its arguments in registers and a frame of two words at most, as nearly every frequent call does.
// With no frame it may have a few on the stack too, as a kernel's launch does.
const shortArgs, shortFrame, shortArgsWithoutFrame = 6, 16, 12

// shortRequest is what is left of a request in a short call.
type shortRequest struct {
	fn    uintptr
	args  []Word
	refs  uint64
	frame unsafe.Pointer
	size  uintptr
}

// shortTrampoline is trampoline without loops, and with the result in a register.
var shortTrampoline uintptr

//go:linkname shortCgocall runtime.cgocall
//go:noescape
func shortCgocall(fn uintptr, r *shortRequest) int32

// Call is Invoke for a caller that wants no more than the error.
func (p *Proc) Call(frame unsafe.Pointer, size uintptr, args ...Word) error {
	fn := p.address.Load()
	if fn == 0 || len(args) > shortArgs && (size != 0 || len(args) > shortArgsWithoutFrame) || size > shortFrame || p.Signature != nil || p.Plain {
		_, err := p.Invoke(frame, size, args...)
		return err
	}
	var r shortRequest // a literal would be built aside and then copied
	r.fn, r.args, r.refs, r.frame, r.size = fn, args, p.Refs, frame, size
	if result := shortCgocall(shortTrampoline, &r); result != 0 {
		return p.fail(result)
	}
	return nil
}
