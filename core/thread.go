package core

import (
	"errors"
	"time"

	"github.com/cudagen/cudagen/core/internal/thread"
	"github.com/cudagen/cudagen/generated/cuda"
)

var (
	currentContext = thread.Setting[cuda.Context]{
		Set: func(context cuda.Context) (cuda.Context, error) { return 0, cuda.CtxPushCurrent(context) },
		Restore: func(cuda.Context) {
			_, err := cuda.CtxPopCurrent() // once: a second pop could take the caller's own context
			warn(err)
		},
	}
	captureMode = thread.Setting[cuda.StreamCaptureMode]{
		Set: func(mode cuda.StreamCaptureMode) (cuda.StreamCaptureMode, error) {
			err := cuda.ThreadExchangeStreamCaptureMode(&mode)
			return mode, err
		},
		Restore: func(mode cuda.StreamCaptureMode) {
			warn(twice(func() error { return cuda.ThreadExchangeStreamCaptureMode(new(mode)) }))
		},
	}
)

// More callers than this only wait for the driver's locks. A caller is let in without room once the others seem to be blocked.
const (
	maxCallers     = 6
	callerPatience = 10 * time.Millisecond
)

// bind runs f with the device's context current.
func (d *Device) bind(f func() error) error { return explain(currentContext.Run(d.context, f)) }

// relaxed runs f in the capture mode that lets any call through. In the default mode, a call that the driver thinks unsafe
// destroys a capture on this thread, or a global one on any other.
func relaxed(f func() error) error {
	return explain(captureMode.Run(cuda.StreamCaptureModeRelaxed, f))
}

// do runs f in the device's context, and out of the way of every capture.
func (d *Device) do(f func() error) error { return relaxed(func() error { return d.bind(f) }) }

// call makes a driver call that takes a stream or an event. Most need no current context in practice, so one is bound only
// if the driver objects.
func (d *Device) call(f func() error) error {
	err := f()
	if err == nil {
		return nil
	}
	if done, err := settled(err); done {
		return err
	}
	return d.bind(f)
}

// settled reports whether the error of a call that was made with no context is the answer. Without one, the driver calls
// a copy across two mappings of virtual memory an invalid value.
func settled(err error) (bool, error) {
	err = explain(err)
	if errors.Is(err, cuda.ErrInvalidContext) || errors.Is(err, cuda.ErrInvalidHandle) || errors.Is(err, cuda.ErrInvalidValue) {
		return false, nil
	}
	return true, err
}

// dispose is do for a call that releases something.
func (d *Device) dispose(release func() error) error { return exactlyOnce(d.do, release) }

// exactlyOnce makes a release within what sets the thread up, which is tried again if it fails, since nothing else will.
// The release is never repeated: one that failed may have taken effect, and the handle may be someone else's by now.
func exactlyOnce(within func(func() error) error, release func() error) error {
	made := false
	attempt := func() error {
		made = true
		return release()
	}
	err := within(attempt)
	if !made {
		err = errors.Join(err, within(attempt))
	}
	return err
}

// create is do for a call that makes a handle.
func create[H any](d *Device, f func() (H, error)) (handle H, err error) {
	defer d.callers.Leave(d.callers.Enter())
	err = d.do(func() (err error) {
		handle, err = f()
		return err
	})
	return handle, err
}
