package algo

import (
	"context"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// Select copies the elements of src whose mask is true to the start of dst, in order, and returns how many there are.
// dst needs room for only those. If it has too little, nothing is written.
func Select[T any](ctx context.Context, s *core.Stream, dst, src core.Buffer[T], mask core.Buffer[bool]) (int, error) {
	c := begin("Select", s, nil)
	out, count := columnOf("dst", dst), c.ownCount()
	c.selectBy(out, count, columnOf("src", src), columnOf("mask", mask), false)
	return c.endWithCount(ctx, count, out)
}

// SelectTo writes what [Select] returns to the first element of count.
//
// Here and in the other forms that write a count, only the GPU can tell that a destination is too short. That is a panic of a kernel,
// which the stream's next wait reports.
func SelectTo[T any](s *core.Stream, dst core.Buffer[T], count core.Buffer[int], src core.Buffer[T], mask core.Buffer[bool], options *Options) error {
	c := begin("SelectTo", s, orZero(options).Scratch)
	c.selectBy(columnOf("dst", dst), c.usersCount(count), columnOf("src", src), columnOf("mask", mask), false)
	return c.end()
}

// Partition is [Select] that puts the other elements after the selected ones, also in order. It returns how many were selected.
func Partition[T any](ctx context.Context, s *core.Stream, dst, src core.Buffer[T], mask core.Buffer[bool]) (int, error) {
	c := begin("Partition", s, nil)
	out, count := c.first(columnOf("dst", dst), src.Len()), c.ownCount()
	c.selectBy(out, count, columnOf("src", src), columnOf("mask", mask), true)
	return c.endWithCount(ctx, count, out)
}

// PartitionTo writes what [Partition] returns to the first element of count.
func PartitionTo[T any](s *core.Stream, dst core.Buffer[T], count core.Buffer[int], src core.Buffer[T], mask core.Buffer[bool], options *Options) error {
	c := begin("PartitionTo", s, orZero(options).Scratch)
	c.selectBy(c.first(columnOf("dst", dst), src.Len()), c.usersCount(count), columnOf("src", src), columnOf("mask", mask), true)
	return c.end()
}

// Unique is [Select] for the first of each run of equal elements, like [slices.Compact]. Sort them first to keep one of each value.
func Unique[T Number](ctx context.Context, s *core.Stream, dst, src core.Buffer[T]) (int, error) {
	c := begin("Unique", s, nil)
	out, count := columnOf("dst", dst), c.ownCount()
	c.unique(out, count, columnOf("src", src))
	return c.endWithCount(ctx, count, out)
}

// UniqueTo writes what [Unique] returns to the first element of count.
func UniqueTo[T Number](s *core.Stream, dst core.Buffer[T], count core.Buffer[int], src core.Buffer[T], options *Options) error {
	c := begin("UniqueTo", s, orZero(options).Scratch)
	c.unique(columnOf("dst", dst), c.usersCount(count), columnOf("src", src))
	return c.end()
}

// A counter is where the GPU writes the number of results.
type counter struct {
	column
	users bool // so the host will not see whether they fit
}

func (c *call) ownCount() counter { return counter{column: columnOf("the count", alloc[int](c, 1))} }

func (c *call) usersCount(count core.Buffer[int]) counter {
	return counter{c.first(columnOf("count", count), 1), true}
}

func (c *call) endWithCount(ctx context.Context, count counter, destinations ...column) (int, error) {
	n := int(c.read(ctx, count.bytes))
	for _, dst := range destinations {
		c.first(dst, n)
	}
	if err := c.end(); err != nil {
		return 0, err
	}
	return n, nil
}

type (
	compactKernel = func(*loaded, *core.Stream, core.LaunchConfig, bytes, core.Buffer[int], bytes, core.Buffer[int], kernels.Plan, kernels.Selection) error
	markKernel    = func(*loaded, *core.Stream, core.LaunchConfig, bytes, core.Buffer[int], bytes, core.Buffer[int], kernels.Plan, kernels.Order, bool) error
)

var (
	compacts = [4]compactKernel{(*loaded).Compact8, (*loaded).Compact16, (*loaded).Compact32, (*loaded).Compact64}
	runMarks = [4]markKernel{(*loaded).MarkRuns8, (*loaded).MarkRuns16, (*loaded).MarkRuns32, (*loaded).MarkRuns64}
)

// marks has a bit for each element.
type marks struct {
	kernels.Plan
	scratch core.Buffer[int]
}

const markBlocksEach = 5

func (c *call) newMarks(n int) marks {
	if !c.ok() {
		return marks{}
	}
	plan := kernels.NewPlan(n, c.multiprocessors*markBlocksEach)
	return marks{plan, alloc[int](c, plan.Scratch())}
}

func (c *call) selectBy(dst column, count counter, src, mask column, partition bool) {
	c.sameLength(src, mask)
	dst = c.first(dst, min(dst.len(), src.len()))
	c.apart(dst, src, mask, count.column)
	c.apart(count.column, src, mask)
	m := c.newMarks(src.len())
	if c.ok() {
		c.note(c.kernels.MarkMask(c.stream, grid(m.Blocks), m.scratch, mask.bytes, m.Plan))
	}
	c.compact(dst, count, src, m, partition)
}

func (c *call) compact(dst column, count counter, src column, m marks, partition bool) {
	size, total := wordSize(dst, src), view[int](c, count.bytes)
	if c.ok() {
		selection := kernels.Selection{Words: src.size / size, Partition: partition, MustFit: count.users}
		c.note(compacts[width(size)](c.kernels, c.stream, grid(m.Blocks), dst.bytes, total, src.bytes, m.scratch, m.Plan, selection))
	}
}

// unique returns the marks of the starts of the runs.
func (c *call) unique(dst column, count counter, src column) marks {
	dst = c.first(dst, min(dst.len(), src.len()))
	c.apart(dst, src, count.column)
	c.apart(count.column, src)
	m, total := c.newMarks(src.len()), view[int](c, count.bytes)
	if c.ok() {
		c.note(runMarks[width(src.size)](c.kernels, c.stream, grid(m.Blocks), dst.bytes, total, src.bytes, m.scratch, m.Plan, src.number().Order(false), count.users))
	}
	if m.Blocks > 1 {
		c.compact(dst, count, src, m, false)
	}
	return m
}
