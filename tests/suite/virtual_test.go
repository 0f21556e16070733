//go:build linux || windows

package suite

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// virtualLengths are odd. The second and the last each need more memory, and the third does not.
var virtualLengths = []int{1001, 600_001, 600_003, 1_700_007}

func TestAVirtualBufferGrowsWithoutMoving(t *testing.T) {
	r := newRig(t)
	v := keep(core.Reserve[uint32](r.stream, 1<<30+1))(t)
	start := v.Buffer().Ptr()
	assert.Equal(t, []int{0, 1<<30 + 1}, []int{v.Buffer().Len(), v.Cap()})
	for _, n := range virtualLengths {
		old := v.Buffer()
		b := must(v.GrowTo(n))(t)
		require.Equal(t, start, b.Ptr())
		require.NoError(t, must(b.Slice(old.Len(), n))(t).Upload(r.stream, sequence(uint32(old.Len()), n-old.Len())))
		assert.True(t, slices.Equal(sequence(0, n), download(t, r.stream, b)), n)
		assert.True(t, slices.Equal(sequence(0, old.Len()), download(t, r.stream, old)), n)
	}
	b := must(v.GrowTo(1))(t)
	require.Equal(t, slices.Max(virtualLengths), b.Len(), "it never shrinks")
	require.NoError(t, b.Close(), "which does nothing to a view")
	seam := must(b.Slice(2<<20/4-50, 2<<20/4+50))(t)
	require.NoError(t, newAdder(t, r.device).add(r.stream, seam, 3))
	assert.Equal(t, sequence(2<<20/4-47, 100), download(t, r.stream, seam))

	copied := keep(core.Alloc[uint32](r.pool, r.stream, 100))(t)
	require.NoError(t, copied.CopyFrom(r.stream, seam, nil))
	assert.Equal(t, sequence(2<<20/4-47, 100), download(t, r.stream, copied))
	graph := keep(r.stream.Capture(func() error { return errors.Join(seam.Fill(r.stream, 8), copied.CopyFrom(r.stream, seam, nil)) }))(t)
	require.NoError(t, graph.Launch(r.stream))
	assert.Equal(t, slices.Repeat([]uint32{8}, 100), download(t, r.stream, copied))
}

func TestAFailedGrowthLeavesTheBufferAsItWas(t *testing.T) {
	needSim(t)
	r := newRig(t)
	var v *core.VirtualBuffer[uint32]
	failEachCallOf(t, func() (err error) {
		v, err = core.Reserve[uint32](r.stream, 2_000_001)
		return err
	}, func() { assert.Nil(t, v) })
	keep(v, nil)(t)
	for _, n := range []int{1001, 600_001, 1_700_007} {
		old := v.Buffer().Len()
		failEachCallOf(t, func() error { return errOf(v.GrowTo(n)) }, func() {
			assert.True(t, slices.Equal(slices.Repeat([]uint32{uint32(old)}, old), download(t, r.stream, v.Buffer())))
		})
		require.NoError(t, v.Buffer().Fill(r.stream, uint32(n)))
	}
	assert.Zero(t, sim.Live().PhysicalHandles)
}

func TestAGrownBufferIsReleasedWhicheverCallFails(t *testing.T) {
	needSim(t)
	r := newRig(t)
	for nth, fired := 1, true; fired; nth++ {
		before := sim.Live()
		v := must(core.Reserve[byte](r.stream, 7<<20))(t)
		require.NoError(t, errors.Join(errOf(v.GrowTo(3)), errOf(v.GrowTo(5<<20+1))))
		sim.Fail(simdriver.Fault{Nth: nth, Code: int(cuda.ErrUnknown), SpareThreadState: true, After: simdriver.Releases})
		err := v.Close()
		var symbol string
		symbol, fired = sim.Disarm()
		assert.Equal(t, fired, errors.Is(err, cuda.ErrUnknown), symbol)
		assert.Equal(t, []int64{before.Mappings, before.Reservations}, []int64{sim.Live().Mappings, sim.Live().Reservations}, symbol)
	}
}

func TestClosingAVirtualBufferWaitsForItsWork(t *testing.T) {
	r := newRig(t)
	other, out := keep(r.device.NewStream(nil))(t), upload(t, r.pool, r.stream, []uint32{0, 0})
	v := keep(core.Reserve[uint32](r.stream, 2))(t)
	b := must(v.GrowTo(2))(t)
	whenBlocked(stall(t, other))
	require.NoError(t, errors.Join(b.Fill(other, 4), out.CopyFrom(other, b, nil), v.Close()))
	assert.Equal(t, []uint32{4, 4}, download(t, r.stream, out))
}

func TestAVirtualBufferGrowsFromManyGoroutines(t *testing.T) {
	r := newRig(t)
	v := keep(core.Reserve[byte](r.stream, 16<<20))(t)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			b, err := v.GrowTo(i<<21 + 1)
			last, sliceErr := b.Slice(i<<21, i<<21+1)
			assert.NoError(t, errors.Join(err, sliceErr, last.Fill(r.stream, byte(i))))
		})
	}
	group.Wait()
	for i := range 8 {
		assert.Equal(t, []byte{byte(i)}, download(t, r.stream, must(v.Buffer().Slice(i<<21, i<<21+1))(t)))
	}
}

func TestVirtualMisuseAndLengthZero(t *testing.T) {
	r := newRig(t)
	empty, v, closed := keep(core.Reserve[byte](r.stream, 0))(t), keep(core.Reserve[byte](r.stream, 10))(t), must(core.Reserve[byte](r.stream, 10))(t)
	view := must(closed.GrowTo(5))(t)
	var null *core.VirtualBuffer[byte]
	var zero core.VirtualBuffer[byte]
	require.NoError(t, errors.Join(closed.Close(), closed.Close(), null.Close(), zero.Close()))
	assert.Empty(t, download(t, r.stream, must(empty.GrowTo(0))(t)))
	assert.Empty(t, download(t, r.stream, must(v.GrowTo(0))(t)))
	assert.Zero(t, null.Cap()+null.Buffer().Len()+zero.Buffer().Len())
	checkRefusals(t, []refusal{
		{"past the capacity", errOf(v.GrowTo(11)), core.ErrRange, "11 elements, with 10 reserved"},
		{"to a negative length", errOf(v.GrowTo(-1)), core.ErrRange, "-1"},
		{"a negative capacity", errOf(core.Reserve[byte](r.stream, -1)), core.ErrRange, "-1"},
		{"a size that overflows", errOf(core.Reserve[uint64](r.stream, math.MaxInt)), core.ErrRange, "8 bytes"},
		{"pointers", errOf(core.Reserve[*int](r.stream, 1)), core.ErrArgument, "pointers"},
		{"a nil stream", errOf(core.Reserve[byte](nil, 1)), core.ErrArgument, "stream"},
		{"growing a closed one", errOf(closed.GrowTo(6)), core.ErrClosed, "buffer"},
		{"the view of a closed one", view.Fill(r.stream, 1), core.ErrClosed, "buffer"},
		{"growing nil", errOf(null.GrowTo(1)), core.ErrArgument, "buffer"},
		{"growing the zero one", errOf(zero.GrowTo(0)), core.ErrArgument, "buffer"},
	})
}
