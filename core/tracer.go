package core

import (
	"cmp"
	"maps"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/sample"
)

// LeakTracer remembers where and when each object was made, until it is closed.
type LeakTracer struct {
	device  *Device
	sampler *sample.Sampler

	mu      sync.Mutex // guards the rest, and no other lock is taken with it
	count   uint64
	live    map[*record]struct{}
	sweepAt int
}

// record is what one tracer knows of one object. A block removes its own records; those of other objects are swept.
type record struct {
	tracer  *LeakTracer
	next    *record // another tracer's, of the same block
	order   uint64
	weight  int
	made    time.Time
	callers []uintptr
	backed  atomic.Uint64 // the bytes of size that have memory
	subject
}

type subject struct {
	kind     ObjectKind
	device   *Device
	closed   func() bool // nil for a buffer
	size     uint64
	memory   MemoryKind
	borrowed bool
}

// TraceOptions configures a leak tracer.
type TraceOptions struct {
	// Device limits the tracer to what is made from it and its streams. By default it covers the process.
	Device *Device
	// Sampled makes the tracer cheap enough to leave on. Buffers are grouped by the power of two of their size, and other objects by
	// their kind. In each group the first 1,024 of a second are recorded, and then one in 1,024 at random: see [Object.Weight].
	Sampled bool
}

var tracers struct {
	active atomic.Pointer[[]*LeakTracer] // nil for none, so that an allocation pays one load
	mu     sync.Mutex                    // guards changes of active
}

// NewLeakTracer starts a tracer that records beside any others, until it is stopped. A record takes about a microsecond.
func NewLeakTracer(options *TraceOptions) *LeakTracer {
	o := orDefault(options)
	t := &LeakTracer{device: o.Device, live: map[*record]struct{}{}}
	if o.Sampled {
		t.sampler = sample.New(sizeGroups + len(objectKinds))
	}
	editTracers(func(list []*LeakTracer) []*LeakTracer { return append(list, t) })
	return t
}

// Stop ends the recording. [LeakTracer.Objects] still follows what was recorded.
func (t *LeakTracer) Stop() {
	editTracers(func(list []*LeakTracer) []*LeakTracer {
		return slices.DeleteFunc(list, func(other *LeakTracer) bool { return other == t })
	})
}

func editTracers(edit func([]*LeakTracer) []*LeakTracer) {
	tracers.mu.Lock()
	defer tracers.mu.Unlock()
	if list := edit(slices.Clone(activeTracers())); len(list) > 0 {
		tracers.active.Store(&list)
	} else {
		tracers.active.Store(nil)
	}
}

func activeTracers() []*LeakTracer {
	if list := tracers.active.Load(); list != nil {
		return *list
	}
	return nil
}

// track tells the tracers of a new object that is no buffer. closed must take no lock.
func track(kind ObjectKind, d *Device, closed func() bool) {
	for _, t := range activeTracers() {
		if weight := t.weigh(d, sizeGroups+int(kind), rand.Uint64(), 0); weight > 0 {
			t.add(weight, subject{kind: kind, device: d, closed: closed})
		}
	}
}

const sizeGroups = 65

// track tells the tracers of a block that has just been given an allocation.
func (b *block) track() {
	d, place, turn := b.home.device, uint64(uintptr(unsafe.Pointer(b))), uint64(b.refs.Generation())
	for _, t := range activeTracers() {
		if weight := t.weigh(d, bits.Len64(b.size), place, turn); weight > 0 {
			r := t.add(weight, subject{kind: BufferObject, device: d, size: b.size, memory: b.Kind, borrowed: b.Free == nil})
			b.traced, r.next = r, b.traced
		}
	}
}

func (b *block) untrack() {
	for r := b.traced; r != nil; r = r.next {
		r.tracer.mu.Lock()
		delete(r.tracer.live, r)
		r.tracer.mu.Unlock()
	}
	b.traced = nil
}

// trackBacked tells the tracers how much of a virtual buffer's block, which the caller holds, has memory.
func (b *block) trackBacked(size uint64) {
	for r := b.traced; r != nil; r = r.next {
		r.backed.Store(size)
	}
}

// weigh returns how many objects a new one stands for, or 0 to leave it out.
func (t *LeakTracer) weigh(d *Device, group int, place, turn uint64) int {
	switch {
	case t.device != nil && t.device != d, d != nil && d.untraced:
		return 0
	case t.sampler != nil:
		return t.sampler.Weight(group, place, turn)
	}
	return 1
}

func (t *LeakTracer) add(weight int, s subject) *record {
	var callers [64]uintptr
	r := &record{tracer: t, weight: weight, made: time.Now(), subject: s}
	r.callers = slices.Clone(callers[:runtime.Callers(3, callers[:])])
	r.backed.Store(s.size)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	r.order, t.live[r] = t.count, struct{}{}
	if len(t.live) > t.sweepAt {
		t.sweep()
	}
	return r
}

// sweep forgets the objects that have been closed. mu is held.
func (t *LeakTracer) sweep() {
	maps.DeleteFunc(t.live, func(r *record, _ struct{}) bool { return r.closed != nil && r.closed() })
	t.sweepAt = 2*len(t.live) + 64
}

// remaining returns the records of what is open, oldest first.
func (t *LeakTracer) remaining() []*record {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	t.sweep()
	records := slices.Collect(maps.Keys(t.live))
	t.mu.Unlock()
	slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(a.order, b.order) })
	return records
}
