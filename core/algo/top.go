package algo

import (
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// TopKOptions are the options of [TopK] and [TopKRows].
type TopKOptions struct {
	Smallest bool                // takes the smallest elements, in ascending order
	Scratch  core.MemoryResource // as in [Options]
}

// TopK fills values with the largest elements of src in descending order, and writes their positions. So k is the length of values,
// and at most that of src. Up to a k of 1024 it reads src once, and beyond that it sorts a copy.
func TopK[T Number](s *core.Stream, values core.Buffer[T], positions core.Buffer[int], src core.Buffer[T], options *TopKOptions) error {
	return topK("TopK", s, columnOf("values", values), columnOf("positions", positions), columnOf("src", src), 1, orZero(options))
}

// TopKRows is [TopK] for each row of a matrix. src and values each consist of so many rows, one after another, and a position counts from
// the start of its row.
func TopKRows[T Number](s *core.Stream, values core.Buffer[T], positions core.Buffer[int], src core.Buffer[T], rows int, options *TopKOptions) error {
	return topK("TopKRows", s, columnOf("values", values), columnOf("positions", positions), columnOf("src", src), rows, orZero(options))
}

func topK(name string, s *core.Stream, values, positions, src column, rows int, o TopKOptions) error {
	c := begin(name, s, o.Scratch)
	c.open(values, src)
	positions = c.first(positions, values.len())
	c.apart(values, positions, src)
	c.apart(positions, src)
	switch {
	case values.len() > src.len():
		c.fail(core.ErrRange, "values has %d elements, and src only %d", values.len(), src.len())
	case rows == 0 && src.len() == 0:
	case rows < 1 || src.len()%rows != 0 || values.len()%rows != 0:
		c.fail(core.ErrMismatch, "src and values, of %d and %d elements, cannot both have %d rows", src.len(), values.len(), rows)
	case !c.ok() || values.len() == 0:
	case values.len()/rows > kernels.MaxTop:
		c.topBySorting(values, positions, src, rows, !o.Smallest)
	default:
		c.top(values, view[int](&c, positions.bytes), src, rows, src.number().Order(!o.Smallest))
	}
	return c.end()
}

type topKernel = func(*loaded, *core.Stream, core.LaunchConfig, bytes, core.Buffer[int], bytes, core.Buffer[int], kernels.Top, kernels.Order) error

var tops = [4]topKernel{(*loaded).Top8, (*loaded).Top16, (*loaded).Top32, (*loaded).Top64}

const topBlocksEach = 4

// top narrows each row's candidates to the best of each chunk, until there is one chunk. Each round leaves a sixteenth at most.
func (c *call) top(values column, positions core.Buffer[int], src column, rows int, order kernels.Order) {
	p := kernels.Top{Columns: src.len() / rows, K: values.len() / rows, Candidates: src.len() / rows}
	for among := core.Null[int](); c.ok(); p.Candidates = p.Chunks * p.K {
		blocks := max(c.multiprocessors*topBlocksEach/rows, 1) // so that all run at once
		p.Chunk = divideUp(max(divideUp(p.Candidates, blocks), kernels.TopTile, 16*p.K), kernels.TopTile) * kernels.TopTile
		p.Chunks = (p.Candidates-p.K)/p.Chunk + 1
		p.Tiles = divideUp(max(min(p.Chunk, p.Candidates), p.Candidates-(p.Chunks-1)*p.Chunk), kernels.TopTile)
		p.Stride = goldenStride(p.Tiles)
		found, best := positions, values.bytes
		if p.Chunks > 1 {
			found, best = alloc[int](c, rows*p.Chunks*p.K), noBytes
		}
		config := grid(rows * p.Chunks)
		entries := min(max(4*p.K, kernels.Threads/2), kernels.MaxSmallSort)
		if config.SharedMemory = entries * kernels.EntrySize; c.ok() {
			c.note(tops[width(src.size)](c.kernels, c.stream, config, best, found, src.bytes, among, p, order))
		}
		if among = found; p.Chunks == 1 {
			return
		}
	}
}

// goldenStride returns a step near the golden section of n that has no factor in common with it.
func goldenStride(n int) int {
	for stride := n*618/1000 + 1; ; stride++ {
		a, b := n, stride
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return stride % n
		}
	}
}

func (c *call) topBySorting(values, positions, src column, rows int, descending bool) {
	columns, k := src.len()/rows, values.len()/rows
	s := c.newSorter(c.like(src, columns), c.like(positions, columns), descending)
	part := func(col column, row, n int) bytes { return slice(c, col.bytes, row*n*col.size, (row+1)*n*col.size) }
	for row := 0; row < rows && c.ok(); row++ {
		s.rank(c, part(src, row, columns))
		c.copy(part(values, row, k), part(s.keys, 0, k))
		c.copy(part(positions, row, k), part(s.values, 0, k))
	}
}
