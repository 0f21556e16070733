// Package memprofile writes the buffers that are live, by the stack that allocated them, as a profile for `go tool pprof`.
//
//	tracer := core.NewLeakTracer(&core.TraceOptions{Sampled: true})
//	http.Handle("/debug/pprof/gpu", memprofile.Handler(tracer))
//
// Its values are inuse_space, which is the default, and inuse_objects. Each sample has the tags device, an ordinal, and memory, which is
// device, pinned or managed. Borrowed buffers are left out, and so is what a pool or a cache keeps for reuse.
package memprofile

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cudagen/cudagen/core"
)

// Write writes the profile of what a tracer has recorded. It holds its symbols, so reading it needs no binary.
func Write(w io.Writer, tracer *core.LeakTracer) error {
	if w == nil || tracer == nil {
		return fmt.Errorf("memprofile: %w: the writer or the tracer is nil", core.ErrArgument)
	}
	mapping := &profile.Mapping{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}
	p := &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"}},
		DefaultSampleType: "inuse_space",
		PeriodType:        &profile.ValueType{Type: "space", Unit: "bytes"},
		Mapping:           []*profile.Mapping{mapping},
		TimeNanos:         time.Now().UnixNano(),
	}
	type place struct {
		function, file string
		line           int
	}
	locations := map[place]*profile.Location{}
	type origin struct {
		stack  *runtime.Frame // objects of one stack share their frames
		device *core.Device
		memory core.MemoryKind
	}
	samples := map[origin]*profile.Sample{}
	for _, o := range tracer.Objects() {
		if o.Kind != core.BufferObject || o.Borrowed {
			continue
		}
		from := origin{&o.Frames[0], o.Device, o.Memory}
		if samples[from] == nil {
			sample := &profile.Sample{
				Value: make([]int64, 2),
				Label: map[string][]string{"device": {strconv.Itoa(o.Device.Info().Ordinal)}, "memory": {o.Memory.String()}},
			}
			for _, frame := range o.Frames {
				at := place{frame.Function, frame.File, frame.Line}
				if locations[at] == nil {
					id := uint64(len(locations) + 1)
					function := &profile.Function{ID: id, Name: at.function, Filename: at.file}
					locations[at] = &profile.Location{ID: id, Mapping: mapping, Address: id, Line: []profile.Line{{Function: function, Line: int64(at.line)}}}
					p.Function, p.Location = append(p.Function, function), append(p.Location, locations[at])
				}
				sample.Location = append(sample.Location, locations[at])
			}
			samples[from], p.Sample = sample, append(p.Sample, sample)
		}
		samples[from].Value[0] += int64(o.Weight)
		samples[from].Value[1] += int64(o.Weight) * int64(o.Size)
	}
	return p.Compact().Write(w) // which merges the stacks that differ only inside core
}

// Handler serves the profile over HTTP. Like those of net/http/pprof, it shows the program's functions and files to whoever can reach it.
func Handler(tracer *core.LeakTracer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		if err := Write(w, tracer); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}
