// Package timeline records what a GPU did and who asked for it, in a running program and with no library but the driver.
//
//	http.Handle("/debug/gpu/timeline", timeline.Handler(nil, device))
//
//	curl -o trace.json 'localhost:8080/debug/gpu/timeline?seconds=2'     # for Perfetto
//	curl 'localhost:8080/debug/gpu/timeline?seconds=2&format=table'
//
// A timeline has each kernel, copy, library call and graph launch with its time on the device, and the goroutine and line that submitted
// it. Beside them are the goroutines' waits, the spans that [Begin] names, and the memory in use. [Start] records without HTTP.
package timeline

import (
	"fmt"
	"strings"
	"time"
)

// Timeline is what a [Recording] saw. Its times count from Began.
type Timeline struct {
	Began   time.Time
	Length  time.Duration
	Entries []Entry // in the order of their calls
	Dropped Dropped

	devices []deviceTimeline
}

type deviceTimeline struct {
	ordinal int
	name    string
	memory  []sample
}

// Kind is the sort of an [Entry].
type Kind uint8

// The kinds. The first four are work on a device.
const (
	Kernel   Kind = iota
	Copy          // an upload, a download and a fill too
	Library       // what [core.Stream.Do] submits, such as a product of matrices or a collective; a prefetch too
	Graph         // one launch, whose parts are not seen
	Wait          // of a goroutine for a stream
	UserSpan      // a [Span]
)

func (k Kind) String() string {
	if k > UserSpan {
		return fmt.Sprintf("Kind(%d)", k)
	}
	return [...]string{"kernel", "copy", "library", "graph", "wait", "span"}[k]
}

// Interval is a stretch of a timeline.
type Interval struct{ Start, End time.Duration }

// Duration returns the interval's length.
func (i Interval) Duration() time.Duration { return i.End - i.Start }

// Entry is one piece of work, one wait or one span.
type Entry struct {
	Kind Kind
	Name string
	// Device is an ordinal. Stream counts that device's streams from 1 as they appear, and is 0 for the default stream. A stream that
	// takes over a closed one's handle has its number too. A span has neither.
	Device, Stream int
	Bytes          uint64 // that a copy moves, or that a library's buffers hold

	OnHost     Interval // the call that submitted the work, or the wait or span itself
	OnDevice   Interval // of work that is Timed
	Timed      bool
	Unfinished bool  // when the recording stopped, which is then its end
	Err        error // of the call or the work itself, as a kernel's panic is, or of a fault that the work did not get past

	Goroutine uint64
	File      string // with Line, the innermost call outside core's packages and generated launchers
	Line      int
	Call      string // the function of those packages that was called there, such as "blas.Gemm"
	Span      string // the goroutine's innermost span at the time

	grid, block [3]int
}

// Dropped counts what a timeline lacks.
type Dropped struct {
	Submissions, Waits, Spans, MemorySamples int           // that came after [Options.MaxEntries] of their sort
	Since                                    time.Duration // when the first of those came
	Untimed                                  int           // entries of work that are not Timed for want of an event: see [Options.MaxInFlight]
}

func (d Dropped) String() string {
	var parts []string
	for i, n := range [...]int{d.Submissions, d.Waits, d.Spans, d.MemorySamples} {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", [...]string{"submissions", "waits", "spans", "memory samples"}[i], n))
		}
	}
	var sentences []string
	if parts != nil {
		sentences = append(sentences, fmt.Sprintf("dropped from %v on (%s); record for less time, or raise Options.MaxEntries",
			d.Since.Round(time.Microsecond), strings.Join(parts, ", ")))
	}
	if d.Untimed > 0 {
		sentences = append(sentences, fmt.Sprintf("dropped the device's time of submissions (%d); raise Options.MaxInFlight", d.Untimed))
	}
	if sentences == nil {
		return "dropped nothing"
	}
	return strings.Join(sentences, "; ")
}
