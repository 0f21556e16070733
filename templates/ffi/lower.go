package ffi

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

// maxWords is the most registers and stack slots that a call can fill: the width of request.refs.
const maxWords = 64

// Signature describes a function that each platform calls in its own way.
type Signature struct {
	Args        []Argument
	FloatResult bool
	Long        bool // it involves a type that Windows lays out otherwise, which is bound as Linux has it
}

// Argument is an integer or a pointer if it is zero. A struct passed by value is in the frame. So is one that is returned,
// whose place is given as a first argument.
type Argument struct {
	Float  bool
	Size   uintptr // of a struct
	Memory bool    // System V passes it on the stack
	SSE    uint8   // System V: a bit for each 8 bytes that hold nothing but floats
	Lane   uintptr // AAPCS64: the size of a member, if it is made of up to four floats of one type
	Result bool
	Status Word // At the offset of the status in a result that holds one
}

// lowering deals arguments out to registers and the stack.
type lowering struct {
	words             [maxWords]Word
	more              registers
	refs              uint64
	registers         int // how many integer registers carry arguments
	integer, float, n int // the next integer register, float register and stack slot
}

func (p *Proc) sendLowered(r *request) error {
	var l lowering
	l.n = len(r.args)
	if s := p.Signature; s != nil {
		if s.Long && runtime.GOOS == "windows" {
			return fmt.Errorf("%s: %s uses a type that Windows lays out otherwise, such as C's long: %w", p.Library.Package, p.Symbol, errors.ErrUnsupported)
		}
		l.more.returns.Float = s.FloatResult
		l.lower(s.Args, r)
	}
	if l.n > maxSent {
		return fmt.Errorf("%s: %s takes %d words of arguments, and this call path carries %d: %w", p.Library.Package, p.Symbol, l.n, maxSent, errors.ErrUnsupported)
	}
	lowered := request{fn: r.fn, args: l.words[:l.n], refs: l.refs, frame: r.frame, size: r.size, more: &l.more}
	send(&lowered)
	switch r.result = lowered.result; {
	case l.more.returns.Float:
		r.result = l.more.floats[0]
	case l.more.returns.Result:
		l.collect(r)
	}
	return nil
}

// inMemory reports whether a struct is returned through a pointer that the caller gives.
func (a *Argument) inMemory() bool {
	switch {
	case runtime.GOOS == "windows":
		return a.Size > 8 || a.Size&(a.Size-1) != 0
	case runtime.GOARCH == "arm64":
		return a.Size > 16 && a.Lane == 0
	}
	return a.Memory
}

func (l *lowering) addResult(a Argument, ref Word) {
	switch l.more.returns = a; {
	case !a.inMemory():
	case runtime.GOARCH == "arm64":
		l.more.indirect = ref
	default:
		l.addInteger(ref, true)
	}
}

// collect puts a struct that came back in registers in its place, and makes its status the result of the call.
func (l *lowering) collect(r *request) {
	a := &l.more.returns
	data := r.bytes(r.args[0], a.Size)
	integers, floats := []Word{r.result, l.more.second}, l.more.floats[:]
	size, inFloats := 8, 0
	switch {
	case runtime.GOOS == "windows":
	case runtime.GOARCH != "arm64":
		inFloats = int(a.SSE)
	case a.Lane != 0:
		size, inFloats = int(a.Lane), 0b1111
	}
	for i := 0; !a.inMemory() && i*size < len(data); i++ {
		var w Word
		if inFloats>>i&1 != 0 {
			w, floats = floats[0], floats[1:]
		} else {
			w, integers = integers[0], integers[1:]
		}
		copy(data[i*size:], unsafe.Slice((*byte)(unsafe.Pointer(&w)), size))
	}
	if r.result = 0; a.Status != 0 {
		r.result = piece(data[a.Status-At(0):], 0, 4)
	}
}

// bytes returns the part of the frame that an argument points to.
func (r *request) bytes(ref Word, size uintptr) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(r.frame, ref-At(0))), size)
}

func (l *lowering) lower(args []Argument, r *request) {
	switch {
	case runtime.GOOS == "windows": // by position, and the system call path fills the float registers from the same words
	case runtime.GOARCH == "arm64":
		l.registers = 8
	default:
		l.registers = 6
	}
	l.n = l.registers
	for i, a := range args {
		w := r.args[i]
		switch {
		case a.Result:
			l.addResult(a, w)
		case a.Float && runtime.GOOS != "windows":
			l.addFloat(w)
		case a.Size == 0:
			l.addInteger(w, r.refs>>i&1 != 0)
		default:
			l.addStruct(a, w, r.bytes(w, a.Size))
		}
	}
}

func (l *lowering) addStruct(a Argument, ref Word, data []byte) {
	count := (len(data) + 7) / 8
	switch {
	case runtime.GOOS == "windows":
		if a.inMemory() {
			l.addInteger(ref, true)
		} else {
			l.addInteger(piece(data, 0, 8), false)
		}

	case runtime.GOARCH == "arm64" && a.Lane != 0:
		lanes := int(a.Size / a.Lane)
		if l.float+lanes > len(l.more.floats) {
			l.float = len(l.more.floats)
			l.pushAll(data)
			return
		}
		for i := range lanes {
			l.addFloat(piece(data, i, int(a.Lane)))
		}
	case runtime.GOARCH == "arm64" && a.Size > 16:
		l.addInteger(ref, true)
	case runtime.GOARCH == "arm64":
		if l.integer+count > l.registers {
			l.integer = l.registers
		}
		for i := range count {
			l.addInteger(piece(data, i, 8), false)
		}

	default:
		floats := int(a.SSE&1 + a.SSE>>1)
		if a.Memory || l.float+floats > len(l.more.floats) || l.integer+count-floats > l.registers {
			l.pushAll(data)
			return
		}
		for i := range count {
			if a.SSE>>i&1 != 0 {
				l.addFloat(piece(data, i, 8))
			} else {
				l.addInteger(piece(data, i, 8), false)
			}
		}
	}
}

// piece returns the ith run of size bytes, padded with zeros.
func piece(data []byte, i, size int) (w Word) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&w)), size), data[i*size:])
	return w
}

func (l *lowering) addInteger(w Word, ref bool) {
	slot := &l.n
	if l.integer < l.registers {
		slot = &l.integer
	}
	if l.words[*slot] = w; ref {
		l.refs |= 1 << *slot
	}
	*slot++
}

func (l *lowering) addFloat(w Word) {
	if l.float == len(l.more.floats) {
		l.push(w)
		return
	}
	l.more.floats[l.float] = w
	l.float++
}

func (l *lowering) push(w Word) {
	l.words[l.n] = w
	l.n++
}

func (l *lowering) pushAll(data []byte) {
	for i := range (len(data) + 7) / 8 {
		l.push(piece(data, i, 8))
	}
}
