package core

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/cudagen/cudagen/generated/cuda"
)

// HostFunc runs f on a thread of the driver once the stream gets to it, and later work waits for f to return.
// During a capture it becomes part of the graph, and runs on every launch.
// f must not call this package or CUDA. If it panics, the next [Stream.Sync] of this stream returns that as an error.
//
// After a kernel's fault f never runs, and is let go of. So do not wait for f without also watching [Device.Err], or use Sync.
func (s *Stream) HostFunc(f func()) error {
	if f == nil {
		return errNil("function")
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.leave()
	return s.hostFunc(f)
}

// hostFunc is HostFunc with the submit lock held.
func (s *Stream) hostFunc(f func()) error {
	run := func() {
		defer s.catch()
		f()
	}
	capturing, err := s.capturing()
	if err != nil {
		return err
	}
	defer s.stalls.Set()
	return s.call(func() error {
		if capturing {
			return cuda.LaunchHostFunc(s.handle, run)
		}
		// This cannot be captured, but the driver calls it after a fault too, which releases it.
		return cuda.StreamAddCallback(s.handle, func(_ cuda.Stream, status cuda.Result) {
			if status == cuda.Success {
				run()
			}
		}, 0)
	})
}

// catch keeps a panic from unwinding into the driver.
func (s *Stream) catch() {
	value := recover()
	if value == nil {
		return
	}
	cause, ok := value.(error)
	if !ok {
		cause = fmt.Errorf("%v", value)
	}
	slog.Error("core: a host function panicked", "panic", value, "stack", string(debug.Stack()))
	s.panicked.CompareAndSwap(nil, new(fmt.Errorf("core: a host function panicked: %w", cause)))
}
