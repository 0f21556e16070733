package kernels

import (
	"math"

	"github.com/cudagen/cudagen/core/gpu"
)

// Movement describes a gather, or a scatter, of N elements.
type Movement struct {
	N, Words int
	Among    int // the elements that an index can name
	Index    Type
	Scatter  bool
}

//cudagen:kernel threads=256 Move8=[uint8] Move16=[uint16] Move32=[uint32] Move64=[uint64]
func move[W word](t gpu.Thread, dstBytes, srcBytes, indexes []byte, m Movement) {
	dst, src := gpu.Reinterpret[W](dstBytes), gpu.Reinterpret[W](srcBytes)
	indexed := src
	if m.Scatter {
		indexed = dst
	}
	indexed = indexed[:m.Among]
	//cudagen:unroll 1
	for near := range t.Each(m.N * m.Words) {
		element := near
		if m.Words > 1 {
			element /= m.Words
		}
		index := int(widenFrom[uint64](get(indexes, m.Index.Size, element), m.Index))
		_ = &indexed[index] // so that the panic counts elements
		if far := near + (index-element)*m.Words; m.Scatter {
			dst[far] = src[near]
		} else {
			dst[near] = src[far]
		}
	}
}

// search writes how many of the n sorted keys come before each wanted one, counting equal ones too if after is set.
//
//cudagen:kernel threads=256
func search(t gpu.Thread, positions []int, sorted, wanted []byte, n int, size int32, order Order, after bool) {
	//cudagen:unroll 1
	for i := range t.Each(len(positions)) {
		key, low, high := orderedBits(get(wanted, size, i), order), 0, n
		for low < high {
			middle := (low + high) >> 1
			if found := orderedBits(get(sorted, size, middle), order); found < key || after && found == key {
				low = middle + 1
			} else {
				high = middle
			}
		}
		positions[i] = low
	}
}

// convert converts n numbers. Without src, each is its position.
//
//cudagen:kernel threads=256
func convert(t gpu.Thread, dst, src []byte, n int, to, from Type) {
	//cudagen:unroll 1
	for i := range t.Each(n) {
		bits := uint64(i)
		if len(src) > 0 {
			bits = get(src, from.Size, i)
		}
		if from.IsFloat() {
			bits = fromFloat(widenFrom[float64](bits, from), to)
		} else {
			bits = fromInteger(widenFrom[uint64](bits, from), from.Class == Signed, to)
		}
		put(dst, to.Size, i, bits)
	}
}

func fromInteger(v uint64, signed bool, to Type) uint64 {
	if !to.IsFloat() {
		return v
	}
	negative := signed && int64(v) < 0
	if negative {
		v = -v
	}
	// What a float64 has no room for is kept as one bit, so that the second rounding still sees it.
	if low := uint64(1<<11 - 1); to.Size < 8 && v >= 1<<53 && v&low != 0 {
		v = v&^low | 1<<11
	}
	f := float64(v)
	if negative {
		f = -f
	}
	return narrowTo(f, to)
}

func fromFloat(f float64, to Type) uint64 {
	most := uint64(math.MaxUint64) >> uint32(64-8*to.Size)
	past := 2 * float64(most/2+1)
	switch {
	case to.IsFloat():
		return narrowTo(f, to)
	case math.IsNaN(f), to.Class == Unsigned && f <= 0:
		return 0
	case to.Class == Unsigned && f >= past:
		return most
	case to.Class == Unsigned:
		return uint64(f)
	case f >= past/2:
		return most / 2
	case f <= -past/2:
		return most/2 + 1
	}
	return uint64(int64(f))
}
