package core

import (
	"fmt"
	"math/bits"
	"reflect"
	"strings"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Arg is an argument of [Kernel.LaunchArgs]. It refers to a variable, which the launch reads.
type Arg struct{ word kernelargs.Word }

// ValueArg passes the bytes of *v, which must be laid out as the parameter is.
func ValueArg[T any](v *T) Arg {
	return Arg{kernelargs.Typed(kernelargs.Value, unsafe.Sizeof(*v), unsafe.Pointer(v))}
}

// BufferArg passes the address of *b, which the launch checks to be a multiple of align: the device's alignment of T,
// which can be more than Go's.
func BufferArg[T any](b *Buffer[T], align int) Arg {
	return Arg{kernelargs.Typed(kernelargs.Buffer, uintptr(align), unsafe.Pointer(b))}
}

// AnyBuffer is a [Buffer] of any element type, as a parameter of type void * takes.
type AnyBuffer interface {
	Bytes() Buffer[byte]
	region() region
}

func (b Buffer[T]) region() region { return b.r }

// AnyBufferArg passes the address of *b.
func AnyBufferArg(b *AnyBuffer) Arg {
	return Arg{kernelargs.Typed(kernelargs.Boxed, 1, unsafe.Pointer(b))}
}

// Null returns what to give a kernel for a null pointer. For any other use it is the zero Buffer, which is an error.
func Null[T any]() Buffer[T] { return Buffer[T]{r: region{traits: traits{generation: 1}}} }

func (r *region) isNull() bool { return r.block == nil && r.generation == 1 }

// regionAt returns the buffer that an argument refers to. Every Buffer[T] is laid out as its region.
func regionAt(slot *kernelargs.Slot, data unsafe.Pointer) region {
	if slot.Kind == kernelargs.Buffer {
		return *(*region)(data)
	}
	// Calling a method would move the caller's buffer to the heap, in case it is kept. This one is ours, and keeps nothing.
	hidden := uintptr(data)
	if b := **(**AnyBuffer)(unsafe.Pointer(&hidden)); b != nil {
		return b.region()
	}
	return region{}
}

// argumentPlan is that of one list of types. A kernel keeps its last.
type argumentPlan struct {
	kernelargs.Plan
	quick bool // the quick path can take it
}

func (k *Kernel) planFor(args []kernelargs.Word) (*argumentPlan, error) {
	if k.described && len(args) != len(k.sizes) {
		return nil, errorf(ErrMismatch, "%s takes %d arguments, and was given %d", k.name, len(k.sizes), len(args))
	}
	plan, buffers := new(argumentPlan), 0
	for i, arg := range args {
		slot, what, err := k.slotFor(i, arg)
		if err != nil {
			return nil, err
		}
		if k.described && uint64(slot.Size) != k.sizes[i] {
			return nil, errorf(ErrMismatch, "argument %d of %s is a %s of %d bytes, and the parameter has %d", i, k.name, what, slot.Size, k.sizes[i])
		}
		if plan.Add(slot); slot.Kind != kernelargs.Value {
			buffers++
		}
	}
	if plan.quick = k.described && buffers <= quickBuffers; !k.described {
		plan.Pad()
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
	case typed && bits.OnesCount(uint(figure)) == 1:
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
func (f *launchFrame) fill(k *Kernel, plan *argumentPlan, s *Stream, args []kernelargs.Word) error {
	f.LayOut(&plan.Plan)
	for i, arg := range args {
		slot := &plan.Slots[i]
		if arg.Data == nil {
			return errorf(ErrArgument, "argument %d of %s is nil", i, k.name)
		} else if slot.Kind == kernelargs.Value {
			slot.Copy(f.Pointers[i], arg.Data)
			continue
		}
		r := regionAt(slot, arg.Data)
		if *(*cuda.DevicePtr)(f.Pointers[i]) = r.ptr; r.isNull() {
			continue
		}
		if err := r.acquire(s); err != nil {
			return fmt.Errorf("%w (argument %d)", err, i)
		}
		if f.blocks = append(f.blocks, r.block); uintptr(r.ptr)&slot.Misaligned != 0 && r.size > 0 {
			return errorf(ErrMismatch, "argument %d of %s is at %#x, and its elements are aligned to %d bytes", i, k.name, uint64(r.ptr), slot.Misaligned+1)
		}
	}
	return nil
}
