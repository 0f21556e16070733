package core

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/outcome"
	"github.com/cudagen/cudagen/core/internal/pending"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Stream is a queue of work on a device. Work on one stream runs in order, and work on two may overlap.
type Stream struct {
	refs     refcount.Count
	device   *Device
	legacy   bool
	foreign  bool
	blocking bool         // it synchronizes with the default stream
	exposed  atomic.Bool  // other code has the handle, and may have begun a capture with it
	freeing  atomic.Int32 // how many calls of a resource's Free have been given it
	working  atomic.Int32 // how many calls of Do are using it; raised with the submit lock held

	submitLock    submitLock  // guards the next four, of which capture may also be read without it
	handle        cuda.Stream // 0 once destroyed
	borrowed      bool
	capture       atomic.Pointer[capture]
	beforeCapture *marker

	chunksQueued, chunksCopied atomic.Uint64 // of staging, that nobody waits for; the second as far as other waits have shown

	frees  pending.Flag // it may be ordered after a free that no synchronize has covered
	stalls pending.Flag // it may be waiting for another stream, or for a host function
	allocs allocCache

	history  *outcome.History      // the work before its end that may yet fail
	panicked atomic.Pointer[error] // a host function

	mu        sync.Mutex // guards postponed
	postponed []func() error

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
	s := &Stream{device: d, handle: handle, history: new(outcome.History)}
	d.streams.add(s)
	track(StreamObject, d, s.refs.Closed)
	return s, nil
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
	var flags cuda.StreamFlags
	if err == nil {
		flags, err = create(d, func() (cuda.StreamFlags, error) { return cuda.StreamGetFlags(handle) })
	}
	if err != nil {
		d.drop()
		return nil, err
	}
	s := &Stream{device: d, handle: handle, foreign: true, borrowed: true, history: new(outcome.History)}
	if s.blocking = flags&cuda.StreamNonBlocking == 0; s.blocking {
		s.history = d.legacy.history // each follows the other's work
	}
	s.exposed.Store(true)
	d.streams.add(s)
	track(StreamObject, d, s.refs.Closed)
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
// [Stream.Do] is the better way to submit such work; otherwise declare its buffers with [Buffer.UseOn].
// Do not begin a capture with it if the stream is used with a [Cache].
//
// From then on, each allocation and free from a [Pool] first asks the driver whether other code is capturing the stream.
func (s *Stream) Handle() cuda.Stream {
	if s == nil {
		return 0
	}
	s.submitLock.RLock()
	defer s.submitLock.RUnlock()
	if s.refs.Closed() && s.freeing.Load() == 0 {
		return 0
	}
	if !s.exposed.Load() {
		s.exposed.Store(true)
	}
	if s.legacy {
		s.device.streams.usesDefault.Store(true)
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
	if s.foreign && s.working.Load() > 0 {
		return errorf(ErrArgument, "a call of Do is still using the wrapped stream's handle")
	}
	if s.exposed.Load() && !s.legacy && s.enter() == nil {
		var outside bool
		outside, err = s.capturedOutside()
		s.leave()
		if outside {
			return errorf(ErrCapturing, "end the capture that was begun with the stream's handle before closing it")
		}
	}
	if !s.refs.Close() {
		return nil
	}
	err = errors.Join(err, s.resume(), s.closeAllocCache())
	if s.foreign && s.refs.Holders() > 1 {
		err = errors.Join(err, twice(s.replaceHandle))
	}
	return errors.Join(err, s.release())
}

// replaceHandle moves a borrowed stream that still has holders to a stream of our own, which follows the old one.
func (s *Stream) replaceHandle() error {
	s.submitLock.Lock()
	defer s.submitLock.Unlock()
	if !s.borrowed || s.capture.Load() != nil {
		return nil // a capture does it as it ends
	}
	end, err := s.recordNew()
	if err != nil {
		return err
	}
	defer end.drop()
	handle, err := s.device.createStream(0)
	if err != nil {
		return err
	}
	if err := s.device.do(func() error { return cuda.StreamWaitEvent(handle, end.event, 0) }); err != nil {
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
	if !s.refs.Use() {
		return errClosed("stream")
	}
	return nil
}

func (s *Stream) release() error {
	if !s.refs.Release() {
		return nil
	}
	return s.destroy()
}

func (s *Stream) drop() { warn(s.release()) }

func (s *Stream) destroy() (err error) {
	d := s.device
	s.submitLock.Lock()
	if !s.legacy { // which is destroyed once the device is closed, and cannot be waited for any more
		err = twice(func() error {
			end, err := s.recordNew()
			if err == nil {
				d.streams.closed.Add(streamEnd{end})
			}
			return err
		})
	}
	handle := s.handle
	s.handle = 0
	s.submitLock.Unlock()
	d.streams.remove(s)
	if !s.legacy && !s.borrowed {
		err = errors.Join(err, d.dispose(func() error { return cuda.StreamDestroy(handle) }))
	}
	d.streams.closed.Sweep()
	return errors.Join(err, d.release())
}
