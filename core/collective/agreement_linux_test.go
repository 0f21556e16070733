package collective_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/core/half"
)

func allReduce[T collective.Number](r *rank, to collective.Target, n int, op collective.Op) error {
	x := zeros[T](r, n)
	return collective.AllReduce(to, r.stream, x, x, op)
}

// either returns the first for rank 0, and the second for the others.
func either[T any](r *rank, first, others T) T { return []T{first, others}[min(r.n, 1)] }

// disagreed checks that submitting, or else waiting, fails with a text.
func (r *rank) disagreed(submitted error, text string) {
	r.Helper()
	err := r.failed(func(ctx context.Context) error { return errors.Join(submitted, r.stream.Sync(ctx)) })
	require.ErrorIs(r, err, core.ErrMismatch)
	require.ErrorContains(r, err, text)
}

func TestRanksThatDisagreeAreToldHow(t *testing.T) {
	t.Parallel()
	type point struct{ X, Y float32 }
	type submit func(*rank, *collective.Group) error
	batch := func(length func(r *rank) int, last func(r *rank) collective.Op) submit {
		return func(r *rank, g *collective.Group) error {
			var b collective.Batch
			for range length(r) - 1 {
				require.NoError(r, allReduce[int32](r, b.For(g), 2, collective.Sum))
			}
			return errors.Join(allReduce[int32](r, b.For(g), 2, last(r)), b.Submit())
		}
	}
	for name, c := range map[string]struct {
		submit submit
		text   string
	}{
		"count": {
			func(r *rank, g *collective.Group) error { return allReduce[float32](r, g, 4-r.n, collective.Sum) },
			"the ranks disagree on the length of AllReduce by Sum: rank 0 has 4, and rank 1 has 3",
		},
		"nothing-against-much": {
			func(r *rank, g *collective.Group) error { return allReduce[float32](r, g, r.n<<20, collective.Sum) },
			"rank 0 has 0, and rank 1 has 1048576",
		},
		"type": {
			func(r *rank, g *collective.Group) error {
				return either(r, allReduce[float32], allReduce[int32])(r, g, 2, collective.Sum)
			},
			"the element type of AllReduce by Sum: rank 0 has float32, and rank 1 has int32",
		},
		"half": {
			func(r *rank, g *collective.Group) error {
				return either(r, allReduce[half.Float16], allReduce[half.BFloat16])(r, g, 2, collective.Sum)
			},
			"rank 0 has half.Float16, and rank 1 has half.BFloat16",
		},
		"operation": {
			func(r *rank, g *collective.Group) error {
				if r.n == 0 {
					return allReduce[float32](r, g, 2, collective.Max)
				}
				return collective.Broadcast(g, r.stream, zeros[float32](r, 2), 1)
			},
			"the operation: rank 0 has AllReduce by Max, and rank 1 has Broadcast from rank 1",
		},
		"root": {
			func(r *rank, g *collective.Group) error {
				return collective.Broadcast(g, r.stream, zeros[point](r, 2), 1-r.n)
			},
			"rank 0 has Broadcast from rank 1, and rank 1 has Broadcast from rank 0",
		},
		"batch-length": {
			batch(func(r *rank) int { return 2 + r.n }, func(*rank) collective.Op { return collective.Sum }),
			"submitted together, apart from Send and Recv: rank 0 has 2, and rank 1 has 3",
		},
		"late-in-a-batch": {
			batch(func(*rank) int { return 23 }, func(r *rank) collective.Op { return either(r, collective.Sum, collective.Min) }),
			"(number 23 of 23 in the batch): rank 0 has AllReduce by Sum, and rank 1 has AllReduce by Min",
		},
		"pair-length": {
			func(r *rank, g *collective.Group) error {
				return either(r, collective.Send[int32], collective.Recv[int32])(g, r.stream, zeros[int32](r, 3+r.n), 1-r.n)
			},
			"the length of a Send and its Recv: rank 0 has 3, and rank 1 has 4",
		},
		"pair-type": {
			func(r *rank, g *collective.Group) error {
				if r.n == 0 {
					return collective.Send(g, r.stream, zeros[point](r, 2), 1)
				}
				return collective.Recv(g, r.stream, zeros[int64](r, 2), 0)
			},
			" of 8 bytes, and rank 1 has int64",
		},
	} {
		t.Run(name, func(t *testing.T) {
			world{size: 2, apart: true}.run(t, func(r *rank) {
				g := r.join(2)
				r.disagreed(c.submit(r, g), c.text)
				if name == "count" {
					r.recover(g, 2)
				}
			})
		})
	}
}

func TestARankThatAgreesWithItsNeighbourIsToldToo(t *testing.T) {
	world{size: 3}.run(t, func(r *rank) {
		g := r.join(3)
		r.sum(g)
		r.meet("summed")
		r.disagreed(allReduce[float32](r, g, 2+r.n/2, collective.Sum), ", and rank 2 has 3")
	})
}

func TestNoWaitGetsAheadOfTheCheck(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		collective.StopWatching()
		g, other := r.join(2), r.newStream()
		r.sum(g)
		require.NoError(r, allReduce[int32](r, g, 2, collective.Sum))
		require.NoError(r, r.stream.Sync(r.ctx))
		require.NoError(r, either(r, allReduce[float32], allReduce[int32])(r, g, 2, collective.Sum)) // each of which it has done before
		require.NoError(r, other.WaitStream(r.stream))
		require.ErrorIs(r, r.failed(other.Sync), core.ErrMismatch)
		r.meet("told")
	})
}

func TestGraphsAreCheckedAtEachLaunch(t *testing.T) {
	world{size: 2, apart: true}.run(t, func(r *rank) {
		g, x, y := r.join(2), upload(r, float32(1), 2), upload(r, int32(r.n), 4)
		floats := keep(r.stream.Capture(func() error { return collective.AllReduce(g, r.stream, x, x, collective.Sum) }))(t)
		ints := keep(r.stream.Capture(func() error { return collective.AllReduce(g, r.stream, y, y, collective.Sum) }))(t)
		pair := keep(r.stream.Capture(func() error {
			return errors.Join(either(r, collective.Send[int32], collective.Recv[int32])(g, r.stream, y, 1-r.n), collective.Broadcast(g, r.stream, x, 0))
		}))(t)
		require.NoError(r, errors.Join(pair.Launch(r.stream), floats.Launch(r.stream), ints.Launch(r.stream)))
		require.NoError(r, either(r, func() error { return ints.Launch(r.stream) }, func() error { return collective.AllReduce(g, r.stream, y, y, collective.Sum) })())
		assert.Equal(r, []float32{2, 4}, download(r, x))
		assert.Equal(r, []int32{0, 16}, download(r, y))
		r.meet("agreed")
		err := either(r, floats, ints).Launch(r.stream)
		err = errors.Join(err, floats.Launch(r.stream), ints.Launch(r.stream)) // which must not wipe out what was found
		r.disagreed(err, "rank 0 has float32, and rank 1 has int32")
		require.NoError(r, errors.Join(floats.Close(), ints.Close(), pair.Close()))
	})
}

func TestClosedGraphsGiveBackTheirSlots(t *testing.T) {
	needSim(t)
	world{size: 2}.run(t, func(r *rank) {
		g, x := r.join(2), upload(r, int32(1))
		before := sim.Calls("cuMemAlloc_v2")
		var b collective.Batch
		for range 6 { // 600 slots, which are more than there are at first
			graph := must(r.stream.Capture(func() error {
				for range 50 {
					require.NoError(r, either(r, collective.Send[int32], collective.Recv[int32])(b.For(g), r.stream, x, 1-r.n))
				}
				return b.Submit()
			}))(t)
			require.NoError(r, errors.Join(graph.Launch(r.stream), r.stream.Sync(r.ctx), graph.Close()))
		}
		assert.Equal(r, before, sim.Calls("cuMemAlloc_v2"))
	})
}

// The stages of a pipeline pair each Send with the Recv of another step.
func TestPairsNeedNotBeBatchedAlike(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g, peer := r.join(2), 1-r.n
		forward, backward := upload(r, int32(1-r.n), 2, 3), upload(r, float64(r.n))
		send := func(to collective.Target) error {
			if r.n == 0 {
				return collective.Send(to, r.stream, forward, peer)
			}
			return collective.Send(to, r.stream, backward, peer)
		}
		receive := func(to collective.Target) error {
			if r.n == 0 {
				return collective.Recv(to, r.stream, backward, peer)
			}
			return collective.Recv(to, r.stream, forward, peer)
		}
		var b collective.Batch
		both := func() error { return errors.Join(send(b.For(g)), receive(b.For(g)), b.Submit()) }
		require.NoError(r, both())
		if r.n == 0 {
			require.NoError(r, errors.Join(both(), both()))
		} else {
			require.NoError(r, errors.Join(receive(g), both(), send(g)))
		}
		assert.Equal(r, []int32{1, 2, 3}, download(r, forward))
		assert.Equal(r, []float64{1}, download(r, backward))
	})
}

// crossing is an AllToAll, and beside it one element that goes from rank 0 to rank 1. NCCL sees sends of one length.
type crossing struct{ all, pair func(collective.Target) error }

func newCrossing(r *rank) (c crossing, verify func()) {
	x, y, single := upload(r, int32(10*r.n+1), int32(10*r.n+2)), zeros[int32](r, 2), upload(r, either[int32](r, 99, 0))
	c.all = func(to collective.Target) error { return collective.AllToAll(to, r.stream, x, y) }
	c.pair = func(to collective.Target) error {
		return either(r, collective.Send[int32], collective.Recv[int32])(to, r.stream, single, 1-r.n)
	}
	return c, func() {
		assert.Equal(r, []int32{int32(1 + r.n), int32(11 + r.n)}, download(r, y))
		assert.Equal(r, []int32{99}, download(r, single))
	}
}

func together(g *collective.Group, operations ...func(collective.Target) error) error {
	var b collective.Batch
	for _, o := range operations {
		_ = o(b.For(g)) // Submit returns it
	}
	return b.Submit()
}

func TestASendIsNotTakenForPartOfAnAllToAll(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		g := r.join(2)
		for _, other := range []func(crossing) error{
			func(c crossing) error { return together(g, c.all, c.pair) },
			func(c crossing) error { return errors.Join(c.all(g), c.pair(g)) },
		} {
			submit := either(r, func(c crossing) error { return together(g, c.pair, c.all) }, other)
			c, verify := newCrossing(r)
			require.NoError(r, submit(c))
			verify()
			c, verify = newCrossing(r)
			require.NoError(r, keep(r.stream.Capture(func() error { return submit(c) }))(t).Launch(r.stream))
			verify()
		}

		c, verify := newCrossing(r)
		out, in := upload(r, int32(7)), zeros[int32](r, 1)
		require.NoError(r, together(g, c.pair, func(to collective.Target) error { return collective.Send(to, r.stream, out, r.n) },
			c.all, func(to collective.Target) error { return collective.Recv(to, r.stream, in, r.n) }))
		verify()
		assert.Equal(r, []int32{7}, download(r, in))
	})
}

func TestAPairThatOvertakesAnAllToAllIsNoResult(t *testing.T) {
	t.Parallel()
	for early, name := range []string{"Send", "Recv"} {
		t.Run(name, func(t *testing.T) {
			world{size: 2}.run(t, func(r *rank) {
				g := r.join(2)
				c, verify := newCrossing(r)
				require.NoError(r, together(g, c.all, c.pair))
				verify()
				r.meet("connected")
				g.SetTimeout(200 * time.Millisecond)
				_ = r.failed(func(ctx context.Context) error {
					if r.n == early {
						return errors.Join(c.pair(g), c.all(g), r.stream.Sync(ctx))
					}
					return errors.Join(together(g, c.all, c.pair), r.stream.Sync(ctx))
				})
			})
		})
	}
}

func TestTypesOfOneLayoutAgree(t *testing.T) {
	world{size: 2}.run(t, func(r *rank) {
		type token int32
		type ours struct {
			A token
			B int
		}
		type theirs struct {
			First  int32
			Second int64
		}
		if g := r.join(2); r.n == 0 {
			require.NoError(r, errors.Join(collective.Broadcast(g, r.stream, upload(r, ours{1, 2}), 0), r.stream.Sync(r.ctx)))
		} else {
			x := zeros[theirs](r, 1)
			require.NoError(r, collective.Broadcast(g, r.stream, x, 0))
			assert.Equal(r, []theirs{{1, 2}}, download(r, x))
		}
	})
}

func TestAStuckPeerFailsTheGroup(t *testing.T) {
	t.Parallel()
	assert.Equal(t, 10*time.Minute, collective.DefaultTimeout)
	for _, where := range []string{"connecting", "running", "foreign"} {
		t.Run(where, func(t *testing.T) {
			world{size: 2, foreign: where == "foreign"}.run(t, func(r *rank) {
				g := r.join(2)
				if where != "connecting" {
					r.sum(g)
				}
				r.meet("ready") // or the failure could end rank 1's join or sum
				if r.n == 0 {
					g.SetTimeout(200 * time.Millisecond)
					err := r.failed(func(ctx context.Context) error {
						return errors.Join(allReduce[float32](r, g, 2, collective.Sum), r.stream.Sync(ctx))
					})
					require.ErrorIs(r, err, collective.ErrNoProgress)
					require.ErrorContains(r, err, "no progress for 200ms")
				}
				r.meet("failed")
			})
		})
	}
}

// Rank 0 has work pending for longer than its timeout, and has none for as long, and neither is a stall.
func TestProgressPutsOffTheTimeout(t *testing.T) {
	t.Parallel()
	const steps, timeout = 12, 2 * time.Second
	for _, how := range []string{"graph", "foreign", "idle"} {
		t.Run(how, func(t *testing.T) {
			world{size: 2, foreign: how == "foreign"}.run(t, func(r *rank) {
				g, x := r.join(2), upload(r, int32(1))
				r.sum(g)
				submit := func(pause time.Duration) func() error {
					return func() (err error) {
						for range steps {
							time.Sleep(pause)
							err = errors.Join(err, collective.AllReduce(g, r.stream, x, x, collective.Sum))
						}
						return err
					}
				}
				run := submit(either(r, 0, timeout*3/2/steps))
				if how == "graph" && r.n == 0 {
					graph := keep(r.stream.Capture(run))(t)
					run = func() error { return graph.Launch(r.stream) }
				}
				r.meet("ready")
				if g.SetTimeout(timeout); how == "idle" {
					time.Sleep(timeout * 3 / 2)
					run = submit(0)
				}
				require.NoError(r, run())
				assert.Equal(r, []int32{1 << steps}, download(r, x))
			})
		})
	}
}

func TestAbortWorksWhereTheEnvironmentAsksForBlocking(t *testing.T) {
	blocking := func(int) []string { return []string{"NCCL_COMM_BLOCKING=1"} }
	world{size: 2, env: blocking}.run(t, abortWhileConnecting)
}

func TestAProcessInWhichNCCLBlocksAlreadyIsRefused(t *testing.T) {
	blocking := func(int) []string { return []string{"NCCL_COMM_BLOCKING=1"} }
	world{size: 1, env: blocking}.run(t, func(r *rank) {
		r.useNCCLDirectly()
		err := errOf(collective.Join(r.ctx, r.device, must(collective.NewID())(t), 0, 1))
		require.ErrorIs(r, err, errors.ErrUnsupported)
		require.ErrorContains(r, err, "NCCL_COMM_BLOCKING=1")
	})
}
