package ffi

import (
	"fmt"
	"strings"
	"sync/atomic"
	"unsafe"
)

// Word is an argument or a result as it is in a register.
type Word uint64

// Proc is one C function.
type Proc struct {
	Library *Library
	Symbol  string
	Since   Release
	Refused []Span
	// Refs has a bit for each argument that points into the frame. Such an argument is given as At(offset), or 0 for NULL.
	Refs      uint64
	Plain     bool       // the result is not a status
	Signature *Signature // nil if every argument is an integer or a pointer, which every platform passes alike

	address     atomic.Uintptr
	lastFailure atomic.Pointer[failure]
}

// Span is the releases from one up to, and not including, another. A zero To has no end.
type Span struct{ From, To Release }

type failure struct {
	status int32
	err    error
}

// request is one call, as the platform's send function takes it.
//
// The library may call back into Go during any call, and a callback may move the goroutine's stack, where the frame is.
// So send gives C a copy of the frame, aligned to 128 bytes, in memory that does not move, and copies it back afterwards.
type request struct {
	fn     uintptr
	args   []Word // those in registers, then those on the stack
	refs   uint64
	frame  unsafe.Pointer
	size   uintptr    // a multiple of 4
	more   *registers // nil if the function has only integers and pointers
	result Word
}

// registers is what a call with floats or structs needs beside its request.
type registers struct {
	floats   [8]Word // the arguments go in, and up to four parts of the result come out
	second   Word    // the second integer register of the result
	indirect Word    // AAPCS64: the place in the frame for a result that is returned in memory
	returns  Argument
}

// At returns the argument that points at an offset in the frame.
func At(offset uintptr) Word { return Word(offset) + 1 }

// Invoke makes any call. Wrappers that want no more than the error use Call, which a platform may make faster.
func (p *Proc) Invoke(frame unsafe.Pointer, size uintptr, args ...Word) (Word, error) {
	return p.InvokeRefs(0, frame, size, args...)
}

// InvokeRefs is Invoke with more arguments that point into the frame than Refs has: those that may also be device pointers.
func (p *Proc) InvokeRefs(refs uint64, frame unsafe.Pointer, size uintptr, args ...Word) (Word, error) {
	var r request // a literal would be built aside and then copied
	r.fn, r.args, r.refs, r.frame, r.size = p.address.Load(), args, p.Refs|refs, frame, size
	if r.fn == 0 {
		if err := p.Resolve(); err != nil {
			return 0, err
		}
		r.fn = p.address.Load()
	}
	if p.Signature == nil && len(args) <= maxSent {
		send(&r)
	} else if err := p.sendLowered(&r); err != nil {
		return 0, err
	}
	if result := int32(r.result); result != 0 && !p.Plain {
		return 0, p.fail(result)
	}
	return r.result, nil
}

// Resolve finds the function by its exact symbol. The library's own lookup may answer with one of another signature.
func (p *Proc) Resolve() error {
	if p.address.Load() != 0 {
		return nil
	}
	file, err := p.Library.use()
	if err != nil {
		return err
	}
	changed := false
	for _, s := range p.Refused {
		changed = changed || file.version >= s.From && (s.To == 0 || file.version < s.To)
	}
	if file.version >= p.Since && !changed {
		address := findSymbol(file.handle, p.Symbol)
		if pattern := p.Library.VersionedSymbols; address == 0 && pattern != "" {
			address = findSymbol(file.handle, file.version.fill(strings.ReplaceAll(pattern, "{name}", p.Symbol)))
		}
		if address != 0 {
			p.address.Store(address)
			return nil
		}
	}
	return p.Library.Refusal(p.Symbol, p.Since, file.version, changed)
}

// fail returns the error of a status. It keeps the last one, so that polling does not allocate.
func (p *Proc) fail(status int32) error {
	last := p.lastFailure.Load()
	if last == nil || last.status != status {
		last = &failure{status, p.Library.Failure(p.Symbol, status)}
		p.lastFailure.Store(last)
	}
	return last.err
}

// Invalid returns the error of arguments that cannot be passed to C, unless the function is not available at all.
func (p *Proc) Invalid(reason string) error {
	if err := p.Resolve(); err != nil {
		return err
	}
	return fmt.Errorf("%s: %s: %s: %w", p.Library.Package, p.Symbol, reason, p.Library.Invalid)
}

// WrongLength is Invalid for a slice that does not fit the other arguments.
func (p *Proc) WrongLength(name string, have, want int) error {
	return p.Invalid(fmt.Sprintf("%s has length %d, and the other arguments call for %d", name, have, want))
}

// direct calls a function of integers and pointers that has no Proc. The size of a frame is a multiple of 4.
func direct[Frame any](fn uintptr, frame *Frame, refs uint64, args ...Word) Word {
	r := request{fn: fn, args: args, refs: refs, frame: unsafe.Pointer(frame), size: unsafe.Sizeof(*frame)}
	send(&r)
	return r.result
}

// GoString copies a string that the library owns.
func GoString(p *byte) string {
	if p == nil {
		return ""
	}
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}
