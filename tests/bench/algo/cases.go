package main

import (
	"context"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
)

var kinds = []string{"uniform", "all equal", "16 keys", "sorted"}

// data is the input of the cases, and room for their results.
type data struct {
	*rig
	n                                      int
	narrow, grouped, million, out32, top32 core.Buffer[uint32]
	wide, out64, more64                    core.Buffer[uint64]
	values, sums, kept, best               core.Buffer[float32]
	running                                core.Buffer[float64]
	mask, passes                           core.Buffer[bool]
	counts                                 core.Buffer[int]
}

func alloc[T any](r *rig, n int) core.Buffer[T] { return must(core.Alloc[T](r.pool, r.s, n)) }

func first[T any](b core.Buffer[T], n int) core.Buffer[T] { return must(b.Slice(0, n)) }

func newData(r *rig, n int) *data {
	return &data{
		r, n,
		alloc[uint32](r, n), alloc[uint32](r, n), alloc[uint32](r, n), alloc[uint32](r, n), alloc[uint32](r, n),
		alloc[uint64](r, n), alloc[uint64](r, n), alloc[uint64](r, n),
		alloc[float32](r, n), alloc[float32](r, n), alloc[float32](r, n), alloc[float32](r, 100),
		alloc[float64](r, n), alloc[bool](r, n), alloc[bool](r, n), alloc[int](r, 256),
	}
}

func (d *data) fill(kind int) {
	check(d.kernels.Generate(d.s, core.Linear(d.n, 256), kind, d.narrow, d.million, d.wide, d.values, d.mask))
	check(d.grouped.CopyFrom(d.s, d.narrow, nil))
	check(algo.Sort(d.s, d.grouped, nil))
}

// reset comes before each timed call. It gives the sorts fresh keys, and keeps the GPU busy while the call is submitted.
func (d *data) reset() {
	check(d.out32.CopyFrom(d.s, d.narrow, nil))
	check(d.out64.CopyFrom(d.s, d.wide, nil))
}

type benchmark struct {
	name string
	call func(*data) error
}

var benchmarks = []benchmark{
	{"sum, uint32", func(d *data) error { return algo.SumTo(d.s, d.out32, d.narrow, nil) }},
	{"sum, float32", func(d *data) error { return algo.SumTo(d.s, d.sums, d.values, nil) }},
	{"min, uint32", func(d *data) error { return algo.MinTo(d.s, d.out32, d.narrow, nil) }},
	{"prefix sum, uint32", func(d *data) error { return algo.PrefixSum(d.s, d.out32, d.narrow, nil) }},
	{"prefix sum, float32", func(d *data) error { return algo.PrefixSum(d.s, d.sums, d.values, nil) }},
	{"prefix sum, uint64", func(d *data) error { return algo.PrefixSum(d.s, d.more64, d.wide, nil) }},
	{"select", func(d *data) error { return algo.SelectTo(d.s, d.out32, d.counts, d.narrow, d.mask, nil) }},
	{"sum by key", func(d *data) error { return algo.SumByKeyTo(d.s, d.out32, d.sums, d.counts, d.grouped, d.values, nil) }},
	{"histogram", func(d *data) error { return algo.Histogram(d.s, d.counts, d.narrow, 0, 1<<24) }},
	{"sort, uint32", func(d *data) error { return algo.Sort(d.s, d.out32, nil) }},
	{"sort, uint64", func(d *data) error { return algo.Sort(d.s, d.out64, nil) }},
	{"sort pairs, uint32", func(d *data) error { return algo.SortPairs(d.s, d.out32, d.sums, nil) }},
	{"sort pairs, uint64", func(d *data) error { return algo.SortPairs(d.s, d.out64, d.more64, nil) }},
	{"top 100", func(d *data) error { return algo.TopK(d.s, first(d.top32, 100), d.counts, d.narrow, nil) }},
	{"six steps", sixSteps},
}

// sixSteps filters rows, totals them, takes running totals, sorts them by key, sums each key, and finds the 100 largest sums.
func sixSteps(d *data) error {
	ctx, s := context.Background(), d.s
	check(d.kernels.Above(s, core.Linear(d.n/8, 256), d.passes, d.values, 0.5))
	check(algo.SelectTo(s, d.out32, d.counts, d.million, d.passes, nil))
	n := must(algo.Select(ctx, s, d.kept, d.values, d.passes))
	keys, values := first(d.out32, n), first(d.kept, n)
	must(algo.Sum(ctx, s, values))
	must(algo.Min(ctx, s, values))
	must(algo.Max(ctx, s, values))
	check(algo.PrefixSum(s, d.running, values, nil))
	check(algo.SortPairs(s, keys, values, nil))
	n = must(algo.SumByKey(ctx, s, d.top32, d.sums, keys, values))
	return algo.TopK(s, first(d.best, min(n, 100)), d.counts, first(d.sums, n), nil)
}
