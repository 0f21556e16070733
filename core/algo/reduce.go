package algo

import (
	"context"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// Sum returns the sum of src, which is 0 if it is empty.
func Sum[T Number](ctx context.Context, s *core.Stream, src core.Buffer[T]) (T, error) {
	return sumAs[T](ctx, "Sum", s, src)
}

// SumAs returns the sum in a type that holds every T, and is a float only if T is one: SumAs[int64](ctx, s, bytes).
func SumAs[S, T Number](ctx context.Context, s *core.Stream, src core.Buffer[T]) (S, error) {
	return sumAs[S](ctx, "SumAs", s, src)
}

func sumAs[S, T Number](ctx context.Context, name string, s *core.Stream, src core.Buffer[T]) (S, error) {
	c := begin(name, s, nil)
	dst := columnOf("the sum", alloc[S](&c, 1))
	c.sum(dst, columnOf("src", src))
	sum := fromBits[S](c.read(ctx, dst.bytes))
	return sum, c.end()
}

// SumTo writes what [SumAs] returns to the first element of dst.
func SumTo[S, T Number](s *core.Stream, dst core.Buffer[S], src core.Buffer[T], options *Options) error {
	c := begin("SumTo", s, orZero(options).Scratch)
	c.sum(columnOf("dst", dst), columnOf("src", src))
	return c.end()
}

// Min returns the least element, which is a NaN if there is one. It is an error if src is empty, as for the others of its kind.
func Min[T Number](ctx context.Context, s *core.Stream, src core.Buffer[T]) (T, error) {
	return extreme(ctx, "Min", s, src, false)
}

// Max returns the greatest element, which is a NaN only if all are.
func Max[T Number](ctx context.Context, s *core.Stream, src core.Buffer[T]) (T, error) {
	return extreme(ctx, "Max", s, src, true)
}

// ArgMin returns the position of the first of the least elements.
func ArgMin[T Number](ctx context.Context, s *core.Stream, src core.Buffer[T]) (int, error) {
	return extremeAt(ctx, "ArgMin", s, columnOf("src", src), false)
}

// ArgMax returns the position of the first of the greatest elements.
func ArgMax[T Number](ctx context.Context, s *core.Stream, src core.Buffer[T]) (int, error) {
	return extremeAt(ctx, "ArgMax", s, columnOf("src", src), true)
}

// MinTo writes what [Min] returns to the first element of dst.
func MinTo[T Number](s *core.Stream, dst, src core.Buffer[T], options *Options) error {
	return extremeTo("MinTo", s, columnOf("dst", dst), columnOf("src", src), options, false, false)
}

// MaxTo writes what [Max] returns to the first element of dst.
func MaxTo[T Number](s *core.Stream, dst, src core.Buffer[T], options *Options) error {
	return extremeTo("MaxTo", s, columnOf("dst", dst), columnOf("src", src), options, true, false)
}

// ArgMinTo writes what [ArgMin] returns to the first element of dst.
func ArgMinTo[T Number](s *core.Stream, dst core.Buffer[int], src core.Buffer[T], options *Options) error {
	return extremeTo("ArgMinTo", s, columnOf("dst", dst), columnOf("src", src), options, false, true)
}

// ArgMaxTo writes what [ArgMax] returns to the first element of dst.
func ArgMaxTo[T Number](s *core.Stream, dst core.Buffer[int], src core.Buffer[T], options *Options) error {
	return extremeTo("ArgMaxTo", s, columnOf("dst", dst), columnOf("src", src), options, true, true)
}

func extreme[T Number](ctx context.Context, name string, s *core.Stream, src core.Buffer[T], greatest bool) (T, error) {
	c := begin(name, s, nil)
	dst := columnOf("the result", alloc[T](&c, 1))
	c.extreme(dst, columnOf("src", src), greatest, false)
	value := fromBits[T](c.read(ctx, dst.bytes))
	return value, c.end()
}

func extremeAt(ctx context.Context, name string, s *core.Stream, src column, greatest bool) (int, error) {
	c := begin(name, s, nil)
	dst := columnOf("the result", alloc[int](&c, 1))
	c.extreme(dst, src, greatest, true)
	position := int(c.read(ctx, dst.bytes))
	return position, c.end()
}

func extremeTo(name string, s *core.Stream, dst, src column, options *Options, greatest, position bool) error {
	c := begin(name, s, orZero(options).Scratch)
	c.extreme(dst, src, greatest, position)
	return c.end()
}

type (
	sumKernel   = func(*loaded, *core.Stream, core.LaunchConfig, bytes, bytes, kernels.Type, kernels.Class) error
	firstKernel = func(*loaded, *core.Stream, core.LaunchConfig, bytes, core.Buffer[int], bytes, core.Buffer[int], kernels.Order) error
)

var (
	integerSums = [4]sumKernel{(*loaded).Sum8, (*loaded).Sum16, (*loaded).Sum32, (*loaded).Sum64}
	floatSums   = [4]sumKernel{nil, (*loaded).SumFloat16, (*loaded).SumFloat32, (*loaded).SumFloat64}
	firsts      = [4]firstKernel{(*loaded).First8, (*loaded).First16, (*loaded).First32, (*loaded).First64}
)

// reduceShare is the elements for which one block is faster than a second launch.
const reduceShare = 4 * kernels.Threads * kernels.Octet

// Here and elsewhere, a number of blocks for each multiprocessor is one that it can run at once, and was chosen by measuring.
const sumBlocksEach, firstBlocksEach = 8, 4

func (c *call) sum(dst, src column) {
	c.canSum(dst, src)
	dst = c.first(dst, 1)
	if c.apart(dst, src); !c.ok() {
		return
	}
	if blocks := c.blocksFor(src.len(), reduceShare, sumBlocksEach); blocks > 1 {
		partial := column{bytes: alloc[byte](c, 8*blocks), size: 8, class: min(src.class, kernels.Float)}
		if c.ok() {
			c.note(pick(src, &integerSums, &floatSums)(c.kernels, c.stream, grid(blocks), partial.bytes, src.bytes, partial.number(), src.class))
		}
		src = partial
	}
	if c.ok() {
		c.note(pick(src, &integerSums, &floatSums)(c.kernels, c.stream, grid(1), dst.bytes, src.bytes, dst.number(), src.class))
	}
}

func (c *call) extreme(dst, src column, greatest, position bool) {
	dst = c.first(dst, 1)
	if c.apart(dst, src); src.len() == 0 {
		c.fail(core.ErrRange, "src is empty")
	}
	if !c.ok() {
		return
	}
	kernel, order := firsts[width(src.size)], src.number().Order(greatest)
	value, at, among := dst.bytes, core.Null[int](), core.Null[int]()
	if position {
		value, at = noBytes, view[int](c, dst.bytes)
	}
	if blocks := c.blocksFor(src.len(), reduceShare, firstBlocksEach); blocks > 1 {
		if among = alloc[int](c, blocks); c.ok() {
			c.note(kernel(c.kernels, c.stream, grid(blocks), noBytes, among, src.bytes, core.Null[int](), order))
		}
	}
	if c.ok() {
		c.note(kernel(c.kernels, c.stream, grid(1), value, at, src.bytes, among, order))
	}
}
