package core

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Stream is a queue of work on a device. Work on one stream runs in order, and work on two may overlap.
// A stream is cheap to make and to close, so give each request its own.
type Stream struct {
	record  order.Stream
	device  *Device
	handle  *driver.Handle[freeLists] // nil unless it is from NewStream
	lists   *freeLists                // nil if no cache serves it
	unsafe  bool                      // it is from UnsafeStream, and has only its record's handle
	checked bool                      // its device has a checker

	// The record's submit lock guards the rest. The first three may be read without it.
	closed     atomic.Bool
	capture    atomic.Pointer[capture]
	freeing    atomic.Int32 // calls of a resource's Free, which are among its users
	captured   bool         // at some time
	users      int          // what keeps its handle after Close
	slot       *report.Slot
	frame      kernelargs.Frame // of its quick launches
	spare      *block           // for its next quick allocation
	queued     int              // transfers since its work was last known to have caught up with them
	lastQueued order.Point
}

// StreamOptions configures a new stream.
type StreamOptions struct {
	// Priority is 0 by default, and more urgent when lower. It is clamped to [Device.StreamPriorityRange].
	Priority int
}

func (d *Device) priority(options *StreamOptions) int32 {
	return int32(min(max(orDefault(options).Priority, d.greatest), d.least))
}

// NewStream makes a stream that does not synchronize with the default stream. It takes over the handle of one that was closed and
// has finished. When there is none, it makes many, for which the driver may wait for all running kernels: see [Device.Prepare].
func (d *Device) NewStream(options *StreamOptions) (*Stream, error) {
	if err := d.use(); err != nil {
		return nil, err
	}
	defer d.ctx.Drop()
	handle, err := d.handles.Take(d.priority(options))
	if err != nil {
		return nil, err
	}
	s := &Stream{device: d, handle: handle, lists: &handle.State, checked: d.checker != nil}
	s.record.Open(d.order, handle.Stream, order.Plain)
	s.lists.Open(s)
	track(StreamObject, d, s.closed.Load)
	return s, nil
}

// Prepare makes in advance what requests would otherwise wait for: the handles of so many streams, at 0.5 MiB of the GPU's memory each,
// and the 48 MiB of pinned memory that transfers use. A service calls it once, with the most streams that it expects to have running.
func (d *Device) Prepare(streams int, options *StreamOptions) error {
	const most = 1 << 16
	if err := d.use(); err != nil {
		return err
	}
	defer d.ctx.Drop()
	if streams < 0 || streams > most {
		return errorf(ErrRange, "preparing %d streams, where there can be 0 to %d", streams, most)
	}
	return errors.Join(d.handles.Prepare(d.priority(options), streams), d.staging.PinAll(), d.board.Prepare())
}

// StreamPriorityRange returns the least and the most urgent priority. The most urgent is the lower number.
func (d *Device) StreamPriorityRange() (least, greatest int, err error) {
	if err := d.use(); err != nil {
		return 0, 0, err
	}
	defer d.ctx.Drop()
	return d.least, d.greatest, nil
}

// DefaultStream returns the device's legacy default stream, which is closed with the device. It cannot be captured, and cannot be
// used while a stream that synchronizes with it is.
func (d *Device) DefaultStream() *Stream {
	if d == nil || d.deviceState == nil {
		return nil
	}
	return d.legacy
}

// WrapStream borrows a stream that other code made in the device's primary context.
// That code may destroy it once the result is closed, even if buffers that were used on it are still open.
// A Close of one of those that began earlier must have returned too.
func (d *Device) WrapStream(handle cuda.Stream) (*Stream, error) {
	switch handle {
	case cuda.StreamPerThread:
		return nil, errorf(ErrArgument, "the per-thread stream cannot be wrapped, since a goroutine changes threads; use NewStream")
	case closedHandle():
		return nil, errClosed("stream")
	}
	if err := d.use(); err != nil {
		return nil, err
	}
	defer d.ctx.Drop()
	if handle == 0 || handle == cuda.StreamLegacy {
		return d.legacy, nil
	}
	flags, err := driver.Get(d.ctx, func() (cuda.StreamFlags, error) {
		if context, err := cuda.StreamGetCtx(handle); err != nil {
			return 0, err
		} else if context != d.ctx.Handle {
			return 0, errorf(ErrMismatch, "stream %#x is not in the primary context of device %d", uintptr(handle), d.info.Ordinal)
		}
		return cuda.StreamGetFlags(handle)
	})
	if err != nil {
		return nil, err
	}
	s, kind := &Stream{device: d, checked: d.checker != nil}, order.Wrapped
	if flags&cuda.StreamNonBlocking == 0 {
		kind = order.Blocking
	}
	s.record.Open(d.order, handle, kind)
	track(StreamObject, d, s.closed.Load)
	return s, nil
}

func (s *Stream) isDefault() bool { return s.record.Kind() == order.Default }
func (s *Stream) isWrapped() bool {
	return s.record.Kind() == order.Wrapped || s.record.Kind() == order.Blocking
}

// Device returns the device that the stream was made from.
func (s *Stream) Device() *Device {
	if s == nil {
		return nil
	}
	return s.device
}

// noStream is what the handle of a closed stream points to. The driver would take 0 for the default stream, and refuses this.
var noStream [512]uint64

func closedHandle() cuda.Stream { return cuda.Stream(uintptr(unsafe.Pointer(&noStream))) }

// Handle returns the driver's handle, for a library such as cuBLAS. Once the stream is closed it returns one that the driver refuses,
// except to [Allocation.Free]. [Stream.Do] is the better way to submit such work; otherwise declare its buffers with [Buffer.UseOn].
//
// From then on this package cannot tell that the stream is idle. Each wait, allocation and free asks the driver, and Close
// destroys the handle.
func (s *Stream) Handle() cuda.Stream {
	if s == nil || s.device == nil {
		return closedHandle()
	}
	s.record.Lock()
	defer s.record.Unlock()
	if s.check() != nil {
		return closedHandle()
	}
	s.record.Expose()
	return s.record.Handle
}

// Priority returns the stream's priority.
func (s *Stream) Priority() (int, error) {
	if err := s.enter(""); err != nil {
		return 0, err
	}
	defer s.record.Leave()
	priority, err := driver.Get(s.device.ctx, func() (int32, error) { return cuda.StreamGetPriority(s.record.Handle) })
	return int(priority), err
}

// Close closes the stream without waiting: work that was submitted still runs, and its buffers stay usable on other streams.
// Closing the default stream does nothing.
func (s *Stream) Close() error {
	if s == nil || s.device == nil || s.isDefault() || s.record.Kind() == order.Internal {
		return nil
	}
	return s.close()
}

func (s *Stream) close() error {
	s.record.Lock()
	if s.closed.Load() {
		s.record.Unlock()
		return nil
	}
	outside, err := s.capturedOutside()
	switch {
	case outside:
		err = errorf(ErrCapturing, "end the capture that was begun with the stream's handle before closing it")
	case s.isWrapped() && s.record.Guests() > 0:
		err = errorf(ErrArgument, "a call of Do is still using the wrapped stream's handle")
	default:
		s.closed.Store(true)
		s.users++
		passOn := s.mayPassOn()
		s.record.Unlock()
		return errors.Join(err, s.lists.Close(passOn), s.unpin())
	}
	s.record.Unlock()
	return err
}

// check returns the error of a stream that is not open. One that was lent to a Free is open until that returns.
func (s *Stream) check() error {
	if s == nil || s.device == nil {
		return s.errUnopened()
	}
	if s.closed.Load() && s.freeing.Load() == 0 {
		return errClosed("stream")
	}
	return nil
}

// pin keeps an open stream's handle, and so its device, until unpin.
func (s *Stream) pin() error {
	if s == nil || s.device == nil {
		return s.errUnopened()
	}
	s.record.Lock()
	defer s.record.Unlock()
	err := s.check()
	if err == nil {
		s.users++
	}
	return err
}

func (s *Stream) unpin() error {
	s.record.Lock()
	if s.users--; s.users > 0 || !s.closed.Load() {
		s.record.Unlock()
		return nil
	}
	return s.record.Close(s.finish)
}

// mayPassOn reports whether another stream can have the handle. Other code may keep one that it was given, or may have set something on it.
func (s *Stream) mayPassOn() bool { return s.handle != nil && !s.record.Exposed() && !s.captured }

// finish passes on what a closed stream has, once its work has finished.
func (s *Stream) finish() error {
	if s.device.board.Put(s.slot); s.handle == nil || s.mayPassOn() && s.device.handles.Put(s.handle) {
		return nil
	}
	return errors.Join(s.lists.Close(false), s.device.handles.Discard(s.handle))
}
