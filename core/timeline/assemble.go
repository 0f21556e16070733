package timeline

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/launch"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/generated/cuda"
)

// assemble makes the timeline of a recording whose records nothing writes any more.
func (r *Recording) assemble() *Timeline {
	t := &Timeline{Began: r.began, Length: r.now(), Entries: make([]Entry, 0, len(r.records)), Dropped: r.dropped}
	streams := map[*device]map[cuda.Stream]int{nil: {0: 0}}
	for _, d := range r.devices {
		d.alignClock(r.records)
		t.devices, streams[d] = append(t.devices, deviceTimeline{d.info.Ordinal, d.info.Name, d.memory.samples}), map[cuda.Stream]int{cuda.StreamLegacy: 0}
	}
	places, kernels, open := map[*stack]place{}, map[string]string{}, map[uint64][]*Entry{}
	for _, e := range r.records {
		at, known := places[e.stack]
		if !known {
			at = e.stack.place()
			places[e.stack] = at
		}
		if e.op.Kind == observe.Wait && at.file == "" { // core's own, on no user's goroutine
			continue
		}
		entry := e.entry(at, t)
		if entry.Kind == Kernel {
			if kernels[entry.Name] == "" {
				kernels[entry.Name] = launch.SourceName(entry.Name)
			}
			entry.Name = kernels[entry.Name]
		}
		numbers := streams[e.device]
		if _, seen := numbers[e.handle]; !seen {
			numbers[e.handle] = len(numbers)
		}
		entry.Stream = numbers[e.handle]

		around := open[e.goroutine]
		for len(around) > 0 && around[len(around)-1].OnHost.End <= entry.OnHost.Start {
			around = around[:len(around)-1]
		}
		if len(around) > 0 {
			entry.Span = around[len(around)-1].Name
		}
		if t.Entries = append(t.Entries, entry); entry.Kind == UserSpan {
			around = append(around, &t.Entries[len(t.Entries)-1])
		}
		open[e.goroutine] = around
	}
	return t
}

func (d *device) alignClock(records []*record) {
	var moments []moment
	for _, e := range append(slices.Clip(records), d.anchor) {
		if earliest := e.onHost.Start + leastDelay; e.device == d && e.timed {
			moments = append(moments, moment{&e.onDevice.Start, earliest}, moment{&e.onDevice.End, earliest})
		}
	}
	toHost(moments)
}

func (e *record) entry(at place, t *Timeline) Entry {
	op := e.op
	entry := Entry{
		Kind: UserSpan, Name: op.Name, Bytes: op.Bytes, OnHost: e.onHost, OnDevice: e.onDevice, Timed: e.timed, Unfinished: e.unfinished || !e.ended,
		Err: cmp.Or(e.err, e.fault, e.failure()), Goroutine: e.goroutine, File: at.file, Line: at.line, Call: at.call,
	}
	if !e.ended {
		entry.OnHost.End = t.Length
	}
	if e.timed && e.unfinished {
		entry.OnDevice.End = max(t.Length, e.onDevice.Start)
	}
	if e.device == nil {
		return entry
	}
	switch entry.Device = e.device.info.Ordinal; op.Kind {
	case observe.Kernel:
		entry.Kind, entry.grid, entry.block = Kernel, sizes(op.Grid), sizes(op.Block)
	case observe.Copy:
		if entry.Kind = Copy; op.From != "" {
			entry.Name += " " + op.From + " to " + op.To
		}
	case observe.Transfer:
		entry.Kind, entry.OnDevice, entry.Timed = Copy, entry.OnHost, true
	case observe.Library:
		if entry.Kind, entry.Name = Library, at.call; at.call == "core.Stream.Do" || at.call == "core.Work.Do" { // the user's own library
			entry.Name = cmp.Or(at.caller, at.call)
		}
	case observe.Graph:
		entry.Kind, entry.Name = Graph, "graph"
	case observe.Wait:
		entry.Kind, entry.Name = Wait, "wait in "+at.call
	}
	return entry
}

// failure returns what the work was found to have failed with, after its call had returned.
func (e *record) failure() error {
	for at := e.first; e.device != nil && at.Number <= e.last.Number; at.Number++ {
		if cause := e.device.failed[at]; cause != nil {
			return cause()
		}
	}
	return nil
}

func sizes(d core.Dim3) [3]int { return [3]int{d.X, max(d.Y, 1), max(d.Z, 1)} }

// place is where a user's code has called core's packages.
type place struct {
	file         string
	line         int
	caller, call string
}

var corePath = reflect.TypeFor[core.Device]().PkgPath()

func (s *stack) place() (at place) {
	frames := runtime.CallersFrames(slices.DeleteFunc(slices.Clone(s[:]), func(pc uintptr) bool { return pc == 0 }))
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		ours := strings.HasPrefix(f.Function, corePath+".") || strings.HasPrefix(f.Function, corePath+"/")
		switch {
		case strings.HasPrefix(f.Function, "runtime."), strings.HasPrefix(f.Function, "sync."): // it has started a goroutine, or runs a deferred call
		case ours && !strings.HasSuffix(f.File, "_test.go"), strings.HasSuffix(f.File, ".gen.go"):
			at.call = shortName(f.Function)
		default:
			at.file, at.line, at.caller = f.File, f.Line, shortName(f.Function)
			return at
		}
	}
	return at
}

var ornaments = regexp.MustCompile(`\[\.\.\.\]|[(*)]`)

// shortName turns example.com/core.(*Buffer[...]).Upload into core.Buffer.Upload.
func shortName(function string) string { return path.Base(ornaments.ReplaceAllString(function, "")) }
