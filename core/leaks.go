package core

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// LeakTracer remembers where each buffer was allocated, until it is freed.
type LeakTracer struct {
	mu    sync.Mutex // guards the rest
	count uint64
	live  map[*block]trace
}

type trace struct {
	order   uint64
	size    uint64
	callers []uintptr
}

// Leak is a buffer that has not been freed.
type Leak struct {
	Size  uint64 // in bytes
	File  string // where it was allocated: the innermost call outside this package
	Line  int
	Stack string // every call that led there
}

func (l Leak) String() string {
	return fmt.Sprintf("%s:%d: %d bytes were not closed", l.File, l.Line, l.Size)
}

var leakTracer atomic.Pointer[LeakTracer]

// TraceLeaks records a stack for every buffer that the process allocates from now on, which takes about a microsecond each.
// One tracer records at a time, and a new one takes over from the last.
func TraceLeaks() *LeakTracer {
	t := &LeakTracer{live: map[*block]trace{}}
	leakTracer.Store(t)
	return t
}

// Stop ends the recording. [LeakTracer.Leaks] still follows the buffers that were recorded.
func (t *LeakTracer) Stop() { leakTracer.CompareAndSwap(t, nil) }

// Leaks returns the recorded buffers that are not freed yet, oldest first. A graph that is open keeps its buffers among them.
func (t *LeakTracer) Leaks() (leaks []Leak) {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	traces := slices.SortedFunc(maps.Values(t.live), func(a, b trace) int { return cmp.Compare(a.order, b.order) })
	t.mu.Unlock()

	ours := reflect.TypeFor[Leak]().PkgPath() + "."
	for _, trace := range traces {
		leak := Leak{Size: trace.size}
		frames := runtime.CallersFrames(trace.callers)
		for more := true; more; {
			var frame runtime.Frame
			if frame, more = frames.Next(); leak.File == "" && strings.HasPrefix(frame.Function, ours) {
				continue
			}
			if leak.File == "" {
				leak.File, leak.Line = frame.File, frame.Line
			}
			leak.Stack += fmt.Sprintf("%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
		}
		leaks = append(leaks, leak)
	}
	return leaks
}

func (t *LeakTracer) add(b *block) {
	callers := make([]uintptr, 32)
	callers = callers[:runtime.Callers(1, callers)]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	t.live[b], b.tracer = trace{t.count, b.size, callers}, t
}

func (t *LeakTracer) remove(b *block) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.live, b)
	b.tracer = nil
}
