package core

import (
	"fmt"
	"math/bits"
	"reflect"
	"strings"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Arg is an argument of [Kernel.LaunchArgs]. It refers to a variable, which the launch reads.
type Arg kernelargs.Arg

// ValueArg passes the bytes of *v, which must be laid out as the parameter is.
func ValueArg[T any](v *T) Arg {
	return Arg(kernelargs.Typed(kernelargs.Value, unsafe.Sizeof(*v), unsafe.Pointer(v)))
}

// BufferArg passes the address of *b, which the launch checks to be a multiple of align: the device's alignment of T,
// which can be more than Go's.
func BufferArg[T any](b *Buffer[T], align int) Arg {
	return Arg(kernelargs.Typed(kernelargs.Buffer, uintptr(align), unsafe.Pointer(b)))
}

// AnyBuffer is a [Buffer] of any element type, as a parameter of type void * takes.
type AnyBuffer interface {
	Bytes() Buffer[byte]
	region() region
}

func (b Buffer[T]) region() region { return b.r }

// AnyBufferArg passes the address of *b.
func AnyBufferArg(b *AnyBuffer) Arg {
	return Arg(kernelargs.Typed(kernelargs.Boxed, 1, unsafe.Pointer(b)))
}

// MemberArg passes the address of *b inside the [ValueArg] before it, at an offset in bytes, and has no parameter of its own.
// The launch orders and holds the buffer as it does for [BufferArg]. With an offset of -1 it does only that.
func MemberArg[T any](b *Buffer[T], offset, align int) Arg {
	if offset < -1 || offset >= maxMemberOffset || uint(align) >= maxMemberAlign {
		offset, align = 0, 0 // which the launch refuses
	}
	return Arg(kernelargs.Typed(kernelargs.Member, uintptr((offset+1)*maxMemberAlign+align), unsafe.Pointer(b)))
}

const maxMemberOffset, maxMemberAlign = 32 << 10, 4 << 10

// Null returns what to give a kernel for a null pointer. For any other use it is the zero Buffer, which is an error.
func Null[T any]() Buffer[T] { return Buffer[T]{r: region{traits: traits{generation: 1}}} }

// untracked reports whether the region is a bare address, which a launch neither orders nor holds.
func (r *region) untracked() bool { return r.block == nil && r.generation == 1 }

// unbox returns the region of an AnyBuffer.
func unbox(data unsafe.Pointer) region {
	// Calling a method would move the caller's buffer to the heap, in case it is kept. This one is ours, and keeps nothing.
	hidden := uintptr(data)
	if b := **(**AnyBuffer)(unsafe.Pointer(&hidden)); b != nil {
		return b.region()
	}
	return region{}
}

func (k *Kernel) planFor(args []kernelargs.Word) (*kernelargs.Plan, error) {
	plan := new(kernelargs.Plan)
	var mismatch error
	for i, arg := range args {
		slot, what, err := k.slotFor(i, arg)
		if err != nil {
			return nil, err
		}
		switch n := plan.Parameters; {
		case slot.Kind == kernelargs.Member && slot.Offset >= 0:
			if n == 0 || plan.Slots[plan.Last].Kind != kernelargs.Value || uintptr(slot.Offset)+slot.Size > plan.Slots[plan.Last].Size {
				return nil, errorf(ErrArgument, "argument %d of %s is a member at offset %d, where no value before it has room for a pointer", i, k.name, slot.Offset)
			}
		case slot.Kind != kernelargs.Member && n < len(k.sizes) && uint64(slot.Size) != k.sizes[n] && mismatch == nil:
			mismatch = errorf(ErrMismatch, "argument %d of %s is a %s of %d bytes, and the parameter has %d", n, k.name, what, slot.Size, k.sizes[n])
		}
		plan.Add(slot)
	}
	switch {
	case !k.described:
		plan.Pad()
	case plan.Parameters != len(k.sizes):
		return nil, errorf(ErrMismatch, "%s takes %d arguments, and was given %d", k.name, len(k.sizes), plan.Parameters)
	case mismatch != nil:
		return nil, mismatch
	}
	k.plan.Store(plan)
	return plan, nil
}

// slotFor also returns what to call the argument in an error.
func (k *Kernel) slotFor(i int, arg kernelargs.Word) (slot kernelargs.Slot, what string, err error) {
	slot = kernelargs.Slot{Type: arg.Type, Size: unsafe.Sizeof(cuda.DevicePtr(0))}
	switch kind, figure, typed := arg.Describe(); {
	case arg.Type == 0 || typed && arg.Data == nil:
		return slot, "", errorf(ErrArgument, "argument %d of %s is nil; a null pointer is cuda.DevicePtr(0) or core.Null", i, k.name)
	case typed && kind == kernelargs.Value && figure > 0:
		slot.Size = figure
		return slot, "value", nil
	case typed && kind == kernelargs.Report:
		slot.Kind, slot.Size = kind, unsafe.Sizeof(report.Argument{})
		return slot, "report", nil
	case typed && kind == kernelargs.Member && bits.OnesCount(uint(figure%maxMemberAlign)) == 1:
		slot.Kind, slot.Offset, slot.Misaligned = kind, int(figure/maxMemberAlign)-1, figure%maxMemberAlign-1
		return slot, "member", nil
	case typed && kind != kernelargs.Member && bits.OnesCount(uint(figure)) == 1:
		slot.Kind, slot.Misaligned = kind, figure-1
		return slot, "buffer", nil
	case typed:
		return slot, "", errorf(ErrArgument, "argument %d of %s is empty, or its alignment is no power of two", i, k.name)
	}
	t := arg.GoType()
	if t.PkgPath() == reflect.TypeFor[region]().PkgPath() && strings.HasPrefix(t.Name(), "Buffer[") {
		slot.Kind = kernelargs.Buffer
	} else if slot.Size = t.Size(); slot.Size == 0 || holdsPointers(t) {
		return slot, "", errorf(ErrArgument, "argument %d of %s is a %v, which is empty or holds Go pointers; pass a Buffer by value, or its Ptr inside a struct", i, k.name, t)
	}
	return slot, t.String(), nil
}

// fill copies the arguments into the frame, and holds the buffers.
func (f *launchFrame) fill(k *Kernel, plan *kernelargs.Plan, s *Stream, args []kernelargs.Word) error {
	f.LayOut(plan)
	for i, arg := range args {
		slot := &plan.Slots[i]
		switch {
		case arg.Data == nil:
			return errorf(ErrArgument, "argument %d of %s is nil", plan.ParameterOf(i), k.name)
		case slot.Kind == kernelargs.Value:
			slot.Copy(f.At(slot), arg.Data)
			continue
		case slot.Kind == kernelargs.Report:
			f.report = (*report.Argument)(f.At(slot))
			f.report.Tag = *(*uint64)(arg.Data)
			continue
		}
		var r *region
		if slot.Kind == kernelargs.Boxed {
			r = new(unbox(arg.Data))
		} else { // every Buffer[T] is laid out as its region
			r = (*region)(arg.Data)
		}
		if slot.Offset >= 0 {
			*(*cuda.DevicePtr)(f.At(slot)) = r.ptr
		}
		if !r.untracked() {
			if err := r.acquire(s); err != nil {
				return fmt.Errorf("%w (argument %d)", err, plan.ParameterOf(i))
			}
			f.blocks = append(f.blocks, r.block)
		}
		if uintptr(r.ptr)&slot.Misaligned != 0 && r.size > 0 {
			return errorf(ErrMismatch, "argument %d of %s is at %#x, and its elements are aligned to %d bytes", plan.ParameterOf(i), k.name, uint64(r.ptr), slot.Misaligned+1)
		}
	}
	return nil
}
