package core

import (
	"runtime"

	"github.com/cudagen/cudagen/generated/cuda"
)

// The driver keeps a context stack and a capture mode for each thread. These functions change them only on a locked
// thread, and put them back before it is unlocked. A failure to put one back does not undo f, so it is only a warning.

// bind runs f with the device's context current.
func (d *Device) bind(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cuda.CtxPushCurrent(d.context); err != nil {
		return explain(err)
	}
	defer func() {
		warn(twice(func() error {
			_, err := cuda.CtxPopCurrent()
			return err
		}))
	}()
	return explain(f())
}

// relaxed runs f in the capture mode that lets any call through. In the default mode, a call that the driver thinks unsafe
// destroys a capture on this thread, or a global one on any other.
func relaxed(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	mode := cuda.StreamCaptureModeRelaxed
	if err := cuda.ThreadExchangeStreamCaptureMode(&mode); err != nil {
		return explain(err)
	}
	defer func() { warn(twice(func() error { return cuda.ThreadExchangeStreamCaptureMode(new(mode)) })) }()
	return explain(f())
}

// do runs f in the device's context, and out of the way of every capture.
func (d *Device) do(f func() error) error { return relaxed(func() error { return d.bind(f) }) }

// dispose is do for a call that releases something.
func (d *Device) dispose(f func() error) error { return twice(func() error { return d.do(f) }) }

// create is do for a call that makes a handle.
func create[H any](d *Device, f func() (H, error)) (handle H, err error) {
	err = d.do(func() (err error) {
		handle, err = f()
		return err
	})
	return handle, err
}
