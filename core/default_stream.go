package core

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/generated/cuda"
)

// The legacy default stream waits for every blocking stream of its context, so using it destroys a capture on one of them.
// Only a wrapped stream can be blocking. Every Device of a GPU has the same default stream, so this state is the process's.
var defaultStreams struct {
	sync.RWMutex              // held for reading to use a default stream, and for writing as a blocking stream enters a capture
	working      atomic.Int32 // how many calls of Do are using one
}

// DefaultStream returns the device's legacy default stream, which is closed with the device. It cannot be captured, and cannot be
// used while a stream that synchronizes with it is.
func (d *Device) DefaultStream() *Stream {
	if d == nil {
		return nil
	}
	return d.legacy
}

// callDefault is call for the default stream, whose handle means that of the current context.
func (s *Stream) callDefault(f func() error) error {
	s.device.streams.usesDefault.Store(true)
	defaultStreams.RLock()
	defer defaultStreams.RUnlock()
	return s.device.bind(func() error {
		if _, err := cuda.StreamIsCapturing(s.handle); errors.Is(err, cuda.ErrStreamCaptureImplicit) {
			return errorf(ErrCapturing, "a blocking stream is being captured, which using the default stream would destroy; use Device.NewStream")
		} else if err != nil {
			return err
		}
		return f()
	})
}
