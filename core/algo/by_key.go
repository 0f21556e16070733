package algo

import (
	"context"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// SumByKey writes the first key of each run of equal keys to groups, and the sum of the run's values to sums. It returns the number
// of runs. To have one for each key, call [SortPairs] first. S is as for [SumAs], and the destinations are as for [Select].
func SumByKey[K, S, V Number](ctx context.Context, s *core.Stream, groups core.Buffer[K], sums core.Buffer[S], keys core.Buffer[K], values core.Buffer[V]) (int, error) {
	return grouping{adding, columnOf("groups", groups), columnOf("sums", sums), columnOf("keys", keys), columnOf("values", values)}.wait(ctx, "SumByKey", s)
}

// MinByKey is [SumByKey] for the [Min] of each run.
func MinByKey[K, V Number](ctx context.Context, s *core.Stream, groups core.Buffer[K], least core.Buffer[V], keys core.Buffer[K], values core.Buffer[V]) (int, error) {
	return grouping{lowest, columnOf("groups", groups), columnOf("least", least), columnOf("keys", keys), columnOf("values", values)}.wait(ctx, "MinByKey", s)
}

// MaxByKey is [SumByKey] for the [Max] of each run.
func MaxByKey[K, V Number](ctx context.Context, s *core.Stream, groups core.Buffer[K], greatest core.Buffer[V], keys core.Buffer[K], values core.Buffer[V]) (int, error) {
	return grouping{highest, columnOf("groups", groups), columnOf("greatest", greatest), columnOf("keys", keys), columnOf("values", values)}.wait(ctx, "MaxByKey", s)
}

// CountByKey is [SumByKey] for the length of each run.
func CountByKey[K Number](ctx context.Context, s *core.Stream, groups core.Buffer[K], lengths core.Buffer[int], keys core.Buffer[K]) (int, error) {
	return grouping{op: counting, groups: columnOf("groups", groups), results: columnOf("lengths", lengths), keys: columnOf("keys", keys)}.wait(ctx, "CountByKey", s)
}

// SumByKeyTo writes what [SumByKey] returns to the first element of count.
func SumByKeyTo[K, S, V Number](s *core.Stream, groups core.Buffer[K], sums core.Buffer[S], count core.Buffer[int], keys core.Buffer[K], values core.Buffer[V], options *Options) error {
	return grouping{adding, columnOf("groups", groups), columnOf("sums", sums), columnOf("keys", keys), columnOf("values", values)}.submit("SumByKeyTo", s, count, options)
}

// MinByKeyTo writes what [MinByKey] returns to the first element of count.
func MinByKeyTo[K, V Number](s *core.Stream, groups core.Buffer[K], least core.Buffer[V], count core.Buffer[int], keys core.Buffer[K], values core.Buffer[V], options *Options) error {
	return grouping{lowest, columnOf("groups", groups), columnOf("least", least), columnOf("keys", keys), columnOf("values", values)}.submit("MinByKeyTo", s, count, options)
}

// MaxByKeyTo writes what [MaxByKey] returns to the first element of count.
func MaxByKeyTo[K, V Number](s *core.Stream, groups core.Buffer[K], greatest core.Buffer[V], count core.Buffer[int], keys core.Buffer[K], values core.Buffer[V], options *Options) error {
	return grouping{highest, columnOf("groups", groups), columnOf("greatest", greatest), columnOf("keys", keys), columnOf("values", values)}.submit("MaxByKeyTo", s, count, options)
}

// CountByKeyTo writes what [CountByKey] returns to the first element of count.
func CountByKeyTo[K Number](s *core.Stream, groups core.Buffer[K], lengths, count core.Buffer[int], keys core.Buffer[K], options *Options) error {
	return grouping{op: counting, groups: columnOf("groups", groups), results: columnOf("lengths", lengths), keys: columnOf("keys", keys)}.submit("CountByKeyTo", s, count, options)
}

type operation int

const (
	adding operation = iota
	counting
	lowest
	highest
)

type grouping struct {
	op                            operation
	groups, results, keys, values column
}

func (g grouping) wait(ctx context.Context, name string, s *core.Stream) (int, error) {
	c := begin(name, s, nil)
	count := c.ownCount()
	c.group(g, count)
	return c.endWithCount(ctx, count, g.groups, g.results)
}

func (g grouping) submit(name string, s *core.Stream, count core.Buffer[int], options *Options) error {
	c := begin(name, s, orZero(options).Scratch)
	c.group(g, c.usersCount(count))
	return c.end()
}

func (c *call) group(g grouping, count counter) {
	// With one length, both are written or neither.
	room := min(g.groups.len(), g.results.len(), g.keys.len())
	groups, results := c.first(g.groups, room), c.first(g.results, room)
	c.apart(results, groups, g.keys, count.column)
	if g.op == counting {
		g.values.bytes = noBytes
	} else {
		c.sameLength(g.keys, g.values)
		c.canSum(results, g.values)
		c.apart(g.values, groups, results, count.column)
	}
	r := kernels.Reduction{From: g.values.number(), To: results.number()}
	reduce, join := (*loaded).AddRuns, (*loaded).JoinAdded
	if g.op >= lowest {
		r.Order, r.From.Class = r.From.Order(g.op == highest), kernels.Unsigned
		reduce, join = (*loaded).PickRuns, (*loaded).JoinPicked
	} else if r.From.IsFloat() {
		reduce, join = (*loaded).AddFloatRuns, (*loaded).JoinAddedFloats
	}

	m := c.unique(groups, count, g.keys)
	if c.ok() && m.N > 0 {
		c.note(reduce(c.kernels, c.stream, grid(m.Blocks), results.bytes, g.values.bytes, m.scratch, m.Plan, r))
	}
	if c.ok() && m.Blocks > 1 {
		c.note(join(c.kernels, c.stream, oneBlock(m.Blocks), results.bytes, m.scratch, m.Plan, r))
	}
}

// oneBlock has whole warps, and as many threads as asked where a block can.
func oneBlock(threads int) core.LaunchConfig {
	return core.LaunchConfig{Grid: core.Dim3{X: 1}, Block: core.Dim3{X: min(divideUp(threads, 32)*32, 1024)}}
}
