// Package kernelargs packs a launch's arguments as the driver reads them: an array of pointers, each to one value.
package kernelargs

import (
	"reflect"
	"unsafe"
)

// Word is an argument: an interface value, or what [Typed] makes. Reading an interface value directly keeps arguments off
// the heap, which reflect would not.
type Word struct {
	Type uintptr // the address of a Go type, which is even, or an odd number that describes the argument
	Data unsafe.Pointer
}

// Words views arguments as their words.
func Words(args []any) []Word {
	return unsafe.Slice((*Word)(unsafe.Pointer(unsafe.SliceData(args))), len(args))
}

// Kind says what a word's data is.
type Kind uint8

// The kinds of argument.
const (
	Value  Kind = iota // the bytes to pass
	Buffer             // something whose address the caller passes in its place
	Boxed              // an interface value that holds such a thing
	Member             // such a thing, whose address goes inside the value before it
	Report             // the uint64 tag with which a kernel reports its failure
)

// Arg is a word that programs cannot look into.
type Arg struct{ word Word }

// Typed returns a word that needs no Go type. The figure is the size of a value, or the alignment of a buffer.
func Typed(kind Kind, figure uintptr, data unsafe.Pointer) Arg {
	return Arg{Word{figure<<4 | uintptr(kind)<<1 | 1, data}}
}

// Describe returns what was given to [Typed], and whether the word is from there.
func (w Word) Describe() (kind Kind, figure uintptr, typed bool) {
	return Kind(w.Type >> 1 & 7), w.Type >> 4, w.Type&1 == 1
}

// GoType returns the type of a word that is an interface value.
func (w Word) GoType() reflect.Type {
	return reflect.TypeOf(*(*any)(unsafe.Pointer(&Word{Type: w.Type})))
}

// Slot is where one argument goes.
type Slot struct {
	Type       uintptr // as its word has it
	Size       uintptr
	Misaligned uintptr // the bits that the address of a buffer must not have
	Offset     int     // where it starts among a frame's bytes, which Add sets; for a member, from the start of its value, or -1 for nowhere
	Kind       Kind
}

// Copy copies a value of the slot's size.
func (s *Slot) Copy(to, from unsafe.Pointer) {
	switch s.Size {
	case 4:
		*(*[4]byte)(to) = *(*[4]byte)(from)
	case 8:
		*(*[8]byte)(to) = *(*[8]byte)(from)
	default:
		copy(unsafe.Slice((*byte)(to), s.Size), unsafe.Slice((*byte)(from), s.Size))
	}
}

// Plan is where each argument of one list of types goes, so that a launch only compares types.
type Plan struct {
	Slots      []Slot
	Parameters int  // how many slots are no members
	Last       int  // the index of the last of those
	words      int  // of 8 bytes, that the values take
	padded     bool // the driver may read more
}

// Add appends an argument.
func (p *Plan) Add(s Slot) {
	if s.Kind != Member {
		p.Last, s.Offset = len(p.Slots), 8*p.words
		p.Parameters, p.words = p.Parameters+1, p.words+int(s.Size+7)/8
	} else if s.Offset >= 0 {
		s.Offset += p.Slots[p.Last].Offset
	}
	p.Slots = append(p.Slots, s)
}

// Pad is for a kernel whose parameters are unknown. Too few or too small arguments cannot be noticed then, so the driver is given
// zeros to read in their place.
func (p *Plan) Pad() { p.padded = true }

// Matches reports whether arguments have the plan's types.
func (p *Plan) Matches(args []Word) bool {
	if len(args) != len(p.Slots) {
		return false
	}
	for i, arg := range args {
		if arg.Type != p.Slots[i].Type {
			return false
		}
	}
	return true
}

// Frame is the heap memory that the driver reads one launch's arguments from. It can be used again.
type Frame struct {
	Pointers []unsafe.Pointer
	plan     *Plan // the one that Pointers is set up for
	values   []uint64
}

// At returns where a slot's bytes go.
func (f *Frame) At(slot *Slot) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(f.values)), slot.Offset)
}

// LayOut sets Pointers to where each argument of a plan goes.
func (f *Frame) LayOut(plan *Plan) {
	if f.plan != plan {
		f.layOut(plan)
	}
}

func (f *Frame) layOut(plan *Plan) {
	var spareWords, sparePointers int
	if plan.padded {
		const maxParameters, maxParameterBytes = 1024, 32 << 10
		spareWords, sparePointers = maxParameterBytes/8, maxParameters
	}
	f.plan, f.values, f.Pointers = plan, append(f.values[:0], make([]uint64, plan.words+spareWords)...), f.Pointers[:0]
	for _, slot := range plan.Slots {
		if slot.Kind != Member {
			f.Pointers = append(f.Pointers, f.At(&slot))
		}
	}
	for range sparePointers {
		f.Pointers = append(f.Pointers, unsafe.Pointer(&f.values[plan.words]))
	}
}

// ParameterOf returns the number of the parameter that an argument is, or is a member of.
func (p *Plan) ParameterOf(argument int) int {
	n := -1
	for _, slot := range p.Slots[:argument+1] {
		if slot.Kind != Member {
			n++
		}
	}
	return max(n, 0)
}
