//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func TestRaceGoroutinesThatChangeThreadsKeepWorking(t *testing.T) {
	r := newRig(t)
	streams := []*core.Stream{r.stream, r.device.DefaultStream(), keep(r.device.NewStream(nil))(t)}
	var workers sync.WaitGroup
	for id := range 64 {
		workers.Go(func() {
			for round := range 4 {
				s, want, got := streams[(id+round)%3], sequence(uint32(id<<16+round), 32), make([]uint32, 32)
				src, err1 := core.Alloc[uint32](r.pool, s, 32)
				runtime.Gosched()
				dst, err2 := core.Alloc[uint32](r.pool, streams[id%3], 32)
				err := errors.Join(err1, err2)
				for _, step := range []func() error{
					func() error { return src.Upload(s, want) }, func() error { return src.CopyTo(s, dst, nil) }, src.Close,
					func() error { return dst.Download(s, got) }, dst.Close,
				} {
					runtime.Gosched()
					err = errors.Join(err, step())
				}
				assert.Equal(t, want, got)
				assert.NoError(t, err)
			}
		})
	}
	workers.Wait()
	wait(t, streams...)
	assert.Zero(t, must(r.pool.Stats())(t).Used)
}

// raceAgainstClose repeats use while two goroutines close what it uses, until it fails. That must be with ErrClosed.
func raceAgainstClose(t *testing.T, use, closeIt func() error) {
	t.Helper()
	var closers sync.WaitGroup
	defer closers.Wait()
	for range 2 {
		closers.Go(func() { assert.NoError(t, closeIt()) })
	}
	err := use()
	for ; err == nil; err = use() {
		runtime.Gosched()
	}
	require.ErrorIs(t, err, core.ErrClosed)
}

func TestRaceOfCloseAndACopyFreesOnceAndAfterTheCopy(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		other := keep(r.device.NewStream(nil))(t)
		dst, counted := keep(core.Alloc[uint32](r.pool, other, 256))(t), core.NewStatsResource(resource)
		for round := range uint32(25) {
			src := upload(t, counted, r.stream, sequence(round, 256))
			require.NoError(t, dst.CopyFrom(other, src, nil))
			raceAgainstClose(t, func() error { return dst.CopyFrom(other, src, nil) }, src.Close)
			require.Equal(t, sequence(round, 256), download(t, other, dst))
		}
		require.NoError(t, r.device.Sync(t.Context()))
		assert.Zero(t, counted.Stats().Used)
	})
}

func TestRaceOfCloseAndUseSendsNoStaleHandle(t *testing.T) {
	r := newRig(t)
	b := upload(t, r.pool, r.stream, []uint32{0})
	for range 20 {
		d := keep(core.OpenDevice(0))(t)
		s, event, pool := keep(d.NewStream(nil))(t), keep(d.NewEvent(nil))(t), keep(d.NewPool(capped(core.DeviceMemory, 64<<20)))(t)
		module := keep(d.LoadModule([]byte(addPTX)))(t)
		a := adder{must(module.Kernel("add"))(t)}
		graph := keep(s.Capture(func() error { return b.Fill(s, 1) }))(t)
		raceAgainstClose(t, func() error { return errOf(d.DefaultResource()) }, d.Close)
		raceAgainstClose(t, func() error { return graph.Launch(s) }, graph.Close)
		raceAgainstClose(t, func() error { return a.add(s, b, 1) }, module.Close)
		raceAgainstClose(t, func() error { return event.Record(s) }, event.Close)
		raceAgainstClose(t, func() error {
			b, err := core.Alloc[byte](pool, s, 1)
			return errors.Join(err, b.Close())
		}, pool.Close)
		raceAgainstClose(t, func() error { return errors.Join(b.Fill(s, 1), s.Sync(context.Background())) }, s.Close)
		wait(t, r.stream)
	}
}

func TestRaceOfFreesTrimsAndStatisticsKillsNoCapture(t *testing.T) {
	r, logged := newRig(t), captureLogs(t)
	a, other, total := newAdder(t, r.device), keep(r.device.NewStream(nil))(t), upload(t, r.device.PlainResource(core.DeviceMemory), r.stream, []uint32{0})
	const rounds = 100
	doomed := make(chan func() error, 4*rounds)
	var stops []func()
	for _, f := range []func() error{
		func() error { return errors.Join(r.pool.Trim(0), errOf(r.pool.Stats()), r.pool.ResetPeaks()) },
		func() error {
			b, err := core.Alloc[byte](r.pool, other, 1)
			return errors.Join(err, b.Close(), other.Sync(context.Background()))
		},
		func() error {
			if closeOne := <-doomed; closeOne != nil {
				return closeOne()
			}
			return nil
		},
	} {
		stops = append(stops, repeatInBackground(t, func() { assert.NoError(t, f()) }))
	}
	func() {
		defer close(doomed)
		for range rounds {
			own, shared := must(core.Alloc[byte](r.pool, r.stream, 1))(t), must(core.Alloc[byte](r.pool, other, 1))(t)
			moved := must(core.Alloc[byte](r.pool, other, 1))(t)
			require.NoError(t, shared.Fill(r.stream, 1))
			doomed <- own.Close
			doomed <- shared.Close
			doomed <- func() error { return moved.CloseOn(r.stream) }
			graph := must(r.stream.Capture(func() error {
				runtime.Gosched()
				return a.add(r.stream, total, 1)
			}))(t)
			require.NoError(t, errors.Join(graph.Launch(r.stream), graph.Close()))
		}
	}()
	for _, stop := range stops {
		stop()
	}
	for closeOne := range doomed {
		require.NoError(t, closeOne())
	}
	assert.Equal(t, []uint32{rounds}, download(t, r.stream, total))
	wait(t, r.stream, other)
	assert.Zero(t, must(r.pool.Stats())(t).Used)
	assert.Empty(t, logged.String())
}
