// Package trace remembers where and when things were made, until they are closed.
package trace

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core/internal/trace/sample"
)

// Set is the running tracers of things that an S describes.
type Set[S any] struct {
	active atomic.Pointer[[]*Tracer[S]] // nil for none, so that making a thing pays one load
	mu     sync.Mutex                   // guards changes of active
}

// Tracer is one recording.
type Tracer[S any] struct {
	Wants   func(S) bool
	Sampler *sample.Sampler // nil to record everything

	mu      sync.Mutex // guards the rest
	count   uint64
	live    map[*Record[S]]struct{}
	sweepAt int
}

// Record is what one tracer knows of one thing.
type Record[S any] struct {
	Subject S
	Weight  int
	Made    time.Time
	Size    atomic.Uint64

	tracer  *Tracer[S]
	next    *Record[S] // another tracer's, of the same thing
	order   uint64
	callers []uintptr
	closed  func() bool
}

// Running returns the tracers that have been started and not stopped.
func (set *Set[S]) Running() []*Tracer[S] {
	if list := set.active.Load(); list != nil {
		return *list
	}
	return nil
}

// Run starts a tracer, or with false stops it.
func (set *Set[S]) Run(t *Tracer[S], run bool) {
	set.mu.Lock()
	defer set.mu.Unlock()
	list := slices.DeleteFunc(slices.Clone(set.Running()), func(other *Tracer[S]) bool { return other == t })
	if run {
		list, t.live = append(list, t), map[*Record[S]]struct{}{}
	}
	if len(list) == 0 {
		set.active.Store(nil)
	} else {
		set.active.Store(&list)
	}
}

// Track tells the tracers of a new thing, with what the sampler tells it from others by. Either closed, which takes no lock,
// says when that has gone, or the caller calls Forget on the result.
func (set *Set[S]) Track(subject S, closed func() bool, group int, place, turn uint64) (first *Record[S]) {
	for _, t := range set.Running() {
		weight := 0
		if t.Wants(subject) {
			if weight = 1; t.Sampler != nil {
				weight = t.Sampler.Weight(group, place, turn)
			}
		}
		if weight > 0 {
			first = t.add(&Record[S]{Subject: subject, Weight: weight, Made: time.Now(), tracer: t, next: first, closed: closed})
		}
	}
	return first
}

func (t *Tracer[S]) add(r *Record[S]) *Record[S] {
	var callers [64]uintptr
	r.callers = slices.Clone(callers[:runtime.Callers(3, callers[:])])
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	if r.order, t.live[r] = t.count, struct{}{}; len(t.live) > t.sweepAt {
		t.sweep()
	}
	return r
}

func (t *Tracer[S]) sweep() {
	maps.DeleteFunc(t.live, func(r *Record[S], _ struct{}) bool { return r.closed != nil && r.closed() })
	t.sweepAt = 2*len(t.live) + 64
}

// Forget removes the records of a thing.
func (r *Record[S]) Forget() {
	for ; r != nil; r = r.next {
		r.tracer.mu.Lock()
		delete(r.tracer.live, r)
		r.tracer.mu.Unlock()
	}
}

// Resize sets their size.
func (r *Record[S]) Resize(size uint64) {
	for ; r != nil; r = r.next {
		r.Size.Store(size)
	}
}

// Each calls f for what is open, oldest first. The frames start at the innermost call outside a package and those below it, or in
// a test, and are never empty. Records of one stack share them, since a service has many things from few places.
func (t *Tracer[S]) Each(outside string, f func(*Record[S], []runtime.Frame)) {
	t.mu.Lock()
	t.sweep()
	records := slices.Collect(maps.Keys(t.live))
	t.mu.Unlock()
	slices.SortFunc(records, func(a, b *Record[S]) int { return cmp.Compare(a.order, b.order) })
	stacks := map[string][]runtime.Frame{}
	var key []byte
	for _, r := range records {
		key = key[:0]
		for _, pc := range r.callers {
			key = binary.LittleEndian.AppendUint64(key, uint64(pc))
		}
		if stacks[string(key)] == nil {
			stacks[string(key)] = FramesOutside(r.callers, outside)
		}
		f(r, stacks[string(key)])
	}
}

// FramesOutside returns such frames.
func FramesOutside(callers []uintptr, path string) (list []runtime.Frame) {
	frames := runtime.CallersFrames(callers)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inside := strings.HasPrefix(frame.Function, path+".") || strings.HasPrefix(frame.Function, path+"/")
		if len(list) > 0 || !inside || !more || strings.HasSuffix(frame.File, "_test.go") {
			list = append(list, frame)
		}
	}
	return slices.Clip(list)
}

// Largest describes the n lines whose things have the greatest size, by the running tracer that knows of most. It also returns
// the size of all that it knows of.
func (set *Set[S]) Largest(outside string, n int, want func(S) bool) (string, uint64) {
	var sizes map[string]uint64
	var most uint64
	for _, t := range set.Running() {
		byLine, total := map[string]uint64{}, uint64(0)
		t.Each(outside, func(r *Record[S], frames []runtime.Frame) {
			if size := r.Size.Load() * uint64(r.Weight); want(r.Subject) {
				byLine[fmt.Sprintf("%s:%d", frames[0].File, frames[0].Line)] += size
				total += size
			}
		})
		if total > most {
			sizes, most = byLine, total
		}
	}
	lines := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	lines = lines[:min(n, len(lines))]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%s (%d bytes)", line, sizes[line])
	}
	return strings.Join(lines, ", "), most
}
