package gpu

import (
	"reflect"
	"unsafe"
)

// Shared returns a variable that the threads of a block share, in memory that is much faster than a buffer. Each call in the source
// has one variable for each T, however often it runs. It starts as garbage, T holds no pointers, and a kernel can have 48 KiB in all.
//
//cudagen:intrinsic
func Shared[T any](t Thread) *T {
	return (*T)(t.cpu.block.variable(reflect.TypeFor[T]()))
}

// DynamicShared returns the shared memory whose size the launch chose, as many elements as fit. Every call returns the same
// memory, whatever its T. It starts as garbage, and T holds no pointers.
//
//cudagen:intrinsic
func DynamicShared[T any](t Thread) []T {
	mustBePlain(reflect.TypeFor[T]())
	return unsafe.Slice((*T)(t.cpu.block.dynamicMemory()), t.cpu.launch.dynamicBytes/SizeOf[T]())
}

// SizeOf returns the size of a T in bytes. It is a constant on the GPU.
//
//cudagen:intrinsic
func SizeOf[T any]() int {
	var v T
	return int(unsafe.Sizeof(v))
}

// Reinterpret returns the same memory as elements of another type, as many as fit. Neither type holds pointers.
// It panics if s is not aligned for a To.
func Reinterpret[To, From any](s []From) []To {
	if !aligned[To](s) {
		panic("the slice is not aligned for the type that it is reinterpreted as")
	}
	return reinterpret[To](s)
}

//cudagen:intrinsic
func aligned[To, From any](s []From) bool {
	var v To
	return uintptr(unsafe.Pointer(unsafe.SliceData(s)))%unsafe.Alignof(v) == 0
}

//cudagen:intrinsic
func reinterpret[To, From any](s []From) []To {
	mustBePlain(reflect.TypeFor[To]())
	mustBePlain(reflect.TypeFor[From]())
	n := len(s) * SizeOf[From]() / SizeOf[To]()
	if s == nil {
		return nil
	} else if n == 0 {
		return []To{}
	}
	return unsafe.Slice((*To)(unsafe.Pointer(&s[0])), n)
}

// Load fills dst from the start of src, and panics if src is shorter. They must not overlap.
//
// It is for a dst of constant length that is part of a local array. It then reads 16 bytes at a time if src starts at a multiple
// of 16 bytes and dst is such a multiple long, and likewise a dst of 4 or 8 bytes at once. Otherwise it reads single elements.
func Load[T any](dst, src []T) {
	if len(dst) > 0 {
		_ = src[len(dst)-1]
		load(dst, src)
	}
}

// Store writes src to the start of dst, and panics if dst is shorter. It is the reverse of [Load], with src in a local array.
func Store[T any](dst, src []T) {
	if len(src) > 0 {
		_ = dst[len(src)-1]
		store(dst, src)
	}
}

//cudagen:intrinsic
func load[T any](dst, src []T) { copy(dst, src) }

//cudagen:intrinsic
func store[T any](dst, src []T) { copy(dst, src) }

func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }
