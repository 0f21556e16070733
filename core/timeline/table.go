package timeline

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/cudagen/cudagen/core"
)

// WriteTable writes a row for each kernel, and for each line that submits a sort of copy, a library call or a graph, with the largest
// total time on the device first. The last line says what was dropped.
func (t *Timeline) WriteTable(w io.Writer) error {
	if t == nil || w == nil {
		return errNil
	}
	type row struct {
		first          *Entry
		line           string // the first of lines
		lines          map[string]bool
		calls          int
		bytes          uint64
		total, longest time.Duration
	}
	type key struct {
		kind       Kind
		name, line string
	}
	rows, left := map[key]*row{}, 0
	var all time.Duration
	for i := range t.Entries {
		e := &t.Entries[i]
		if e.Kind > Graph {
			continue
		} else if !e.Timed || e.Unfinished || e.Err != nil {
			left++
			continue
		}
		k, line := key{kind: e.Kind, name: e.Name}, e.place()
		if e.Kind != Kernel { // whose name alone says what it does
			k.line = line
		}
		if rows[k] == nil {
			rows[k] = &row{first: e, line: line, lines: map[string]bool{}}
		}
		r, length := rows[k], e.OnDevice.Duration()
		r.lines[line] = true
		r.calls, r.bytes, r.total, r.longest, all = r.calls+1, r.bytes+e.Bytes, r.total+length, max(r.longest, length), all+length
	}

	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "total ms\tshare\tcalls\tmean µs\tlongest µs\tmean bytes\tkind\t  name")
	for _, r := range slices.SortedFunc(maps.Values(rows), func(a, b *row) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.first.Name, b.first.Name), cmp.Compare(a.line, b.line))
	}) {
		size, where := "-", path.Base(r.line)
		if len(r.lines) > 1 {
			where += fmt.Sprintf(" and %d more", len(r.lines)-1)
		}
		if r.bytes > 0 {
			size = fmt.Sprint(r.bytes / uint64(r.calls))
		}
		fmt.Fprintf(table, "%.3f\t%.1f%%\t%d\t%.1f\t%.1f\t%s\t%v\t  %s (%s)\n", micros(r.total)/1000, 100*float64(r.total)/float64(max(all, 1)), r.calls,
			micros(r.total)/float64(r.calls), micros(r.longest), size, r.first.Kind, r.first.Name, where)
	}
	_ = table.Flush() // into memory
	if left > 0 {
		fmt.Fprintf(&text, "left out as failed, unfinished or not timed: %d\n", left)
	}
	fmt.Fprintf(&text, "recorded for %v, and %v\n", t.Length.Round(time.Millisecond), t.Dropped)
	_, err := text.WriteTo(w)
	return err
}

var errNil = fmt.Errorf("timeline: %w: the timeline or the writer is nil", core.ErrArgument)

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (e *Entry) place() string {
	if e.File == "" {
		return e.Call
	}
	return fmt.Sprintf("%s:%d", e.File, e.Line)
}
