package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/cudagen/cudagen/generated/cuda"
)

// Sync blocks until the work submitted so far is done, or ctx is. Cancelling ctx ends the wait, not the work.
// It reports a failure of that work, and the panic of a host function.
func (s *Stream) Sync(ctx context.Context) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := s.use(); err != nil {
		return err
	}
	defer s.drop()
	warn(s.resume())
	if err := s.sync(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.failure
	s.failure = nil
	return err
}

func (s *Stream) sync(ctx context.Context) error {
	const why = "captured work does not run, so it cannot be waited for; launch the graph first"
	if ctx.Done() == nil {
		return s.outsideCapture(why, s.synchronize)
	}
	// The driver's wait cannot be interrupted, so this polls an event, which later submissions do not move.
	return withEvent(s.device, func(event cuda.Event) error {
		if err := s.outsideCapture(why, func() error {
			return s.call(func() error { return cuda.EventRecord(event, s.handle) })
		}); err != nil {
			return err
		}
		return s.device.await(ctx, event)
	})
}

// outsideCapture runs f with the gate held, unless the stream is being captured.
func (s *Stream) outsideCapture(why string, f func() error, blocks ...*block) error {
	if err := s.enter(blocks...); err != nil {
		return err
	}
	defer s.leave()
	if err := s.refuseCapture(why); err != nil {
		return err
	}
	return f()
}

// synchronize blocks until the stream is idle. The gate is held.
func (s *Stream) synchronize() error {
	return relaxed(func() error { return s.call(func() error { return cuda.StreamSynchronize(s.handle) }) })
}

// await blocks until an event has happened, or ctx is done. It starts no goroutine.
func (d *Device) await(ctx context.Context, event cuda.Event) error {
	const spinFor, longestNap = 200 * time.Microsecond, time.Millisecond
	for start := time.Now(); ctx.Done() != nil; {
		if done, err := d.happened(event); err != nil {
			return err
		} else if done {
			break
		}
		if ctx.Err() != nil {
			return fmt.Errorf("core: waiting for the device: %w", ctx.Err())
		}
		if waited := time.Since(start); waited < spinFor {
			runtime.Gosched()
		} else {
			time.Sleep(min(waited/8, longestNap))
		}
	}
	// Also after polling, since a pool takes only a real wait as leave to release memory.
	return d.do(func() error { return cuda.EventSynchronize(event) })
}

func (d *Device) happened(event cuda.Event) (done bool, err error) {
	err = d.do(func() error {
		err := cuda.EventQuery(event)
		if done = err == nil; errors.Is(err, cuda.ErrNotReady) {
			return nil
		}
		return err
	})
	return done, err
}

// HostFunc runs f on a thread of the driver once the stream gets to it, and later work waits for f to return.
// During a capture it becomes part of the graph, and runs on every launch.
// f must not call this package or CUDA. If it panics, the next [Stream.Sync] of this stream returns that as an error.
func (s *Stream) HostFunc(f func()) error {
	if f == nil {
		return errNil("function")
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.leave()
	run := func() {
		defer s.catch()
		f()
	}
	return s.call(func() error { return cuda.LaunchHostFunc(s.handle, run) })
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = fmt.Errorf("core: a host function panicked: %w", cause)
	}
}
