package core

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Buffer is an array of T that a GPU can reach. T is any type without pointers, and lengths and offsets count elements.
//
// Like a slice, a Buffer is a small value that refers to its memory, so pass it by value: every copy is the same buffer, and
// is closed with it. The zero Buffer refers to nothing, and using it is an error.
//
// A buffer may be used on any stream. Its first use on another stream waits for its allocation, and its free
// for every use. Ordering the writes and reads of different streams is up to the caller.
type Buffer[T any] struct {
	_ [0]*T // keeps one element type from being converted to another
	r region
}

// Alloc allocates n elements, whose contents are undefined, in the order of a stream.
// During a capture a device pool gives graph memory, which exists from each launch of the graph on.
func Alloc[T any](resource MemoryResource, s *Stream, n int) (Buffer[T], error) {
	size, err := sizeOf[T](n)
	if err != nil {
		return Buffer[T]{}, err
	}
	if s != nil && !s.checked && testhook.Refusals.Load() == 0 {
		switch resource := resource.(type) {
		case *Cache:
			if b := s.take(resource, size); b != nil {
				return Buffer[T]{r: b.open(s, size)}, nil
			}
		case *Pool:
			if b, done, err := s.quickAlloc(resource, size); err != nil {
				return Buffer[T]{}, err
			} else if done {
				return Buffer[T]{r: b.open(s, size)}, nil
			}
		}
	}
	r, err := allocate(resource, s, size)
	return Buffer[T]{r: r}, err
}

func elementSize[T any]() uint64 {
	var zero *T
	return uint64(unsafe.Sizeof(*zero))
}

// sizeOf returns the size of n elements, if T can be an element.
func sizeOf[T any](n int) (uint64, error) {
	t := reflect.TypeFor[T]()
	if t.Kind() > reflect.Complex128 && (t.Size() == 0 || holdsPointers(t)) {
		return 0, errorf(ErrArgument, "%v cannot be an element: it is empty or holds Go pointers", t)
	}
	high, size := bits.Mul64(uint64(n), elementSize[T]())
	if n < 0 || high != 0 || size > math.MaxInt {
		return 0, errorf(ErrRange, "a length of %d, with elements of %d bytes", n, elementSize[T]())
	}
	return size, nil
}

var pointerTypes sync.Map // reflect.Type to bool

func holdsPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && holdsPointers(t.Elem())
	case reflect.Struct:
		if known, ok := pointerTypes.Load(t); ok {
			return known.(bool)
		}
		holds := false
		for field := range t.Fields() {
			holds = holds || holdsPointers(field.Type)
		}
		pointerTypes.Store(t, holds)
		return holds
	}
	return t.Kind() > reflect.Complex128
}

// Close frees the buffer in the order of the stream that allocated it. If a call, a graph or another stream's work is still using
// the buffer, the free is put off until that has finished, and holds up no stream. Closing a view does nothing.
func (b Buffer[T]) Close() error { return b.r.close(nil) }

// CloseOn is [Buffer.Close] in the order of another stream, which can then reuse the memory at once.
func (b Buffer[T]) CloseOn(s *Stream) error {
	if !b.r.open() {
		return nil
	}
	if err := s.check(); err != nil {
		return err
	}
	return b.r.close(s)
}

// Len returns the number of elements.
func (b Buffer[T]) Len() int { return int(b.r.size / max(elementSize[T](), 1)) }

// Size returns the number of bytes.
func (b Buffer[T]) Size() uint64 { return b.r.size }

// Kind returns the kind of the memory.
func (b Buffer[T]) Kind() MemoryKind { return b.r.kind }

// Ptr returns the address of the first element, or 0 once the buffer is closed. See [Buffer.UseOn] before handing it on.
func (b Buffer[T]) Ptr() cuda.DevicePtr {
	if !b.r.open() && !b.r.untracked() {
		return 0
	}
	return b.r.ptr
}

func (b Buffer[T]) String() string {
	if b.r.untracked() {
		return fmt.Sprintf("Buffer[%v](%d untracked elements at %#x)", reflect.TypeFor[T](), b.Len(), uint64(b.r.ptr))
	} else if !b.r.open() {
		return fmt.Sprintf("Buffer[%v](closed)", reflect.TypeFor[T]())
	}
	return fmt.Sprintf("Buffer[%v](%d elements of %v memory at %#x)", reflect.TypeFor[T](), b.Len(), b.r.kind, uint64(b.r.ptr))
}

// UseOn declares that work which this package cannot see uses the buffer on s: a library's, or a kernel that gets the
// address inside a struct. Call it before submitting that work. The free then waits for s, and a capture's graph holds the buffer.
func (b Buffer[T]) UseOn(s *Stream) error {
	if err := b.r.acquire(s); err != nil {
		return err
	}
	defer b.r.block.drop()
	err := s.enter("", b.r.block)
	if err == nil {
		s.declare(b.r.block)
		s.record.Leave()
	}
	return err
}

// Slice returns a view of the elements from one index up to, and not including, another.
// A view owns nothing, needs no Close, and is closed with its buffer.
func (b Buffer[T]) Slice(from, to int) (Buffer[T], error) {
	if err := b.r.check(); err != nil && (b.r.ptr == 0 || !b.r.untracked()) {
		return Buffer[T]{}, err
	}
	if from < 0 || from > to || to > b.Len() {
		return Buffer[T]{}, errorf(ErrRange, "slice [%d:%d] of a buffer of length %d", from, to, b.Len())
	}
	return Buffer[T]{r: b.r.sub(uint64(from)*elementSize[T](), uint64(to-from)*elementSize[T]())}, nil
}

func (r region) sub(offset, size uint64) region {
	r.ptr, r.size, r.view = r.ptr+cuda.DevicePtr(offset), size, true
	return r
}

// Bytes returns a view of the buffer's bytes.
func (b Buffer[T]) Bytes() Buffer[byte] { return Buffer[byte]{r: b.r.sub(0, b.r.size)} }

// Reinterpret returns a view of a buffer's bytes as elements of another type, whose size and alignment they must fit.
func Reinterpret[To, From any](b Buffer[From]) (Buffer[To], error) {
	if err := b.r.check(); err != nil {
		return Buffer[To]{}, err
	}
	if err := fits[To](b.r.ptr, b.r.size); err != nil {
		return Buffer[To]{}, err
	}
	return Buffer[To]{r: b.r.sub(0, b.r.size)}, nil
}

// fits checks that a range of bytes is an array of T.
func fits[T any](ptr cuda.DevicePtr, size uint64) error {
	one, err := sizeOf[T](1)
	if t := reflect.TypeFor[T](); err == nil && (size%one != 0 || uint64(ptr)%uint64(t.Align()) != 0) {
		return errorf(ErrMismatch, "%d bytes at %#x are no array of %v, which has size %d and alignment %d", size, uint64(ptr), t, one, t.Align())
	}
	return err
}

// WithHost calls f with the elements of a pinned or managed buffer, once no submitted work uses the buffer.
// If that work has failed, it returns the failure instead.
// The memory stays valid until f returns, even if the buffer is closed meanwhile. f must not keep the slice.
//
// On a device without [cuda.DeviceAttributeConcurrentManagedAccess], as on Windows, touching managed memory while any kernel
// runs crashes the program. There, wait for every stream first.
func (b Buffer[T]) WithHost(f func([]T) error) error {
	return b.WithHostContext(context.Background(), f)
}

// WithHostContext is [Buffer.WithHost] that returns without calling f if ctx is done before the buffer's work is.
func (b Buffer[T]) WithHostContext(ctx context.Context, f func([]T) error) error {
	if f == nil {
		return errNil("function")
	} else if ctx == nil {
		return errNil("context")
	}
	if err := b.r.hold(); err != nil {
		return err
	}
	defer b.r.block.drop()
	host, err := b.host()
	if err == nil {
		err = b.r.block.settle(ctx)
	}
	if err != nil {
		return err
	}
	return f(host)
}

// UnsafeHost returns the elements of a pinned or managed buffer without waiting for anything, its allocation included.
// Touching the slice while work uses the buffer is a data race, and after Close it corrupts memory or crashes.
func (b Buffer[T]) UnsafeHost() ([]T, error) {
	if err := b.r.hold(); err != nil {
		return nil, err
	}
	defer b.r.block.drop()
	return b.host()
}

func (b Buffer[T]) host() ([]T, error) {
	if b.r.kind == DeviceMemory {
		return nil, errorf(ErrArgument, "the host cannot reach device memory; use Upload and Download, or pinned memory")
	}
	return unsafe.Slice((*T)(b.r.hostPointer()), b.Len()), nil
}

// hostPointer returns where the host sees a pinned or managed region, which the caller holds.
func (r region) hostPointer() unsafe.Pointer {
	switch {
	case r.size == 0:
		return nil
	case r.block.host != nil:
		return unsafe.Add(r.block.host, r.ptr-r.block.Ptr)
	}
	return hostPointer(r.ptr)
}
