//go:build (linux && (amd64 || arm64) && purego) || (windows && amd64)

package ffi

import (
	"sync"
	"unsafe"
)

// scratch is heap memory, which does not move, for the arguments and the frame of one call.
type scratch struct {
	args  [maxSent]uintptr
	bytes []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func send(r *request) {
	const align = 128
	s := scratches.Get().(*scratch)
	if uintptr(len(s.bytes)) < r.size+align {
		s.bytes = make([]byte, r.size+align)
	}
	stable := s.bytes[-uintptr(unsafe.Pointer(&s.bytes[0]))%align:]
	frame := unsafe.Slice((*byte)(r.frame), r.size)
	copy(stable, frame)
	for i, w := range r.args {
		if s.args[i] = uintptr(w); r.refs>>i&1 != 0 && w != 0 {
			s.args[i] = uintptr(unsafe.Pointer(&stable[w-At(0)]))
		}
	}
	sendWords(r, s.args[:len(r.args)], stable)
	copy(frame, stable)
	scratches.Put(s)
}
