package core

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/outcome"
	"github.com/cudagen/cudagen/core/internal/pending"
	"github.com/cudagen/cudagen/generated/cuda"
)

// marker is a point in a stream's real work, never a captured one, that is recorded once. Its event is used again when the last
// holder has let go, and is destroyed only with the device, since the poller may still ask about it for a cancelled wait.
type marker struct {
	device   *Device
	event    cuda.Event
	recorded atomic.Bool // until then the event stands for what an earlier holder recorded, which may be stalled
	holders  atomic.Int32
	after    *outcome.Set // the work before it that may yet fail

	stream        *Stream       // not held; nil if it is one of the device's own
	frees, stalls pending.Claim // of the stream's flags
	queued        uint64        // how many chunks the stream had queued before it
}

// markerPool is a device's markers.
type markerPool struct {
	mu        sync.Mutex // guards the lists
	all, idle []*marker
}

func (d *Device) createEvent(flags cuda.EventFlags) (cuda.Event, error) {
	return create(d, func() (cuda.Event, error) { return cuda.EventCreate(flags) })
}

// newMarker returns a marker that counts as reached until it is recorded. drop must follow.
func (d *Device) newMarker() (*marker, error) {
	pool := &d.markers
	pool.mu.Lock()
	if last := len(pool.idle) - 1; last >= 0 {
		m := pool.idle[last]
		pool.idle = pool.idle[:last]
		pool.mu.Unlock()
		return m.retain(), nil
	}
	pool.mu.Unlock()
	event, err := d.createEvent(cuda.EventDisableTiming)
	if err != nil {
		return nil, err
	}
	m := &marker{device: d, event: event}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.all = append(pool.all, m)
	return m.retain(), nil
}

func (pool *markerPool) close(d *Device) (err error) {
	for _, m := range pool.all {
		err = errors.Join(err, d.dispose(func() error { return cuda.EventDestroy(m.event) }))
	}
	return err
}

func (m *marker) retain() *marker {
	m.holders.Add(1)
	return m
}

func (m *marker) drop() {
	if m.holders.Add(-1) > 0 {
		return
	}
	m.after, m.stream, m.frees = nil, nil, 0
	m.recorded.Store(false)
	pool := &m.device.markers
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.idle = append(pool.idle, m)
}

// recordOn makes the driver's call, which may take effect even if it fails.
func (m *marker) recordOn(stream cuda.Stream) error {
	m.recorded.Store(true)
	return cuda.EventRecord(m.event, stream)
}

// record sets a new marker to the end of the stream. The submit lock is held, and the stream is not capturing.
func (s *Stream) record(m *marker) error {
	if s.exposed.Load() {
		s.frees.Set() // other code may have made some
	}
	m.stream, m.frees, m.stalls, m.queued = s, s.frees.Claim(), s.stalls.Claim(), s.chunksQueued.Load()
	err := s.call(func() error { return m.recordOn(s.handle) })
	m.after = s.history.Load()
	return err
}

// recordNew is newMarker and record.
func (s *Stream) recordNew() (*marker, error) {
	m, err := s.device.newMarker()
	if err != nil {
		return nil, err
	}
	if err := s.record(m); err != nil {
		m.drop()
		return nil, err
	}
	return m, nil
}

// mark returns a marker of all the work that has really been submitted to a stream. Nothing is while a capture lasts.
func (s *Stream) mark() (*marker, error) {
	s.submitLock.RLock()
	defer s.submitLock.RUnlock()
	if s.handle == 0 {
		return nil, errClosed("stream")
	}
	if s.capture.Load() != nil {
		return s.beforeCapture.retain(), nil
	}
	if err := s.refuseCapture("other code is capturing a stream that this has to wait for"); err != nil {
		return nil, err
	}
	return s.recordNew()
}

// Met implements poll.Condition.
func (m *marker) Met() (bool, error) {
	if !m.recorded.Load() {
		return true, nil
	}
	return m.device.happened(m.event)
}

// happened asks whether an event has. The thread is in relaxed capture mode.
func (d *Device) happened(event cuda.Event) (done bool, err error) {
	err = d.call(func() error {
		err := cuda.EventQuery(event)
		done = err == nil
		if failure, ok := errors.AsType[*cuda.Error](err); ok && failure.Result == cuda.ErrNotReady { // errors.Is would allocate
			return nil
		}
		return err
	})
	return done, err
}

// reached is Met for a caller that has nobody to report a failure to.
func (m *marker) reached() (done bool) {
	warn(relaxed(func() (err error) {
		done, err = m.Met()
		return err
	}))
	return done
}

// park parks the goroutine until the marker is reached, or ctx is done. The caller holds the device, and no lock.
func (m *marker) park(ctx context.Context) error { return m.device.poller.Wait(ctx, m) }

// errWaiting words the error of a call that has waited.
func errWaiting(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("core: waiting for the device: %w", err)
	}
	return err
}

// wait is park as a user's wait needs it: pools learn that the frees before the marker are done, and failed work is reported.
func (m *marker) wait(ctx context.Context) error {
	if err := m.park(ctx); err != nil {
		return err
	}
	m.stream.stalls.Clear(m.stalls)
	if m.stream.chunksCopied.Load() < m.queued {
		m.stream.chunksCopied.Store(m.queued) // a race can only lower it, which costs a query
	}
	if err := m.syncFrees(); err != nil {
		return err
	}
	return m.after.Err()
}

// syncFrees is left out where there is no free, which makes a short wait an eighth faster.
func (m *marker) syncFrees() error {
	if m.frees == 0 {
		return nil
	}
	pass := m.device.callers.Enter()
	err := m.device.synchronize(m.event)
	m.device.callers.Leave(pass)
	if err == nil {
		m.stream.frees.Clear(m.frees)
	}
	return err
}

// synchronize makes the driver's own wait for an event that has happened. A pool takes that, and no query, as leave to give
// memory back, and to hand it to other streams without searching.
func (d *Device) synchronize(event cuda.Event) error {
	return relaxed(func() error { return d.call(func() error { return cuda.EventSynchronize(event) }) })
}
