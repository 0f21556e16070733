//go:build linux || windows

package suite

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// interleave runs intruder on another goroutine just as call gets to a driver function, which waits until intruder is done
// or blocked. The function is made to ask for a context, so it logs from inside the call, and is then called again.
func interleave(t *testing.T, symbol string, call, intruder func() error) {
	t.Helper()
	needSim(t)
	needVersion(t, 12090)
	var intruding sync.WaitGroup
	intrude := sync.OnceFunc(func() {
		done := make(chan struct{})
		intruding.Go(func() {
			defer close(done)
			assert.NoError(t, intruder())
		})
		select {
		case <-done:
		case <-time.After(100 * time.Millisecond):
		}
	})
	listener := must(cuda.LogsRegisterCallback(func(cuda.LogLevel, string) { intrude() }))(t)
	sim.Fail(simdriver.Fault{Nth: 1, Symbol: symbol, Code: int(cuda.ErrInvalidContext)})
	err := call()
	intruding.Wait()
	_, fired := sim.Disarm()
	require.NoError(t, errors.Join(err, cuda.LogsUnregisterCallback(listener)))
	require.True(t, fired)
}

func TestAStreamClosedUnderAGraphLaunchIsDestroyedOnce(t *testing.T) {
	r := newRig(t)
	s := keep(r.device.NewStream(nil))(t)
	g := keep(r.stream.Capture(func() error { return dawdle(r.stream) }))(t) // with no buffer that would hold s
	interleave(t, "cuGraphLaunch", func() error { return g.Launch(s) }, s.Close)
	require.NoError(t, g.Close())
}

func TestABufferDoesNotForgetAStreamClosedUnderASubmission(t *testing.T) {
	r := newRig(t)
	s, b := keep(r.device.NewStream(nil))(t), upload(t, r.pool, r.stream, []uint32{1})
	g := keep(r.stream.Capture(func() error {
		stallBriefly(t, r.stream)
		return b.Fill(r.stream, 2)
	}))(t)
	interleave(t, "cuGraphLaunch", func() error { return g.Launch(s) }, func() error {
		err := s.Close()
		for range 10 { // enough users for the buffer to look for closed ones
			other, failed := r.device.NewStream(nil)
			err = errors.Join(err, failed, b.UseOn(other), other.Close())
		}
		return err
	})
	require.NoError(t, errors.Join(g.Close(), b.Close()))
	next := upload(t, r.pool, r.stream, []uint32{3})
	require.NoError(t, r.device.Do(cuda.CtxSynchronize))
	assert.Equal(t, []uint32{3}, download(t, r.stream, next))
}

func TestAWaitThatRacesACapturedRecordJoinsNoCaptureUnseen(t *testing.T) {
	r := newRig(t)
	other, event := keep(r.device.NewStream(nil))(t), keep(r.device.NewEvent(nil))(t)
	b := upload(t, r.pool, other, []uint32{1})
	needSim(t)
	needVersion(t, 12090)
	g := keep(r.stream.Capture(func() error {
		interleave(t, "cuStreamWaitEvent", func() error { return other.WaitEvent(event) }, func() error { return event.Record(r.stream) })
		return b.Fill(other, 2)
	}))(t)
	require.NoError(t, g.Launch(other)) // the fill has either run or been captured
	assert.Equal(t, []uint32{2}, download(t, other, b))
}
