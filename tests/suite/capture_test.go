//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// replayRawCapture captures f as other code would, with the stream's handle, and runs the graph once.
func replayRawCapture(tb testing.TB, s *core.Stream, mode cuda.StreamCaptureMode, f func()) {
	tb.Helper()
	handle := s.Handle()
	require.NoError(tb, s.Device().Do(func() error {
		require.NoError(tb, cuda.StreamBeginCapture(handle, mode))
		f()
		graph := must(cuda.StreamEndCapture(handle))(tb)
		executable := must(cuda.GraphInstantiate(graph, 0))(tb)
		return errors.Join(cuda.GraphLaunch(executable, handle), cuda.StreamSynchronize(handle), cuda.GraphExecDestroy(executable), cuda.GraphDestroy(graph))
	}))
}

func TestCaptureRunsNothingUntilEachLaunch(t *testing.T) {
	r := newRig(t)
	a, other := newAdder(t, r.device), keep(r.device.NewStream(nil))(t)
	b, result := upload(t, r.pool, r.stream, sequence(0, 6)), upload(t, r.device.PlainResource(core.PinnedMemory), other, make([]uint32, 6))
	triple := must(core.Reinterpret[[3]uint32](must(result.Slice(3, 6))(t)))(t)
	var runs atomic.Uint32
	graph := keep(r.stream.Capture(func() error {
		return errors.Join(a.add(r.stream, b, 1), b.CopyTo(r.stream, result, nil), triple.Fill(r.stream, [3]uint32{7, 8, 9}), r.stream.HostFunc(func() { runs.Add(1) }))
	}))(t)
	assert.NotZero(t, graph.Handle())
	assert.Equal(t, sequence(0, 6), download(t, r.stream, b))
	for i, s := range []*core.Stream{r.stream, other, r.device.DefaultStream()} {
		require.Equal(t, uint32(i), runs.Load())
		runtime.GC()
		require.NoError(t, graph.Launch(s))
		assert.Equal(t, append(sequence(uint32(i+1), 3), 7, 8, 9), download(t, s, result))
	}
}

func TestCaptureEndsWhateverHappens(t *testing.T) {
	for name, test := range map[string]struct {
		finish func(*core.Stream) error
		want   error
	}{
		"error":  {func(*core.Stream) error { return os.ErrInvalid }, os.ErrInvalid},
		"panic":  {func(*core.Stream) error { panic(os.ErrClosed) }, os.ErrClosed},
		"goexit": {func(*core.Stream) error { runtime.Goexit(); return nil }, nil},
		"invalidated": {func(s *core.Stream) error {
			_ = s.Device().Do(func() error { return cuda.StreamSynchronize(s.Handle()) })
			return nil
		}, cuda.ErrStreamCaptureInvalidated},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			other, a, b := keep(r.device.NewStream(nil))(t), newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{1})
			var err error
			var done sync.WaitGroup
			done.Go(func() {
				defer func() {
					if value, ok := recover().(error); ok {
						err = value
					}
					assert.False(t, goroutineIsLocked())
				}()
				err = errOf(r.stream.Capture(func() error {
					if err := errors.Join(other.WaitStream(r.stream), a.add(other, b, 1)); err != nil {
						return err
					}
					return test.finish(r.stream)
				}))
			})
			done.Wait()
			require.ErrorIs(t, err, test.want)
			for _, s := range []*core.Stream{r.stream, other} {
				s.Handle() // from here on the driver itself is asked whether the stream is capturing
				assert.Equal(t, []uint32{1}, download(t, s, b))
			}
		})
	}
}

func TestCaptureSurvivesWhatItRefuses(t *testing.T) {
	r := newRig(t)
	s, a, b := r.stream, newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{1})
	other, outside, inside := keep(r.device.NewStream(nil))(t), keep(r.device.NewEvent(nil))(t), keep(r.device.NewEvent(nil))(t)
	earlier := keep(s.Capture(func() error { return a.add(s, b, 100) }))(t)
	require.NoError(t, outside.Record(other))
	graph := keep(s.Capture(func() error {
		require.NoError(t, inside.Record(s))
		for name, err := range map[string]error{
			"upload": b.Upload(s, []uint32{5}), "download": b.Download(s, []uint32{5}),
			"sync": s.Sync(context.Background()), "sync with a deadline": s.Sync(t.Context()),
			"nested capture": errOf(s.Capture(func() error { return nil })), "graph": earlier.Launch(s),
			"wait for a stream outside": s.WaitStream(other), "wait for an event outside": s.WaitEvent(outside),
			"query": errOf(inside.Done()), "event sync": inside.Sync(t.Context()),
			"another capture's wait": errOf(other.Capture(func() error { return other.WaitStream(s) })),
		} {
			require.ErrorIs(t, err, core.ErrCapturing, name)
		}
		require.ErrorIs(t, r.device.DefaultStream().WaitStream(s), core.ErrArgument)
		assert.Equal(t, []uint32{1}, download(t, other, b), "other streams work on")
		return a.add(s, b, 1)
	}))(t)
	require.ErrorIs(t, other.WaitEvent(inside), core.ErrCapturing)
	require.NoError(t, errors.Join(graph.Launch(s), inside.Record(s), inside.Sync(t.Context())))
	assert.Equal(t, []uint32{2}, download(t, s, b))
}

func TestCaptureTakesInTheStreamsThatJoinIt(t *testing.T) {
	r := newRig(t)
	a, event := newAdder(t, r.device), keep(r.device.NewEvent(nil))(t)
	left, right := keep(r.device.NewStream(nil))(t), keep(r.device.NewStream(nil))(t)
	b := upload(t, r.pool, r.stream, make([]uint32, 2))
	graph := keep(r.stream.Capture(func() error {
		return errors.Join(
			b.Fill(r.stream, 10), event.Record(r.stream),
			left.WaitEvent(event), a.add(left, must(b.Slice(0, 1))(t), 1),
			right.WaitStream(r.stream), a.add(right, must(b.Slice(1, 2))(t), 2), right.Close(),
		)
	}))(t)
	assert.Equal(t, []uint32{0, 0}, download(t, left, b))
	require.NoError(t, graph.Launch(r.stream))
	assert.Equal(t, []uint32{11, 12}, download(t, r.stream, b))
}

func TestCaptureKeepsItsBuffersAndModulesUntilTheGraphCloses(t *testing.T) {
	r := newRig(t)
	module, other := keep(r.device.LoadModule([]byte(addPTX)))(t), keep(r.device.NewStream(nil))(t)
	a, result := adder{must(module.Kernel("add"))(t)}, upload(t, r.device.PlainResource(core.DeviceMemory), other, make([]uint32, 128))
	b := upload(t, r.pool, r.stream, sequence(0, 128))
	graph := keep(r.stream.Capture(func() error {
		return errors.Join(a.add(r.stream, b, 1), b.CopyTo(r.stream, result, nil), b.Close(), module.Close())
	}))(t)
	wait(t, r.stream)
	assert.Positive(t, must(r.pool.Stats())(t).Used)
	stallBriefly(t, other)
	require.NoError(t, errors.Join(graph.Launch(other), graph.Launch(other), graph.Close()))
	assert.Equal(t, sequence(2, 128), download(t, other, result))
	wait(t, r.stream)
	assert.Zero(t, must(r.pool.Stats())(t).Used)
}

func TestCapturePutsOffTheFreeOfAnOrdinaryBuffer(t *testing.T) {
	for name, capture := range map[string]func(*testing.T, *core.Stream, func()){
		"ours": func(t *testing.T, s *core.Stream, f func()) {
			require.NoError(t, keep(s.Capture(func() error { f(); return nil }))(t).Launch(s))
		},
		"other code's": func(t *testing.T, s *core.Stream, f func()) { replayRawCapture(t, s, cuda.StreamCaptureModeGlobal, f) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
				other, result := keep(r.device.NewStream(nil))(t), upload(t, r.pool, r.stream, []uint32{0})
				tracer := core.NewLeakTracer(nil)
				defer tracer.Stop()
				own, moved, shared := upload(t, resource, r.stream, []uint32{1}), upload(t, resource, other, []uint32{2}), upload(t, resource, other, []uint32{3})
				require.NoError(t, shared.UseOn(r.stream))
				capture(t, r.stream, func() {
					assert.NoError(t, errors.Join(own.Close(), moved.CloseOn(r.stream), shared.Close(), result.Fill(r.stream, 9)))
				})
				wait(t, r.stream, other)
				assert.Equal(t, []uint32{9}, download(t, r.stream, result))
				assert.Empty(t, slices.DeleteFunc(tracer.Objects(), func(o core.Object) bool { return o.Kind != core.BufferObject }))
				if pool, ok := resource.(*core.Pool); ok {
					assert.Zero(t, must(pool.Stats())(t).Used)
				}
			})
		})
	}
}

func TestCaptureByOtherCodeSurvivesWhatIsRefused(t *testing.T) {
	r := newRig(t)
	a, b := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{1})
	replayRawCapture(t, r.stream, cuda.StreamCaptureModeGlobal, func() {
		require.NoError(t, a.add(r.stream, b, 1))
		for name, err := range map[string]error{
			"upload": b.Upload(r.stream, []uint32{5}), "sync": r.stream.Sync(t.Context()), "close": r.stream.Close(),
			"allocate": errOf(core.Alloc[byte](r.pool, r.stream, 1)), "capture": errOf(r.stream.Capture(func() error { return nil })),
		} {
			assert.ErrorIs(t, err, core.ErrCapturing, name)
		}
	})
	assert.Equal(t, []uint32{2}, download(t, r.stream, b))
}

func TestCaptureByOtherCodeIsJoinedOnlyByAStreamThatItCanSee(t *testing.T) {
	r := newRig(t)
	a, b, event := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{1}), keep(r.device.NewEvent(nil))(t)
	private, exposed := keep(r.device.NewStream(nil))(t), keep(r.device.NewStream(nil))(t)
	exposed.Handle()
	require.NoError(t, b.UseOn(exposed))
	replayRawCapture(t, r.stream, cuda.StreamCaptureModeRelaxed, func() {
		require.NoError(t, event.Record(r.stream))
		for name, err := range map[string]error{"wait": private.WaitEvent(event), "query": errOf(event.Done()), "sync": event.Sync(t.Context())} {
			require.ErrorIs(t, err, core.ErrCapturing, name)
		}
		assert.NoError(t, errors.Join(exposed.WaitEvent(event), a.add(exposed, b, 1), event.Record(exposed), r.stream.WaitEvent(event)))
	})
	require.NoError(t, errors.Join(event.Record(r.stream), private.WaitEvent(event), event.Sync(t.Context())))
	assert.Equal(t, []uint32{2}, download(t, private, b))
}
