// Package driver is the one way in which core calls the driver: with the context and the capture mode that a call needs, a few
// callers at a time, and with waits that park.
package driver

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core/internal/driver/admit"
	"github.com/cudagen/cudagen/core/internal/driver/poll"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// MaxCallers is how many callers are admitted at once. More only wait for the driver's locks.
const MaxCallers = 6

// A caller is let in without room once the others have seemed blocked for so long.
const callerPatience = 10 * time.Millisecond

// Context is a GPU's primary context, until its last holder lets go.
type Context struct {
	Handle  cuda.Context
	Poller  *poll.Poller
	Blame   func() string // says what may have caused a fault, under any lock
	Callers *admit.Limiter
	fault   atomic.Pointer[fault]
	parts   []func() error

	_    [64]byte // every call reads the fields above, and every wait writes Refs
	Refs refcount.Count
}

// Open retains a GPU's primary context.
func Open(device cuda.Device) (*Context, error) {
	c := &Context{Callers: admit.New(MaxCallers, callerPatience)}
	var err error
	if c.Poller, err = poll.New(func(f func() error) error { return c.Call(Relaxed, f) }, c.Happened); err != nil {
		return nil, fmt.Errorf("core: opening a device: %w", err)
	}
	if err := c.Call(Relaxed, func() (err error) {
		c.Handle, err = cuda.DevicePrimaryCtxRetain(device)
		return err
	}); err != nil {
		return nil, errors.Join(err, c.Poller.Close())
	}
	c.OnRelease(func() error {
		return c.Call(Relaxed|Once, func() error { return cuda.DevicePrimaryCtxRelease(device) })
	})
	return c, nil
}

// OnRelease adds to what the last holder destroys, latest first. It is for setting the context up, and f must not wait for the device.
func (c *Context) OnRelease(f func() error) { c.parts = append(c.parts, f) }

// Release drops a holder.
func (c *Context) Release() error {
	if !c.Refs.Release() {
		return nil
	}
	err := c.Poller.Close()
	for i := len(c.parts) - 1; i >= 0; i-- {
		err = errors.Join(err, c.parts[i]())
	}
	return err
}

// Drop is Release for a call that has its own result to return.
func (c *Context) Drop() { Warn(c.Release()) }

// LoadKernels loads core's own kernels from the body of PTX, for as long as the context lasts. The context is current.
func (c *Context) LoadKernels(ptx string, names ...string) (cuda.Module, []cuda.Function, error) {
	kernels := make([]cuda.Function, len(names))
	module, err := cuda.ModuleLoadData([]byte(".version 7.0\n.target sm_50\n.address_size 64\n" + ptx))
	if err == nil {
		c.OnRelease(func() error { return c.Call(Release, func() error { return cuda.ModuleUnload(module) }) })
	}
	for i := 0; i < len(names) && err == nil; i++ {
		kernels[i], err = cuda.ModuleGetFunction(module, names[i])
	}
	return module, kernels, err
}

// fault is the error of a ruined context.
type fault struct {
	cause error
	blame string
}

func (f *fault) Error() string { return f.cause.Error() + ": " + f.blame }
func (f *fault) Unwrap() error { return f.cause }

// noteFault adds the blame to an error that ruins the context.
func (c *Context) noteFault(err error) error {
	if _, blamed := errors.AsType[*fault](err); blamed || c.Blame == nil {
		return err
	}
	if c.fault.Load() == nil {
		cause, _ := errors.AsType[*cuda.Error](err) // without what the caller has wrapped it in
		c.fault.CompareAndSwap(nil, &fault{cause, c.Blame()})
	}
	return &fault{err, c.fault.Load().blame}
}

// Happened asks whether an event has. The thread is in relaxed capture mode.
func (c *Context) Happened(event cuda.Event) (done bool, err error) {
	err = c.Call(0, func() error {
		err := cuda.EventQuery(event)
		done = err == nil
		if failure, ok := errors.AsType[*cuda.Error](err); ok && failure.Result == cuda.ErrNotReady { // errors.Is would allocate
			return nil
		}
		return err
	})
	return done, err
}

// Fault returns the error that a call has shown the context to be ruined by, or nil. Nothing runs in a ruined context.
func (c *Context) Fault() error {
	if err := c.fault.Load(); err != nil {
		return err
	}
	return nil
}

// Ruins reports whether an error is one that every later call in the context has too.
func Ruins(err error) bool {
	failure, ok := errors.AsType[*cuda.Error](err)
	if !ok {
		return false
	}
	switch failure.Result {
	case cuda.ErrIllegalAddress, cuda.ErrLaunchTimeout, cuda.ErrAssert, cuda.ErrHardwareStackError, cuda.ErrIllegalInstruction,
		cuda.ErrMisalignedAddress, cuda.ErrInvalidAddressSpace, cuda.ErrInvalidPC, cuda.ErrLaunchFailed, cuda.ErrECCUncorrectable,
		cuda.ErrContained, cuda.ErrTensorMemoryLeak, cuda.ErrExternalDevice:
		return true
	}
	return false
}
