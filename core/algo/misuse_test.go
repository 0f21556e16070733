package algo_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"
)

func errorOf[T any](_ T, err error) error { return err }

func part[T any](r rig, b core.Buffer[T], from, to int) core.Buffer[T] {
	return must(b.Slice(from, to))(r)
}

func TestMisuseIsAnErrorAndWritesNothing(t *testing.T) {
	r := newRig(t)
	ctx, s, numbers := t.Context(), r.s, []int32{4, 3, 2, 1}
	src, dst, short, empty := upload(r, numbers), room[int32](r, 4), room[int32](r, 2), room[int32](r, 0)
	mask, positions, floats := upload(r, []bool{true, true, true, false}), room[int](r, 4), room[float32](r, 4)
	closed := must(core.Alloc[int32](r.pool, s, 0))(t)
	r.ok(closed.Close())
	for _, c := range []struct {
		err, kind error
		text      string
	}{
		{algo.PrefixSum(s, short, src, nil), core.ErrRange, "algo.PrefixSum: out of range: dst has 2 elements, and needs 4"},
		{errorOf(algo.Select(ctx, s, short, src, mask)), core.ErrRange, "dst has 2 elements, and needs 3"},
		{errorOf(algo.Partition(ctx, s, short, src, mask)), core.ErrRange, "needs 4"},
		{errorOf(algo.Unique(ctx, s, short, src)), core.ErrRange, "needs 4"},
		{errorOf(algo.SumByKey(ctx, s, dst, short, src, src)), core.ErrRange, "sums has 2"},
		{errorOf(algo.CountByKey(ctx, s, short, positions, src)), core.ErrRange, "groups has 2"},
		{errorOf(algo.Min(ctx, s, empty)), core.ErrRange, "src is empty"},
		{algo.SumTo(s, empty, src, nil), core.ErrRange, "dst has 0"},
		{algo.Gather(s, short, src, src), core.ErrRange, "dst has 2"},
		{algo.Convert(s, short, floats), core.ErrRange, "dst has 2"},
		{algo.SortIndexes(s, part(r, positions, 0, 3), src, nil), core.ErrRange, "dst has 3"},
		{algo.Search(s, part(r, positions, 0, 3), src, src, nil), core.ErrRange, "dst has 3"},
		{algo.TopK(s, dst, positions, short, nil), core.ErrRange, "values has 4 elements, and src only 2"},
		{algo.TopK(s, dst, part(r, positions, 0, 3), src, nil), core.ErrRange, "positions has 3"},

		{algo.TopKRows(s, short, positions, src, 3, nil), core.ErrMismatch, "3 rows"},
		{algo.SortPairs(s, src, short, nil), core.ErrMismatch, "keys has 4 elements, and values has 2"},
		{algo.Scatter(s, dst, src, short), core.ErrMismatch, "indexes has 2"},
		{errorOf(algo.Select(ctx, s, dst, short, mask)), core.ErrMismatch, "mask has 4"},
		{errorOf(algo.SumAs[int16](ctx, s, src)), core.ErrMismatch, "sums of int32 cannot be int16"},
		{errorOf(algo.SumAs[uint64](ctx, s, src)), core.ErrMismatch, "sums of int32 cannot be uint64"},
		{errorOf(algo.SumAs[int32](ctx, s, room[uint32](r, 1))), core.ErrMismatch, "sums of uint32 cannot be int32"},
		{algo.PrefixSum(s, floats, src, nil), core.ErrMismatch, "sums of int32 cannot be float32"},
		{errorOf(algo.SumAs[half.BFloat16](ctx, s, room[half.Float16](r, 1))), core.ErrMismatch, "cannot be half.BFloat16"},

		{algo.PrefixSum(s, part(r, src, 1, 4), part(r, src, 0, 3), nil), core.ErrArgument, "dst overlaps src"},
		{errorOf(algo.Select(ctx, s, src, src, mask)), core.ErrArgument, "dst overlaps src"},
		{algo.SortPairs(s, src, src, nil), core.ErrArgument, "keys overlaps values"},
		{algo.Gather(s, src, dst, src), core.ErrArgument, "dst overlaps indexes"},
		{errorOf(algo.SumByKey(ctx, s, dst, dst, src, src)), core.ErrArgument, "sums overlaps groups"},
		{algo.CountByKeyTo(s, dst, positions, positions, src, nil), core.ErrArgument, "lengths overlaps count"},
		{algo.Histogram(s, positions, src, 0, -1), core.ErrArgument, "width must be positive"},
		{algo.Histogram(s, positions, floats, float32(math.NaN()), 1), core.ErrArgument, "must be finite"},
		{algo.Sort(nil, src, nil), core.ErrArgument, "the stream"},
		{errorOf(algo.SumByKey(ctx, nil, dst, short, src, src)), core.ErrArgument, "the stream"},
		{algo.Iota(s, core.Buffer[int]{}), core.ErrArgument, "dst"},
		{algo.Sort(s, closed, nil), core.ErrClosed, "keys"},
	} {
		require.ErrorIs(t, c.err, c.kind, c.text)
		require.ErrorContains(t, c.err, c.text)
	}
	same(r, numbers, src, "src")
	same(r, nil, dst, "dst")
	same(r, nil, short, "short")
	same(r, nil, positions, "positions")
}

func TestWhatOnlyTheGPUCanSeeIsAPanicOfTheStream(t *testing.T) {
	r := newRig(t)
	src, short, count := upload(r, [][3]int16{{1}, {2}, {3}}), room[[3]int16](r, 2), room[int](r, 1)
	keys := upload(r, []int8{-1, 3, 2})
	for want, submit := range map[string]func() error{
		"index out of range [3] with length 3": func() error { return algo.Gather(r.s, short, src, part(r, keys, 1, 2)) },
		"index out of range [-1]":              func() error { return algo.Gather(r.s, short, src, part(r, keys, 0, 1)) },
		"index out of range [2] with length 2": func() error { return algo.Scatter(r.s, short, part(r, src, 0, 1), part(r, keys, 2, 3)) },
		"the destination is too short":         func() error { return algo.SelectTo(r.s, short, count, src, upload(r, []bool{true, true, true}), nil) },
		"too short for the results":            func() error { return algo.CountByKeyTo(r.s, room[int8](r, 3), room[int](r, 2), count, keys, nil) },
	} {
		r.ok(submit())
		var failure *gpu.Panic
		require.ErrorAs(t, r.s.Sync(t.Context()), &failure, want)
		assert.Contains(t, failure.Message, want)
		r.ok(r.s.ClearFailure())
		same(r, nil, short, want)
		assert.EqualValues(t, 4, must(algo.Sum(t.Context(), r.s, keys))(t))
	}
}

func TestALackOfScratchLeavesTheInputAlone(t *testing.T) {
	r := newRig(t)
	hostKeys, hostValues := anyBits[uint8](r, 3000), anyBits[[3]byte](r, 3000)
	keys, values := upload(r, hostKeys), upload(r, hostValues)
	for limit := uint64(0); ; limit += 5000 {
		counted := core.NewStatsResource(core.NewLimitResource(r.pool, limit))
		err := algo.SortPairs(r.s, keys, values, &algo.SortOptions{Scratch: counted})
		r.ok(r.device.Sync(t.Context()))
		assert.Zero(t, counted.Stats().Used)
		if err == nil {
			assert.NotZero(t, limit)
			break
		}
		require.ErrorIs(t, err, cuda.ErrOutOfMemory)
		require.ErrorContains(t, err, "bytes of scratch memory")
		same(r, hostKeys, keys, "the keys")
		same(r, hostValues, values, "the values")
	}
	same(r, slices.Sorted(slices.Values(hostKeys)), keys, "the keys")
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	r := newRig(t)
	src := upload(r, []int{1, 2})
	assert.Equal(t, 3, must(algo.Sum(t.Context(), r.s, src))(t))
	resume := coretest.Stall(t, r.s)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, errorOf(algo.Sum(ctx, r.s, src)), context.Canceled)
	other := r.in(t)
	assert.Equal(t, 3, must(algo.Sum(t.Context(), other.s, src))(t), "a stalled stream holds up no other")
	resume()
}
