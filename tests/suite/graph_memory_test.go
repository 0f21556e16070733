//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

// captureScratch captures a graph that allocates n elements, sets them to 7 and copies the first ones to out.
// then runs last in the capture.
func captureScratch(t *testing.T, r *rig, n int, out core.Buffer[uint32], then func(core.Buffer[uint32]) error) (g *core.Graph, scratch core.Buffer[uint32]) {
	t.Helper()
	g = keep(r.stream.Capture(func() error {
		scratch = keep(core.Alloc[uint32](r.pool, r.stream, n))(t)
		return errors.Join(scratch.Fill(r.stream, 7), out.CopyFrom(r.stream, must(scratch.Slice(0, out.Len()))(t), nil), then(scratch))
	}))(t)
	return g, scratch
}

func keepScratch(core.Buffer[uint32]) error { return nil }

func TestGraphMemoryHasItsOwnStatistics(t *testing.T) {
	const size = 48 << 20
	r := newRig(t)
	stats := func() core.PoolStats { return must(r.device.GraphMemoryStats())(t) }
	out := upload(t, r.pool, r.stream, []uint32{0})
	require.NoError(t, errors.Join(r.device.TrimGraphMemory(), r.device.ResetGraphMemoryPeaks()))
	before, ofPool := stats(), must(r.pool.Stats())(t)

	g, _ := captureScratch(t, r, size/4, out, core.Buffer[uint32].Close)
	require.NoError(t, errors.Join(g.Launch(r.stream), g.Launch(r.stream)))
	assert.Equal(t, []uint32{7}, download(t, r.stream, out))
	assert.GreaterOrEqual(t, stats().Reserved, uint64(size))
	assert.GreaterOrEqual(t, stats().UsedPeak, uint64(size))
	assert.Equal(t, ofPool.UsedPeak, must(r.pool.Stats())(t).UsedPeak)

	require.NoError(t, g.Close())
	wait(t, r.stream)
	require.NoError(t, r.device.TrimGraphMemory())
	assert.LessOrEqual(t, stats().Reserved, before.Reserved)
	assert.GreaterOrEqual(t, stats().ReservedPeak, uint64(size))
	require.NoError(t, r.device.ResetGraphMemoryPeaks())
	now := stats()
	assert.Equal(t, []uint64{now.Reserved, now.Used}, []uint64{now.ReservedPeak, now.UsedPeak})
}

func TestAGraphsBufferOutlivesIt(t *testing.T) {
	r := newRig(t)
	other := keep(r.device.NewStream(nil))(t)
	g, scratch := captureScratch(t, r, 3, upload(t, r.pool, r.stream, []uint32{0}), keepScratch)
	checkRefusals(t, []refusal{{"before a launch", scratch.Fill(r.stream, 1), core.ErrCapturing, "until that graph is launched"}})
	for _, s := range []*core.Stream{r.stream, other} {
		require.NoError(t, g.Launch(s))
		assert.Equal(t, []uint32{7, 7, 7}, download(t, s, scratch))
		require.NoError(t, scratch.Upload(s, []uint32{1, 2, 3}))
		wait(t, s)
	}
	require.NoError(t, errors.Join(g.Close(), r.pool.Close(), r.device.TrimGraphMemory()))
	assert.Equal(t, []uint32{1, 2, 3}, download(t, r.stream, scratch))
}

func TestAGraphsBufferDiesBeforeIt(t *testing.T) {
	for _, when := range []string{"in the capture", "on a stream that joined", "on a stream outside", "after the capture"} {
		for _, launches := range []int{0, 2} {
			t.Run(fmt.Sprint(when, ", launched ", launches), func(t *testing.T) {
				r := newRig(t)
				other, runner := keep(r.device.NewStream(nil))(t), keep(r.device.NewStream(nil))(t)
				out := upload(t, r.pool, r.stream, []uint32{0})
				g, scratch := captureScratch(t, r, 100, out, func(b core.Buffer[uint32]) error {
					switch when {
					case "in the capture":
						return b.Close()
					case "on a stream that joined":
						return errors.Join(other.WaitStream(r.stream), b.CloseOn(other))
					case "on a stream outside":
						return b.CloseOn(other)
					}
					return nil
				})
				require.NoError(t, scratch.Close())
				whenBlocked(stall(t, runner))
				for range launches {
					require.NoError(t, g.Launch(runner))
				}
				require.NoError(t, g.Close())
				wait(t, runner, r.stream, other)
				assert.Equal(t, []uint32{uint32(min(launches, 1) * 7)}, download(t, r.stream, out))
			})
		}
	}
}

func TestGraphMemoryOfAFailedCaptureNeverExists(t *testing.T) {
	r := newRig(t)
	var b core.Buffer[byte]
	require.ErrorIs(t, errOf(r.stream.Capture(func() error {
		b = keep(core.Alloc[byte](r.pool, r.stream, 1))(t)
		return io.EOF
	})), io.EOF)
	require.ErrorIs(t, b.Fill(r.stream, 1), core.ErrCapturing)
}

func TestGraphMemoryCallsDoNotBreakACapture(t *testing.T) {
	r := newRig(t)
	out := upload(t, r.pool, r.stream, []uint32{0})
	g, _ := captureScratch(t, r, 1, out, func(b core.Buffer[uint32]) error {
		empty := must(core.Alloc[byte](r.pool, r.stream, 0))(t)
		return errors.Join(errOf(r.device.GraphMemoryStats()), r.device.ResetGraphMemoryPeaks(), r.device.TrimGraphMemory(),
			empty.Fill(r.stream, 1), empty.Close(), b.Close())
	})
	require.NoError(t, g.Launch(r.stream))
	assert.Equal(t, []uint32{7}, download(t, r.stream, out))
}

func TestGraphMemoryMisuse(t *testing.T) {
	r := newRig(t)
	closed := must(core.OpenDevice(0))(t)
	require.NoError(t, closed.Close())
	checkRefusals(t, []refusal{
		{"statistics of nil", errOf((*core.Device)(nil).GraphMemoryStats()), core.ErrArgument, "device"},
		{"peaks of the zero device", new(core.Device).ResetGraphMemoryPeaks(), core.ErrArgument, "device"},
		{"trimming a closed device", closed.TrimGraphMemory(), core.ErrClosed, "device"},
	})
	if version >= 12020 {
		pinned := keep(r.device.NewPool(capped(core.PinnedMemory, 32<<20)))(t)
		err := errOf(r.stream.Capture(func() error { return errOf(core.Alloc[byte](pinned, r.stream, 1)) }))
		checkRefusals(t, []refusal{{"a pinned pool", err, core.ErrCapturing, "before the capture begins"}})
	}
}

func TestAGraphsBufferWaitsForTheLaunchThatAllocatesIt(t *testing.T) {
	r := newRig(t)
	runner, other := keep(r.device.NewStream(nil))(t), keep(r.device.NewStream(nil))(t)
	g, scratch := captureScratch(t, r, 3, upload(t, r.pool, r.stream, []uint32{0}), keepScratch)
	for _, reader := range []*core.Stream{r.stream, other, other} {
		stallBriefly(t, runner)
		require.NoError(t, g.Launch(runner))
		assert.Equal(t, []uint32{7, 7, 7}, download(t, reader, scratch))
		require.NoError(t, scratch.Fill(reader, 1))
		wait(t, reader, runner)
	}

	stallBriefly(t, runner)
	require.NoError(t, errors.Join(g.Launch(runner), runner.Close(), g.Close()))
	for range 10 { // enough users for the buffer to let go of the closed ones
		s := must(r.device.NewStream(nil))(t)
		require.NoError(t, errors.Join(scratch.UseOn(s), s.Close()))
	}
	assert.Equal(t, []uint32{7, 7, 7}, download(t, other, scratch))
}

func TestALaunchWaitsForTheUsersOfTheMemoryThatItFrees(t *testing.T) {
	r := newRig(t)
	other := keep(r.device.NewStream(nil))(t)
	g, scratch := captureScratch(t, r, 3, upload(t, r.pool, r.stream, []uint32{0}), keepScratch)
	require.NoError(t, g.Launch(other)) // so that no buffer is new to it, and makes it wait for that reason
	for _, streams := range [][2]*core.Stream{{other, r.stream}, {r.stream, other}} {
		reader, runner := streams[0], streams[1]
		result := upload(t, r.pool, reader, make([]uint32, 3))
		require.NoError(t, errors.Join(g.Launch(r.stream), scratch.Fill(other, 1)))
		wait(t, r.stream, other)
		stallBriefly(t, reader)
		require.NoError(t, errors.Join(result.CopyFrom(reader, scratch, nil), g.Launch(runner)))
		assert.Equal(t, []uint32{1, 1, 1}, download(t, reader, result))
	}
}
