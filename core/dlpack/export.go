package dlpack

import (
	"context"
	"errors"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// NoWait is Python's stream=-1, for Export: the consumer orders its own work. The release then follows the default stream.
const NoWait = ^cuda.Stream(0)

// ExportOptions configures an export.
type ExportOptions struct {
	// Shape is row-major, and covers the whole buffer. If it is nil there is one dimension, and if it is empty the tensor is a scalar.
	Shape []int
	// ReadOnly asks the consumer not to write. PyTorch and CuPy have no such tensors, and do not prevent it.
	ReadOnly bool
}

// Export returns a buffer, or a view, as a tensor. The memory stays valid until the tensor is deleted, even if the buffer, its stream and
// its device are closed first.
//
// consumer is the stream that the tensor will be used on: the argument of Python's __dlpack__, with 0 for None. It waits for the work that
// has been submitted to s. For pinned or managed memory, which the host can read, Export waits too, unless consumer is [NoWait].
//
// Deleting the tensor never blocks: a goroutine waits for the consumer's work, and then lets go of the memory. So that stream must
// not be destroyed until the tensor is deleted and [Flush] has returned. The default stream and PyTorch's are never destroyed.
func Export[T Element](b core.Buffer[T], s *core.Stream, consumer cuda.Stream, options *ExportOptions) (*Tensor, error) {
	if err := refuseCapture(s, consumer); err != nil {
		return nil, err
	}
	e := &export{released: make(chan struct{})}
	if err := e.describe(b.Len(), options); err != nil {
		return nil, err
	}
	t := e.tensor
	t.element, t.device = typeOf[T](), deviceTypes[b.Kind()]
	if err := e.holdFor(b.Bytes(), s, consumer); err != nil {
		return nil, errors.Join(err, e.hold.Close(), e.consumer.Close())
	}
	if b.Len() == 0 {
		t.data = 0
	}
	e.publish()
	return t, nil
}

// refuseCapture comes before the consumer's stream is wrapped, since a wrapper cannot be closed during a capture.
func refuseCapture(s *core.Stream, consumer cuda.Stream) error {
	return s.Do(func(w core.Work) error {
		for _, handle := range []cuda.Stream{w.Handle(), consumer} {
			if isDefault(handle) {
				continue
			}
			if status, err := cuda.StreamIsCapturing(handle); err != nil {
				return err
			} else if status != cuda.StreamCaptureStatusNone {
				return errorf(core.ErrCapturing, "a tensor cannot pass between streams while one of them is captured; export before or after the capture")
			}
		}
		return nil
	})
}

// isDefault reports whether the default stream stands for a consumer's. A per-thread stream follows it, and is followed by it.
func isDefault(consumer cuda.Stream) bool {
	return consumer == 0 || consumer == NoWait || consumer == cuda.StreamLegacy || consumer == cuda.StreamPerThread
}

func (e *export) describe(length int, options *ExportOptions) error {
	t, shape := &Tensor{major: majorVersion}, []int{length}
	if options != nil && options.Shape != nil {
		shape = options.Shape
	}
	if options != nil && options.ReadOnly {
		t.flags = readOnlyFlag
	}
	if count, err := countElements(shape); err != nil {
		return err
	} else if count != length {
		return errorf(core.ErrMismatch, "the shape %v has %d elements, and the buffer %d", shape, count, length)
	}
	sizes := make([]int64, len(shape))
	for i, n := range shape {
		sizes[i] = int64(n)
	}
	if t.rank = int32(len(shape)); t.rank > 0 {
		t.shape, t.strides = &sizes[0], &rowMajor(shape)[0]
	}
	e.tensor = t
	return nil
}

// holdFor holds the memory, and orders the consumer after s.
func (e *export) holdFor(b core.Buffer[byte], s *core.Stream, consumer cuda.Stream) (err error) {
	handle := consumer
	if isDefault(consumer) {
		handle = cuda.StreamLegacy
	}
	if e.consumer, err = s.Device().WrapStream(handle); err != nil {
		return err
	}
	if e.hold, err = b.Hold(e.consumer); err != nil {
		return err
	}
	if b.Kind() != core.DeviceMemory {
		host, err := b.UnsafeHost() // registered memory may have another address on the device
		if err != nil {
			return err
		}
		e.tensor.data = cuda.DevicePtr(uintptr(unsafe.Pointer(unsafe.SliceData(host))))
		if consumer == NoWait {
			return nil
		}
		return errors.Join(b.UseOn(s), s.Sync(context.Background()))
	}
	e.tensor.data, e.tensor.ordinal = e.hold.Ptr(), int32(s.Device().Info().Ordinal)
	if b.Len() > 0 {
		err = s.Device().Do(e.tensor.checkOrdinal)
	}
	if err != nil || consumer == NoWait {
		return err
	}
	return e.consumer.WaitStream(s)
}

// checkOrdinal refuses a peer's memory, which a stream can use, but which the consumer would take for that of the stream's device.
func (t *Tensor) checkOrdinal() error {
	var ordinal int32
	err := cuda.PointerGetAttributes([]cuda.PointerAttribute{cuda.PointerAttributeDeviceOrdinal}, []unsafe.Pointer{unsafe.Pointer(&ordinal)}, t.data)
	if err == nil && ordinal >= 0 && ordinal != t.ordinal {
		return errorf(core.ErrMismatch, "the buffer is on device %d and the stream on device %d", ordinal, t.ordinal)
	}
	return err
}
