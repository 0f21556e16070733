package collective_test

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/nccl"
)

// eachLink runs a test where only NCCL can tell of a failure, and where it cannot.
func eachLink(t *testing.T, w world, f func(*rank)) {
	t.Helper()
	t.Parallel()
	apart, direct := w, w
	apart.apart, direct.direct, direct.env = true, true, oneMachine
	t.Run("network", func(t *testing.T) { apart.run(t, f) })
	t.Run("direct", func(t *testing.T) { direct.run(t, f) })
}

// eachWatch runs a test of two ranks whose abort completes the other's work, with each way in which they hear of that first.
func eachWatch(t *testing.T, f func(*rank)) {
	t.Helper()
	t.Parallel()
	t.Run("one-machine", func(t *testing.T) { world{size: 2, direct: true, env: oneMachine}.run(t, f) })
	t.Run("two-machines", func(t *testing.T) { world{size: 2, direct: true, apart: true}.run(t, f) })
}

func oneMachine(int) []string { return []string{"NCCL_HOSTID=one"} }

// recover checks that the stream and a new group work after a failure.
func (r *rank) recover(failed *collective.Group, size int) {
	r.Helper()
	require.ErrorIs(r, failed.Err(), collective.ErrFailed)
	require.NoError(r, failed.Close())
	require.NoError(r, r.stream.ClearFailure())
	require.NoError(r, r.stream.Sync(r.ctx))
	r.sum(r.join(size))
}

func TestARankIsKilledInAnAllReduce(t *testing.T) {
	eachLink(t, world{size: 3, dies: []int{2}}, func(r *rank) {
		g, x := r.join(3), zeros[float32](r, 1<<20)
		r.sum(g)
		require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Sum)) // connects what this size needs
		require.NoError(r, r.stream.Sync(r.ctx))
		if r.n == 2 {
			r.await("submitted0")
			r.await("submitted1")
			r.die()
		}
		before, after, other, bystander := keep(r.device.NewEvent(nil))(r.T), keep(r.device.NewEvent(nil))(r.T), r.newStream(), r.newStream()
		replay, first := r.newStream(), must(x.Slice(0, 1))(r.T)
		pinned, scratch := keep(core.Alloc[float32](r.device.PlainResource(core.PinnedMemory), r.stream, 1))(r.T), zeros[float32](r, 1)
		graph := keep(replay.Capture(func() error { return scratch.Fill(replay, 1) }))(r.T)
		require.NoError(r, before.Record(r.stream))
		require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Sum))
		require.NoError(r, after.Record(r.stream))
		require.NoError(r, other.WaitEvent(after))
		require.NoError(r, errors.Join(replay.WaitStream(other), graph.Launch(replay), pinned.CopyFrom(r.stream, first, nil)))
		r.post([]string{"submitted0", "submitted1"}[r.n], nil)

		var all sync.WaitGroup
		for _, wait := range []func(context.Context) error{
			r.stream.Sync, after.Sync, other.Sync, replay.Sync, r.device.Sync,
			func(ctx context.Context) error { return x.DownloadContext(ctx, r.stream, make([]float32, x.Len())) },
			func(ctx context.Context) error { return x.DownloadContext(ctx, other, make([]float32, x.Len())) },
			func(context.Context) error { return first.Download(r.stream, []float32{0}) },
			func(context.Context) error { return errOf(x.DownloadTo(other, io.Discard)) },
			func(context.Context) error { return pinned.WithHost(func([]float32) error { return nil }) },
		} {
			all.Go(func() { _ = r.failed(wait) })
		}
		all.Wait()
		require.ErrorIs(r, r.stream.Sync(r.ctx), collective.ErrFailed, "it stays")
		require.ErrorIs(r, errOf(after.Done()), collective.ErrFailed)
		y := keep(core.Alloc[float32](r.pool, bystander, 1))(r.T)
		require.ErrorIs(r, collective.AllReduce(g, bystander, y, y, collective.Sum), collective.ErrFailed)
		require.NoError(r, before.Sync(r.ctx))
		require.NoError(r, bystander.Sync(r.ctx))
		r.recover(g, 2)
	})
}

// Here the victim's own all-reduces are running too.
func TestARankIsKilledUnderLoad(t *testing.T) {
	eachLink(t, world{size: 2, dies: []int{1}}, func(r *rank) {
		const n = 1 << 20
		g, x, got := r.join(2), zeros[int32](r, n), make([]int32, n)
		_ = r.failed(func(ctx context.Context) error {
			for step := int32(1); ; step++ {
				require.NoError(r, x.Fill(r.stream, step))
				if err := collective.AllReduce(g, r.stream, x, x, collective.Sum); err != nil {
					return err
				}
				if r.n == 1 && step == 3 {
					time.Sleep(time.Millisecond)
					r.die()
				}
				if err := x.DownloadContext(ctx, r.stream, got); err != nil {
					return err
				}
				require.Equal(r, []int32{2 * step}, slices.Compact(got), "success means the right sum")
			}
		})
		if os.Getenv("NCCL_NET") != "" {
			require.ErrorAs(r, g.Err(), new(nccl.Result))
		}
		r.recover(g, 1)
	})
}

func TestAFailureOutlivesItsStreamAndItsGroup(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g, s := r.join(2), r.newStream()
		x := keep(core.Alloc[float32](r.pool, s, 2))(r.T)
		if r.sum(g); r.n == 0 {
			require.NoError(r, collective.AllReduce(g, s, x, x, collective.Sum))
			require.NoError(r, errors.Join(r.stream.WaitStream(s), s.Close(), g.Close()))
			_ = r.failed(func(ctx context.Context) error { return x.DownloadContext(ctx, r.stream, make([]float32, 2)) })
		}
		r.meet("closed")
	})
}

// The ranks hear of each other's failures through that process, so without it each fails its own work before any aborts.
func TestTheRankThatMadeTheIDDies(t *testing.T) {
	world{size: 3, direct: true, apart: true, dies: []int{0}}.run(t, func(r *rank) {
		g, x := r.join(3), zeros[float32](r, 2)
		r.sum(g)
		if r.meet("summed"); r.n == 0 {
			r.die()
		}
		err := r.failed(func(ctx context.Context) error {
			return errors.Join(collective.AllReduce(g, r.stream, x, x, collective.Sum), r.stream.Sync(ctx))
		})
		require.ErrorContains(r, err, "the rank that made its ID has ended")
	})
}

func TestARankDiesBeforeTheFirstOperation(t *testing.T) {
	world{size: 2, dies: []int{1}}.run(t, func(r *rank) {
		g, x := r.join(2), zeros[float32](r, 1)
		if r.meet("joined"); r.n == 1 {
			r.die()
		}
		_ = r.failed(func(ctx context.Context) error {
			return errors.Join(collective.AllReduce(g, r.stream, x, x, collective.Sum), r.stream.Sync(ctx))
		})
		r.recover(g, 1)
	})
}

func TestEndingWithWorkPending(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*rank, *collective.Group){
		"Abort": func(_ *rank, g *collective.Group) { g.Abort() },
		"Close": func(r *rank, g *collective.Group) { assert.NoError(r, g.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			test := func(r *rank) {
				g, x := r.join(2), zeros[float32](r, 2)
				r.sum(g)
				resume := func() {}
				if r.n == 0 {
					resume = coretest.Stall(r.T, r.stream)
				}
				require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Sum))
				if r.meet("submitted"); r.n == 0 { // its part runs once NCCL has been told to give up
					go func() {
						for g.Err() == nil || sim != nil && sim.Calls("ncclCommAbort") == 0 {
							time.Sleep(time.Millisecond)
						}
						if sim == nil {
							time.Sleep(abortTime)
						}
						resume()
					}()
					end(r, g)
				}
				_ = r.failed(r.stream.Sync)
				r.recover(g, 2)
			}
			eachWatch(t, test)
			t.Run("network", func(t *testing.T) { world{size: 2, apart: true}.run(t, test) })
		})
	}
}

// Between the GPUs of one machine, what is left of an aborted rank's work completes that of its peers.
func TestARankThatMissesAnAbortTakesNothingForAResult(t *testing.T) {
	eachWatch(t, func(r *rank) {
		resume := func() {}
		if r.n == 1 {
			resume = collective.StopWatching()
		}
		g, x := r.join(2), zeros[float32](r, 2)
		if r.sum(g); r.n == 0 {
			resume = coretest.Stall(r.T, r.stream)
		}
		require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Sum))
		if r.meet("submitted"); r.n == 0 {
			g.Abort()
			require.Eventually(r, func() bool { return sim.Calls("ncclCommAbort") > 0 }, patience, time.Millisecond)
		}
		resume()
		_ = r.failed(func(ctx context.Context) error { return x.DownloadContext(ctx, r.stream, make([]float32, 2)) })
		r.recover(g, 2)
	})
}

// abortTime is ample for an abort to reach the real NCCL.
const abortTime = time.Second

func TestAbortEndsACallThatWaitsForAPeer(t *testing.T) { world{size: 2}.run(t, abortWhileConnecting) }

func abortWhileConnecting(r *rank) {
	g, x := r.join(2), zeros[float32](r, 2)
	if r.meet("joined"); r.n == 0 {
		time.AfterFunc(100*time.Millisecond, g.Abort)
		err := r.failed(func(ctx context.Context) error {
			return errors.Join(collective.AllReduce(g, r.stream, x, x, collective.Sum), r.stream.Sync(ctx))
		})
		require.ErrorContains(r, err, "rank 0 of 2: the group has failed: it was aborted")
	}
	r.meet("aborted")
	require.Eventually(r, func() bool { return g.Err() != nil }, patience, time.Millisecond)
	r.recover(g, 2)
}

func TestAGraphFailsWithItsGroup(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g, x := r.join(2), zeros[float32](r, 2)
		graph := keep(r.stream.Capture(func() error { return collective.AllReduce(g, r.stream, x, x, collective.Sum) }))(r.T)
		require.NoError(r, graph.Launch(r.stream))
		require.NoError(r, r.stream.Sync(r.ctx))
		if r.meet("ran"); r.n == 0 {
			require.NoError(r, graph.Launch(r.stream))
			g.Abort()
			_ = r.failed(r.stream.Sync)
		}
		require.Eventually(r, func() bool { return g.Err() != nil }, patience, time.Millisecond)
		require.ErrorIs(r, graph.Launch(r.stream), collective.ErrFailed)
		require.NoError(r, graph.Close())
		r.recover(g, 2)
	})
}

func TestAPeerThatLeavesFailsOnlyLaterWork(t *testing.T) {
	eachLink(t, world{size: 2}, func(r *rank) {
		g, x, late := r.join(2), upload(r, int32(r.n+1)), r.newStream()
		require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Sum))
		if r.n == 1 {
			require.NoError(r, r.stream.Sync(r.ctx))
			require.NoError(r, g.Close())
			require.NoError(r, g.Err())
			r.post("left", nil)
			return
		}
		require.NoError(r, r.stream.HostFunc(func() { r.post("finished", nil) })) // which no wait has told core
		r.await("finished")
		r.await("left")
		y := keep(core.Alloc[int32](r.pool, late, 1))(r.T)
		_ = r.failed(func(ctx context.Context) error {
			return errors.Join(collective.AllReduce(g, late, y, y, collective.Sum), late.Sync(ctx))
		})
		assert.Equal(r, []int32{3}, download(r, x))
	})
}
