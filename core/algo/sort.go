package algo

import (
	"math"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// SortOptions are the options of the sorts.
type SortOptions struct {
	Descending bool                // equal keys still keep their order
	Scratch    core.MemoryResource // as in [Options]; a sort needs a little more than the size of its keys and values
}

// Sort sorts keys in place. Like all sorts here it is stable.
func Sort[K Number](s *core.Stream, keys core.Buffer[K], options *SortOptions) error {
	o := orZero(options)
	c := begin("Sort", s, o.Scratch)
	k := columnOf("keys", keys)
	c.open(k)
	c.newSorter(k, column{bytes: noBytes}, o.Descending).run(&c)
	return c.end()
}

// SortPairs sorts keys in place, and moves each value with its key.
func SortPairs[K Number, V any](s *core.Stream, keys core.Buffer[K], values core.Buffer[V], options *SortOptions) error {
	o := orZero(options)
	c := begin("SortPairs", s, o.Scratch)
	c.sortPairs(columnOf("keys", keys), columnOf("values", values), o.Descending)
	return c.end()
}

// SortIndexes writes the positions of the keys in sorted order, and leaves the keys as they are. [Gather] then sorts any column by them.
func SortIndexes[K Number](s *core.Stream, dst core.Buffer[int], keys core.Buffer[K], options *SortOptions) error {
	o := orZero(options)
	c := begin("SortIndexes", s, o.Scratch)
	k, positions := columnOf("keys", keys), c.first(columnOf("dst", dst), keys.Len())
	if c.apart(positions, k); keys.Len() > 0 {
		c.newSorter(c.like(k, k.len()), positions, o.Descending).rank(&c, k.bytes)
	}
	return c.end()
}

func (c *call) sortPairs(keys, values column, descending bool) {
	c.sameLength(keys, values)
	c.apart(keys, values)
	n := keys.len()
	if n <= kernels.MaxSmallSort || values.size >= 4 && wordSize(values, values) == values.size {
		c.newSorter(keys, values, descending).run(c)
		return
	}
	// Other values move once, after their positions have.
	positions := column{size: 4}
	if n > math.MaxInt32 {
		positions.size = 8
	}
	positions, sorted := c.like(positions, n), c.like(values, n)
	sorter := c.newSorter(keys, positions, descending)
	c.iota(positions)
	sorter.run(c)
	c.move(sorted, values, positions, false)
	c.copy(values.bytes, sorted.bytes)
}

// A sorter has all the memory that it needs, so that a lack of it leaves the keys as they were.
type sorter struct {
	keys, values           column
	otherKeys, otherValues bytes
	state                  core.Buffer[uint64]
	order                  kernels.Order
	tiles                  int
}

// newSorter takes no values, values that are one word, or for a small sort any.
func (c *call) newSorter(keys, values column, descending bool) sorter {
	s := sorter{keys: keys, values: values, otherValues: noBytes, order: keys.number().Order(descending)}
	if n := keys.len(); n > kernels.MaxSmallSort {
		s.tiles = divideUp(n, kernels.SortTile(keys.size, values.size))
		s.state, s.otherKeys = alloc[uint64](c, kernels.SortState(s.tiles)), c.like(keys, n).bytes
		if values.size > 0 {
			s.otherValues = c.like(values, n).bytes
		}
	}
	return s
}

// rank sorts a copy of src, with the positions as its values.
func (s sorter) rank(c *call, src bytes) {
	c.copy(s.keys.bytes, src)
	c.iota(s.values)
	s.run(c)
}

type (
	countKernel = func(*loaded, *core.Stream, core.LaunchConfig, core.Buffer[uint64], bytes, kernels.Order) error
	passKernel  = func(*loaded, *core.Stream, core.LaunchConfig, bytes, bytes, bytes, bytes, core.Buffer[uint64], kernels.Order, int) error
)

var (
	digitCounts = [4]countKernel{(*loaded).CountDigits8, (*loaded).CountDigits16, (*loaded).CountDigits32, (*loaded).CountDigits64}
	passes      = [2][4]passKernel{
		{(*loaded).Pass8With32, (*loaded).Pass16With32, (*loaded).Pass32With32, (*loaded).Pass64With32},
		{(*loaded).Pass8With64, (*loaded).Pass16With64, (*loaded).Pass32With64, (*loaded).Pass64With64},
	}
)

const countBlocksEach = 6

func (s sorter) run(c *call) {
	n, keys, values := s.keys.len(), s.keys.bytes, s.values.bytes
	if !c.ok() || n < 2 {
		return
	}
	if n <= kernels.MaxSmallSort {
		config, size := oneBlock(n), wordSize(s.values, s.values)
		config.SharedMemory = n * kernels.EntrySize
		rows := kernels.Rows{Words: s.values.size / size, WordSize: int32(size)}
		c.note(c.kernels.SmallSort(c.stream, config, keys, values, n, int32(s.keys.size), s.order, rows))
		return
	}
	whole := grid(c.blocksFor(n, kernels.Threads*kernels.Octet, countBlocksEach))
	if zeroed(c, s.state); c.ok() {
		c.note(digitCounts[width(s.keys.size)](c.kernels, c.stream, whole, s.state, keys, s.order))
	}
	kernel := passes[s.values.size/8][width(s.keys.size)]
	for pass := 0; pass < s.keys.size && c.ok(); pass++ {
		c.note(kernel(c.kernels, c.stream, grid(s.tiles), keys, s.otherKeys, values, s.otherValues, s.state, s.order, pass))
	}
	if c.ok() {
		c.note(c.kernels.SortFinish(c.stream, whole, keys, s.otherKeys, values, s.otherValues, s.state))
	}
}

// SearchOptions are the options of [Search].
type SearchOptions struct {
	Descending bool // is how the keys are sorted
	After      bool // gives the position after the equal keys
}

// Search writes, for each wanted key, the position of the first equal one in sorted, or where it would go, like [slices.BinarySearch].
func Search[K Number](s *core.Stream, dst core.Buffer[int], sorted, wanted core.Buffer[K], options *SearchOptions) error {
	o, c := orZero(options), begin("Search", s, nil)
	out, keys := c.first(columnOf("dst", dst), wanted.Len()), columnOf("sorted", sorted)
	c.apart(out, keys, columnOf("wanted", wanted))
	if positions := view[int](&c, out.bytes); c.ok() && wanted.Len() > 0 {
		order := keys.number().Order(o.Descending)
		c.note(c.kernels.Search(s, c.eachOf(wanted.Len()), positions, keys.bytes, wanted.Bytes(), sorted.Len(), int32(keys.size), order, o.After))
	}
	return c.end()
}
