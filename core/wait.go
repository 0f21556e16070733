package core

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/pending"
)

// Sync blocks until the work submitted so far is done, or ctx is. Cancelling ctx ends the wait, not the work.
// It reports a failure of that work, and the panic of a host function.
//
// Like every wait of this package it parks the goroutine, which takes no thread and no core.
func (s *Stream) Sync(ctx context.Context) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := s.use(); err != nil {
		return err
	}
	defer s.drop()
	warn(s.resume())
	if err := s.sync(ctx, "captured work does not run, so it cannot be waited for; launch the graph first"); err != nil {
		return errWaiting(ctx, err)
	}
	if panicked := s.panicked.Swap(nil); panicked != nil {
		return *panicked
	}
	return nil
}

// sync waits for a stream, which the caller holds, once blocks are ordered on it. why is the reason for refusing during a capture.
func (s *Stream) sync(ctx context.Context, why string, blocks ...*block) error {
	var m *marker
	if err := s.outsideCapture(why, func() (err error) {
		m, err = s.recordNew()
		return err
	}, blocks...); err != nil {
		return err
	}
	defer m.drop()
	return m.wait(ctx)
}

// drain waits for the work that has really been submitted to a stream, which the caller holds, whether or not that has failed.
func (s *Stream) drain() error {
	m, err := s.mark()
	if err != nil {
		return err
	}
	defer m.drop()
	if err := m.park(context.Background()); err != nil {
		return err
	}
	return m.syncFrees()
}

// freeAfter releases memory whose free is not ordered on a stream, by waiting for the stream first.
// If the wait cannot be made the memory is kept, since work may still be using it.
func (s *Stream) freeAfter(free func() error) error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	err := s.drain()
	if err != nil && s.drain() != nil {
		return err
	}
	return errors.Join(err, free())
}

// streamSet is what [Device.Sync] waits for.
type streamSet struct {
	mu    sync.Mutex // guards open
	open  map[*Stream]struct{}
	count atomic.Int32 // of open

	usesDefault atomic.Bool // the default stream is left alone until then, since a marker in it holds other code's streams up
	closed      pending.Queue[streamEnd]
	failure     atomic.Pointer[error] // of the work of a stream that has left closed
}

// streamEnd marks the last work of a destroyed stream.
type streamEnd struct{ *marker }

func (e streamEnd) Done() bool { return e.reached() }

func (e streamEnd) Release() {
	warn(e.syncFrees()) // or a pool could strand what was freed on the stream
	if err := e.after.Err(); err != nil {
		e.device.streams.failure.Store(&err)
	}
	e.drop()
}

func (set *streamSet) add(s *Stream) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.open[s] = struct{}{}
	set.count.Store(int32(len(set.open)))
}

func (set *streamSet) remove(s *Stream) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.open, s)
	set.count.Store(int32(len(set.open)))
}

// allStreams returns the device's streams, the default one last, without holding them.
func (d *Device) allStreams() []*Stream {
	set := &d.streams
	set.mu.Lock()
	defer set.mu.Unlock()
	list := slices.Collect(maps.Keys(set.open))
	if set.usesDefault.Load() {
		list = append(list, d.legacy)
	}
	return list
}

// Sync blocks until the work submitted so far to the streams that were made from d is done, closed ones included, or ctx is.
// It leaves captures alone, and waits for what came before them. While other code is capturing one of the streams through its
// handle, that stream's earlier work cannot be waited for, and the error matches [ErrCapturing].
func (d *Device) Sync(ctx context.Context) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := d.use(); err != nil {
		return err
	}
	defer d.drop()
	var markers []*marker
	defer func() { dropAll(markers) }()
	covered := false // the default stream's work, by the marker of a blocking stream that is in a capture
	for _, s := range d.allStreams() {
		switch m, err := s.mark(); {
		case err == nil:
			markers, covered = append(markers, m), covered || s.blocking && s.capture.Load() != nil
		case errors.Is(err, ErrClosed): // its end is among the closed by now
		case !s.legacy || !covered || !errors.Is(err, ErrCapturing):
			return err
		}
	}
	open := len(markers)
	d.streams.closed.Each(func(end streamEnd) { markers = append(markers, end.retain()) })
	var failure error
	for _, m := range markers {
		if err := m.park(ctx); err != nil {
			return errWaiting(ctx, err)
		}
		failure = cmp.Or(failure, m.after.Err())
	}
	for _, m := range markers[:open] {
		if err := m.syncFrees(); err != nil {
			return err
		}
	}
	d.streams.closed.Sweep()
	if swept := d.streams.failure.Swap(nil); swept != nil {
		failure = cmp.Or(failure, *swept)
	}
	return cmp.Or(failure, d.fault())
}

// Err returns nil while the device can be used, and otherwise the error of the fault that has ruined its context, such as a
// kernel's illegal address. The process must then start again. It takes microseconds and waits for nothing, so it suits a health check.
func (d *Device) Err() error {
	if err := d.use(); err != nil {
		return err
	}
	defer d.drop()
	return d.fault()
}

func (d *Device) fault() error {
	m, err := d.newMarker()
	if err != nil {
		return err
	}
	defer m.drop()
	return relaxed(func() error {
		_, err := d.happened(m.event)
		return err
	})
}
