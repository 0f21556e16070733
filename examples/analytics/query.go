package main

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
)

type total struct {
	shop  int32
	cents int64
}

func bestShops(ctx context.Context, device *core.Device, rows []sale, above, top int) (best []total, err error) {
	j := &job{}
	defer j.finish(&err)
	s, kernels := own(j, try(device.NewStream(nil))), own(j, try(Load(device)))
	j.stream, j.pool = s, own(j, try(device.NewPool(nil)))

	sales, mask, kept := alloc[sale](j, len(rows)), alloc[bool](j, len(rows)), alloc[sale](j, len(rows))
	check(sales.Upload(s, rows))
	check(kernels.Dearer(s, core.Linear(max(len(rows), 1), 256), mask, sales, above))
	n := try(algo.Select(ctx, s, kept, sales, mask))

	shops, cents := alloc[int32](j, n), alloc[int64](j, n)
	check(kernels.Earnings(s, core.Linear(max(n, 1), 256), shops, cents, try(kept.Slice(0, n))))
	check(algo.SortPairs(s, shops, cents, nil))
	groups, sums := alloc[int32](j, n), alloc[int64](j, n)
	n = try(algo.SumByKey(ctx, s, groups, sums, shops, cents))

	top = min(top, n)
	bestCents, positions, bestGroups := alloc[int64](j, top), alloc[int](j, top), alloc[int32](j, top)
	check(algo.TopK(s, bestCents, positions, try(sums.Slice(0, n)), nil))
	check(algo.Gather(s, bestGroups, groups, positions))

	winners, earned := make([]int32, top), make([]int64, top)
	check(errors.Join(bestGroups.DownloadContext(ctx, s, winners), bestCents.DownloadContext(ctx, s, earned)))
	for i := range top {
		best = append(best, total{winners[i], earned[i]})
	}
	return best, nil
}

// A job closes what a query has made, and turns the first failure into its error, which keeps the steps above readable.
type job struct {
	stream *core.Stream
	pool   *core.Pool
	owned  []io.Closer
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func try[T any](value T, err error) T {
	check(err)
	return value
}

func own[T io.Closer](j *job, value T) T {
	j.owned = append(j.owned, value)
	return value
}

func alloc[T any](j *job, n int) core.Buffer[T] {
	return own(j, try(core.Alloc[T](j.pool, j.stream, n)))
}

func (j *job) finish(err *error) {
	switch value := recover().(type) {
	case nil:
	case failure:
		*err = value.error
	default:
		panic(value)
	}
	for _, c := range slices.Backward(j.owned) {
		*err = errors.Join(*err, c.Close())
	}
}
