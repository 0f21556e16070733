//go:build !linux || !amd64 || purego

package ffi

import "unsafe"

// Call is Invoke for a caller that wants no more than the error.
func (p *Proc) Call(frame unsafe.Pointer, size uintptr, args ...Word) error {
	_, err := p.Invoke(frame, size, args...)
	return err
}
