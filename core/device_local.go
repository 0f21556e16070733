package core

import (
	"errors"
	"io"
	"sync"
)

// DeviceLocal is state that a package keeps for each device, such as its kernels, so that its functions need take only a stream.
// Make one in a package variable. The state is closed with its device, and no [LeakTracer] counts it.
type DeviceLocal[T io.Closer] struct {
	open   func(*Device) (T, error)
	states sync.Map // from *deviceState to a func() (T, error)
}

// NewDeviceLocal returns a DeviceLocal whose state open makes, from the Device that it is given.
func NewDeviceLocal[T io.Closer](open func(*Device) (T, error)) *DeviceLocal[T] {
	return &DeviceLocal[T]{open: open}
}

// Get returns the state for a device, and makes it on the first call. After a failure the next call tries again.
func (l *DeviceLocal[T]) Get(d *Device) (state T, err error) {
	if l == nil || l.open == nil {
		return state, errNil("DeviceLocal")
	}
	if err := d.use(); err != nil {
		return state, err
	}
	defer d.ctx.Drop()
	entry, ok := l.states.Load(d.deviceState)
	if !ok {
		entry, _ = l.states.LoadOrStore(d.deviceState, sync.OnceValues(func() (T, error) { return l.make(d) }))
	}
	return entry.(func() (T, error))()
}

func (l *DeviceLocal[T]) make(d *Device) (T, error) {
	state, err := l.open(&Device{deviceState: d.deviceState, untraced: true})
	if err != nil {
		l.states.Delete(d.deviceState)
		return state, err
	}
	closeState := func() error {
		l.states.Delete(d.deviceState)
		return state.Close()
	}
	d.mu.Lock()
	closed := d.ctx.Refs.Closed()
	if !closed {
		d.locals = append(d.locals, closeState)
	}
	if d.mu.Unlock(); closed {
		return *new(T), errors.Join(errClosed("device"), closeState())
	}
	return state, nil
}
