package dlpack

import (
	"slices"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// ImportOptions configures an import.
type ImportOptions struct {
	// ReadOnly promises that nothing writes to the buffer. Without it, a tensor that is marked read-only is refused.
	ReadOnly bool
}

// Import takes over a tensor, and returns its memory as a buffer, with its shape. The elements must be of type T, contiguous in
// row-major order, and in memory of the device of s, or pinned or managed. If Import fails, the tensor is still the caller's.
//
// s plays the part that it does in [core.Alloc]. The producer must have made s wait for its work, which in Python it does when asked
// for __dlpack__(stream=h), where h is [core.Stream.Handle].
//
// Closing the buffer waits for the work that uses it, and then deletes the tensor. A Python producer takes the interpreter's lock
// for that, so a thread that holds the lock must not wait for the goroutine that closes the buffer.
func Import[T Element](t *Tensor, s *core.Stream, options *ImportOptions) (b core.Buffer[T], shape []int, err error) {
	switch {
	case t == nil || s.Device() == nil:
		err = errorf(core.ErrArgument, "the tensor or the stream is nil")
	case t.major != majorVersion: // no other field may be read then
		err = errorf(core.ErrArgument, "the tensor is of DLPack %d.%d, not 1.x; ask for __dlpack__(max_version=(1, 0))", t.major, t.minor)
	case t.element != typeOf[T]():
		err = errorf(core.ErrMismatch, "the tensor holds %v, not %v", t.element, typeOf[T]())
	case !slices.Contains(deviceTypes[:], t.device):
		err = errorf(core.ErrMismatch, "the tensor is on a device of type %d, not in CUDA's memory; move it to the GPU first", t.device)
	case t.device == deviceTypes[core.DeviceMemory] && int(t.ordinal) != s.Device().Info().Ordinal:
		err = errorf(core.ErrMismatch, "the tensor is on device %d and the stream on device %d", t.ordinal, s.Device().Info().Ordinal)
	case t.flags&readOnlyFlag != 0 && (options == nil || !options.ReadOnly):
		err = errorf(core.ErrArgument, "the tensor is read-only; if nothing will write to it, set ImportOptions.ReadOnly")
	}
	if err != nil {
		return b, nil, err
	}
	shape, count, err := t.layout()
	if err != nil {
		return b, nil, err
	}
	ptr := t.data + cuda.DevicePtr(t.offset)
	if count == 0 {
		ptr = 0 // it may point anywhere
	}
	if b, err = core.Wrap[T](s, ptr, count, func() error { t.Delete(); return nil }); err != nil {
		return b, nil, err
	}
	return b, shape, nil
}

// layout returns the shape and the number of elements of a tensor that is contiguous.
func (t *Tensor) layout() (shape []int, count int, err error) {
	if t.rank < 0 || t.rank > maxRank || t.rank > 0 && t.shape == nil {
		return nil, 0, errorf(core.ErrArgument, "the tensor has %d dimensions, where it may have %d, or has no shape", t.rank, maxRank)
	}
	shape = make([]int, t.rank)
	for i, n := range unsafe.Slice(t.shape, t.rank) {
		shape[i] = int(n)
	}
	if count, err = countElements(shape); err != nil || count == 0 || t.strides == nil { // before DLPack 1.2, none meant contiguous
		return shape, count, err
	}
	strides := unsafe.Slice(t.strides, t.rank)
	for i, want := range rowMajor(shape) {
		if shape[i] > 1 && strides[i] != want {
			return nil, 0, errorf(core.ErrMismatch, "the tensor of shape %v has strides %v, and is not contiguous; call contiguous() or ascontiguousarray() first", shape, strides)
		}
	}
	return shape, count, nil
}
