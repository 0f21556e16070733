package algo

import (
	"math"
	"math/bits"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
)

// Histogram sets counts[i] to the number of elements from low + i*width up to, and not including, low + (i+1)*width.
// Elements that are in no bin are not counted, so with a low of 0 and a width of 1 it counts each key below the length of counts.
//
// The bin of a float x is the integer part of (x-low)/width, computed as float64. There are fewer than 2^31 bins.
// For a type of package half, a constant low or width stands for bits: write half.ToFloat16(1.0), and not 1.
func Histogram[T Number](s *core.Stream, counts core.Buffer[int], src core.Buffer[T], low, width T) error {
	c := begin("Histogram", s, nil)
	c.histogram(counts, columnOf("src", src), bitsOf(low), bitsOf(width))
	return c.end()
}

type histogramKernel = func(*loaded, *core.Stream, core.LaunchConfig, core.Buffer[int], bytes, kernels.Bins) error

var (
	integerHistograms = [4]histogramKernel{(*loaded).Histogram8, (*loaded).Histogram16, (*loaded).Histogram32, (*loaded).Histogram64}
	floatHistograms   = [4]histogramKernel{nil, (*loaded).HistogramFloat16, (*loaded).HistogramFloat32, (*loaded).HistogramFloat64}
)

const histogramBlocksEach = 6

func (c *call) histogram(counts core.Buffer[int], src column, low, width uint64) {
	c.apart(c.first(columnOf("counts", counts), counts.Len()), src)
	if counts.Len() > math.MaxInt32 {
		c.fail(core.ErrRange, "counts has %d bins, and can have %d", counts.Len(), math.MaxInt32)
	}
	bins := c.bins(src.number(), low, width, counts.Len())
	if zeroed(c, counts); !c.ok() || counts.Len() == 0 || src.len() == 0 {
		return
	}
	config := grid(c.blocksFor(src.len(), kernels.Threads*kernels.Octet, histogramBlocksEach))
	config.SharedMemory = 4 * min(counts.Len(), kernels.MaxSharedBins)
	c.note(pick(src, &integerHistograms, &floatHistograms)(c.kernels, c.stream, config, counts, src.bytes, bins))
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (c *call) bins(t kernels.Type, low, width uint64, n int) kernels.Bins {
	if t.IsFloat() {
		from, step := t.Float64(low), t.Float64(width)
		if !finite(from) || !finite(step) || step <= 0 {
			c.fail(core.ErrArgument, "low is %v and width %v; both must be finite, and width positive", from, step)
		}
		return kernels.Bins{Low: math.Float64bits(from), Width: math.Float64bits(step), Class: t.Class}
	}
	order := t.Order(false)
	if width^order.Zero <= order.Zero {
		c.fail(core.ErrArgument, "width must be positive")
	}
	bins := kernels.Bins{Low: low, Width: width, Reach: order.Largest - (low ^ order.Zero)}
	if overflow, covered := bits.Mul64(width, uint64(n)); overflow == 0 {
		bins.Reach = min(bins.Reach, covered-1)
	}
	return bins
}
