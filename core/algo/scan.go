package algo

import (
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// PrefixSumOptions are the options of [PrefixSum].
type PrefixSumOptions struct {
	Exclusive bool                // leaves each element out of its own sum, so that the first is 0
	Scratch   core.MemoryResource // as in [Options]
}

// PrefixSum writes running totals: dst[i] is the sum of src[0] to src[i]. S is as for [SumAs]. dst may be src.
func PrefixSum[S, T Number](s *core.Stream, dst core.Buffer[S], src core.Buffer[T], options *PrefixSumOptions) error {
	o := orZero(options)
	c := begin("PrefixSum", s, o.Scratch)
	c.prefixSum(columnOf("dst", dst), columnOf("src", src), o.Exclusive)
	return c.end()
}

type scanKernel = func(*loaded, *core.Stream, core.LaunchConfig, bytes, bytes, core.Buffer[uint64], kernels.Class, kernels.ScanMode) error

// These go by the width of the source, and then by that of the sums.
var (
	integerScans = [4][4]scanKernel{
		{(*loaded).Scan8To8, (*loaded).Scan8To16, (*loaded).Scan8To32, (*loaded).Scan8To64},
		{1: (*loaded).Scan16To16, (*loaded).Scan16To32, (*loaded).Scan16To64},
		{2: (*loaded).Scan32To32, (*loaded).Scan32To64},
		{3: (*loaded).Scan64To64},
	}
	floatScans = [4][4]scanKernel{
		1: {1: (*loaded).ScanFloat16To16, (*loaded).ScanFloat16To32, (*loaded).ScanFloat16To64},
		{2: (*loaded).ScanFloat32To32, (*loaded).ScanFloat32To64},
		{3: (*loaded).ScanFloat64To64},
	}
)

func (c *call) prefixSum(dst, src column, exclusive bool) {
	c.canSum(dst, src)
	dst = c.first(dst, src.len())
	c.apartOrSame(dst, src)
	tiles, state := divideUp(src.len(), kernels.ScanTile(src.size, dst.size)), core.Null[uint64]()
	if tiles > 1 {
		state = zeroed(c, alloc[uint64](c, kernels.ScanState(tiles)))
	}
	mode := kernels.Inclusive
	if exclusive {
		mode = kernels.Exclusive
	}
	if c.ok() && tiles > 0 {
		kernel := pick(src, &integerScans, &floatScans)[width(dst.size)]
		c.note(kernel(c.kernels, c.stream, grid(tiles), dst.bytes, src.bytes, state, src.class, mode))
	}
}
