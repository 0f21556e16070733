package kernels

import (
	"math"

	"github.com/cudagen/cudagen/core/gpu"
)

// sum writes the sum of each block's share of src.
//
//cudagen:kernel threads=256 Sum8=[uint8,uint64] Sum16=[uint16,uint64] Sum32=[uint32,uint64] Sum64=[uint64,uint64]
//cudagen:kernel SumFloat16=[uint16,float64] SumFloat32=[uint32,float64] SumFloat64=[uint64,float64]
func sum[K word, A accumulator](t gpu.Thread, dst, src []byte, to Type, class Class) {
	elements := gpu.Reinterpret[K](src)
	var total A
	for at := range octets(t, len(elements)) {
		items, _ := fetch(elements, at)
		for j := range Octet {
			total += widen[A](items[j], class)
		}
	}
	if total = gpu.BlockReduce(t, total, add[A]); t.InBlock().X == 0 {
		put(dst, to.Size, t.Block().X, narrowTo(total, to))
	}
}

// An entry is an element's ordered key and its position. No two are equal.
type entry struct {
	key uint64
	at  int
}

// none comes after every element.
func none() entry { return entry{math.MaxUint64, math.MaxInt} }

func (e entry) before(other entry) bool {
	return e.key < other.key || e.key == other.key && e.at < other.at
}

func earlier(a, b entry) entry {
	if b.before(a) {
		return b
	}
	return a
}

// first finds the first element in order of each block's share of src, which is not empty, or else of the positions in among.
// It writes the element to value and its position to position, where those have room.
//
//cudagen:kernel threads=256 First8=[uint8] First16=[uint16] First32=[uint32] First64=[uint64]
func first[K word](t gpu.Thread, value []byte, position []int, src []byte, among []int, order Order) {
	elements, best := gpu.Reinterpret[K](src), none()
	//cudagen:unroll 4
	for i := range t.Each(len(among)) {
		best = earlier(best, entry{uint64(ordered(elements[among[i]], order)), among[i]})
	}
	if len(among) == 0 && t.Index()*Octet < len(elements) {
		least, where := ^K(0), t.Index()*Octet
		for at := range octets(t, len(elements)) {
			items, valid := fetch(elements, at)
			if low := leastOf(&items, valid, order); low < least {
				least, where = low, at
			}
		}
		items, _ := fetch(elements, where)
		for j := Octet - 1; j >= 0; j-- {
			if ordered(items[j], order) == least {
				best = entry{uint64(least), where + j}
			}
		}
	}
	if best = gpu.BlockReduce(t, best, earlier); t.InBlock().X != 0 {
		return
	}
	if len(value) > 0 {
		gpu.Reinterpret[K](value)[0] = elements[best.at]
	}
	if len(position) > 0 {
		position[t.Block().X] = best.at
	}
}
