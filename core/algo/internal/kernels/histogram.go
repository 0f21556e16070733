package kernels

import (
	"math"
	"math/bits"

	"github.com/cudagen/cudagen/core/gpu"
)

// MaxSharedBins is the most counters that a block keeps, each in 4 bytes of dynamic shared memory.
const MaxSharedBins = 8192

// Bins describes bins of one width. For floats, Low and Width are the bits of a float64.
type Bins struct {
	Low, Width uint64
	Reach      uint64 // for integers, the most that one can be above Low
	Class      Class
}

// histogram adds to counts, of which there are fewer than 2^31. A block takes fewer than 2^32 elements.
//
// Where a block cannot have a counter for each bin, it gives each of its counters to the first bin that asks. Those that come often
// are likely to get one, and would be the ones to queue up in the GPU's memory.
//
//cudagen:kernel threads=256 Histogram8=[uint8,uint64] Histogram16=[uint16,uint64] Histogram32=[uint32,uint64] Histogram64=[uint64,uint64]
//cudagen:kernel HistogramFloat16=[uint16,float64] HistogramFloat32=[uint32,float64] HistogramFloat64=[uint64,float64]
func histogram[K word, A accumulator](t gpu.Thread, counts []int, src []byte, b Bins) {
	elements, local := gpu.Reinterpret[K](src), gpu.DynamicShared[uint32](t)
	//cudagen:unroll 1
	for i := t.InBlock().X; i < len(local); i += Threads {
		local[i] = 0
	}
	t.Sync()
	if len(counts) <= MaxSharedBins {
		for at := range octets(t, len(elements)) {
			bins := binsOf[K, A](elements, at, b, len(counts))
			for j := range Octet {
				if uint(bins[j]) < uint(len(local)) {
					gpu.AtomicAdd(&local[bins[j]], 1)
				}
			}
		}
		t.Sync()
		//cudagen:unroll 1
		for i := t.InBlock().X; i < len(local); i += Threads {
			if local[i] > 0 {
				gpu.AtomicAdd(&counts[i], int(local[i]))
			}
		}
		return
	}

	const slots = MaxSharedBins / 2
	owners, shared := local[:slots], local[slots:][:slots] // an owner is a bin plus 1
	//cudagen:unroll 1
	for i := range t.Each(len(elements)) {
		bin := binOf[K, A](elements[i], b, len(counts), false)
		if bin == noBin {
			continue
		}
		slot := bin * 0x9e3779b1 >> 20
		owner := gpu.AtomicLoad(&owners[slot])
		if owner == bin+1 || owner == 0 && gpu.AtomicCompareAndSwap(&owners[slot], 0, bin+1) {
			gpu.AtomicAdd(&shared[slot], 1)
		} else {
			gpu.AtomicAdd(&counts[bin], 1)
		}
	}
	t.Sync()
	//cudagen:unroll 1
	for i := t.InBlock().X; i < slots; i += Threads {
		if owners[i] > 0 {
			gpu.AtomicAdd(&counts[owners[i]-1], int(shared[i]))
		}
	}
}

const noBin = math.MaxUint32

func binsOf[K word, A accumulator](elements []K, at int, b Bins, n int) (bins [Octet]uint32) {
	items, valid := fetch(elements, at)
	byShift := !isFloat[A]() && b.Width&(b.Width-1) == 0 && valid == Octet
	if byShift {
		for j := range Octet {
			bins[j] = binOf[K, A](items[j], b, n, true)
		}
		return bins
	}
	for j := range Octet {
		if bins[j] = binOf[K, A](items[j], b, n, false); int32(j) >= valid {
			bins[j] = noBin
		}
	}
	return bins
}

func binOf[K word, A accumulator](k K, b Bins, n int, byShift bool) uint32 {
	if isFloat[A]() {
		above := widen[float64](k, b.Class) - math.Float64frombits(b.Low)
		if bin := above / math.Float64frombits(b.Width); above >= 0 && bin < float64(n) {
			return uint32(bin)
		}
		return noBin
	}
	switch above := k - K(b.Low); { // one that is below wraps to more than Reach
	case above > K(b.Reach):
		return noBin
	case byShift:
		return uint32(above >> (uint(bits.TrailingZeros64(b.Width)) & uint(gpu.SizeOf[K]()*8-1)))
	default:
		return uint32(above / max(K(b.Width), 1))
	}
}
