package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

const (
	collectEvery = time.Millisecond
	// The driver gives the time between two events as a float32 of milliseconds. Over so long, that is good to 8 ns.
	maxReferenceAge = 100 * time.Millisecond
)

// device records one device. A submission gets an event before it and one after it, and pays for nothing else in the driver: they are made
// in advance, and one goroutine reads them and hands them back.
type device struct {
	recording *Recording
	info      core.DeviceInfo
	order     *order.Device // held until the events are destroyed
	observer  observe.Observer
	events    []cuda.Event
	memory    memory

	// The recording's mu guards these.
	idle    []cuda.Event
	stamped []*record // that the collector has not seen yet
	holders int       // the collector, and the submissions that are giving events to the driver
	failed  map[observe.Place]func() error

	// The rest is the collector's.
	pending     []*record
	behind      map[cuda.Stream]bool // the streams that a pass has found unfinished work on
	referenced  bool
	reference   cuda.Event    // if so, one that has happened
	referenceAt time.Duration // on the device's clock, which starts with the first reference
	anchor      *record       // no work, on an idle stream: it ties the clocks together even if no other stream is ever idle
}

// timing is the part of a record that is about the device.
type timing struct {
	stream      observe.Stream // while the submission has events
	events      [2]cuda.Event
	started     bool          // the first has been recorded
	first, last observe.Place // that the submission can have had

	// The collector writes the rest.
	onDevice          Interval // by the device's clock
	timed, unfinished bool
	fault             error
}

func (r *Recording) open(of *core.Device, inFlight int) error {
	own, err := order.OwnStream(of)
	if err != nil {
		return err
	}
	d := &device{recording: r, info: of.Info(), order: own.Device(), holders: 1, behind: map[cuda.Stream]bool{}}
	d.observer, d.failed = d, map[observe.Place]func() error{}
	busy := fmt.Errorf("device %d: %w", d.info.Ordinal, ErrBusy)
	if d.order.Observer.Load() != nil {
		return errors.Join(busy, d.release())
	}
	for range 2*inFlight + 3 { // with the anchor's and the reference
		event, err := driver.Get(d.order.Context, func() (cuda.Event, error) { return cuda.EventCreate(cuda.EventDefault) })
		if err != nil {
			return errors.Join(err, d.release())
		}
		d.events = append(d.events, event)
	}
	d.idle = slices.Clone(d.events[1:])
	d.reference = d.events[0]
	d.measureMemory()
	d.dropAnchor(own)
	if !d.order.Observer.CompareAndSwap(nil, &d.observer) {
		return errors.Join(busy, d.release())
	}
	r.devices = append(r.devices, d)
	r.helpers.Go(d.run)
	return nil
}

func (d *device) dropAnchor(own *order.Stream) {
	own.Lock()
	defer own.Unlock()
	d.anchor = &record{recording: d.recording, device: d, handle: own.Handle}
	d.recording.mu.Lock()
	d.lend(d.anchor, own)
	d.recording.mu.Unlock()
	d.anchor.onHost.Start = d.recording.now()
	d.anchor.started = own.Stamp(d.anchor.events[0]) == nil
	d.anchor.End(nil)
}

// release destroys the events, and lets go of the device.
func (d *device) release() (err error) {
	for _, event := range d.events {
		err = cmp.Or(err, d.order.Call(driver.Release, func() error { return cuda.EventDestroy(event) }))
	}
	return errors.Join(err, d.order.Release())
}

// Begin implements [observe.Observer].
func (d *device) Begin(op observe.Op, handle cuda.Stream, stream observe.Stream) observe.Ender {
	sort := work
	if op.Kind == observe.Wait {
		sort = waits
	}
	e := d.recording.add(sort, d, op, handle, stream)
	if e == nil {
		return nil
	}
	e.started = e.stream != nil && stream.Stamp(e.events[0]) == nil
	return e
}

// Fail implements [observe.Observer].
func (d *device) Fail(at observe.Place, cause func() error) {
	r := d.recording
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopped && len(d.failed) < r.limit {
		d.failed[at] = cause
	}
}

// lend gives a submission two events, if there are any. The recording's mu is held.
func (d *device) lend(e *record, stream observe.Stream) bool {
	rest := len(d.idle) - len(e.events)
	if rest < 0 {
		return false
	}
	e.stream, e.first, e.events, d.idle = stream, stream.Place(), [2]cuda.Event(d.idle[rest:]), d.idle[:rest]
	d.holders++
	return true
}

// takeBack follows lend. The recording's mu is held.
func (d *device) takeBack(e *record, stamped bool) {
	if stamped && !d.recording.stopped {
		e.last, d.stamped = e.stream.Place(), append(d.stamped, e)
	} else {
		d.idle = append(d.idle, e.events[:]...)
	}
	e.stream = nil
	if d.holders--; d.holders == 0 { // the call has outlasted the recording
		go func() { driver.Warn(d.release()) }()
	}
}

// run is the collector.
func (d *device) run() {
	r, ticker := d.recording, time.NewTicker(collectEvery)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-r.quit:
			last = true
		}
		d.collect(last)
		if d.sampleBuffers(); last || r.now()-d.memory.measuredAt >= measureEvery {
			d.measureMemory()
		}
	}
	r.mu.Lock()
	d.holders--
	done := d.holders == 0
	if r.mu.Unlock(); done {
		driver.Warn(d.release())
	}
}

// collect reads the times of the work that has finished, and on the last pass the start of what is running.
func (d *device) collect(last bool) {
	r := d.recording
	r.mu.Lock()
	d.pending, d.stamped = append(d.pending, d.stamped...), d.stamped[:0]
	r.mu.Unlock()
	if len(d.pending) == 0 {
		return
	}
	var freed []cuda.Event
	clear(d.behind)
	driver.Warn(d.order.Call(driver.Aside, func() error {
		d.pending = slices.DeleteFunc(d.pending, func(e *record) bool {
			if e.unfinished = true; d.behind[e.handle] && !last {
				return false
			}
			if e.fault = d.read(e, last); e.unfinished && e.fault == nil {
				d.behind[e.handle] = true
				return false
			}
			freed = append(freed, e.events[:]...)
			return true
		})
		return nil
	}))
	r.mu.Lock()
	defer r.mu.Unlock()
	d.idle = append(d.idle, freed...)
}

// read times a submission if it has finished, or if it has begun and its start alone will do.
func (d *device) read(e *record, startWillDo bool) error {
	finished, err := d.order.Happened(e.events[1])
	begun := finished
	if err == nil && !finished && startWillDo {
		begun, err = d.order.Happened(e.events[0])
	}
	if err != nil || !begun {
		return err
	}
	var length, age time.Duration
	if finished {
		length, err = between(e.events[0], e.events[1])
	}
	if err == nil && d.referenced {
		age, err = between(d.reference, e.events[0])
	}
	if err != nil {
		return err
	}
	start := d.referenceAt + age
	e.onDevice, e.timed, e.unfinished = Interval{start, start + length}, true, !finished
	if !d.referenced || age > maxReferenceAge {
		d.reference, e.events[0], d.referenceAt, d.referenced = e.events[0], d.reference, start, true
	}
	return nil
}

// between returns the time from one event to another, which is negative if that came first.
func between(from, to cuda.Event) (time.Duration, error) {
	milliseconds, err := cuda.EventElapsedTime(from, to) //nolint:staticcheck // every driver has this revision
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}
