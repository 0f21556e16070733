//go:build !linux || !amd64 || purego

package bindings

import "unsafe"

func (p *proc) call(frame unsafe.Pointer, size uintptr, args ...word) error {
	_, err := p.invoke(frame, size, args...)
	return err
}
