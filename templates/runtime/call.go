package bindings

import (
	"sync/atomic"
	"unsafe"
)

// FuncPtr is the address of a C function.
type FuncPtr uintptr

// word is an argument or a result as it is in a register.
type word uint64

// proc is one C function.
type proc struct {
	symbol  string
	since   Version
	refused []span
	// refs has a bit for each argument that points into the frame. Such an argument is given as at(offset), or 0 for NULL.
	refs      uint64
	plain     bool       // the result is not a Result
	signature *signature // nil if every argument is an integer or a pointer, which every platform passes alike

	address   atomic.Uintptr
	lastError atomic.Pointer[Error]
}

// span is the releases from one up to, and not including, another. A zero to has no end.
type span struct{ from, to Version }

// request is one call, as the platform's send function takes it.
//
// The library may call back into Go during any call, and a callback may move the goroutine's stack, where the frame is.
// So send gives C a copy of the frame, aligned to 128 bytes, in memory that does not move, and copies it back afterwards.
type request struct {
	fn          uintptr
	args        []word // those in registers, then those on the stack
	refs        uint64
	frame       unsafe.Pointer
	size        uintptr  // a multiple of 4
	floats      *[8]word // the floating-point registers, or nil
	result      word
	floatResult word
	wantFloat   bool
}

// at returns the argument that points at an offset in the frame.
func at(offset uintptr) word { return word(offset) + 1 }

// invoke makes any call. Wrappers that want no more than the error use call, which a platform may make faster.
func (p *proc) invoke(frame unsafe.Pointer, size uintptr, args ...word) (word, error) {
	r := request{fn: p.address.Load(), args: args, refs: p.refs, frame: frame, size: size}
	if r.fn == 0 {
		if err := p.resolve(); err != nil {
			return 0, err
		}
		r.fn = p.address.Load()
	}
	if p.signature == nil && len(args) <= maxSent {
		send(&r)
	} else if err := p.sendLowered(&r); err != nil {
		return 0, err
	}
	if result := Result(r.result); result != 0 && !p.plain {
		return 0, p.fail(result)
	}
	return r.result, nil
}
