package bindings

import "unsafe"

// unknown is the answer of a call that has failed. The call that it was made for will fail too, and say why.
const unknown = -1 << 32

// ask returns a setting of 32 bits. The arguments give at(0) for it, and at(8) for an output that is not wanted.
func ask(p *proc, args ...word) int64 {
	var frame struct {
		answer int32
		_      uint64
	}
	if _, err := p.Invoke(unsafe.Pointer(&frame), unsafe.Sizeof(frame), args...); err != nil {
		return unknown
	}
	return int64(frame.answer)
}
