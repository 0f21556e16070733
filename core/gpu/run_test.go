package gpu_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/gpu"
)

func x(n int) gpu.Dim3 { return gpu.Dim3{X: n} }

func TestEveryPositionRunsOnce(t *testing.T) {
	grid, block := gpu.Dim3{X: 3, Y: 2, Z: 2}, gpu.Dim3{X: 5, Y: 4, Z: 3}
	var runs [2][2][3][60]int
	require.NoError(t, gpu.Run(grid, block, func(th gpu.Thread) {
		b, at := th.Block(), th.InBlock()
		if th.GridSize() == grid && th.BlockSize() == block && th.Rank() == at.Z*20+at.Y*5+at.X && th.Warp()*32+th.Lane() == th.Rank() {
			runs[b.Z][b.Y][b.X][th.Rank()]++
		}
	}))
	assert.NotRegexp(t, `[02-9]`, fmt.Sprint(runs))
}

func TestEachCoversTheRangeOnce(t *testing.T) {
	for _, n := range []int{0, 1, 20, 21, 22, 1000} {
		seen := make([]int, n)
		require.NoError(t, gpu.Run(x(3), x(7), func(th gpu.Thread) {
			for i := range th.Each(n) {
				seen[i]++
			}
		}))
		assert.NotRegexp(t, `[02-9]`, fmt.Sprint(seen))
	}
}

func TestShapesThatAGPURefuses(t *testing.T) {
	nothing := func(gpu.Thread) {}
	require.NoError(t, gpu.Run(x(0), x(1), func(gpu.Thread) { panic("it ran") }))
	require.ErrorContains(t, gpu.Run(x(1), x(1), nil), "the kernel is nil")
	require.ErrorContains(t, gpu.Run(x(-1), x(1), nothing), "a grid of {-1 1 1}")
	require.ErrorContains(t, gpu.Run(gpu.Dim3{X: 1, Y: 65536}, x(1), nothing), "a grid")
	require.ErrorContains(t, gpu.Run(x(1), gpu.Dim3{X: 64, Y: 32}, nothing), "a block")
	require.ErrorContains(t, gpu.Run(x(1), gpu.Dim3{X: 1, Z: -1}, nothing), "a block")
	require.ErrorContains(t, gpu.RunShared(x(1), x(1), 1<<20, nothing), "dynamic shared memory")
}

func fill(th gpu.Thread, out, short []int) {
	out[th.Index()] = 1 + element(short, th.Index())
	th.Sync()
	out[th.Index()] += gpu.Shuffle(th, 1, 0)
}

func element(s []int, i int) int {
	if i == 69 {
		return s[i]
	}
	return 0
}

func TestAPanicEndsOneThread(t *testing.T) {
	out := make([]int, 192)
	var p *gpu.Panic
	require.ErrorAs(t, gpu.Run(x(3), x(64), func(th gpu.Thread) { fill(th, out, make([]int, 3)) }), &p)
	assert.Regexp(t, `run_test.go:\d+: kernel fill panicked in thread \(5, 0, 0\) of block \(1, 0, 0\): index out of range \[69\] with length 3$`, p.Error())
	for i, v := range out {
		assert.Equal(t, i != 69, v == 2, i)
	}
}

func TestGoexitIsAPanic(t *testing.T) {
	var ran atomic.Int32
	require.ErrorContains(t, gpu.Run(x(2), x(40), func(th gpu.Thread) {
		if th.Rank()%2 == 0 {
			runtime.Goexit()
		}
		ran.Add(1)
	}), "Goexit")
	assert.EqualValues(t, 40, ran.Load())
}

func TestMeetingsThatNotAllReach(t *testing.T) {
	for want, kernel := range map[string]func(gpu.Thread){
		`run_test.go:\d+: not all threads of block \(0, 0, 0\) reach this barrier, since some have returned`: func(th gpu.Thread) {
			if th.Rank() != 40 {
				th.Sync()
			}
		},
		`run_test.go:\d+: not all threads .* reach this barrier`: func(th gpu.Thread) {
			if th.Rank() < 32 {
				gpu.BlockReduce(th, span{}, join)
			}
		},
		`run_test.go:\d+: not all threads .* reach this operation of a warp`: func(th gpu.Thread) {
			if th.Rank() < 5 {
				gpu.WarpReduce(th, span{}, join)
			}
		},
		`run_test.go:\d+: kernel .* panicked .*: slices.Max: empty list`: func(th gpu.Thread) { th.Pause(slices.Max([]int{})) },
		`since some wait at .*run_test.go:\d+`: func(th gpu.Thread) {
			if th.Rank() < 32 {
				th.Sync()
				return
			}
			th.Sync()
		},
		`wait in Ballot and others in Sync`: func(th gpu.Thread) {
			if th.Lane() < 5 {
				th.Ballot(true)
			}
			th.Sync()
		},
		`wait in (Shuffle|Ballot) and others in (Shuffle|Ballot)`: func(th gpu.Thread) {
			if th.Lane() < 5 {
				th.Ballot(true)
			} else {
				gpu.Shuffle(th, 1, 0)
			}
		},
	} {
		err := gpu.Run(x(1), x(64), kernel)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
	}
}

func TestThreadsCanSpinForLaterOnes(t *testing.T) {
	blocks := runtime.GOMAXPROCS(0) + 2
	var flag int32
	require.NoError(t, gpu.Run(x(blocks), x(8), func(th gpu.Thread) {
		if th.Index() == blocks*8-1 {
			gpu.AtomicStore(&flag, 1)
		}
		for gpu.AtomicLoad(&flag) == 0 {
			continue
		}
	}))
}

func TestAPanicEndsSpinning(t *testing.T) {
	for name, wait := range map[string]func(*int32) bool{
		"load": func(p *int32) bool { return gpu.AtomicLoad(p) == 0 },
		"swap": func(p *int32) bool { return !gpu.AtomicCompareAndSwap(p, 1, 2) },
	} {
		var flag int32
		var spinning atomic.Int32
		require.ErrorContains(t, gpu.Run(x(20), x(16), func(th gpu.Thread) {
			if th.Index() == 3 {
				panic("no flag")
			}
			spinning.Add(1)
			defer spinning.Add(-1)
			for wait(&flag) {
				continue
			}
		}), "no flag", name)
		assert.Zero(t, spinning.Load(), name)
	}
}

func TestAPanicEndsALoopOfMeetings(t *testing.T) {
	gpu.LosePatienceSoon(t)
	for name, wait := range map[string]func(gpu.Thread){
		"barrier": func(th gpu.Thread) { th.Sync() },
		"vote":    func(th gpu.Thread) { th.Any(false) },
		"pause":   func(th gpu.Thread) { th.Pause(1) },
	} {
		var waiting atomic.Int32
		require.ErrorContains(t, gpu.Run(x(3), x(40), func(th gpu.Thread) {
			if th.Rank() == 0 {
				panic("never done")
			}
			waiting.Add(1)
			defer waiting.Add(-1)
			for {
				wait(th)
			}
		}), "never done", name)
		assert.Zero(t, waiting.Load(), name)
	}
}

func TestAnEmptySliceIsReinterpretedAsNilOnlyIfItIsNil(t *testing.T) {
	assert.Nil(t, gpu.Reinterpret[int8]([]int32(nil)))
	assert.NotNil(t, gpu.Reinterpret[int8]([]int32{}))
}

func counter(th gpu.Thread) *int { return gpu.Shared[int](th) }

func generic[T any](th gpu.Thread) *T { return gpu.Shared[T](th) }

func TestSharedIsOneVariableForEachCallAndType(t *testing.T) {
	type named int
	require.NoError(t, gpu.Run(x(3), x(2), func(th gpu.Thread) {
		a, b := gpu.Shared[int](th), gpu.Shared[int](th)
		c, d := counter(th), counter(th)
		e := counter(th)
		assert.NotSame(t, a, b)
		assert.NotSame(t, a, c)
		assert.Same(t, c, d)
		assert.Same(t, c, e)
		f, g, h := generic[int](th), generic[int](th), (*int)(generic[named](th))
		assert.Same(t, f, g)
		assert.NotSame(t, f, h)
	}))
}

func TestSharedMemoryStartsAsGarbageInEveryBlock(t *testing.T) {
	require.NoError(t, gpu.RunShared(x(20), x(1), 22, func(th gpu.Thread) {
		static, dynamic := gpu.Shared[[3]int32](th), gpu.DynamicShared[int32](th)
		assert.Len(t, dynamic, 5)
		assert.NotContains(t, static[:], int32(0))
		assert.NotContains(t, dynamic, int32(0))
		clear(static[:])
		clear(dynamic)
	}))
}

func TestSharedMemoryThatAGPURefuses(t *testing.T) {
	require.ErrorContains(t, gpu.Run(x(1), x(2), func(th gpu.Thread) { gpu.Shared[[48<<10 + 1]byte](th) }), "more than 49152 bytes")
	require.ErrorContains(t, gpu.Run(x(1), x(2), func(th gpu.Thread) { gpu.Shared[[2]struct{ P *int }](th) }), "cannot hold a *int")
}

func BenchmarkMillionThreads(b *testing.B) {
	for _, barriers := range []int{0, 8} {
		b.Run(fmt.Sprint(barriers, " barriers"), func(b *testing.B) {
			b.ReportAllocs()
			out := make([]int32, 1<<20)
			for b.Loop() {
				require.NoError(b, gpu.Run(x(len(out)/256), x(256), func(th gpu.Thread) {
					for range barriers {
						th.Sync()
					}
					out[th.Index()]++
				}))
			}
		})
	}
}
