//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

var errAborted = errors.New("aborted")

// libraryFill is another library's work.
func libraryFill(s *core.Stream, d *core.Dependency, b core.Buffer[uint32], value uint32) error {
	return s.Do(func(w core.Work) error {
		if err := w.DependOn(d); err != nil {
			return err
		}
		return cuda.MemsetD32Async(b.Ptr(), value, uint64(b.Len()), w.Handle())
	}, b.Bytes())
}

func tracked(t *testing.T) *core.Dependency {
	return keep(core.NewDependency(&core.DependencyOptions{Track: true}), nil)(t)
}

func TestDoHoldsWhatAnInnerCallNamesUntilTheOutermostReturns(t *testing.T) {
	r := newRig(t)
	other, stats := keep(r.device.NewStream(nil))(t), core.NewStatsResource(r.pool)
	b := upload(t, stats, r.stream, []uint32{1})
	var inner core.Work
	resume, ptr := stall(t, other), b.Ptr()
	require.NoError(t, r.stream.Do(func(w core.Work) error {
		assert.Equal(t, r.device.Context(), must(cuda.CtxGetCurrent())(t))
		require.NoError(t, w.Do(other, func(w core.Work) error { inner = w; return nil }, b.Bytes()))
		require.NoError(t, errors.Join(b.Close(), r.stream.Sync(t.Context())))
		assert.Zero(t, stats.Stats().Frees)
		require.ErrorIs(t, errOf(other.Capture(func() error { return nil })), core.ErrCapturing)
		return cuda.MemsetD32Async(ptr, 7, 1, inner.Handle()) // as a group does when it ends
	}))
	next := upload(t, r.pool, r.stream, []uint32{2})
	wait(t, r.stream)
	assert.Zero(t, stats.Stats().Frees)
	resume()
	wait(t, other)
	assert.EqualValues(t, 1, stats.Stats().Frees)
	assert.Equal(t, []uint32{2}, download(t, r.stream, next))

	require.ErrorIs(t, errOf(r.device.WrapStream(inner.Handle())), core.ErrClosed)
	require.ErrorIs(t, inner.DependOn(tracked(t)), core.ErrClosed)
	require.ErrorIs(t, core.Work{}.Do(other, nil), core.ErrArgument)
	require.ErrorIs(t, other.Do(func(core.Work) error { return nil }, next.Bytes(), b.Bytes()), core.ErrClosed)
	assert.Panics(t, func() { _ = other.Do(func(core.Work) error { panic("in the library") }, next.Bytes()) })
}

func TestAGraphKeepsItsDependencyAndIsRefusedOnceThatHasFailed(t *testing.T) {
	r := newRig(t)
	released := 0
	d := core.NewDependency(&core.DependencyOptions{Release: func() error { released++; return nil }})
	b := upload(t, r.pool, r.stream, []uint32{1})
	g := keep(r.stream.Capture(func() error { return libraryFill(r.stream, d, b, 5) }))(t)
	require.NoError(t, errors.Join(d.Close(), g.Launch(r.stream)))
	assert.Equal(t, []uint32{5}, download(t, r.stream, b))
	require.ErrorIs(t, libraryFill(r.stream, d, b, 6), core.ErrClosed)

	d.Fail(errAborted)
	require.ErrorIs(t, g.Launch(r.stream), errAborted)
	assert.Zero(t, released)
	require.NoError(t, g.Close())
	assert.Equal(t, 1, released)
}

func TestEveryWaitAfterFailedWorkReportsIt(t *testing.T) {
	for _, asGraph := range []bool{false, true} {
		r := newRig(t)
		d, b := tracked(t), upload(t, r.pool, r.stream, make([]uint32, 1<<20))
		small, pinned := must(b.Slice(0, 1))(t), upload(t, r.device.PlainResource(core.PinnedMemory), r.stream, []byte{1})
		early, late := keep(r.device.NewEvent(nil))(t), keep(r.device.NewEvent(nil))(t)
		submit := func() error { return libraryFill(r.stream, d, b, 1) }
		if asGraph {
			g := keep(r.stream.Capture(submit))(t)
			submit = func() error { return g.Launch(r.stream) }
		}
		require.NoError(t, errors.Join(submit(), early.Record(r.stream), r.stream.Sync(t.Context())))
		assert.False(t, d.Busy())
		unrelated := keep(r.device.NewStream(nil))(t)

		resume := stall(t, r.stream)
		require.NoError(t, errors.Join(submit(), submit(), late.Record(r.stream)))
		byStream := streamsBehind(t, streamsBehind(t, r.stream, 1)[0], 1)[0]
		byEvent, byBuffer := keep(r.device.NewStream(nil))(t), keep(r.device.NewStream(nil))(t)
		require.NoError(t, errors.Join(byEvent.WaitEvent(late), b.UseOn(byBuffer)))
		parked := inBackground(t, byStream.Sync)
		assert.True(t, d.Busy())
		d.Fail(errAborted)
		resume()

		for name, err := range map[string]error{
			"parked already": <-parked,
			"Sync":           r.stream.Sync(context.Background()),
			"Sync again":     r.stream.Sync(t.Context()),
			"Event.Sync":     late.Sync(t.Context()),
			"Event.Done":     errOf(late.Done()),
			"Device.Sync":    r.device.Sync(t.Context()),
			"small Download": small.Download(byEvent, []uint32{0}),
			"large Download": b.Download(byEvent, make([]uint32, b.Len())),
			"DownloadTo":     errOf(b.DownloadTo(r.stream, io.Discard)),
			"WithHost":       pinned.WithHost(func([]byte) error { return nil }),
			"later work":     submit(),
		} {
			assert.ErrorIs(t, err, errAborted, name) //nolint:testifylint // each is worth knowing
		}
		require.NoError(t, errors.Join(early.Sync(t.Context()), unrelated.Sync(t.Context()), small.Download(byBuffer, []uint32{0}), r.device.Err()))
		require.NoError(t, errors.Join(r.stream.ClearFailure(), r.stream.Sync(t.Context())))
		require.ErrorIs(t, byEvent.Sync(t.Context()), errAborted)
	}
}

func TestWorkThatFailsWhileItIsBeingSubmittedIsReported(t *testing.T) {
	r := newRig(t)
	d := tracked(t)
	require.NoError(t, r.stream.Do(func(w core.Work) error {
		defer d.Fail(errAborted)
		return w.DependOn(d)
	}))
	require.ErrorIs(t, r.stream.Sync(t.Context()), errAborted)
	require.NoError(t, r.stream.Close())
	require.ErrorIs(t, r.device.Sync(t.Context()), errAborted)
	require.ErrorIs(t, r.device.Sync(t.Context()), errAborted, "every caller is told")
	require.NoError(t, errors.Join(r.device.ClearFailure(), r.device.Sync(t.Context())))
}

func TestWorkThatFinishesOnOneBlockingStreamDoesNotHideAFailureOnAnother(t *testing.T) {
	r := newRig(t)
	slow, quick, d := wrapBlocking(t, r.device), wrapBlocking(t, r.device), tracked(t)
	depend := func(w core.Work) error { return w.DependOn(d) }
	resume := stall(t, slow)
	require.NoError(t, errors.Join(slow.Do(depend), quick.Do(depend), quick.Sync(t.Context())))
	d.Fail(errAborted)
	resume()
	require.ErrorIs(t, slow.Sync(t.Context()), errAborted)
}
