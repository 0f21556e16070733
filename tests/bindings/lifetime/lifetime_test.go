//go:build linux || windows

package lifetime

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

func start(t *testing.T) (*simdriver.Control, cuda.Stream) {
	t.Helper()
	runtime.LockOSThread()
	path := simdriver.Build(t)
	control, err := simdriver.Open(path)
	require.NoError(t, err)
	require.NoError(t, cuda.Load(path))
	require.NoError(t, cuda.Init(0))
	context, err := cuda.DevicePrimaryCtxRetain(0)
	require.NoError(t, err)
	require.NoError(t, cuda.CtxSetCurrent(context))
	stream, err := cuda.StreamCreate(cuda.StreamNonBlocking)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, cuda.StreamDestroy(stream))
		assert.Eventually(t, func() bool { return control.Live().UserObjects == 0 }, time.Minute, time.Millisecond)
		assert.Empty(t, control.Violations())
		runtime.UnlockOSThread()
	})
	return control, stream
}

// watched counts the runs of a function, and can tell whether anything still refers to it.
type watched struct {
	runs  atomic.Int32
	token weak.Pointer[[32]int32]
}

func (w *watched) function() cuda.HostFn {
	token := &[32]int32{1}
	w.token = weak.Make(token)
	return func() { w.runs.Add(token[0]) }
}

func (w *watched) released() bool {
	runtime.GC()
	return w.token.Value() == nil
}

func (w *watched) requireReleased(t *testing.T, runs int32) {
	t.Helper()
	require.Eventually(t, w.released, time.Minute, time.Millisecond)
	require.Equal(t, runs, w.runs.Load())
}

func TestHostFunctionIsReleasedWhenItHasRun(t *testing.T) {
	_, stream := start(t)
	var w watched
	gate := make(chan struct{})
	require.NoError(t, cuda.LaunchHostFunc(stream, func() { <-gate }))
	require.NoError(t, cuda.LaunchHostFunc(stream, w.function()))
	assert.False(t, w.released())
	close(gate)
	require.NoError(t, cuda.StreamSynchronize(stream))
	w.requireReleased(t, 1)
}

func TestCapturedHostFunctionLivesWithTheGraphAndItsExecutables(t *testing.T) {
	_, stream := start(t)
	var w watched
	require.NoError(t, cuda.StreamBeginCapture(stream, cuda.StreamCaptureModeThreadLocal))
	require.NoError(t, cuda.LaunchHostFunc(stream, w.function()))
	graph, err := cuda.StreamEndCapture(stream)
	require.NoError(t, err)
	exec, err := cuda.GraphInstantiate(graph, 0)
	require.NoError(t, err)
	require.NoError(t, cuda.GraphDestroy(graph))
	for range 3 {
		require.NoError(t, cuda.GraphLaunch(exec, stream))
		require.NoError(t, cuda.StreamSynchronize(stream))
		require.False(t, w.released())
	}
	require.NoError(t, cuda.GraphExecDestroy(exec))
	w.requireReleased(t, 3)
}

func TestHostFunctionIsReleasedWhenAnyStepOfItsCaptureFails(t *testing.T) {
	for _, symbol := range []string{"cuStreamGetCaptureInfo_v2", "cuUserObjectCreate", "cuGraphRetainUserObject", "cuLaunchHostFunc"} {
		t.Run(symbol, func(t *testing.T) {
			control, stream := start(t)
			var w watched
			require.NoError(t, cuda.StreamBeginCapture(stream, cuda.StreamCaptureModeThreadLocal))
			control.Fail(simdriver.Fault{Nth: 1, Symbol: symbol, Code: int(cuda.ErrOutOfMemory)})
			require.ErrorIs(t, cuda.LaunchHostFunc(stream, w.function()), cuda.ErrOutOfMemory)
			w.requireReleased(t, 0)
			graph, err := cuda.StreamEndCapture(stream)
			require.NoError(t, err)
			require.NoError(t, cuda.GraphDestroy(graph))
		})
	}
}

func TestHostFunctionsOfManyGoroutinesEachRunOnce(t *testing.T) {
	_, stream := start(t)
	var runs [8][200]atomic.Int32
	var group sync.WaitGroup
	for g := range runs {
		group.Go(func() {
			for i := range runs[g] {
				assert.NoError(t, cuda.LaunchHostFunc(stream, func() { runs[g][i].Add(1) }))
			}
		})
	}
	group.Wait()
	require.NoError(t, cuda.StreamSynchronize(stream))
	for g := range runs {
		for i := range runs[g] {
			require.EqualValues(t, 1, runs[g][i].Load())
		}
	}
}

func TestRegisteredFunctionLivesUntilReleased(t *testing.T) {
	var w watched
	callback := w.function().Register()
	assert.False(t, w.released())
	callback.Release()
	callback.Release()
	w.requireReleased(t, 0)
}
