//go:build linux || windows

package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// expiring returns a context whose deadline passes while a stream is stalled.
func expiring(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// inBackground starts a wait, and returns once that is parked.
func inBackground(t *testing.T, wait func(context.Context) error) <-chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- wait(t.Context()) }()
	awaitParked(t, 1)
	return result
}

func TestDeviceSyncWaitsForOpenClosedAndDefaultStreams(t *testing.T) {
	for _, which := range []string{"open", "closed", "default"} {
		t.Run(which, func(t *testing.T) {
			r := newRig(t)
			s := keep(r.device.NewStream(nil))(t)
			if which == "default" {
				s = r.device.DefaultStream()
			}
			var ran atomic.Bool
			resume := stall(t, s)
			require.NoError(t, s.HostFunc(func() { ran.Store(true) }))
			if which == "closed" {
				require.NoError(t, s.Close())
			}
			require.ErrorIs(t, r.device.Sync(expiring(t)), context.DeadlineExceeded)
			whenBlocked(resume)
			require.NoError(t, r.device.Sync(context.Background()))
			assert.True(t, ran.Load())
		})
	}
}

func TestDeviceSyncWaitsForWhatCameBeforeACaptureAndLeavesItAlone(t *testing.T) {
	r := newRig(t)
	b := upload(t, r.pool, r.stream, []uint32{1})
	resume := stall(t, r.stream)
	g := keep(r.stream.Capture(func() error {
		require.ErrorIs(t, r.device.Sync(expiring(t)), context.DeadlineExceeded)
		resume()
		return errors.Join(b.Fill(r.stream, 2), r.device.Sync(t.Context()))
	}))(t)
	require.NoError(t, g.Launch(r.stream))
	assert.Equal(t, []uint32{2}, download(t, r.stream, b))
}

func TestEventSyncWaitsForTheRecordThatWasCurrent(t *testing.T) {
	r := newRig(t)
	event, other := keep(r.device.NewEvent(nil))(t), keep(r.device.NewStream(nil))(t)
	resume := stall(t, r.stream)
	require.NoError(t, event.Record(r.stream))
	result := inBackground(t, event.Sync)

	require.NoError(t, errors.Join(event.Record(other), event.Sync(t.Context())))
	keep(other.Capture(func() error { // which a query of the event would destroy
		defer time.Sleep(5 * time.Millisecond)
		return event.Record(other)
	}))(t)
	assert.Empty(t, result, "an earlier record does not end the wait")

	require.NoError(t, other.WaitStream(r.stream))
	stall(t, other)
	require.NoError(t, event.Record(other))
	resume()
	require.NoError(t, <-result, "and a later one does not prolong it")
}

func TestPollingAnEventNeverDestroysACaptureThatRecordsIt(t *testing.T) {
	r := newRig(t)
	event := keep(r.device.NewEvent(&core.EventOptions{Timing: true}))(t)
	var stop atomic.Bool
	var group sync.WaitGroup
	defer group.Wait()
	defer stop.Store(true)
	for _, poll := range []func() error{
		func() error { return errOf(event.Done()) },
		func() error { return event.Sync(t.Context()) },
		func() error { return errOf(event.Since(event)) },
	} {
		require.NoError(t, event.Record(r.stream))
		group.Go(func() {
			for !stop.Load() {
				if err := poll(); err != nil && !errors.Is(err, cuda.ErrNotReady) {
					assert.ErrorIs(t, err, core.ErrCapturing)
				}
			}
		})
	}
	for range 200 {
		require.NoError(t, must(r.stream.Capture(func() error { return event.Record(r.stream) }))(t).Close())
		require.NoError(t, event.Record(r.stream))
	}
}

// wrapBlocking returns a stream that synchronizes with the default stream.
func wrapBlocking(t *testing.T, d *core.Device) *core.Stream {
	t.Helper()
	var handle cuda.Stream
	require.NoError(t, d.Do(func() (err error) {
		handle, err = cuda.StreamCreate(cuda.StreamDefault)
		return err
	}))
	t.Cleanup(func() { assert.NoError(t, d.Do(func() error { return cuda.StreamDestroy(handle) })) })
	return keep(d.WrapStream(handle))(t)
}

func TestTheDefaultStreamRefusesToDestroyACaptureOnABlockingStream(t *testing.T) {
	r := newRig(t)
	s, legacy := wrapBlocking(t, r.device), r.device.DefaultStream()
	another, event := keep(core.OpenDevice(0))(t).DefaultStream(), keep(r.device.NewEvent(nil))(t)
	b, doomed := upload(t, r.pool, legacy, []uint32{1}), upload(t, r.pool, legacy, []uint32{1})
	g := keep(s.Capture(func() error {
		for name, err := range map[string]error{
			"Fill":             b.Fill(legacy, 3),
			"Download":         b.Download(legacy, []uint32{0}),
			"Alloc":            errOf(core.Alloc[byte](r.pool, legacy, 1)),
			"Sync":             legacy.Sync(t.Context()),
			"Record":           event.Record(legacy),
			"WaitStream":       r.stream.WaitStream(legacy),
			"Do":               legacy.Do(func(core.Work) error { return nil }),
			"another Device's": another.HostFunc(func() {}),
		} {
			assert.ErrorIs(t, err, core.ErrCapturing, name) //nolint:testifylint // each is worth knowing
		}
		return errors.Join(doomed.Close(), b.Fill(s, 2), r.device.Sync(t.Context()))
	}))(t)
	require.NoError(t, g.Launch(s))
	assert.Equal(t, []uint32{2}, download(t, legacy, b))
	assert.EqualValues(t, 4, must(r.pool.Stats())(t).Used, "the free that was put off is made")
}

func TestACancelledTransferLeavesTheSliceAloneAndTheStreamUsable(t *testing.T) {
	for _, size := range []int{100, 1 << 20, stagedSize} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			r := newRig(t)
			data, other := noise(1, size), keep(r.device.NewStream(nil))(t)
			b, second := upload(t, r.pool, r.stream, data), upload(t, r.pool, other, make([]byte, size))
			resume, dst := stall(t, r.stream), make([]byte, size)
			require.ErrorIs(t, b.DownloadContext(expiring(t), r.stream, dst), context.DeadlineExceeded)
			if size == stagedSize {
				require.ErrorIs(t, b.UploadContext(expiring(t), r.stream, dst), context.DeadlineExceeded)
			}
			// These would get the chunk of the cancelled copy, if that were free.
			resumeOther, ones := stall(t, other), bytes.Repeat([]byte{1}, min(size, 1<<20))
			second = must(second.Slice(0, len(ones)))(t)
			require.NoError(t, second.Upload(other, ones))
			resume()
			sameBytes(t, data, download(t, r.stream, b))
			resumeOther()
			sameBytes(t, ones, download(t, other, second))
			sameBytes(t, make([]byte, size), dst)
		})
	}
}

func TestATransferCancelledOnItsWayIsOrderedBeforeLaterWork(t *testing.T) {
	r := newRig(t)
	ones, cancelled := bytes.Repeat([]byte{1}, 2*stagedSize), 0
	b := upload(t, r.pool, r.stream, ones)
	for limit := 20 * time.Microsecond; limit < 20*time.Millisecond; limit *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		if err := b.UploadContext(ctx, r.stream, ones); err != nil {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			cancelled++
		}
		cancel()
		require.NoError(t, b.Fill(r.stream, 2))
		require.NotContains(t, string(download(t, r.stream, b)), "\x01")
	}
	assert.Positive(t, cancelled)
}

func TestATransferThatEndsEarlyDoesNotInheritAnExpiredWait(t *testing.T) {
	r := newRig(t)
	stalled, b := keep(r.device.NewStream(nil))(t), upload(t, r.pool, r.stream, make([]byte, stagedSize))
	pinned := upload(t, r.device.PlainResource(core.PinnedMemory), r.stream, make([]byte, stagedSize))
	host := must(pinned.UnsafeHost())(t)
	must(b.UploadFrom(r.stream, bytes.NewReader(host)))(t) // which pins the staging memory
	defer stall(t, stalled)()
	expire := func() {
		var group sync.WaitGroup
		for range 40 {
			group.Go(func() { assert.ErrorIs(t, stalled.Sync(expiring(t)), context.DeadlineExceeded) })
		}
		group.Wait()
	}

	expire()
	require.ErrorIs(t, errOf(b.UploadFrom(r.stream, io.LimitReader(bytes.NewReader(host), 10))), io.ErrUnexpectedEOF)
	expire()
	require.ErrorIs(t, errOf(r.stream.Capture(func() error { return b.Upload(r.stream, host) })), core.ErrCapturing)
	for limit := 100 * time.Microsecond; limit < 5*time.Millisecond; limit *= 3 {
		expire()
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		_ = b.UploadContext(ctx, r.stream, host)
		cancel()
		wait(t, r.stream)
	}
}

func TestUploadsWithADeadlineDoNotFillAStalledStreamsQueue(t *testing.T) {
	r := newRig(t)
	b := upload(t, r.pool, r.stream, []uint32{0})
	resume, queued := stall(t, r.stream), uint32(0)
	for b.UploadContext(expiring(t), r.stream, []uint32{queued + 1}) == nil {
		queued++
		require.Less(t, queued, uint32(1000), "a GPU's queue takes 1,021")
	}
	resume()
	require.NoError(t, b.UploadContext(t.Context(), r.stream, []uint32{7}))
	assert.Equal(t, []uint32{7}, download(t, r.stream, b))
}

func TestAFailedReleaseIsNotMadeAgain(t *testing.T) {
	needSim(t)
	r, releases := newRig(t), map[string]int{"cuStreamDestroy_v2": 3, "cuEventDestroy_v2": 1, "cuMemFreeAsync": 1} // a device has three streams of its own
	for symbol, open := range map[string]func() (io.Closer, error){
		"cuStreamDestroy_v2": func() (io.Closer, error) { return core.OpenDevice(1) },
		"cuEventDestroy_v2":  func() (io.Closer, error) { return r.device.NewEvent(nil) },
		"cuMemFreeAsync":     func() (io.Closer, error) { return core.Alloc[byte](r.pool, r.stream, 1) },
	} {
		for _, code := range []cuda.Result{cuda.ErrUnknown, cuda.ErrInvalidValue, cuda.ErrInvalidHandle} {
			closer, before := must(open())(t), sim.Calls(symbol)
			sim.Fail(simdriver.Fault{Nth: 1, Symbol: symbol, Code: int(code), After: simdriver.Releases})
			require.ErrorIs(t, closer.Close(), code)
			assert.Equal(t, releases[symbol], sim.Calls(symbol)-before, "%s after %v", symbol, code)
		}
	}
}
