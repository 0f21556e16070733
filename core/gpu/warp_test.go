package gpu_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/gpu"
)

func TestVotesAndMatches(t *testing.T) {
	require.NoError(t, gpu.Run(x(2), x(40), func(th gpu.Thread) {
		lanes := []uint32{0x7fffffff, 0xff}[th.Warp()]
		if th.Lane() == 31 {
			return
		}
		assert.Equal(t, 0xaaaaaaaa&lanes, th.Ballot(th.Lane()%2 == 1))
		assert.Equal(t, 0x11111111<<(th.Lane()%4)&lanes, gpu.Match(th, int64(th.Lane()%4)<<40))
		assert.Equal(t, 0x01010101<<(th.Lane()%8)&lanes, gpu.MatchBits(th, uint32(th.Lane()), 3))
		assert.Equal(t, th.Warp() == 0, th.Any(th.Lane() == 20))
		assert.Equal(t, th.Warp() == 1, th.All(th.Lane() < 8))
	}))
}

func TestShuffles(t *testing.T) {
	require.NoError(t, gpu.Run(x(1), x(64), func(th gpu.Thread) {
		me, lane := th.Rank(), th.Lane()
		assert.Equal(t, [9]int{0: me - lane + 3, 8: -3}, gpu.Shuffle(th, [9]int{0: me, 8: -lane}, 35))
		assert.Equal(t, int8(me^5), gpu.ShuffleXor(th, int8(me), 5))
		assert.Equal(t, me-2*min(lane/2, 1), gpu.ShuffleUp(th, me, 2))
		assert.Equal(t, me+2*min((31-lane)/2, 1), gpu.ShuffleDown(th, me, 2))
	}))
}

// A span can be joined only to the one that follows it, so any wrong order or gap shows.
type span struct{ from, to int }

func join(a, b span) span {
	if a.to != b.from {
		return span{-7, -9}
	}
	return span{a.from, b.to}
}

func TestScansAndReductionsKeepTheOrder(t *testing.T) {
	for _, block := range []gpu.Dim3{{X: 1, Y: 1}, {X: 31, Y: 1}, {X: 11, Y: 7}, {X: 256, Y: 1}} {
		require.NoError(t, gpu.Run(x(2), block, func(th gpu.Thread) {
			me, size, first := th.Rank(), block.X*block.Y, th.Warp()*32
			mine := span{me, me + 1}
			assert.Equal(t, span{first, me + 1}, gpu.WarpScan(th, mine, join))
			assert.Equal(t, span{first, min(first+32, size)}, gpu.WarpReduce(th, mine, join))
			assert.Equal(t, span{0, size}, gpu.BlockReduce(th, mine, join))
			before, total := gpu.BlockScan(th, span{me + 5, me + 6}, span{2, 5}, join)
			assert.Equal(t, []span{{2, me + 5}, {2, size + 5}}, []span{before, total})
		}))
	}
}

func TestAtomics(t *testing.T) {
	var got struct {
		sum, low   int32
		high, bits uint64
		and, xor   uint32
		real       float32
		winners    int
		swapped    float64
	}
	got.and = math.MaxUint32
	var elected int64
	var last float64
	require.NoError(t, gpu.Run(x(4), x(16), func(th gpu.Thread) {
		i := th.Index()
		gpu.AtomicAdd(&got.sum, int32(i))
		gpu.AtomicAdd(&got.real, 0.5)
		gpu.AtomicMin(&got.low, int32(20-i))
		gpu.AtomicMax(&got.high, 1<<i)
		gpu.AtomicOr(&got.bits, 1<<i)
		gpu.AtomicAnd(&got.and, ^uint32(i))
		gpu.AtomicXor(&got.xor, uint32(i+1))
		gpu.AtomicAdd(&got.swapped, gpu.AtomicSwap(&last, 1))
		if gpu.AtomicCompareAndSwap(&elected, 0, 7) {
			got.winners++
		}
	}))
	want := got
	want.sum, want.real, want.low, want.high, want.bits = 2016, 32, -43, 1<<63, math.MaxUint64
	want.and, want.xor, want.swapped, want.winners = ^uint32(63), 64, 63, 1
	assert.Equal(t, want, got)
	assert.EqualValues(t, 7, gpu.AtomicAdd(&elected, 1))
	assert.EqualValues(t, 8, gpu.AtomicLoad(&elected))
}

func TestLoadAndStoreCheckTheLength(t *testing.T) {
	var items [4]int32
	memory := []int32{1, 2, 3, 4, 5, 6}
	gpu.Load(items[:], memory[2:])
	gpu.Store(memory, items[:])
	assert.Equal(t, []int32{3, 4, 5, 6, 5, 6}, memory)
	assert.Panics(t, func() { gpu.Load(items[:], memory[:3]) })
	assert.Panics(t, func() { gpu.Store(memory[:3], items[:]) })
}

func TestReinterpret(t *testing.T) {
	words := []uint32{0x04030201, 0x08070605}
	bytes := gpu.Reinterpret[byte](words)
	assert.Equal(t, []uint16{0x0403, 0x0605}, gpu.Reinterpret[uint16](bytes[2:7]))
	assert.Empty(t, gpu.Reinterpret[uint32](bytes[4:7]))
	assert.Panics(t, func() { gpu.Reinterpret[uint32](bytes[1:]) })
	assert.Panics(t, func() { gpu.Reinterpret[*int](words) })
}

func TestFMARoundsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	exact := func(v float32) *big.Float { return new(big.Float).SetPrec(400).SetFloat64(float64(v)) }
	for range 2000 {
		// The product is halfway between two float32 for odd factors, and the addend far too small for a float64 sum.
		a, b, c := float32(4096+random.IntN(1500)), float32(4096+random.IntN(1500)), float32(random.NormFloat64()*1e-15)
		sum := exact(a)
		want, _ := sum.Mul(sum, exact(b)).Add(sum, exact(c)).Float32()
		require.Equal(t, math.Float32bits(want), math.Float32bits(gpu.FMA(a, b, c)))
	}
}
