package collective_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/internal/simdriver"
)

func TestOperations(t *testing.T) {
	world{size: 3}.run(t, func(r *rank) {
		g, s, me := r.join(3), r.stream, int32(r.n)
		assert.Equal(r, []int{r.n, 3}, []int{g.Rank(), g.Size()})
		type pair struct{ A, B int32 }
		mine := func() core.Buffer[int32] { return upload(r, 10*me, 10*me+1, 10*me+2) }

		x, y := mine(), zeros[int32](r, 3)
		require.NoError(r, collective.AllReduce(g, s, x, y, collective.Sum))
		assert.Equal(r, []int32{30, 33, 36}, download(r, y))
		assert.Equal(r, download(r, mine()), download(r, x), "send is left alone")

		var result core.Buffer[int32]
		if me == 1 {
			result = y
		}
		require.NoError(r, collective.Reduce(g, s, x, result, collective.Max, 1))
		assert.Equal(r, [][]int32{{30, 33, 36}, {20, 21, 22}}[me%2], download(r, y))
		assert.Equal(r, download(r, mine()), download(r, x), "send is left alone")

		p := upload(r, pair{me, -me})
		require.NoError(r, collective.Broadcast(g, s, p, 2))
		assert.Equal(r, []pair{{2, -2}}, download(r, p))

		for _, inPlace := range []bool{false, true} {
			whole, part := mine(), upload(r, 11*me)
			if inPlace {
				part = must(whole.Slice(r.n, r.n+1))(t)
			}
			require.NoError(r, collective.AllGather(g, s, part, whole))
			assert.Equal(r, []int32{0, 11, 22}, download(r, whole))
			require.NoError(r, collective.ReduceScatter(g, s, whole, part, collective.Sum))
			assert.Equal(r, []int32{33 * me}, download(r, part))
		}

		require.NoError(r, collective.AllToAll(g, s, x, y))
		assert.Equal(r, []int32{me, 10 + me, 20 + me}, download(r, y))

		switch me {
		case 0:
			require.NoError(r, collective.Send(g, s, x, 2))
		case 2:
			require.NoError(r, collective.Recv(g, s, y, 0))
			assert.Equal(r, []int32{0, 1, 2}, download(r, y))
		}

		empty := zeros[int32](r, 0)
		require.NoError(r, collective.AllReduce(g, s, empty, empty, collective.Sum))
		require.NoError(r, collective.AllToAll(g, s, empty, empty))

		// A ring of sends that are too large to be buffered, on two streams.
		const n = 2 << 20
		out, in, other := upload(r, slices.Repeat([]int32{me}, n)...), zeros[int32](r, n), r.newStream()
		require.NoError(r, other.WaitStream(s))
		var b collective.Batch
		require.NoError(r, collective.Send(b.For(g), other, out, (r.n+1)%3))
		require.NoError(r, collective.Recv(b.For(g), s, in, (r.n+2)%3))
		require.NoError(r, b.Submit())
		require.NoError(r, out.Close(), "the free follows the send")
		assert.Equal(r, []int32{(me + 2) % 3}, slices.Compact(download(r, in)))
		require.NoError(r, other.Sync(r.ctx))
		require.NoError(r, b.Submit(), "it is empty again")
		require.NoError(r, g.Err())
	})
}

func TestTypesAndOps(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g := r.join(2)
		reduces(r, g, -2, func(x float32) int8 { return int8(x) })
		reduces(r, g, 2, func(x float32) uint8 { return uint8(x) })
		reduces(r, g, -2, func(x float32) int32 { return int32(x) })
		reduces(r, g, 2, func(x float32) uint32 { return uint32(x) })
		reduces(r, g, -2, func(x float32) int64 { return int64(x) })
		reduces(r, g, 2, func(x float32) uint64 { return uint64(x) })
		reduces(r, g, -2.5, half.ToFloat16)
		reduces(r, g, -2.5, half.ToBFloat16)
		reduces(r, g, -2.5, func(x float32) float32 { return x })
		reduces(r, g, -2.5, func(x float32) float64 { return float64(x) })
		greatest(r, g, uint8(1)<<7)
		greatest(r, g, uint32(1)<<31)
		greatest(r, g, uint64(1)<<63)
	})
}

func reduces[T collective.Number](r *rank, g *collective.Group, a float32, as func(float32) T) {
	const b = 7
	for op, want := range []float32{
		collective.Sum: a + b, collective.Product: a * b, collective.Max: b, collective.Min: a, collective.Average: (a + b) / 2,
	} {
		x := upload(r, as([]float32{a, b}[r.n]), as([]float32{b, a}[r.n]))
		err := collective.AllReduce(g, r.stream, x, x, collective.Op(op))
		if integer := as(0.5) == as(0); integer && collective.Op(op) == collective.Average {
			require.ErrorIs(r, err, core.ErrArgument)
			require.ErrorContains(r, err, fmt.Sprintf("an Average of %T would overflow", as(0)))
			continue
		}
		require.NoError(r, err)
		assert.Equal(r, []T{as(want), as(want)}, download(r, x), "Op %d", op)
	}
}

// This is why an Average of integers is refused, and that of floats is not.
func TestNCCLsAverageOfIntegersOverflows(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g, x, y := r.join(2), upload(r, uint8(200)), upload(r, half.ToFloat16(60000.0))
		require.NoError(r, collective.AllReduce(g, r.stream, y, y, collective.Average))
		assert.Equal(r, []half.Float16{half.ToFloat16(60000.0)}, download(r, y))
		require.NoError(r, collective.AverageUnrefused(g, r.stream, x))
		assert.Equal(r, []uint8{72}, download(r, x))
		r.meet("done")
	})
}

// greatest tells an unsigned type from the signed one.
func greatest[T uint8 | uint32 | uint64](r *rank, g *collective.Group, high T) {
	x := upload(r, []T{1, high}[r.n])
	require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Max))
	assert.Equal(r, []T{high}, download(r, x))
}

func TestManyGoroutines(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g := r.join(2)
		var all sync.WaitGroup
		for range 8 { // they are alike, so their order does not matter
			s, x, y := r.newStream(), upload(r, int32(r.n+1)), zeros[int32](r, 1)
			all.Go(func() {
				for range 5 {
					got := []int32{0}
					assert.NoError(r, y.Fill(s, 0))
					assert.NoError(r, collective.AllReduce(g, s, x, y, collective.Sum))
					assert.NoError(r, y.DownloadContext(r.ctx, s, got))
					assert.Equal(r, []int32{3}, got)
				}
			})
		}
		all.Wait()
	})
}

func TestAGraphOutlivesItsGroup(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g, x := r.join(2), upload(r, int32(1))
		graph := keep(r.stream.Capture(func() error { return collective.AllReduce(g, r.stream, x, x, collective.Sum) }))(t)
		assert.Equal(r, []int32{1}, download(r, x), "a capture runs nothing")
		require.NoError(r, g.Close())
		for range 3 {
			require.NoError(r, graph.Launch(r.stream))
		}
		assert.Equal(r, []int32{8}, download(r, x))
	})
}

func TestMisuseSubmitsNothing(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g, s, sum := r.join(2), r.stream, collective.Sum
		four, closed, three := zeros[float32](r, 4), zeros[float32](r, 4), zeros[float32](r, 3)
		part := func(from, to int) core.Buffer[float32] { return must(four.Slice(from, to))(t) }
		theirs, closedStream := part(2-2*r.n, 4-2*r.n), r.newStream()
		require.NoError(r, closed.Close())
		require.NoError(r, closedStream.Close())
		var none core.Buffer[float32]
		var refused, late collective.Batch
		require.NoError(r, collective.Broadcast(refused.For(g), s, four, 0))
		require.Error(r, collective.Broadcast(refused.For(g), s, four, 2))
		require.NoError(r, collective.Broadcast(late.For(g), s, four, 0))
		require.NoError(r, collective.Broadcast(late.For(g), s, closed, 0))
		for i, c := range []struct {
			err, kind error
			text      string
		}{
			{collective.AllReduce(g, s, four, three, sum), core.ErrMismatch, "AllReduce: send has 4 elements, and recv 3"},
			{collective.Reduce(g, s, four, three, sum, r.n), core.ErrMismatch, "Reduce: send has 4 elements, and recv 3"},
			{collective.AllGather(g, s, three, four), core.ErrMismatch, "recv has 4 elements, not 3 from each of 2 ranks"},
			{collective.ReduceScatter(g, s, three, part(0, 1), sum), core.ErrMismatch, "send has 3 elements, not 1 for each of 2 ranks"},
			{collective.AllToAll(g, s, three, part(0, 3)), core.ErrMismatch, "3 elements do not divide among 2 ranks"},
			{collective.AllToAll(g, s, four, four), core.ErrArgument, "does not work in place"},
			{collective.AllReduce(g, s, part(0, 3), part(1, 4), sum), core.ErrArgument, "recv overlaps send, starting 4 bytes after it"},
			{collective.AllGather(g, s, theirs, four), core.ErrArgument, "this rank's part of recv"},
			{collective.ReduceScatter(g, s, four, theirs, sum), core.ErrArgument, "this rank's part of send"},
			{collective.AllReduce(g, s, four, four, 5), core.ErrArgument, "no Op 5"},
			{collective.Send(g, s, four, -1), core.ErrRange, "no rank -1 among 2"},
			{collective.Send(g, s, four, r.n), core.ErrMismatch, "sends itself [4 of float32], and receives []"},
			{collective.Broadcast(g, s, none, 0), core.ErrArgument, "buffer"},
			{collective.Broadcast(g, s, closed, 0), core.ErrClosed, "buffer"},
			{collective.Broadcast(g, closedStream, four, 0), core.ErrClosed, "stream"},
			{collective.Broadcast(g, nil, four, 0), core.ErrArgument, "stream"},
			{collective.Broadcast(nil, s, four, 0), core.ErrArgument, "group"},
			{collective.Broadcast((*collective.Group)(nil), s, four, 0), core.ErrArgument, "group"},
			{collective.Broadcast(new(collective.Group), s, four, 0), core.ErrArgument, "group"},
			{refused.Submit(), core.ErrRange, "no rank 2 among 2"},
			{late.Submit(), core.ErrClosed, "buffer"},
		} {
			require.ErrorIs(r, c.err, c.kind, "case %d", i)
			require.ErrorContains(r, c.err, c.text, "case %d", i)
		}
		if sim != nil {
			assert.Equal(r, 1, sim.Calls("ncclGroupStart"), "that of the join")
		}
		r.sum(g)
		require.NoError(r, g.Close())
		err := collective.Broadcast(g, s, four, 0)
		require.ErrorIs(r, err, core.ErrClosed)
		require.ErrorContains(r, err, "group")
	})
}

func TestDevicesOfOneProcess(t *testing.T) {
	world{size: 1}.run(t, func(r *rank) {
		devices := []*core.Device{r.device}
		if !onGPU {
			devices = append(devices, coretest.Device(t))
		} else if len(must(core.Devices())(t)) > 1 {
			devices = append(devices, keep(core.OpenDevice(1))(t))
		}
		require.ErrorContains(r, errOf(collective.JoinDevices(r.ctx, r.device, r.device)), "ranks 0 and 1 are both GPU 0")
		groups := must(collective.JoinDevices(r.ctx, devices...))(t)
		var b collective.Batch
		var ranks []*rank
		var buffers []core.Buffer[int64]
		for n, g := range groups {
			keep(g, nil)(t)
			own := &rank{T: t, ctx: r.ctx, stream: keep(g.Device().NewStream(nil))(t), pool: keep(devices[n].NewPool(&core.PoolOptions{MaxSize: 32 << 20}))(t)}
			x := upload(own, int64(3))
			require.NoError(r, collective.AllReduce(b.For(g), own.stream, x, x, collective.Sum))
			ranks, buffers = append(ranks, own), append(buffers, x)
		}
		require.NoError(r, b.Submit())
		for n, own := range ranks {
			assert.Equal(r, []int64{3 * int64(len(groups))}, download(own, buffers[n]))
		}
		if len(groups) > 1 {
			require.ErrorContains(r, collective.Broadcast(groups[0], ranks[1].stream, buffers[1], 0), "the stream is on GPU 1, and the rank on GPU 0")
			require.ErrorIs(r, collective.Broadcast(groups[0], ranks[0].stream, buffers[1], 0), core.ErrMismatch)
		}
		var all sync.WaitGroup
		for n, own := range ranks {
			all.Go(func() { own.sum(groups[n]) })
		}
		all.Wait()
	})
}

func TestCallSequence(t *testing.T) {
	needSim(t)
	world{size: 1}.run(t, func(r *rank) {
		x, y := upload(r, int32(7)), zeros[int32](r, 1)
		sim.StartTrace()
		g := r.join(1)
		var b collective.Batch
		require.NoError(r, collective.Send(b.For(g), r.stream, x, 0))
		require.NoError(r, collective.Recv(b.For(g), r.stream, y, 0))
		require.NoError(r, b.Submit())
		assert.Equal(r, []int32{7}, download(r, y))
		require.NoError(r, g.Close())
		calls := slices.DeleteFunc(sim.StopTrace(), func(name string) bool { return name[:2] == "cu" || name == "ncclCommGetAsyncError" })
		assert.Equal(r, "[ncclGetUniqueId ncclGroupStart ncclCommInitRankConfig ncclGroupEnd ncclGroupStart ncclSend ncclRecv ncclGroupEnd ncclCommDestroy]", fmt.Sprint(calls))

		for i, symbol := range []string{"ncclGroupStart", "ncclAllReduce", "ncclCommGetAsyncError"} {
			g := r.join(1)
			sim.Fail(simdriver.Fault{Nth: 1, Symbol: symbol, Code: int(nccl.ErrSystemError)})
			err := collective.AllReduce(g, r.stream, x, x, collective.Sum)
			require.ErrorIs(r, err, nccl.ErrSystemError, symbol)
			require.ErrorIs(r, err, collective.ErrFailed, symbol)
			require.NoError(r, g.Close())
			assert.Equal(r, i+1, sim.Calls("ncclCommAbort"))
			require.NoError(r, r.stream.ClearFailure())
		}
		r.sum(r.join(1))
	})
}
