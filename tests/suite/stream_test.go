//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"math"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestStreamPriorityIsClampedToTheDevicesRange(t *testing.T) {
	r := newRig(t)
	least, greatest, err := r.device.StreamPriorityRange()
	require.NoError(t, err)
	require.Less(t, greatest, least)
	assert.Same(t, r.device, r.stream.Device())
	for asked, want := range map[int]int{0: 0, -1: -1, -1000: greatest, 1000: least, math.MinInt: greatest, math.MaxInt: least} {
		s := keep(r.device.NewStream(&core.StreamOptions{Priority: asked}))(t)
		assert.Equal(t, want, must(s.Priority())(t), "asked for %d", asked)
	}
}

func TestStreamWaitsOrderLaterWorkWithoutBlocking(t *testing.T) {
	for name, order := range map[string]func(second, first *core.Stream, e *core.Event) error{
		"stream": func(second, first *core.Stream, _ *core.Event) error {
			return errors.Join(second.WaitStream(second), second.WaitStream(first))
		},
		"event": func(second, first *core.Stream, e *core.Event) error {
			return errors.Join(e.Record(first), second.WaitEvent(e))
		},
		"event that is then closed": func(second, first *core.Stream, e *core.Event) error {
			return errors.Join(e.Record(first), second.WaitEvent(e), e.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			second, event := keep(r.device.NewStream(nil))(t), keep(r.device.NewEvent(nil))(t)
			b := upload(t, r.pool, second, []uint32{1})
			require.NoError(t, b.Fill(r.stream, 1))
			resume := stall(t, r.stream)
			require.NoError(t, b.Fill(r.stream, 2))
			require.NoError(t, order(second, r.stream, event))
			whenBlocked(resume)
			assert.Equal(t, []uint32{2}, download(t, second, b))
		})
	}
}

func TestStreamAndEventWaitsEndWithTheirContextAndLeaveNoGoroutine(t *testing.T) {
	r := newRig(t)
	event, started := keep(r.device.NewEvent(nil))(t), make(chan struct{})
	var ran atomic.Bool
	require.NoError(t, r.stream.HostFunc(func() { close(started) }))
	resume := stall(t, r.stream)
	require.NoError(t, errors.Join(r.stream.HostFunc(func() { ran.Store(true) }), event.Record(r.stream)))
	<-started

	const rounds = 20
	before := runtime.NumGoroutine()
	for _, await := range []func(context.Context) error{r.stream.Sync, event.Sync} {
		for range rounds {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Microsecond)
			require.ErrorIs(t, await(ctx), context.DeadlineExceeded)
			cancel()
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, await(ctx), context.Canceled)
	}
	assert.Less(t, runtime.NumGoroutine(), before+rounds/4, "timers and the driver's thread may add a few")
	assert.False(t, ran.Load())

	whenBlocked(resume)
	require.NoError(t, r.stream.Sync(t.Context()))
	assert.True(t, ran.Load(), "cancelling ends the wait, not the work")
}

func TestStreamRunsHostFunctionsInOrderEvenOnceClosed(t *testing.T) {
	r := newRig(t)
	got := make(chan uint32, 100)
	stallBriefly(t, r.stream)
	for i := range uint32(cap(got)) {
		require.NoError(t, r.stream.HostFunc(func() { got <- i }))
	}
	require.NoError(t, r.stream.Close())
	runtime.GC()
	for i := range uint32(cap(got)) {
		require.Equal(t, i, <-got)
	}
}

func TestStreamReportsAHostFunctionsPanicUntilItIsCleared(t *testing.T) {
	r, logged := newRig(t), captureLogs(t)
	ran := make(chan struct{}, 1)
	require.NoError(t, r.stream.HostFunc(func() { panic(os.ErrInvalid) }))
	require.NoError(t, r.stream.HostFunc(func() { ran <- struct{}{} }))
	require.ErrorIs(t, r.stream.Sync(t.Context()), os.ErrInvalid)
	assert.Len(t, ran, 1)
	assert.Contains(t, logged.String(), "stream_test.go")
	b := upload(t, r.pool, r.stream, []uint32{1})
	for _, err := range []error{r.stream.Sync(t.Context()), b.Download(r.stream, []uint32{0}), r.device.Sync(t.Context())} {
		require.ErrorIs(t, err, os.ErrInvalid)
	}
	require.NoError(t, r.stream.ClearFailure())
	wait(t, r.stream)

	require.NoError(t, r.stream.HostFunc(func() { panic("boom") }))
	require.ErrorContains(t, r.stream.Sync(context.Background()), "boom")
}

func TestStreamThatIsTheDefaultNeedsNoCurrentContext(t *testing.T) {
	r := newRig(t)
	s := r.device.DefaultStream()
	require.NoError(t, s.Close(), "which does nothing")
	assert.Equal(t, cuda.StreamLegacy, s.Handle())
	for _, handle := range []cuda.Stream{0, cuda.StreamLegacy} {
		assert.Same(t, s, must(r.device.WrapStream(handle))(t))
	}
	b := upload(t, r.pool, s, sequence(0, 100))
	require.NoError(t, newAdder(t, r.device).add(s, b, 4))
	require.NoError(t, errors.Join(s.Sync(t.Context()), r.stream.WaitStream(s)))
	assert.Equal(t, sequence(4, 100), download(t, r.stream, b))
	require.NoError(t, r.device.Close())
	require.ErrorIs(t, s.Sync(t.Context()), core.ErrClosed)
}

func TestStreamOfOtherCodeIsBorrowedUntilClose(t *testing.T) {
	for name, withBuffer := range map[string]bool{"alone": false, "with a buffer that outlives it": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var handle cuda.Stream
			require.NoError(t, r.device.Do(func() (err error) {
				handle, err = cuda.StreamCreate(cuda.StreamNonBlocking)
				return err
			}))
			s := keep(r.device.WrapStream(handle))(t)
			assert.Equal(t, handle, s.Handle())
			var b core.Buffer[uint32]
			if withBuffer {
				a := newAdder(t, r.device)
				b = upload(t, r.pool, s, sequence(0, 16))
				stallBriefly(t, s)
				require.NoError(t, a.add(s, b, 9))
			}
			require.NoError(t, s.Close())
			require.NoError(t, r.device.Do(func() error { return cuda.StreamDestroy(handle) }))
			if withBuffer {
				assert.Equal(t, sequence(9, 16), download(t, r.stream, b))
			}
		})
	}
}
