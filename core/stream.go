package core

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Stream is a queue of work on a device. Work on one stream runs in order, and work on two may overlap.
type Stream struct {
	life    life
	device  *Device
	legacy  bool
	foreign bool
	exposed atomic.Bool  // other code has the handle, and may have begun a capture with it
	freeing atomic.Int32 // how many calls of a resource's Free have been given it

	gate     gate
	handle   cuda.Stream // 0 once destroyed
	borrowed bool
	capture  atomic.Pointer[capture]

	stock stock

	mu        sync.Mutex
	fence     cuda.Event // see mark
	postponed []func() error
	failure   error // of a host function

	_ [64]byte // keeps the next stream's counters off this one's cache line
}

// StreamOptions configures a new stream.
type StreamOptions struct {
	// Priority is 0 by default, and more urgent when lower. It is clamped to [Device.StreamPriorityRange].
	Priority int
}

// NewStream makes a stream that does not synchronize with the default stream.
func (d *Device) NewStream(options *StreamOptions) (*Stream, error) {
	var priority int32
	if options != nil {
		priority = int32(min(max(options.Priority, math.MinInt32), math.MaxInt32))
	}
	if err := d.use(); err != nil {
		return nil, err
	}
	handle, err := d.createStream(priority)
	if err != nil {
		d.drop()
		return nil, err
	}
	return &Stream{device: d, handle: handle}, nil
}

func (d *Device) createStream(priority int32) (cuda.Stream, error) {
	return create(d, func() (cuda.Stream, error) { return cuda.StreamCreateWithPriority(cuda.StreamNonBlocking, priority) })
}

// StreamPriorityRange returns the least and the most urgent priority. The most urgent is the lower number.
func (d *Device) StreamPriorityRange() (least, greatest int, err error) {
	err = d.run(func() error {
		low, high, err := cuda.CtxGetStreamPriorityRange()
		least, greatest = int(low), int(high)
		return err
	})
	return least, greatest, err
}

// DefaultStream returns the device's legacy default stream, which is closed with the device. It cannot be captured.
func (d *Device) DefaultStream() *Stream {
	if d == nil {
		return nil
	}
	return d.legacy
}

// WrapStream borrows a stream that other code made in the device's primary context.
// That code may destroy it once the result is closed, even if buffers that were used on it are still open.
func (d *Device) WrapStream(handle cuda.Stream) (*Stream, error) {
	if handle == cuda.StreamPerThread {
		return nil, errorf(ErrArgument, "the per-thread stream cannot be wrapped, since a goroutine changes threads; use NewStream")
	}
	if err := d.use(); err != nil {
		return nil, err
	}
	if handle == 0 || handle == cuda.StreamLegacy {
		d.drop()
		return d.legacy, nil
	}
	context, err := create(d, func() (cuda.Context, error) { return cuda.StreamGetCtx(handle) })
	if err == nil && context != d.context {
		err = errorf(ErrMismatch, "stream %#x is not in the primary context of device %d", uintptr(handle), d.info.Ordinal)
	}
	if err != nil {
		d.drop()
		return nil, err
	}
	s := &Stream{device: d, handle: handle, foreign: true, borrowed: true}
	s.exposed.Store(true)
	return s, nil
}

// Device returns the device that the stream was made from.
func (s *Stream) Device() *Device {
	if s == nil {
		return nil
	}
	return s.device
}

// Handle returns the driver's handle, for a library such as cuBLAS, or 0 once the stream is closed, except to [Allocation.Free].
// Declare the buffers that such work uses with [Buffer.UseOn]. Do not begin a capture with it if the stream is used with a [Cache].
//
// From then on, each allocation and free from a [Pool] first asks the driver whether other code is capturing the stream.
func (s *Stream) Handle() cuda.Stream {
	if s == nil {
		return 0
	}
	s.gate.RLock()
	defer s.gate.RUnlock()
	if s.life.closed() && s.freeing.Load() == 0 {
		return 0
	}
	if !s.exposed.Load() {
		s.exposed.Store(true)
	}
	return s.handle
}

// Priority returns the stream's priority.
func (s *Stream) Priority() (int, error) {
	if err := s.enter(); err != nil {
		return 0, err
	}
	defer s.leave()
	priority, err := create(s.device, func() (int32, error) { return cuda.StreamGetPriority(s.handle) })
	return int(priority), err
}

// Close closes the stream without waiting: work that was submitted still runs, and its buffers stay usable on other streams.
// Closing the default stream does nothing.
func (s *Stream) Close() error {
	if s == nil || s.device == nil || s.legacy {
		return nil
	}
	return s.close()
}

func (s *Stream) close() error {
	var err error
	if s.exposed.Load() && s.enter() == nil {
		var outside bool
		outside, err = s.capturedOutside()
		s.leave()
		if outside {
			return errorf(ErrCapturing, "end the capture that was begun with the stream's handle before closing it")
		}
	}
	if !s.life.close() {
		return nil
	}
	err = errors.Join(err, s.resume(), s.closeStock())
	if s.foreign && s.life.state.Load() > closedBit+oneHolder {
		err = errors.Join(err, twice(s.replaceHandle))
	}
	return errors.Join(err, s.release())
}

// replaceHandle moves a borrowed stream that still has holders to a stream of our own, which follows the old one.
func (s *Stream) replaceHandle() error {
	s.gate.Lock()
	defer s.gate.Unlock()
	if !s.borrowed || s.capture.Load() != nil {
		return nil // a capture does it as it ends
	}
	fence, err := s.recordFence()
	if err != nil {
		return err
	}
	handle, err := s.device.createStream(0)
	if err != nil {
		return err
	}
	if err := s.device.do(func() error { return cuda.StreamWaitEvent(handle, fence, 0) }); err != nil {
		return errors.Join(err, s.device.dispose(func() error { return cuda.StreamDestroy(handle) }))
	}
	s.handle, s.borrowed = handle, false
	s.exposed.Store(false)
	return nil
}

func (s *Stream) use() error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	if !s.life.use() {
		return errClosed("stream")
	}
	return nil
}

func (s *Stream) release() error {
	if !s.life.release() {
		return nil
	}
	return s.destroy()
}

func (s *Stream) drop() { warn(s.release()) }

func (s *Stream) destroy() (err error) {
	s.gate.Lock()
	handle := s.handle
	s.handle = 0
	s.gate.Unlock()
	if s.fence != 0 {
		err = s.device.dispose(func() error { return cuda.EventDestroy(s.fence) })
	}
	if !s.legacy && !s.borrowed {
		err = errors.Join(err, s.device.dispose(func() error { return cuda.StreamDestroy(handle) }))
	}
	return errors.Join(err, s.device.release())
}
