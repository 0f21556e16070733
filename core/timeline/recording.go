package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/timeline/internal/goroutine"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Options bounds a recording.
type Options struct {
	// MaxEntries is how many submissions are kept, and also how many waits, spans and samples of memory. Later ones are only
	// counted. It is 100,000 by default, and an entry takes about 500 bytes.
	MaxEntries int
	// MaxInFlight is how many unfinished submissions of a device can be timed. Each takes two of the driver's events, which Start makes.
	// It is 2,048 by default, and 65,536 at most.
	MaxInFlight int
}

const maxInFlight = 1 << 16

// ErrBusy is matched by the error of starting a second recording of a device.
var ErrBusy = errors.New("the device is being recorded already")

// The sorts of thing that each have a limit, so that none crowds out another.
const (
	work = iota
	waits
	spans
	samples
)

// Recording is a timeline in the making.
type Recording struct {
	began   time.Time
	limit   int
	devices []*device
	quit    chan struct{}
	helpers sync.WaitGroup
	stop    func() *Timeline

	mu      sync.Mutex // a leaf: guards the rest, each device's events, and what a record's End writes
	stopped bool
	records []*record
	stacks  map[stack]*stack
	counts  [samples + 1]int // of all that came
	dropped Dropped
}

// stack is a caller's return addresses. Up to a dozen are core's.
type stack [24]uintptr

// record is an entry, as cheap as it can be noted.
type record struct {
	recording *Recording
	device    *device // nil for a span
	op        observe.Op
	handle    cuda.Stream
	goroutine uint64
	stack     *stack
	onHost    Interval
	ended     bool
	err       error
	timing
}

// Start begins to record the work of devices, until [Recording.Stop]. A device has one recording at a time. That sees the streams which
// were made from the device, and not those of another [core.OpenDevice] of the same GPU.
func Start(options *Options, devices ...*core.Device) (*Recording, error) {
	var o Options
	if options != nil {
		o = *options
	}
	if len(devices) == 0 {
		return nil, fmt.Errorf("timeline: %w: there is no device to record", core.ErrArgument)
	} else if o.MaxEntries < 0 || o.MaxInFlight < 0 || o.MaxInFlight > maxInFlight {
		return nil, fmt.Errorf("timeline: %w: in %+v, MaxEntries is at least 0 and MaxInFlight from 0 to %d", core.ErrRange, o, maxInFlight)
	}
	goroutine.ID() // the first call takes longest
	r := &Recording{began: time.Now(), limit: cmp.Or(o.MaxEntries, 100_000), quit: make(chan struct{}), stacks: map[stack]*stack{}}
	r.stop = sync.OnceValue(r.finish)
	for _, d := range devices {
		if err := r.open(d, cmp.Or(o.MaxInFlight, 2048)); err != nil {
			r.Stop()
			return nil, fmt.Errorf("timeline: %w", err)
		}
	}
	setRunning(r, true)
	return r, nil
}

// Stop ends the recording and returns the timeline, the same on every call. It does not wait for the device: work that has not
// finished is marked so. A device that was closed meanwhile has been kept until now.
func (r *Recording) Stop() *Timeline {
	if r == nil || r.stop == nil {
		return new(Timeline)
	}
	return r.stop()
}

func (r *Recording) now() time.Duration { return time.Since(r.began) }

func (r *Recording) finish() *Timeline {
	setRunning(r, false)
	for _, d := range r.devices {
		d.order.Observer.CompareAndSwap(&d.observer, nil)
	}
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	close(r.quit)
	r.helpers.Wait()
	t := r.assemble()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records, r.stacks = nil, nil
	return t
}

// admit counts one more of a sort, and reports whether it is to be kept. mu is held.
func (r *Recording) admit(sort int) bool {
	if r.counts[sort]++; r.counts[sort] <= r.limit {
		return true
	}
	d := &r.dropped
	*[...]*int{work: &d.Submissions, waits: &d.Waits, spans: &d.Spans, samples: &d.MemorySamples}[sort]++
	if d.Since == 0 {
		d.Since = r.now()
	}
	return false
}

// add notes the start of a call by the calling goroutine, or returns nil. With a stream it takes events to time the work by.
func (r *Recording) add(sort int, d *device, op observe.Op, handle cuda.Stream, stream observe.Stream) *record {
	r.mu.Lock()
	kept := !r.stopped && r.admit(sort)
	if r.mu.Unlock(); !kept {
		return nil
	}
	var callers stack
	runtime.Callers(3, callers[:])
	e := &record{recording: r, device: d, op: op, handle: handle, goroutine: goroutine.ID()}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return nil
	}
	if e.stack = r.stacks[callers]; e.stack == nil {
		e.stack = new(callers)
		r.stacks[callers] = e.stack
	}
	if stream != nil && !d.lend(e, stream) {
		r.dropped.Untimed++
	}
	r.records, e.onHost.Start = append(r.records, e), r.now()
	return e
}

// End implements [observe.Ender].
func (e *record) End(err error) {
	r, stamped := e.recording, e.stream != nil && e.started && e.stream.Stamp(e.events[1]) == nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopped && !e.ended {
		e.onHost.End, e.ended, e.err = r.now(), true, err
	}
	if e.stream != nil {
		e.device.takeBack(e, stamped)
	}
}
