package driver

import (
	"errors"
	"log/slog"
	"runtime"

	"github.com/cudagen/cudagen/generated/cuda"
)

// How says what a call needs. With none of these it is made as it is: most calls that take a stream or an event need no current
// context in practice, so one is bound only if the driver objects.
type How uint8

// What a call can need.
const (
	Bound    How = 1 << iota // the context is current
	Relaxed                  // the capture mode lets any call through; in the default one, some destroy a capture on any thread
	Admitted                 // it waits its turn among the device's callers
	Once                     // it is a release: one that failed may have taken effect, and the handle may be another's by now
	Often                    // with Bound: the context is likely to be current already, and asking costs less than binding

	Aside   = Bound | Relaxed // a call that takes no stream
	Create  = Aside | Admitted
	Release = Aside | Once
)

// Call runs f, which calls the driver. It leaves the thread as it found it, also if f panics.
func (c *Context) Call(how How, f func() error) error {
	if how == 0 {
		if err := f(); err != nil {
			return c.retry(how, f, true, err)
		}
		return nil
	}
	if how&Admitted != 0 {
		defer c.Callers.Leave(c.Callers.Enter())
	}
	if made, err := c.attempt(how, f); err != nil {
		return c.retry(how, f, made, err)
	}
	return nil
}

// Get is [Context.Call] for a call that makes a handle, or has another result.
func Get[T any](c *Context, f func() (T, error)) (value T, err error) {
	err = c.Call(Create, func() (err error) {
		value, err = f()
		return err
	})
	return value, err
}

func (c *Context) attempt(how How, f func() error) (made bool, err error) {
	if how&Aside == 0 {
		return true, f()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if how&Relaxed != 0 {
		mode := cuda.StreamCaptureModeRelaxed
		if err := cuda.ThreadExchangeStreamCaptureMode(&mode); err != nil {
			return false, err
		}
		defer func() { Warn(Twice(func() error { return cuda.ThreadExchangeStreamCaptureMode(new(mode)) })) }()
	}
	if how&Bound != 0 && (how&Often == 0 || !c.IsCurrent()) {
		if err := cuda.CtxPushCurrent(c.Handle); err != nil {
			return false, err
		}
		defer func() {
			_, err := cuda.CtxPopCurrent() // once: a second pop could take the caller's own context
			Warn(err)
		}()
	}
	return true, f()
}

// IsCurrent reports whether the context is that of the thread, which is locked.
func (c *Context) IsCurrent() bool {
	current, err := cuda.CtxGetCurrent()
	Warn(err)
	return current == c.Handle
}

// Settled reports whether a call that was made as it is has failed, and would fail with a context too. It explains the error.
func (c *Context) Settled(err error) (bool, error) {
	if err = Explain(err); Ruins(err) {
		err = c.noteFault(err)
	}
	// Without a context, the driver calls a copy across two mappings of virtual memory an invalid value.
	return err != nil && !errors.Is(err, cuda.ErrInvalidContext) && !errors.Is(err, cuda.ErrInvalidHandle) && !errors.Is(err, cuda.ErrInvalidValue), err
}

// Retry finishes a call whose first attempt the caller has made itself, and which has failed.
func (c *Context) Retry(how How, f func() error, err error) error { return c.retry(how, f, true, err) }

// retry makes a call again if its failure shows that it has had no effect, and that it needs more than it was given.
func (c *Context) retry(how How, f func() error, made bool, err error) error {
	settled, err := c.Settled(err)
	switch {
	case made && !settled && how&Bound == 0 && c.Handle != 0 && (how&Once == 0 || errors.Is(err, cuda.ErrInvalidContext)):
		return c.Call(how&^Admitted|Bound, f)
	case how&Once != 0 && (!made || errors.Is(err, cuda.ErrStreamCaptureUnsupported)): // nothing else will make the release
		_, again := c.attempt(how|Relaxed, f)
		return errors.Join(err, Explain(again))
	}
	return err
}

// Twice tries a step again if it fails. It is for one that nothing else will make, and that does no harm if the first try took effect,
// which rules out every release. The first error is returned all the same.
func Twice(step func() error) error {
	err := step()
	if err != nil {
		_ = step()
	}
	return err
}

// Warn reports a failure that has no caller to go to, as when a release was put off.
func Warn(err error) {
	if err != nil {
		slog.Warn("core: releasing a resource failed", "error", err)
	}
}
