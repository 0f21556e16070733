package timeline

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
)

// event is one of the Trace Event Format's.
type event struct {
	Phase    string   `json:"ph"`
	Name     string   `json:"name"`
	Category string   `json:"cat,omitempty"`
	Process  int      `json:"pid"`
	Thread   int      `json:"tid,omitempty"`
	Time     float64  `json:"ts"`
	Duration *float64 `json:"dur,omitempty"`
	Scope    string   `json:"s,omitempty"`
	Flow     int      `json:"bind_id,omitempty"`
	FlowOut  bool     `json:"flow_out,omitempty"`
	FlowIn   bool     `json:"flow_in,omitempty"`
	Args     any      `json:"args,omitempty"`
}

// details is what a viewer shows of the slice that is selected.
type details struct {
	Goroutine  uint64   `json:"goroutine"`
	Line       string   `json:"line"`
	Call       string   `json:"call,omitempty"`
	Span       string   `json:"span,omitempty"`
	Stream     string   `json:"stream,omitempty"`
	Bytes      uint64   `json:"bytes,omitempty"`
	Grid       string   `json:"grid,omitempty"`
	Block      string   `json:"block,omitempty"`
	Queued     *float64 `json:"queued_us,omitempty"`
	Unfinished bool     `json:"unfinished,omitempty"`
	Error      string   `json:"error,omitempty"`
}

// A viewer groups rows by process. Each device is one, and the goroutines are another.
const hostProcess = 1000

func deviceProcess(ordinal int) int { return 1 + ordinal }

// traceWriter keeps its first error.
type traceWriter struct {
	*Timeline
	out     *bufio.Writer
	encoder *json.Encoder
	err     error
	threads int
}

// WriteTrace writes the timeline as JSON in the Trace Event Format, which Perfetto and Chrome open. Each stream and each goroutine
// has a row, and an arrow leads from a call to its work. A mark across all rows says what was dropped, if anything was.
func (t *Timeline) WriteTrace(w io.Writer) error {
	if t == nil || w == nil {
		return errNil
	}
	tw := &traceWriter{Timeline: t, out: bufio.NewWriterSize(w, 64<<10), threads: hostProcess} // above the processes, or one would be a main thread
	tw.encoder = json.NewEncoder(tw.out)
	fmt.Fprintf(tw.out, `{"displayTimeUnit":"ns","otherData":{"version":"cudagen timeline 1","began":%q,"dropped":%q},"traceEvents":[`+"\n",
		t.Began.Format(time.RFC3339Nano), t.Dropped.String())
	tw.err = tw.encoder.Encode(naming("process_name", hostProcess, 0, "Host"))
	if t.Dropped != (Dropped{}) {
		tw.write(event{Phase: "i", Scope: "g", Name: t.Dropped.String(), Process: hostProcess, Time: micros(t.Dropped.Since)})
	}
	tw.writeDevices()
	tw.writeGoroutines()
	fmt.Fprintln(tw.out, "]}")
	return cmp.Or(tw.err, tw.out.Flush())
}

func naming(what string, process, thread int, name string) event {
	return event{Phase: "M", Name: what, Process: process, Thread: thread, Args: map[string]string{"name": name}}
}

func (tw *traceWriter) write(e event) {
	if tw.err == nil {
		tw.err = cmp.Or(tw.out.WriteByte(','), tw.encoder.Encode(e))
	}
}

func (tw *traceWriter) writeDevices() {
	for _, d := range tw.devices {
		tw.write(naming("process_name", deviceProcess(d.ordinal), 0, fmt.Sprintf("GPU %d: %s", d.ordinal, d.name)))
		for _, s := range d.memory {
			tw.write(event{Phase: "C", Name: s.counter, Process: deviceProcess(d.ordinal), Time: micros(s.at), Args: map[string]int64{"bytes": s.bytes}})
		}
	}
	rows := map[[2]int][]slice{}
	for i := range tw.Entries {
		if e := &tw.Entries[i]; e.Timed {
			row := [2]int{e.Device, e.Stream}
			rows[row] = append(rows[row], slice{e.OnDevice, i})
		}
	}
	for _, row := range slices.SortedFunc(maps.Keys(rows), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		tw.writeRow(deviceProcess(row[0]), streamName(row[1]), rows[row])
	}
}

func streamName(number int) string {
	if number == 0 {
		return "default stream"
	}
	return fmt.Sprint("stream ", number)
}

func (tw *traceWriter) writeGoroutines() {
	rowOf, names := goroutineRows(tw.Entries)
	rows := make([][]slice, len(names))
	for i := range tw.Entries {
		e := &tw.Entries[i]
		rows[rowOf[e.Goroutine]] = append(rows[rowOf[e.Goroutine]], slice{e.OnHost, i})
	}
	for _, usesGPU := range []bool{true, false} { // or hundreds of rows with nothing but spans would hide the few that submit
		for i, row := range rows {
			if slices.ContainsFunc(row, func(s slice) bool { return tw.Entries[s.entry].Kind != UserSpan }) == usesGPU {
				tw.writeRow(hostProcess, names[i], row)
			}
		}
	}
}

func (tw *traceWriter) writeRow(process int, name string, row []slice) {
	for _, lane := range lanes(row) {
		tw.threads++
		tw.write(naming("thread_name", process, tw.threads, name))
		for _, s := range lane {
			e := &tw.Entries[s.entry]
			drawn := event{
				Phase: "X", Name: e.Name, Category: e.Kind.String(), Process: process, Thread: tw.threads, Time: micros(s.Start),
				Duration: new(micros(s.Duration())), Args: e.details(),
			}
			if e.Kind <= Graph && process == hostProcess {
				drawn.Name, drawn.Category = "submit "+e.Name, "submit"
			}
			if e.Timed && e.OnDevice != e.OnHost {
				drawn.Flow, drawn.FlowOut, drawn.FlowIn = s.entry+1, process == hostProcess, process != hostProcess
			}
			tw.write(drawn)
		}
	}
}

func (e *Entry) details() *details {
	d := &details{Goroutine: e.Goroutine, Line: e.place(), Span: e.Span, Bytes: e.Bytes, Unfinished: e.Unfinished}
	if e.Kind != UserSpan {
		d.Call, d.Stream = e.Call, fmt.Sprintf("GPU %d, %s", e.Device, streamName(e.Stream))
	}
	if e.Kind == Kernel {
		d.Grid, d.Block = fmt.Sprint(e.grid), fmt.Sprint(e.block)
	}
	if e.Timed {
		d.Queued = new(micros(e.OnDevice.Start - e.OnHost.Start))
	}
	if e.Err != nil {
		d.Error = e.Err.Error()
	}
	return d
}
