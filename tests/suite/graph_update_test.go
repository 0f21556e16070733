//go:build linux || windows

package suite

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestAGraphIsUpdatedInPlaceAndHoldsTheNewBuffers(t *testing.T) {
	r := newRig(t)
	a, out := newAdder(t, r.device), upload(t, r.pool, r.stream, make([]uint32, 8))
	var ran [2]atomic.Int32
	work := func(round int) func() error {
		b, to := upload(t, r.pool, r.stream, sequence(uint32(100*round), 4)), must(out.Slice(4*round, 4*round+4))(t)
		return func() error {
			return errors.Join(a.add(r.stream, b, uint32(round+1)), to.CopyFrom(r.stream, b, nil), r.stream.HostFunc(func() { ran[round].Add(1) }), b.Close())
		}
	}
	used := func() uint64 { wait(t, r.stream); return must(r.pool.Stats())(t).Used }
	g := keep(r.stream.Capture(work(0)))(t)
	handle, second, withOne := g.Handle(), work(1), uint64(48)
	other := keep(r.device.NewStream(nil))(t)
	require.NoError(t, errors.Join(dawdle(other), g.Launch(other)), "this launch is pending during the update")
	require.NoError(t, g.Update(r.stream, second))
	assert.Equal(t, handle, g.Handle())
	require.NoError(t, g.Launch(r.stream))
	wait(t, other)
	assert.Equal(t, append(sequence(1, 4), sequence(102, 4)...), download(t, r.stream, out))
	assert.Equal(t, []int32{1, 1}, []int32{ran[0].Load(), ran[1].Load()})
	assert.Equal(t, withOne, used())
	require.NoError(t, g.Close())
	assert.Equal(t, withOne-16, used())
}

func TestAGraphOfAnotherShapeIsBuiltAnew(t *testing.T) {
	r := newRig(t)
	a, b := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{0})
	g, want := keep(r.stream.Capture(func() error { return a.add(r.stream, b, 1) }))(t), uint32(0)
	scratch := func() error {
		tmp, err := core.Alloc[uint32](r.pool, r.stream, 1)
		return errors.Join(err, tmp.CopyFrom(r.stream, b, nil), a.add(r.stream, tmp, 1000), b.CopyFrom(r.stream, tmp, nil), tmp.Close())
	}
	for _, step := range []struct {
		work func() error
		adds uint32
	}{
		{func() error { return errors.Join(a.add(r.stream, b, 10), a.add(r.stream, b, 100)) }, 110},
		{scratch, 1000}, {scratch, 1000}, {func() error { return nil }, 0}, {func() error { return a.add(r.stream, b, 1) }, 1},
	} {
		before := g.Handle()
		require.NoError(t, errors.Join(g.Update(r.stream, step.work), g.Launch(r.stream)))
		assert.NotEqual(t, before, g.Handle())
		want += step.adds
		assert.Equal(t, []uint32{want}, download(t, r.stream, b))
	}
}

func TestAGraphIsBuiltAnewWhenAClusterChanges(t *testing.T) {
	r := newRig(t)
	needHopper(t, r.device)
	k := kernelOf(t, r.device, ptxHeader+`.visible .entry nothing() { ret; }`, "nothing")
	raw := func(s cuda.Stream, size int) error {
		attribute := cuda.LaunchAttribute{ID: cuda.LaunchAttributeClusterDimension}
		*attribute.Value.ClusterDim() = cuda.LaunchAttributeValueClusterDim{X: uint32(size), Y: 1, Z: 1}
		return cuda.LaunchKernelEx(&cuda.LaunchConfig{
			GridDimX: 4, GridDimY: 1, GridDimZ: 1, BlockDimX: 1, BlockDimY: 1, BlockDimZ: 1, HStream: s, Attrs: &attribute, NumAttrs: 1,
		}, k.Handle(), nil, nil)
	}
	for name, launch := range map[string]func(s *core.Stream, size int) error{
		"an option": func(s *core.Stream, size int) error {
			return must(k.With(core.LaunchOptions{Cluster: core.Dim3{X: size}}))(t).Launch(s, core.Linear(4, 1))
		},
		"a library's work": func(s *core.Stream, size int) error {
			return s.Do(func(w core.Work) error { return raw(w.Handle(), size) })
		},
		"the stream's handle": func(s *core.Stream, size int) error {
			return r.device.Do(func() error { return raw(s.Handle(), size) })
		},
	} {
		s := keep(r.device.NewStream(nil))(t)
		g := keep(s.Capture(func() error { return k.Launch(s, core.Linear(4, 1)) }))(t)
		sizes := []int{0, 2, 2, 4}
		for i, size := range sizes[1:] {
			before := g.Handle()
			require.NoError(t, errors.Join(g.Update(s, func() error { return launch(s, size) }), g.Launch(s)), name)
			assert.Equal(t, size == sizes[i], before == g.Handle(), "%s, from %d to %d", name, sizes[i], size)
		}
		wait(t, s)
	}
}

func TestAFailedUpdateLeavesTheGraphAsItWas(t *testing.T) {
	r := newRig(t)
	a, b := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{0})
	add := func(n uint32) func() error { return func() error { return a.add(r.stream, b, n) } }
	g := keep(r.stream.Capture(add(1)))(t)
	require.ErrorIs(t, g.Update(r.stream, func() error { return errors.Join(add(10)(), assert.AnError) }), assert.AnError)
	require.Panics(t, func() { _ = g.Update(r.stream, func() error { panic(add(10)()) }) })
	require.NoError(t, g.Launch(r.stream))
	assert.Equal(t, []uint32{1}, download(t, r.stream, b))
	checkRefusals(t, []refusal{
		{"no function", g.Update(r.stream, nil), core.ErrArgument, "function"},
		{"no stream", g.Update(nil, add(1)), core.ErrArgument, "stream"},
		{"no graph", (*core.Graph)(nil).Update(r.stream, add(1)), core.ErrArgument, "graph"},
		{"closed meanwhile", g.Update(r.stream, g.Close), core.ErrClosed, "graph"},
		{"closed", g.Update(r.stream, add(1)), core.ErrClosed, "graph"},
	})
}

func TestALaunchFollowsThoseFromBeforeAnUpdate(t *testing.T) {
	r := newRig(t)
	a, b, other := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{0}), keep(r.device.NewStream(nil))(t)
	g := keep(r.stream.Capture(func() error { return b.Fill(r.stream, 7) }))(t)
	stallBriefly(t, other)
	require.NoError(t, g.Launch(other))
	for range 2 { // anew, and then in place
		require.NoError(t, g.Update(r.stream, func() error { return a.add(r.stream, b, 1) }))
	}
	require.NoError(t, g.Launch(r.stream))
	wait(t, other)
	assert.Equal(t, []uint32{8}, download(t, r.stream, b))
}

func TestLaunchesRaceUpdates(t *testing.T) {
	r := newRig(t)
	a, total := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{0})
	work := func(kernels int) func() error {
		b := upload(t, r.pool, r.stream, []uint32{0})
		return func() (err error) {
			for range kernels {
				err = errors.Join(err, a.add(r.stream, b, 1))
			}
			return errors.Join(err, a.add(r.stream, total, 1), b.Close())
		}
	}
	g := keep(r.stream.Capture(work(1)))(t)
	var wg sync.WaitGroup
	streams := []*core.Stream{keep(r.device.NewStream(nil))(t), keep(r.device.NewStream(nil))(t)}
	for _, s := range streams {
		wg.Go(func() {
			for range 200 {
				assert.NoError(t, g.Launch(s))
			}
		})
	}
	for i := range 60 {
		require.NoError(t, g.Update(r.stream, work(i/3%2)))
	}
	wg.Wait()
	wait(t, streams...)
	assert.Equal(t, []uint32{400}, download(t, r.stream, total), "no launch overlaps another, or is lost")
}

// compute-sanitizer crashes in a launch beside the destruction of the executable's graph, as testdata/graph_race.c shows.
func TestNoRecordingIsLeftToBeDestroyedBesideALaunch(t *testing.T) {
	needSim(t)
	r := newRig(t)
	a, b, before := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{0}), sim.Live().Graphs
	add := func() error { return a.add(r.stream, b, 1) }
	g := keep(r.stream.Capture(add))(t)
	assert.Equal(t, before, sim.Live().Graphs)
	for _, work := range []func() error{add, func() error { return errors.Join(add(), add()) }} { // in place, and anew
		require.NoError(t, g.Update(r.stream, work))
		assert.Equal(t, before, sim.Live().Graphs)
	}
}

func TestAnUpdateHoldsEachOfManyBuffersAndRefusesWhatWasClosed(t *testing.T) {
	r := newRig(t)
	m := keep(r.device.LoadModule([]byte(addPTX)))(t)
	a, out := adder{must(m.Kernel("add"))(t)}, upload(t, r.pool, r.stream, make([]uint32, 100))
	g := keep(r.stream.Capture(func() error { return a.add(r.stream, out, 0) }))(t)
	var buffers []core.Buffer[uint32]
	for i := range uint32(100) {
		buffers = append(buffers, upload(t, r.pool, r.stream, []uint32{i}))
	}
	for _, last := range []bool{false, true} { // the second capture must not count on the holds of the first
		require.NoError(t, g.Update(r.stream, func() (err error) {
			for i, b := range buffers {
				err = errors.Join(err, a.add(r.stream, b, 1), a.add(r.stream, b, 2), must(out.Slice(i, i+1))(t).CopyFrom(r.stream, b, nil))
				if last {
					err = errors.Join(err, b.Close())
					require.ErrorIs(t, a.add(r.stream, b, 1), core.ErrClosed)
				}
			}
			if last {
				err = errors.Join(err, m.Close())
				require.ErrorIs(t, a.add(r.stream, out, 1), core.ErrClosed)
			}
			return err
		}))
	}
	require.NoError(t, g.Launch(r.stream))
	assert.Equal(t, sequence(3, 100), download(t, r.stream, out))
}
