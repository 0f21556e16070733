//go:build linux || windows

package suite

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// managedLen is two of the largest pages that a host has, since advice is kept by the page.
const managedLen = 2 * (64 << 10) / 4

// plainManaged returns a managed buffer that holds 0, 1, and so on.
func plainManaged(t *testing.T, r *rig) core.Buffer[uint32] {
	t.Helper()
	return upload(t, r.device.PlainResource(core.ManagedMemory), r.stream, sequence(0, managedLen))
}

func nearestNode(t *testing.T, r *rig) cuda.MemLocation {
	if version < 12020 {
		return core.OnNUMANode(0)
	}
	node := must(r.device.Attribute(cuda.DeviceAttributeHostNUMAID))(t)
	if _, err := os.Stat("/sys/devices/system/node/node0"); onGPU && (node < 0 || err != nil) {
		t.Skip("the host shows no NUMA nodes")
	}
	return core.OnNUMANode(node)
}

func TestAdviceReadsBack(t *testing.T) {
	r := newRig(t)
	b := plainManaged(t, r)
	gpu, host, none := core.OnDevice(0), core.OnHost(), cuda.MemLocation{}
	require.Zero(t, must(b.Advice())(t))
	for _, step := range []struct {
		advice   cuda.MemAdvice
		location cuda.MemLocation
		want     core.Advice
	}{
		{cuda.MemAdviseSetReadMostly, none, core.Advice{ReadMostly: true}},
		{cuda.MemAdviseSetPreferredLocation, gpu, core.Advice{ReadMostly: true, PreferredLocation: gpu}},
		{cuda.MemAdviseUnsetReadMostly, core.OnDevice(99), core.Advice{PreferredLocation: gpu}},
		{cuda.MemAdviseSetPreferredLocation, host, core.Advice{PreferredLocation: host}},
		{cuda.MemAdviseUnsetPreferredLocation, none, core.Advice{}},
		{cuda.MemAdviseSetAccessedBy, gpu, core.Advice{AccessedBy: []cuda.MemLocation{gpu}}},
		{cuda.MemAdviseSetAccessedBy, host, core.Advice{AccessedBy: []cuda.MemLocation{host, gpu}}},
		{cuda.MemAdviseUnsetAccessedBy, gpu, core.Advice{AccessedBy: []cuda.MemLocation{host}}},
	} {
		require.NoError(t, b.Advise(step.advice, step.location), step.advice)
		assert.Equal(t, step.want, must(b.Advice())(t), step.advice)
	}
	assert.Equal(t, sequence(0, managedLen), download(t, r.stream, b))
}

func TestAdviceOnAViewIsNotTheWholeBuffers(t *testing.T) {
	b := plainManaged(t, newRig(t))
	half := must(b.Slice(managedLen/2, managedLen))(t)
	require.NoError(t, half.Advise(cuda.MemAdviseSetPreferredLocation, core.OnDevice(0)))
	assert.Equal(t, core.Advice{PreferredLocation: core.OnDevice(0)}, must(half.Advice())(t))
	assert.Zero(t, must(b.Advice())(t))
}

func TestANUMANodeReadsBack(t *testing.T) {
	needVersion(t, 12020)
	r := newRig(t)
	b, node := plainManaged(t, r), nearestNode(t, r)
	require.NoError(t, errors.Join(b.Advise(cuda.MemAdviseSetPreferredLocation, node), core.Prefetch(r.stream, node, b)))
	wait(t, r.stream)
	advice := must(b.Advice())(t)
	assert.Equal(t, node, advice.LastPrefetch)
	if !onGPU { // where the driver may accept the advice and not take it
		assert.Equal(t, node, advice.PreferredLocation)
	}
}

func TestPrefetchKeepsTheContents(t *testing.T) {
	r := newRig(t)
	a := newAdder(t, r.device)
	for _, s := range []*core.Stream{r.stream, r.device.DefaultStream()} {
		for _, buffers := range [][]core.Buffer[uint32]{{plainManaged(t, r)}, {plainManaged(t, r), plainManaged(t, r)}} {
			for _, to := range []cuda.MemLocation{core.OnDevice(0), core.OnHost()} {
				require.NoError(t, errors.Join(a.add(s, must(buffers[0].Slice(0, 2))(t), 1), core.Prefetch(s, to, buffers...)))
				wait(t, s)
				for _, b := range buffers {
					assert.Equal(t, to, must(b.Advice())(t).LastPrefetch)
				}
			}
			assert.Equal(t, append(sequence(2, 2), sequence(2, managedLen-2)...), download(t, s, buffers[0]))
		}
	}
}

func TestPrefetchIsOneCallWhereTheDriverHasBatches(t *testing.T) {
	needSim(t)
	r := newRig(t)
	buffers := []core.Buffer[uint32]{plainManaged(t, r), plainManaged(t, r)}
	prefetches := func() []string {
		sim.StartTrace()
		require.NoError(t, core.Prefetch(r.stream, core.OnDevice(0), buffers...))
		return slices.DeleteFunc(sim.StopTrace(), func(call string) bool { return !strings.Contains(call, "Prefetch") })
	}
	singly := []string{"cuMemPrefetchAsync_v2", "cuMemPrefetchAsync_v2"}
	switch {
	case version < 12020:
		assert.Equal(t, []string{"cuMemPrefetchAsync", "cuMemPrefetchAsync"}, prefetches())
	case version < 13000:
		assert.Equal(t, singly, prefetches())
	default:
		assert.Equal(t, []string{"cuMemPrefetchBatchAsync"}, prefetches())
		withoutAttribute(t, 1, cuda.DeviceAttributeConcurrentManagedAccess) // a batch needs it of every device
		assert.Equal(t, singly, prefetches())
		checkRefusals(t, []refusal{{"discard", core.Discard(r.stream, buffers...), errors.ErrUnsupported, "use Prefetch"}})
	}
}

func TestDiscardDropsOnlyWhatItNames(t *testing.T) {
	needVersion(t, 13000)
	r := newRig(t)
	for name, discard := range map[string]func(*core.Stream, ...core.Buffer[uint32]) error{
		"alone": core.Discard[uint32],
		"and prefetch": func(s *core.Stream, b ...core.Buffer[uint32]) error {
			return core.DiscardAndPrefetch(s, core.OnDevice(0), b...)
		},
	} {
		// A GPU discards whole pages of its own, of 2 MiB.
		const half = 2 << 20 / 4
		b := upload(t, r.device.PlainResource(core.ManagedMemory), r.stream, sequence(0, 2*half))
		kept, dropped := must(b.Slice(0, half))(t), must(b.Slice(half, 2*half))(t)
		require.NoError(t, discard(r.stream, dropped, must(b.Slice(0, 0))(t)), name)
		if wait(t, r.stream); sim != nil {
			assert.NotEqual(t, uint32(half), download(t, r.stream, dropped)[0], name)
			assert.Equal(t, name != "alone", must(dropped.Advice())(t).LastPrefetch == core.OnDevice(0), name)
		}
		require.NoError(t, dropped.Fill(r.stream, 9))
		assert.True(t, slices.Equal(sequence(0, half), download(t, r.stream, kept)), name)
		assert.Equal(t, []uint32{9}, slices.Compact(download(t, r.stream, dropped)), name)
		checkRefusals(t, []refusal{{name, discard(r.device.DefaultStream(), b), errors.ErrUnsupported, "NewStream"}})
		require.NoError(t, b.Close())
	}
}

func TestAManagedPoolsMemoryIsPrefetchedAndAdvisedOrSaysWhyNot(t *testing.T) {
	needVersion(t, 13000)
	r := newRig(t)
	b := upload(t, keep(r.device.NewPool(capped(core.ManagedMemory, 0)))(t), r.stream, sequence(0, managedLen))
	require.NoError(t, core.Prefetch(r.stream, core.OnDevice(0), b))
	assert.Equal(t, sequence(0, managedLen), download(t, r.stream, b))
	if err := b.Advise(cuda.MemAdviseSetReadMostly, cuda.MemLocation{}); err != nil || sim != nil {
		require.ErrorContains(t, err, "PlainResource(ManagedMemory)")
	}
}

func TestSteeringNothingSucceeds(t *testing.T) {
	r := newRig(t)
	empty := keep(core.Alloc[byte](r.device.PlainResource(core.ManagedMemory), r.stream, 0))(t)
	require.NoError(t, empty.Advise(cuda.MemAdviseSetReadMostly, cuda.MemLocation{}))
	assert.Zero(t, must(empty.Advice())(t))
	require.NoError(t, errors.Join(core.Prefetch(r.stream, core.OnHost(), empty, empty), core.Prefetch[byte](r.stream, core.OnHost())))
	if version >= 13000 {
		require.NoError(t, errors.Join(core.Discard(r.stream, empty), core.DiscardAndPrefetch[byte](r.stream, core.OnHost())))
	}
}

func TestManagedMisuse(t *testing.T) {
	r := newRig(t)
	b, closed, onDevice := plainManaged(t, r), plainManaged(t, r), upload(t, r.pool, r.stream, []uint32{1})
	gone, host, none := must(r.device.NewStream(nil))(t), core.OnHost(), cuda.MemLocation{}
	require.NoError(t, errors.Join(closed.Close(), gone.Close()))
	var captured error
	keep(r.stream.Capture(func() error {
		captured = core.Prefetch(r.stream, host, b)
		return nil
	}))(t)
	checkRefusals(t, []refusal{
		{"advising device memory", onDevice.Advise(cuda.MemAdviseSetReadMostly, none), core.ErrArgument, "device memory, not managed"},
		{"advice with no location", b.Advise(cuda.MemAdviseSetAccessedBy, none), core.ErrArgument, "needs a location"},
		{"unknown advice", b.Advise(99, host), core.ErrArgument, "99"},
		{"access from a node", b.Advise(cuda.MemAdviseSetAccessedBy, core.OnNUMANode(0)), core.ErrArgument, "OnHost"},
		{"a negative device", core.Prefetch(r.stream, core.OnDevice(-1), b), core.ErrArgument, "-1"},
		{"advising a closed buffer", closed.Advise(cuda.MemAdviseSetReadMostly, none), core.ErrClosed, "buffer"},
		{"reading the zero buffer", errOf(core.Buffer[byte]{}.Advice()), core.ErrArgument, "buffer"},
		{"prefetching to nowhere", core.Prefetch(r.stream, none, b), core.ErrArgument, "needs a location"},
		{"discarding to nowhere", core.DiscardAndPrefetch(r.stream, none, b), core.ErrArgument, "needs a location"},
		{"prefetching device memory", core.Prefetch(r.stream, host, b, onDevice), core.ErrArgument, "not managed"},
		{"discarding a closed buffer", core.Discard(r.stream, b, closed), core.ErrClosed, "buffer"},
		{"a nil stream", core.Prefetch(nil, host, b), core.ErrArgument, "stream"},
		{"a nil stream and no buffers", core.Discard[byte](nil), core.ErrArgument, "stream"},
		{"a closed stream", core.Prefetch(gone, host, b), core.ErrClosed, "stream"},
		{"during a capture", captured, core.ErrCapturing, "before launching"},
	})
	assert.Zero(t, must(b.Advice())(t))
}

// cuda.h says that advice and prefetches are rounded out to whole pages, and does not say how a discard is rounded.
func TestDiscardSparesTheRestOfAPage(t *testing.T) {
	needVersion(t, 13000)
	r := newRig(t)
	const n, margin = 6 << 20 / 4, 100
	b := upload(t, r.device.PlainResource(core.ManagedMemory), r.stream, sequence(0, n))
	require.NoError(t, core.Prefetch(r.stream, core.OnDevice(0), b))
	if err := core.DiscardAndPrefetch(r.stream, core.OnHost(), must(b.Slice(margin, n-margin))(t)); err != nil {
		require.ErrorIs(t, err, cuda.ErrInvalidValue) // a refusal spares it too
	}
	got := download(t, r.stream, b)
	assert.Equal(t, sequence(0, margin), got[:margin])
	assert.Equal(t, sequence(n-margin, margin), got[n-margin:])
}
