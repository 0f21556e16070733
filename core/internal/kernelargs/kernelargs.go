// Package kernelargs packs a launch's arguments as the driver reads them: an array of pointers, each to one value.
package kernelargs

import (
	"reflect"
	"unsafe"
)

// Word is an interface value. Reading it directly keeps arguments off the heap, which reflect would not.
type Word struct{ Type, Data unsafe.Pointer }

// Words views arguments as their words.
func Words(args []any) []Word {
	return unsafe.Slice((*Word)(unsafe.Pointer(unsafe.SliceData(args))), len(args))
}

// Slot is where one argument goes.
type Slot struct {
	Type   unsafe.Pointer // as a Word has it
	Size   uintptr
	Buffer bool // the caller passes an address in place of the value
	offset uintptr
}

// Plan is where each argument of one list of types goes, so that a launch only compares types.
type Plan struct {
	Slots []Slot
	size  uintptr
	spare int // how many more parameters the driver may read
}

// Add appends an argument that takes size bytes.
func (p *Plan) Add(t reflect.Type, size uintptr, buffer bool) {
	typ := (*Word)(unsafe.Pointer(&t)).Data // a reflect.Type is an interface around the same pointer
	p.Slots = append(p.Slots, Slot{Type: typ, Size: size, Buffer: buffer, offset: p.size})
	p.size += (size + 7) &^ 7
}

// Pad is for a kernel whose parameters are unknown. Too few or too small arguments cannot be noticed then, so the driver is given
// zeros to read in their place.
func (p *Plan) Pad() {
	const maxParameters, maxParameterBytes = 1024, 32 << 10
	p.spare, p.size = maxParameters, p.size+maxParameterBytes
}

// Matches reports whether arguments have the plan's types.
func (p *Plan) Matches(args []any) bool {
	if len(args) != len(p.Slots) {
		return false
	}
	for i, arg := range Words(args) {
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

// Fill copies arguments that match a plan into the frame, apart from the buffers.
func (f *Frame) Fill(plan *Plan, args []any) {
	if f.plan != plan {
		f.layOut(plan)
	}
	for i, arg := range Words(args) {
		if slot := &plan.Slots[i]; !slot.Buffer {
			copy(unsafe.Slice((*byte)(f.Pointers[i]), slot.Size), unsafe.Slice((*byte)(arg.Data), slot.Size))
		}
	}
}

func (f *Frame) layOut(plan *Plan) {
	f.plan, f.values, f.Pointers = plan, append(f.values[:0], make([]uint64, plan.size/8)...), f.Pointers[:0]
	var end uintptr
	for _, slot := range plan.Slots {
		f.Pointers, end = append(f.Pointers, unsafe.Pointer(&f.values[slot.offset/8])), slot.offset+slot.Size
	}
	for range plan.spare {
		f.Pointers = append(f.Pointers, unsafe.Pointer(&f.values[(end+7)/8]))
	}
}
