package algo

import (
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// Gather sets dst[i] to src[indexes[i]]. An index that is out of range is a panic of a kernel, which the stream's next wait reports.
func Gather[T any, I Integer](s *core.Stream, dst, src core.Buffer[T], indexes core.Buffer[I]) error {
	c := begin("Gather", s, nil)
	c.move(c.first(columnOf("dst", dst), indexes.Len()), columnOf("src", src), columnOf("indexes", indexes), false)
	return c.end()
}

// Scatter sets dst[indexes[i]] to src[i]. A bad index is as for [Gather]. No index may occur twice, since the writes would race.
func Scatter[T any, I Integer](s *core.Stream, dst, src core.Buffer[T], indexes core.Buffer[I]) error {
	c := begin("Scatter", s, nil)
	from, by := columnOf("src", src), columnOf("indexes", indexes)
	c.sameLength(from, by)
	c.move(c.first(columnOf("dst", dst), dst.Len()), from, by, true)
	return c.end()
}

// Iota sets each element to its position, converted as by [Convert].
func Iota[T Number](s *core.Stream, dst core.Buffer[T]) error {
	c := begin("Iota", s, nil)
	c.iota(c.first(columnOf("dst", dst), dst.Len()))
	return c.end()
}

// Convert converts each element as Go does, rounding once. A float that an integer cannot hold gives the nearest that it can, and NaN
// gives 0. dst may be the same memory as src if the types have one size.
func Convert[To, From Number](s *core.Stream, dst core.Buffer[To], src core.Buffer[From]) error {
	c := begin("Convert", s, nil)
	out, in := c.first(columnOf("dst", dst), src.Len()), columnOf("src", src)
	c.apartOrSame(out, in)
	c.convert(out, in)
	return c.end()
}

// eachOf is the shape for a kernel whose threads take one element at a time.
func (c *call) eachOf(n int) core.LaunchConfig { return grid(c.blocksFor(n, kernels.Threads, 32)) }

func (c *call) iota(dst column) { c.convert(dst, column{bytes: noBytes, size: 8}) }

func (c *call) convert(dst, src column) {
	if n := dst.len(); c.ok() && n > 0 {
		c.note(c.kernels.Convert(c.stream, c.eachOf(n), dst.bytes, src.bytes, n, dst.number(), src.number()))
	}
}

type moveKernel = func(*loaded, *core.Stream, core.LaunchConfig, bytes, bytes, bytes, kernels.Movement) error

var moves = [4]moveKernel{(*loaded).Move8, (*loaded).Move16, (*loaded).Move32, (*loaded).Move64}

func (c *call) move(dst, src, indexes column, scatter bool) {
	if c.apart(dst, src, indexes); !c.ok() || indexes.len() == 0 {
		return
	}
	size := wordSize(dst, src)
	m := kernels.Movement{N: indexes.len(), Words: src.size / size, Among: src.len(), Index: indexes.number(), Scatter: scatter}
	if scatter {
		m.Among = dst.len()
	}
	c.note(moves[width(size)](c.kernels, c.stream, c.eachOf(m.N*m.Words), dst.bytes, src.bytes, indexes.bytes, m))
}
