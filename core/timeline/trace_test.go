package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// traceEvent is written apart from event, by the format's own names.
type traceEvent struct {
	Ph, Name, Cat string
	Pid, Tid      int
	TS, Dur       float64
	Bind          int  `json:"bind_id"`
	Out           bool `json:"flow_out"`
	In            bool `json:"flow_in"`
	Args          map[string]any
}

type trace struct{ TraceEvents []traceEvent }

func (tr trace) phase(ph string) []traceEvent {
	return slices.DeleteFunc(slices.Clone(tr.TraceEvents), func(e traceEvent) bool { return e.Ph != ph })
}

// parse also checks what a viewer needs: every row has a name, its slices are nested or apart, and every arrow has two ends.
func parse(t *testing.T, timeline *Timeline) (tr trace) {
	t.Helper()
	var text bytes.Buffer
	require.NoError(t, timeline.WriteTrace(&text))
	require.NoError(t, json.Unmarshal(text.Bytes(), &tr))
	ends, arrows := map[[2]int][]float64{}, map[bool][]int{}
	for _, e := range tr.phase("M") {
		ends[[2]int{e.Pid, e.Tid}] = nil
	}
	for _, e := range tr.phase("X") {
		start, end := math.Round(1000*e.TS), math.Round(1000*(e.TS+e.Dur))
		around, named := ends[[2]int{e.Pid, e.Tid}]
		around = slices.DeleteFunc(around, func(end float64) bool { return end <= start })
		require.True(t, named && e.Dur >= 0 && (len(around) == 0 || end <= slices.Min(around)), "%+v within %v", e, around)
		if ends[[2]int{e.Pid, e.Tid}] = append(around, end); e.Out != e.In {
			arrows[e.Out] = append(arrows[e.Out], e.Bind)
		}
	}
	require.Equal(t, slices.Sorted(slices.Values(arrows[true])), slices.Sorted(slices.Values(arrows[false])))
	return tr
}

func table(t *testing.T, timeline *Timeline) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, timeline.WriteTable(&text))
	return text.String()
}

const µs = time.Microsecond

func TestAKernelIsDrawnOnItsStreamAndItsGoroutine(t *testing.T) {
	const name = "a \"name\"\n\xff</script>"
	tr := parse(t, &Timeline{Entries: []Entry{{
		Kind: Kernel, Name: name, Device: 3, Stream: 2, OnHost: Interval{1 * µs, 3 * µs}, OnDevice: Interval{5 * µs, 9500}, Timed: true,
		Goroutine: 17, File: "/src/main.go", Line: 12, Call: "core.Kernel.Launch", Span: "request", grid: [3]int{4, 1, 1}, block: [3]int{32, 2, 1},
	}}})
	valid, args := strings.ToValidUTF8(name, "\ufffd"), map[string]any{
		"goroutine": 17.0, "line": "/src/main.go:12", "call": "core.Kernel.Launch", "span": "request", "stream": "GPU 3, stream 2",
		"grid": "[4 1 1]", "block": "[32 2 1]", "queued_us": 4.0,
	}
	assert.Equal(t, []traceEvent{
		{Ph: "M", Name: "process_name", Pid: 1000, Args: map[string]any{"name": "Host"}},
		{Ph: "M", Name: "thread_name", Pid: 4, Tid: 1001, Args: map[string]any{"name": "stream 2"}},
		{Ph: "X", Name: valid, Cat: "kernel", Pid: 4, Tid: 1001, TS: 5, Dur: 4.5, Bind: 1, In: true, Args: args},
		{Ph: "M", Name: "thread_name", Pid: 1000, Tid: 1002, Args: map[string]any{"name": "goroutine 17"}},
		{Ph: "X", Name: "submit " + valid, Cat: "submit", Pid: 1000, Tid: 1002, TS: 1, Dur: 2, Bind: 1, Out: true, Args: args},
	}, tr.TraceEvents)
}

func TestSpansThatOverlapAreAllDrawn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, longest := range []time.Duration{2 * µs, 50 * µs} {
		var timeline Timeline
		var want, got float64
		for i := range 1000 {
			start, length := time.Duration(i/2)*µs, time.Duration(random.Int64N(int64(longest/µs)))*µs
			timeline.Entries, want = append(timeline.Entries, Entry{Kind: UserSpan, OnHost: Interval{start, start + length}}), want+micros(length)
		}
		drawn := parse(t, &timeline).phase("X")
		for _, e := range drawn {
			got += e.Dur
		}
		assert.Len(t, drawn, 1000)
		assert.InDelta(t, want, got, 0.001)
	}

	var stairs Timeline
	for i := range time.Duration(2 * maxLanes) {
		stairs.Entries = append(stairs.Entries, Entry{Kind: UserSpan, OnHost: Interval{i * µs, time.Second + i*µs}})
	}
	assert.Len(t, parse(t, &stairs).phase("M"), 1+maxLanes)
}

func TestManyShortGoroutinesShareRows(t *testing.T) {
	var entries []Entry
	for i := range time.Duration(1000) {
		entries = append(entries, Entry{Kind: UserSpan, Goroutine: uint64(i), OnHost: Interval{i * µs, (i + 3) * µs}})
	}
	assert.Len(t, parse(t, &Timeline{Entries: entries}).phase("M"), 1+3)
	entries[7].Kind = Wait
	few := parse(t, &Timeline{Entries: entries[:10]}).phase("M")
	assert.Len(t, few, 1+10)
	assert.Equal(t, "goroutine 7", few[1].Args["name"], "a row that has more than spans comes first")
}

func TestTheTableIsByTotalTime(t *testing.T) {
	entry := func(kind Kind, name string, line int, length time.Duration, bytes uint64) Entry {
		return Entry{Kind: kind, Name: name, File: "/src/main.go", Line: line, OnDevice: Interval{0, length * µs}, Timed: true, Bytes: bytes}
	}
	assert.Equal(t, `  total ms  share  calls  mean µs  longest µs  mean bytes     kind  name
     0.500  50.0%      2    250.0       300.0           -   kernel  often (main.go:2 and 1 more)
     0.400  40.0%      1    400.0       400.0          64  library  once (main.go:1)
     0.060   6.0%      1     60.0        60.0           -     copy  upload (main.go:5)
     0.040   4.0%      1     40.0        40.0           -     copy  upload (main.go:4)
left out as failed, unfinished or not timed: 1
recorded for 1s, and dropped nothing
`, table(t, &Timeline{Length: time.Second, Entries: []Entry{
		entry(Library, "once", 1, 400, 64), entry(Kernel, "often", 2, 200, 0), entry(Kernel, "often", 3, 300, 0),
		entry(Copy, "upload", 4, 40, 0), entry(Copy, "upload", 5, 60, 0), {Kind: Kernel, Name: "often"}, {Kind: Wait},
	}}))
}

func TestAWritersErrorIsReturned(t *testing.T) {
	_, w := io.Pipe()
	require.NoError(t, w.Close())
	require.ErrorIs(t, new(Timeline).WriteTrace(w), io.ErrClosedPipe)
	require.ErrorIs(t, new(Timeline).WriteTable(w), io.ErrClosedPipe)
	require.ErrorIs(t, new(Timeline).WriteTrace(nil), errNil)
	require.ErrorIs(t, (*Timeline)(nil).WriteTable(w), errNil)
}

func TestADriftingClockIsFollowed(t *testing.T) {
	for _, rate := range []float64{1 - 50e-6, 1 + 50e-6} {
		var moments []moment
		for i := range time.Duration(6000) { // a minute, in which every tenth submission finds its stream idle
			truth := i * 10 * time.Millisecond
			moments = append(moments, moment{new(time.Duration(float64(truth)*rate) - time.Hour), truth - 3*µs - i%10*time.Millisecond})
		}
		toHost(moments)
		for i, m := range moments {
			require.InDelta(t, time.Duration(i)*10*time.Millisecond, *m.at, float64(20*µs))
		}
	}
}

func TestTheHandlerRecordsForEachRequest(t *testing.T) {
	r := newRig(t)
	handler := Handler(nil, r.device)
	get := func(ctx context.Context, query string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/?"+query, nil))
		return w
	}
	for _, query := range []string{"seconds=0", "seconds=-1", "seconds=NaN", "seconds=1e9", "seconds=1s", "format=svg"} {
		assert.Equal(t, http.StatusBadRequest, get(t.Context(), query).Code, query)
	}
	for query, want := range map[string]string{"seconds=3600": `"name":"work::spin"`, "seconds=3600&format=table": "kernel  work::spin"} {
		ctx, leave := context.WithCancel(t.Context())
		var client sync.WaitGroup
		client.Go(func() { assert.Contains(t, get(ctx, query).Body.String(), want) })
		assert.Eventually(t, func() bool { return running.list.Load() != nil }, 25*time.Second, time.Millisecond)
		assert.Equal(t, http.StatusConflict, get(t.Context(), "").Code)
		r.ok(r.spin(r.stream, 0), r.stream.Sync(t.Context()))
		leave()
		client.Wait()
	}

	began, w := time.Now(), get(t.Context(), "seconds=0.05")
	assert.GreaterOrEqual(t, time.Since(began), 50*time.Millisecond)
	assert.True(t, w.Header().Get("Content-Type") == "application/json" && json.Valid(w.Body.Bytes()), w.Body)
}
