package order

import (
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/generated/cuda"
)

// OwnStream returns a *core.Device's stream that has no user's work, or the error of a device that is not open. Package core sets it.
// The caller then holds the device.
var OwnStream func(device any) (*Stream, error)

// Device returns the stream's device.
func (s *Stream) Device() *Device { return s.device }

// Observe tells the observer, if there is one, of a submission that is about to be made. Captured work does not run, and is left out.
// The submit lock is held.
func (s *Stream) Observe(op observe.Op) observe.Span {
	o := s.device.Observer.Load()
	if o == nil {
		return observe.Span{}
	}
	if capturing, err := s.Capturing(); capturing || err != nil {
		return observe.Span{}
	}
	return observe.Span{Ender: (*o).Begin(op, s.Handle, s)}
}

// ObserveHost is Observe for what the host times. It needs no lock.
func (s *Stream) ObserveHost(op observe.Op) observe.Span {
	if o := s.device.Observer.Load(); o != nil {
		return observe.Span{Ender: (*o).Begin(op, s.opened, nil)}
	}
	return observe.Span{}
}

// ObserveSize tells the observer of a change in the size of open buffers. It needs no lock.
func (s *Stream) ObserveSize(kind uint8, size int64) {
	if o := s.device.Observer.Load(); o != nil {
		(*o).Resize(kind, size)
	}
}

// Observed reports whether the stream's device has an observer.
func (s *Stream) Observed() bool { return s.device.Observer.Load() != nil }

// Place implements [observe.Stream].
func (s *Stream) Place() observe.Place {
	return observe.Place{Stream: s.serial, Number: s.Next().number}
}

// Stamp implements [observe.Stream].
func (s *Stream) Stamp(event cuda.Event) error {
	if s.kind == Default { // the end of a library's call has taken the lock without Enter
		if err := s.refuseDefault(); err != nil {
			return err
		}
	}
	return s.record(event)
}
