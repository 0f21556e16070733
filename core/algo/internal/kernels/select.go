package kernels

import (
	"math/bits"

	"github.com/cudagen/cudagen/core/gpu"
)

// Selecting and grouping take two passes, in which no block waits for another. The first turns a mask, or the starts of runs of equal
// keys, into one bit for each element, and counts the bits of each warp's segment. The second then knows where each segment's results go.

const rowLength = 32 * Octet

// Plan divides N elements among the warps of a launch.
type Plan struct{ N, Segment, Blocks int }

// NewPlan returns a plan with at most so many blocks.
func NewPlan(n, blocks int) Plan {
	rows := max(1, (n+rowLength-1)/rowLength)
	each := (rows + blocks*warps - 1) / (blocks * warps)
	return Plan{n, each * rowLength, (rows + each*warps - 1) / (each * warps)}
}

// Scratch returns how many words the passes share.
func (p Plan) Scratch() int { return p.marksAt() + (p.N/rowLength+2)*rowLength/64 }

func (p Plan) piecesAt() int { return p.Blocks * (1 + warps) }
func (p Plan) marksAt() int  { return (p.piecesAt() + p.Blocks*pieceWords + 3) &^ 3 }

// segment returns the elements of this thread's warp. It starts at a row, and is empty past the end.
func (p Plan) segment(t gpu.Thread) (from, to int) {
	from = (t.Block().X*warps + t.InBlock().X>>5) * p.Segment
	return from, min(from+p.Segment, p.N)
}

// marked returns how many marks come before the warp's segment, and how many there are. All threads of the block call it.
func (p Plan) marked(t gpu.Thread, scratch []int) (before, total int) {
	var sums [2]int
	//cudagen:unroll 4
	for b := t.InBlock().X; b < p.Blocks; b += Threads {
		count := scratch[b]
		if b < t.Block().X {
			sums[0] += count
		}
		sums[1] += count
	}
	inBlock := scratch[p.Blocks+t.Block().X*warps+t.InBlock().X>>5]
	sums = gpu.BlockReduce(t, sums, func(a, b [2]int) [2]int { return [2]int{a[0] + b[0], a[1] + b[1]} })
	return sums[0] + inBlock, sums[1]
}

// Selection says what to do with the marked elements.
type Selection struct {
	Words     int  // in an element
	Partition bool // the others follow them
	MustFit   bool // a destination that is too short is a panic; otherwise only the count is written
}

// markMask marks the elements whose mask is true.
//
//cudagen:kernel threads=256
func markMask(t gpu.Thread, scratch []int, mask []byte, p Plan) {
	mark(t, scratch, p, func(at int) (marks uint32) {
		items, _ := fetch(mask, at)
		for j := range Octet {
			marks |= uint32(min(items[j], 1)) << j
		}
		return marks
	})
}

// markRuns marks the first of each run of equal keys. If it has one block, it also does the work of compact for the keys.
//
//cudagen:kernel threads=256 MarkRuns8=[uint8] MarkRuns16=[uint16] MarkRuns32=[uint32] MarkRuns64=[uint64]
func markRuns[K word](t gpu.Thread, dst []byte, count []int, src []byte, scratch []int, p Plan, order Order, mustFit bool) {
	keys := gpu.Reinterpret[K](src)
	mark(t, scratch, p, func(at int) (marks uint32) {
		previous := keys[min(max(at-1, 0), len(keys)-1)]
		items, valid := fetch(keys, at)
		if !ofIntegers[K](order) {
			previous = ordered(previous, order)
			for j := range Octet {
				items[j] = ordered(items[j], order)
			}
		}
		if at == 0 {
			marks = 1
		}
		for j := range Octet {
			if items[j] != previous {
				marks |= 1 << j
			}
			previous = items[j]
		}
		return marks & (1<<uint32(valid) - 1)
	})
	if p.Blocks == 1 {
		t.Sync()
		compact[K](t, dst, count, src, scratch, p, Selection{Words: 1, MustFit: mustFit})
	}
}

func mark(t gpu.Thread, scratch []int, p Plan, marksOf func(at int) uint32) {
	marks, count := gpu.Reinterpret[uint8](scratch[p.marksAt():]), 0
	from, to := p.segment(t)
	//cudagen:unroll 1
	for row := from; row < to; row += rowLength {
		at := row + t.Lane()*Octet
		m := marksOf(at)
		marks[at>>3] = uint8(m)
		count += bits.OnesCount32(m)
	}
	before, total := gpu.BlockScan(t, count, 0, add[int])
	if t.Lane() == 0 {
		scratch[p.Blocks+t.Block().X*warps+t.InBlock().X>>5] = before
	}
	if t.InBlock().X == 0 {
		scratch[t.Block().X] = total
	}
}

// compact copies the marked elements, and writes their number.
//
//cudagen:kernel threads=256 Compact8=[uint8] Compact16=[uint16] Compact32=[uint32] Compact64=[uint64]
func compact[W word](t gpu.Thread, dstBytes []byte, count []int, srcBytes []byte, scratch []int, p Plan, s Selection) {
	dst, src, marks := gpu.Reinterpret[W](dstBytes), gpu.Reinterpret[W](srcBytes), gpu.Reinterpret[uint32](scratch[p.marksAt():])
	before, total := p.marked(t, scratch)
	fits := total*s.Words <= len(dst)
	if t.Index() == 0 {
		count[0] = total
		if !fits && s.MustFit {
			panic("algo: the destination is too short for the results")
		}
	}
	from, to := p.segment(t)
	switch {
	case !fits || from >= to:
	case s.Words > 1:
		compactWide(t, dst, src, marks, from, to, before, total, s)
	case !s.Partition && total < p.N/16:
		compactFew(t, dst[before:], src, marks, from, to)
	default:
		compactRows(t, dst, src, marks, from, to, before, total, s.Partition)
	}
}

// compactWide moves elements of several words, with a lane for each word.
func compactWide[W word](t gpu.Thread, dst, src []W, marks []uint32, from, to, before, total int, s Selection) {
	//cudagen:unroll 1
	for at := from; at < to; at += 32 {
		m := marks[at>>5]
		//cudagen:unroll 1
		for k := t.Lane(); k < min(32, to-at)*s.Words; k += 32 {
			i := k / s.Words
			place, marked := before+bits.OnesCount32(m&(1<<(i&31)-1)), m>>(i&31)&1 != 0
			if !marked {
				place = total + at + i - place
			}
			if marked || s.Partition {
				dst[(place-i)*s.Words+k] = src[at*s.Words+k]
			}
		}
		before += bits.OnesCount32(m)
	}
}

// compactFew gives each lane 32 elements, of which it reads only the marked ones.
func compactFew[W word](t gpu.Thread, dst, src []W, marks []uint32, from, to int) {
	for place := 0; from < to; from += 32 * 32 {
		var m uint32
		at := from + t.Lane()*32
		if at < to {
			m = marks[at>>5]
		}
		through := gpu.WarpScan(t, int32(bits.OnesCount32(m)), func(a, b int32) int32 { return a + b })
		next := place + int(gpu.Shuffle(t, through, 31))
		//cudagen:unroll 1
		for ; m != 0; m &= m - 1 {
			dst[place+int(through)-bits.OnesCount32(m)] = src[at+bits.TrailingZeros32(m)]
		}
		place = next
	}
}

func compactRows[W word](t gpu.Thread, dst, src []W, marks []uint32, from, to, before, total int, partition bool) {
	lane := uint32(t.Lane())
	//cudagen:unroll 1
	for row := from; row < to; row += rowLength {
		var m [Octet]uint32
		var items [Octet]W
		gpu.Load(m[:], marks[row>>5:])
		rest := window(src, row+int(lane), rowLength)
		for j := range Octet {
			if j*32 < len(rest) {
				items[j] = rest[j*32]
			}
		}
		kept, count := window(dst, before, rowLength), uint32(0)
		var ranks [Octet]uint32
		for j := range Octet {
			ranks[j] = count + uint32(bits.OnesCount32(m[j]&(1<<lane-1)))
			if m[j]>>lane&1 != 0 && int(ranks[j]) < len(kept) {
				kept[ranks[j]] = items[j]
			}
			count += uint32(bits.OnesCount32(m[j]))
		}
		if partition {
			others := window(dst, total+row-before, rowLength) // past the end of src, a place is past the end of these
			for j := range Octet {
				if i := uint32(j*32) + lane - ranks[j]; m[j]>>lane&1 == 0 && int(i) < len(others) {
					others[i] = items[j]
				}
			}
		}
		before += int(count)
	}
}
