package timeline

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/timeline/internal/goroutine"
	"github.com/cudagen/cudagen/generated/cuda"
)

// The kernel is work::spin(char *, unsigned long), and runs for so many nanoseconds.
const spinSymbol = "_ZN4work4spinEPcm"

const spinPTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry ` + spinSymbol + `(.param .u64 x, .param .u64 length)
{
	.reg .b64 %t<3>;
	.reg .pred %running;
	mov.u64 %t0, %globaltimer;
	ld.param.u64 %t1, [length];
wait:
	mov.u64 %t2, %globaltimer;
	sub.u64 %t2, %t2, %t0;
	setp.lt.u64 %running, %t2, %t1;
	@%running bra wait;
	ret;
}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func own[T interface{ Close() error }](t *testing.T, c T) T {
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

type rig struct {
	*testing.T
	device *core.Device
	stream *core.Stream
	pool   *core.Pool
	kernel *core.Kernel
	x      core.Buffer[byte]
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{T: t, device: coretest.Device(t)}
	r.stream, r.pool = own(t, must(r.device.NewStream(nil))), own(t, must(r.device.NewPool(nil)))
	r.kernel = must(own(t, must(r.device.LoadModule([]byte(spinPTX)))).Kernel(spinSymbol))
	r.x = own(t, must(core.Alloc[byte](r.pool, r.stream, 4096)))
	r.ok(r.spin(r.stream, 0), r.stream.Sync(t.Context()))
	return r
}

func (r *rig) ok(errs ...error) {
	r.Helper()
	require.NoError(r, errors.Join(errs...))
}

func (r *rig) start(options *Options) *Recording {
	recording := must(Start(options, r.device))
	r.Cleanup(func() { recording.Stop() })
	return recording
}

func (r *rig) spin(s *core.Stream, length time.Duration) error {
	return r.kernel.Launch(s, core.Linear(2, 1), r.x, uint64(length))
}

func ofKind(t *Timeline, kinds ...Kind) []Entry {
	return slices.DeleteFunc(slices.Clone(t.Entries), func(e Entry) bool { return !slices.Contains(kinds, e.Kind) })
}

func workOf(t *Timeline) []Entry { return ofKind(t, Kernel, Copy, Library, Graph) }

// await waits until something is true of what the recording's lock guards.
func await(t *testing.T, r *Recording, condition func() bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return condition()
	}, 25*time.Second, time.Millisecond)
}

func myLibrary(s *core.Stream, x core.Buffer[byte]) error {
	return s.Do(func(w core.Work) error { return cuda.MemsetD8Async(x.Ptr(), 1, x.Size(), w.Handle()) }, x)
}

func TestEverySortOfWorkIsRecordedInItsOrder(t *testing.T) {
	r := newRig(t)
	s, x := r.stream, r.x
	y, large := own(t, must(core.Alloc[byte](r.pool, s, 4096))), own(t, must(core.Alloc[byte](r.pool, s, 2<<20)))
	pinned := own(t, must(core.Alloc[byte](r.device.PlainResource(core.PinnedMemory), s, 4096)))
	graph := own(t, must(s.Capture(func() error { return r.spin(s, 0) })))
	batch := []core.Copy[byte]{{Dst: y, Src: x}, {Dst: must(large.Slice(0, 4096)), Src: x}}
	r.ok(s.Sync(t.Context()))

	recording := r.start(nil)
	r.ok(x.Upload(s, make([]byte, 4096)), r.spin(s, 2*time.Millisecond), y.CopyFrom(s, x, nil), pinned.CopyFrom(s, y, nil), x.Fill(s, 3),
		y.CopyRectFrom(s, x, core.Rect{Width: 8, Height: 4, SrcPitch: 16}), core.CopyBatch(s, batch), myLibrary(s, x), graph.Launch(s),
		y.Download(s, make([]byte, 4096)), large.Download(s, make([]byte, 2<<20)))
	timeline := recording.Stop()

	type brief struct {
		kind       Kind
		name, call string
		bytes      uint64
	}
	var got []brief
	var previous time.Duration
	for _, e := range workOf(timeline) {
		got = append(got, brief{e.Kind, e.Name, e.Call, e.Bytes})
		assert.True(t, e.Timed && !e.Unfinished && e.Err == nil, "%+v", e)
		assert.Equal(t, [2]int{r.device.Info().Ordinal, 1}, [2]int{e.Device, e.Stream})
		assert.True(t, e.OnDevice.Start > e.OnHost.Start || e.OnDevice == e.OnHost, "%s does not start after its call", e.Name)
		assert.GreaterOrEqual(t, e.OnDevice.Start, previous-rounding, "%s starts before the work that it follows has ended", e.Name)
		assert.LessOrEqual(t, e.OnDevice.End, timeline.Length, e.Name)
		previous = e.OnDevice.End
	}
	require.Equal(t, []brief{
		{Copy, "upload", "core.Buffer.Upload", 4096},
		{Kernel, "work::spin", "core.Kernel.Launch", 0},
		{Copy, "copy device to device", "core.Buffer.CopyFrom", 4096},
		{Copy, "copy device to pinned", "core.Buffer.CopyFrom", 4096},
		{Copy, "fill", "core.Buffer.Fill", 4096},
		{Copy, "copy device to device", "core.Buffer.CopyRectFrom", 32},
		{Copy, "batch of copies", "core.CopyBatch", 8192},
		{Library, "timeline.myLibrary", "core.Stream.Do", 4096},
		{Graph, "graph", "core.Graph.Launch", 0},
		{Copy, "download", "core.Buffer.Download", 4096},
		{Copy, "download", "core.Buffer.Download", 2 << 20},
	}, got)
	assert.Greater(t, workOf(timeline)[1].OnDevice.Duration(), 1990*time.Microsecond)
	assert.Zero(t, timeline.Dropped)
	assert.Same(t, timeline, recording.Stop())
}

func TestLibraryCallsHaveTheirNames(t *testing.T) {
	r := newRig(t)
	handle := own(t, must(blas.New(r.stream)))
	group := own(t, must(collective.JoinDevices(t.Context(), r.device))[0])
	a, c := own(t, must(core.Alloc[float32](r.pool, r.stream, 4))), own(t, must(core.Alloc[float32](r.pool, r.stream, 4)))
	square := func(data core.Buffer[float32]) blas.Matrix[float32] {
		return blas.Matrix[float32]{Rows: 2, Cols: 2, Data: data}
	}
	r.ok(a.Fill(r.stream, 1))

	recording := r.start(nil)
	r.ok(blas.Gemm(handle, 1, square(a), square(a), 0, square(c)), collective.AllReduce(group, r.stream, c, c, collective.Sum), r.stream.Sync(t.Context()))
	var names []string
	for _, e := range ofKind(recording.Stop(), Library) {
		names = append(names, e.Name)
		assert.True(t, e.Timed && e.Bytes > 0, "%+v", e)
	}
	assert.Equal(t, []string{"blas.Gemm", "collective.AllReduce"}, names)
}

func TestWorkIsLinkedToItsGoroutineLineAndSpan(t *testing.T) {
	r := newRig(t)
	Begin("before").End()
	recording := r.start(nil)
	outer := Begin("request")
	inner := Begin("step")
	_, file, line, _ := runtime.Caller(0)
	r.ok(r.x.Fill(r.stream, 1))
	inner.End()
	var other sync.WaitGroup
	other.Go(func() { assert.NoError(t, r.spin(r.device.DefaultStream(), 0)) })
	other.Wait()
	r.ok(r.stream.Sync(t.Context()))
	outer.End()
	r.ok(r.x.Fill(r.stream, 2))
	outer.End()
	Span{}.End()

	entries := recording.Stop().Entries
	var got [][2]string
	for _, e := range entries {
		got = append(got, [2]string{e.Name, e.Span})
		assert.Equal(t, e.Kind != Kernel, e.Goroutine == goroutine.ID(), e.Name)
		assert.Equal(t, file, e.File, e.Name)
	}
	require.Equal(t, [][2]string{
		{"request", ""}, {"step", "request"}, {"fill", "step"}, {"work::spin", ""}, {"wait in core.Stream.Sync", "request"}, {"fill", ""},
	}, got)
	assert.Equal(t, line+1, entries[2].Line)
	assert.Equal(t, []int{1, 0, 1}, []int{entries[2].Stream, entries[3].Stream, entries[4].Stream})
}

func TestAFailureIsShownOnTheWorkThatFailed(t *testing.T) {
	r := newRig(t)
	overrun := func(s *core.Stream) error {
		return s.Do(func(w core.Work) error { return cuda.MemsetD8Async(r.x.Ptr(), 1, r.x.Size()+1, w.Handle()) }, r.x)
	}
	recording := r.start(nil)
	for _, work := range []func(*core.Stream) error{overrun, func(s *core.Stream) error { return myLibrary(s, r.x) }} {
		s := must(r.device.NewStream(nil)) // the second has the handle of the first, and the same numbers
		r.ok(r.spin(s, 0), work(s), r.spin(s, 0))
		_ = s.Sync(t.Context())
		r.ok(s.ClearFailure(), s.Close())
	}
	var failed []bool
	for _, e := range workOf(recording.Stop()) {
		failed = append(failed, e.Err != nil)
		assert.Equal(t, e.Err != nil, errors.Is(e.Err, core.ErrRange))
	}
	assert.Equal(t, []bool{false, true, false, false, false, false}, failed)
}

func TestCapturedWorkIsLeftAlone(t *testing.T) {
	r := newRig(t)
	recording := r.start(nil)
	work := func() error { return errors.Join(r.spin(r.stream, 0), r.x.Fill(r.stream, 1), myLibrary(r.stream, r.x)) }
	graph := own(t, must(r.stream.Capture(work)))

	// Other code's capture, in the strictest mode, while the recording has events to read.
	other := own(t, must(r.device.NewStream(nil)))
	r.ok(r.device.Do(func() error {
		r.ok(cuda.StreamBeginCapture(r.stream.Handle(), cuda.StreamCaptureModeGlobal), work(), r.spin(other, 0))
		await(t, recording, func() bool { return len(recording.devices[0].idle) == len(recording.devices[0].events)-1 })
		theirs := must(cuda.StreamEndCapture(r.stream.Handle()))
		assert.Len(t, must(cuda.GraphGetNodes(theirs)), 3)
		return cuda.GraphDestroy(theirs)
	}))
	r.ok(graph.Launch(r.stream), r.device.Sync(t.Context()))

	entries := workOf(recording.Stop())
	require.Len(t, entries, 2)
	assert.Equal(t, []Kind{Kernel, Graph}, []Kind{entries[0].Kind, entries[1].Kind})
}

func TestAStalledStreamHoldsUpNeitherOthersNorStop(t *testing.T) {
	r := newRig(t)
	stalled := own(t, must(r.device.NewStream(nil)))
	recording := r.start(nil)
	var resume func()
	r.ok(stalled.Do(func(core.Work) error { // work that is running
		r.ok(stalled.Sync(t.Context()))
		resume = coretest.Stall(t, stalled)
		return nil
	}))
	setUp := len(recording.records)
	r.ok(r.spin(stalled, 0), r.spin(r.stream, 0), r.stream.Sync(t.Context()))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, stalled.Sync(cancelled), context.Canceled)
	var waiter sync.WaitGroup
	waiter.Go(func() { assert.NoError(t, stalled.Sync(t.Context())) })
	await(t, recording, func() bool { return len(recording.records) == setUp+5 })
	timeline := recording.Stop()
	resume()
	waiter.Wait()

	e := slices.Delete(timeline.Entries, 1, setUp)
	assert.True(t, e[0].Unfinished && e[0].Timed && e[0].OnDevice.End == timeline.Length, "%+v", e[0])
	assert.True(t, e[1].Unfinished && !e[1].Timed, "%+v", e[1])
	assert.True(t, !e[2].Unfinished && e[2].Timed, "%+v", e[2])
	require.ErrorIs(t, e[4].Err, context.Canceled)
	assert.True(t, e[5].Unfinished && e[5].OnHost.End == timeline.Length, "%+v", e[5])
}

func TestWhatPassesALimitIsCounted(t *testing.T) {
	r := newRig(t)
	resume := coretest.Stall(t, r.stream)
	recording := r.start(&Options{MaxEntries: 5, MaxInFlight: 2})
	await(t, recording, func() bool { return len(recording.devices[0].idle) == 6 }) // the anchor's events serve too
	for range 8 {
		r.ok(r.spin(r.stream, 0))
	}
	for range 6 {
		Begin("span").End()
	}
	resume()
	r.ok(r.stream.Sync(t.Context()))

	timeline := recording.Stop()
	dropped := timeline.Dropped // a slow run drops samples too
	assert.Equal(t, Dropped{Submissions: 3, Spans: 1, Untimed: 2, MemorySamples: dropped.MemorySamples, Since: dropped.Since}, dropped)
	assert.True(t, dropped.Since > timeline.Entries[4].OnHost.Start || dropped.MemorySamples > 0 && dropped.Since > 0, dropped.Since)
	assert.Equal(t, []int{5, 5, 1}, []int{len(workOf(timeline)), len(ofKind(timeline, UserSpan)), len(ofKind(timeline, Wait))})
	assert.Regexp(t, `not timed: 2\n.*\(submissions: 3, spans: 1.*MaxEntries.*\(2\).*MaxInFlight`, table(t, timeline))
	assert.Len(t, parse(t, timeline).phase("i"), 1)
}

func TestEventsAreReusedAndTheClockStaysTrue(t *testing.T) {
	r := newRig(t)
	recording := r.start(&Options{MaxInFlight: 1})
	for range 4 { // which outlasts two references
		await(t, recording, func() bool { return len(recording.devices[0].idle) == 4 })
		r.ok(r.spin(r.stream, 60*time.Millisecond), r.stream.Sync(t.Context()))
	}
	entries := recording.Stop().Entries
	require.Len(t, entries, 8)
	for pair := range slices.Chunk(entries, 2) {
		kernel, wait := pair[0], pair[1]
		assert.Greater(t, kernel.OnDevice.Duration(), 59*time.Millisecond)
		assert.Greater(t, kernel.OnDevice.Start, kernel.OnHost.Start)
		assert.LessOrEqual(t, kernel.OnDevice.End, wait.OnHost.End)
	}
}

func TestMemoryCountsBuffersAndTheirPeak(t *testing.T) {
	r := newRig(t)
	cache := own(t, must(core.NewCache(r.pool, nil)))
	earlier := must(core.Alloc[byte](r.pool, r.stream, 100))
	recording := r.start(nil)
	own(t, must(core.Reserve[byte](r.stream, 1<<30)))
	own(t, must(core.Alloc[byte](r.device.PlainResource(core.PinnedMemory), r.stream, 7)))
	for range 3 {
		a, b := must(core.Alloc[byte](cache, r.stream, 1000)), must(core.Alloc[byte](r.pool, r.stream, 24))
		r.ok(a.Close(), b.Close())
	}
	r.ok(earlier.Close())

	values := map[string][]float64{}
	for _, e := range parse(t, recording.Stop()).phase("C") {
		values[e.Name] = append(values[e.Name], e.Args["bytes"].(float64))
	}
	device := values["device buffers, change"]
	assert.Equal(t, []float64{1024, -100}, []float64{slices.Max(device), device[len(device)-1]})
	assert.Equal(t, []float64{7}, values["pinned buffers, change"])
	assert.GreaterOrEqual(t, len(values[inUse]), 2)
}

func TestRecordingsComeAndGoAmongRequests(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for worker := range byte(6) {
		workers.Go(func() {
			for ctx.Err() == nil {
				span, s := Begin("request"), must(r.device.NewStream(nil))
				x, host := must(core.Alloc[byte](r.pool, s, 64)), make([]byte, 64)
				err := errors.Join(myLibrary(s, x), x.Fill(s, worker), r.spin(s, 0), r.spin(r.stream, 0), x.Download(s, host), x.Close(), s.Close())
				assert.True(t, err == nil && host[63] == worker, "worker %d got %d, %v", worker, host[63], err)
				span.End()
			}
		})
	}
	for range 10 {
		recording := r.start(&Options{MaxInFlight: 16})
		await(t, recording, func() bool { return len(recording.records) > 100 })
		parse(t, recording.Stop())
	}
}

func TestACallOrADeviceMayOutlastTheOther(t *testing.T) {
	r := newRig(t)
	recording := r.start(nil)
	r.ok(r.stream.Do(func(core.Work) error {
		entries := recording.Stop().Entries
		assert.True(t, len(entries) == 1 && entries[0].Unfinished, "%+v", entries)
		return nil
	}))
	await(t, recording, func() bool { return recording.devices[0].holders == 0 })

	second := must(core.OpenDevice(r.device.Info().Ordinal))
	recording = must(Start(nil, second))
	r.ok(r.spin(r.stream, 0), r.x.Fill(second.DefaultStream(), 1), second.Sync(t.Context()), second.Close())
	entries := workOf(recording.Stop())
	assert.True(t, len(entries) == 1 && entries[0].Name == "fill" && entries[0].Timed, "%+v", entries)
}

func TestStartRefusesWhatItCannotRecord(t *testing.T) {
	r := newRig(t)
	closed := must(core.OpenDevice(r.device.Info().Ordinal))
	r.ok(closed.Close())
	for _, c := range []struct {
		options *Options
		devices []*core.Device
		want    error
	}{
		{nil, nil, core.ErrArgument},
		{nil, []*core.Device{r.device, nil}, core.ErrArgument},
		{nil, []*core.Device{closed}, core.ErrClosed},
		{nil, []*core.Device{r.device, r.device}, ErrBusy},
		{&Options{MaxEntries: -1}, []*core.Device{r.device}, core.ErrRange},
		{&Options{MaxInFlight: maxInFlight + 1}, []*core.Device{r.device}, core.ErrRange},
	} {
		_, err := Start(c.options, c.devices...)
		require.ErrorIs(t, err, c.want)
	}
	assert.Empty(t, r.start(nil).Stop().Entries, "a refusal leaves the device free")
	assert.Empty(t, (*Recording)(nil).Stop().Entries)
	assert.Zero(t, testing.AllocsPerRun(10, func() { Begin("off").End() }))
}
