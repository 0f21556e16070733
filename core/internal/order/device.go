package order

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Device is the streams of one context, their events, and what waits for them.
type Device struct {
	*driver.Context
	Observer atomic.Pointer[observe.Observer] // nil unless a timeline is being recorded

	defaultStream *Stream
	count         atomic.Int32          // of streams
	failure       atomic.Pointer[error] // the first that a stream has ended with
	clears        atomic.Uint64         // calls of ClearFailure

	mu       sync.Mutex           // guards this group
	streams  map[*Stream]struct{} // until their work has finished
	blocking []*Stream
	opened   uint64

	events struct {
		sync.Mutex
		all, idle []*mark
	}
	jobs jobs
}

// NewDevice returns a device with no stream. The first that is opened is its default stream.
func NewDevice(c *driver.Context) *Device {
	d := &Device{Context: c, streams: map[*Stream]struct{}{}, jobs: jobs{set: map[*job]struct{}{}}}
	c.OnRelease(func() (err error) {
		for _, m := range d.events.all {
			err = cmp.Or(err, c.Call(driver.Release, func() error { return cuda.EventDestroy(m.event) }))
		}
		return err
	})
	return d
}

// OpenInternal opens a stream for core's own work, which lasts as long as the device.
func (d *Device) OpenInternal(s *Stream) error {
	handle, err := d.CreateStream(0)
	if err == nil {
		s.Open(d, handle, Internal)
		d.OnRelease(func() error { return d.DestroyStream(handle) })
	}
	return err
}

func (d *Device) add(s *Stream) {
	d.Refs.Retain()
	d.count.Add(1)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.opened++
	switch d.streams[s], s.serial = struct{}{}, d.opened; s.kind {
	case Default:
		d.defaultStream = s
	case Blocking:
		d.blocking = append(d.blocking, s)
	}
}

func (d *Device) remove(s *Stream, failure error) {
	if failure != nil {
		s.clearedBy.Store(d.clears.Load() + 1)
		d.failure.CompareAndSwap(nil, new(failure))
	}
	d.count.Add(-1)
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.streams, s); s.kind == Blocking {
		d.blocking = slices.DeleteFunc(d.blocking, func(other *Stream) bool { return other == s })
	}
}

// Streams returns how many streams are open, or have work left.
func (d *Device) Streams() int { return int(d.count.Load()) }

func (d *Device) allStreams() []*Stream {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.streams))
}

// implicit returns the streams that the driver makes this one wait for, unasked.
func (s *Stream) implicit() []*Stream {
	switch d := s.device; s.kind {
	case Blocking:
		return []*Stream{d.defaultStream}
	case Default:
		d.mu.Lock()
		defer d.mu.Unlock()
		return slices.Clone(d.blocking)
	}
	return nil
}

// Sync waits for all that has been submitted or put off, and returns the first failure.
func (d *Device) Sync(ctx context.Context) error {
	failure, err := d.wait(ctx)
	return cmp.Or(err, failure)
}

// Wait is Sync that reports no failure.
func (d *Device) Wait(ctx context.Context) error {
	_, err := d.wait(ctx)
	return err
}

func (d *Device) wait(ctx context.Context) (failure, err error) {
	var histories []History
	var refused error // the default stream's work, unless a blocking stream's capture has an event that follows it
	covered := false
	for _, s := range d.allStreams() {
		end := s.End()
		switch err := end.Mark(); {
		case err == nil:
			histories, covered = append(histories, end.History()), covered || s.kind == Blocking
		case s.kind == Default && errors.Is(err, misuse.ErrCapturing):
			refused = err
		default:
			return nil, err
		}
	}
	if refused != nil && !covered {
		return nil, refused
	}
	if ended := d.failure.Load(); ended != nil {
		failure = *ended
	}
	for _, h := range histories {
		if err := h.own.Wait(ctx); err != nil {
			return nil, err
		}
		failure = cmp.Or(failure, h.Err())
	}
	return failure, d.Drain(ctx)
}

// ClearFailure forgets the failures of streams that have ended.
func (d *Device) ClearFailure() {
	d.failure.Store(nil)
	d.clears.Add(1)
}

// SynchronizeNext makes the next wait for each stream one that the pools hear of.
func (d *Device) SynchronizeNext() {
	for _, s := range d.allStreams() {
		if s.kind != Default || s.Exposed() {
			s.Lock()
			s.Freed()
			s.Unlock()
		}
	}
}

// Check asks the driver whether the context has been ruined.
func (d *Device) Check() error {
	m, err := d.newMark()
	if err != nil {
		return err
	}
	defer d.dropMark(m)
	_, err = d.ask(m.event)
	return err
}

func (d *Device) ask(event cuda.Event) (done bool, err error) {
	err = d.Call(driver.Relaxed, func() (err error) {
		done, err = d.Happened(event)
		return err
	})
	return done, err
}

// synchronize makes the driver's own wait for an event that has happened. A pool takes that, and no query, as leave to give
// memory back, and to hand it to other streams without searching.
func (d *Device) synchronize(event cuda.Event) error {
	return d.Call(driver.Relaxed|driver.Admitted, func() error { return driver.SynchronizeEvent(event) })
}

// newMark returns a mark to record. Its event is destroyed only with the device, since the poller may still ask about it.
func (d *Device) newMark() (m *mark, err error) {
	events := &d.events
	events.Lock()
	if last := len(events.idle) - 1; last >= 0 {
		m, events.idle = events.idle[last], events.idle[:last]
	}
	events.Unlock()
	if m == nil {
		m = new(mark)
		if m.event, err = driver.Get(d.Context, func() (cuda.Event, error) { return cuda.EventCreate(cuda.EventDisableTiming) }); err != nil {
			return nil, err
		}
		events.Lock()
		events.all = append(events.all, m)
		events.Unlock()
	}
	m.holders.Store(1)
	return m, nil
}

func (d *Device) dropMark(m *mark) {
	if m.holders.Add(-1) == 0 {
		d.events.Lock()
		defer d.events.Unlock()
		d.events.idle = append(d.events.idle, m)
	}
}
