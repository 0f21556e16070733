package kernels

import (
	"math/bits"

	"github.com/cudagen/cudagen/core/gpu"
)

// pick accumulates the bits of the element that is first in an order. The other accumulators add.
type pick uint64

// Reduction says how the values of a run are combined. Without values, each counts as 1.
type Reduction struct {
	From, To Type
	Order    Order
}

func adds[A accumulator]() bool {
	_, picks := any(A(0)).(pick)
	return !picks
}

func combine[A accumulator](a, b A, r Reduction) A {
	if adds[A]() {
		return a + b
	}
	if orderedBits(uint64(b), r.Order) < orderedBits(uint64(a), r.Order) {
		return b
	}
	return a
}

// A stretch sums up neighbouring values.
type stretch[A accumulator] struct {
	last   A    // what the run has that is going on at its end
	starts bool // some run starts in it
}

func extend[A accumulator](a, b stretch[A], r Reduction) stretch[A] {
	if !b.starts {
		b.last = combine(a.last, b.last, r)
	}
	return stretch[A]{b.last, a.starts || b.starts}
}

// A piece is what a warp or a block leaves for those around it.
type piece[A accumulator] struct {
	stretch[A]
	first A   // what it has of a run that started before it, and ends in it
	group int // that run's number, or -1
}

const pieceWords = 4

// reduceRuns writes the result of each run that markRuns has marked. With several blocks, joinRuns must follow.
//
//cudagen:kernel threads=256 blocks=5 AddRuns=[uint64] AddFloatRuns=[float64] PickRuns=[pick]
func reduceRuns[A accumulator](t gpu.Thread, dst, src []byte, scratch []int, p Plan, r Reduction) {
	before, total := p.marked(t, scratch)
	if total*int(r.To.Size) > len(dst) {
		return
	}
	pieces := gpu.Shared[[warps]piece[A]](t)
	if from, to := p.segment(t); from < to {
		reduceSegment(t, &pieces[t.InBlock().X>>5], dst, src, gpu.Reinterpret[uint8](scratch[p.marksAt():]), before, p, r)
	}
	t.Sync()
	if t.InBlock().X != 0 {
		return
	}
	all := pieces[0]
	//cudagen:unroll 1
	for warp := 1; warp < warps && (t.Block().X*warps+warp)*p.Segment < p.N; warp++ {
		next := pieces[warp]
		if result := combine(all.last, next.first, r); next.group >= 0 && all.starts {
			put(dst, r.To.Size, next.group, narrowTo(result, r.To))
		} else if next.group >= 0 {
			all.first, all.group = result, next.group
		}
		all.stretch = extend(all.stretch, next.stretch, r)
	}
	gpu.Reinterpret[piece[A]](scratch[p.piecesAt():])[t.Block().X] = all
}

// The results of a row pass through a stage, to be written side by side.
type stage[A accumulator] struct {
	running [32 * (Octet + 1)]A // for each element, with gaps that spread the lanes over the banks of shared memory
	ends    [rowLength]uint8    // the elements at which runs end
}

func (s *stage[A]) result(i uint32) A { return s.running[uint32(s.ends[i%rowLength])*(Octet+1)/Octet] }

func reduceSegment[A accumulator](t gpu.Thread, out *piece[A], dst, src, marks []byte, group int, p Plan, r Reduction) {
	results, lane := &gpu.Shared[[warps]stage[A]](t)[t.InBlock().X>>5], t.Lane()
	from, to := p.segment(t)
	if lane == 0 {
		out.group = -1
	}
	var mine stretch[A]
	inherited := marks[from>>3]&1 == 0
	if inherited {
		group--
	}
	var spread A // what each lane has of a sum that has filled whole rows
	isSpread := false
	for row := from; row < to; row += rowLength {
		at := row + lane*Octet
		pair := marks[at>>3:][:2]
		starts, next := uint32(pair[0]), uint32(pair[1])
		values := fetchValues[A](src, at, r.From)
		ends := starts>>1 | next&1<<7
		if last := uint(p.N - 1 - at); last < Octet {
			ends = starts>>1 | 1<<last
		} else if at >= p.N {
			ends = 0
		}
		if adds[A]() && row+rowLength < to && !t.Any(starts|ends != 0) {
			for j := range Octet {
				spread += values[j]
			}
			isSpread = true
			continue
		}
		if isSpread {
			mine.last += gpu.Shuffle(t, gpu.WarpScan(t, spread, add[A]), 31)
			spread, isSpread = 0, false
		}
		if lane == 0 && row > from && starts&1 == 0 {
			values[0] = combine(mine.last, values[0], r)
		}

		own := results.running[lane*(Octet+1):][:Octet]
		last := values[0]
		for j := range Octet {
			if j > 0 {
				last = advance(last, values[j], starts>>j, r)
			}
			own[j] = last
		}
		// Each lane finds what the run that is going on at its end has so far, from as many lanes below as that reaches.
		starters := t.Ballot(starts != 0)
		reach := bits.LeadingZeros32((starters | 1) << uint32(31-lane))
		for distance := range 5 {
			if below := gpu.Shuffle(t, last, lane-1<<distance); 1<<distance <= reach {
				last = combine(below, last, r)
			}
		}
		if below := gpu.Shuffle(t, last, lane-1); lane > 0 && starts&1 == 0 && ends != 0 {
			first := &own[bits.TrailingZeros32(ends)%Octet]
			*first = combine(below, *first, r)
		}
		mine.last, mine.starts = gpu.Shuffle(t, last, 31), mine.starts || starters != 0

		through := gpu.WarpScan(t, uint32(bits.OnesCount32(ends)), add[uint32])
		count, rank := gpu.Shuffle(t, through, 31), uint8(through)
		//cudagen:unroll
		for j := Octet - 1; j >= 0; j-- {
			if ends>>j&1 != 0 {
				rank--
				results.ends[rank] = uint8(lane*Octet + j)
			}
		}
		t.SyncWarp()
		if inherited && count > 0 {
			if inherited = false; lane == 0 {
				out.first, out.group = results.result(0), group
			}
		}
		results.write(t, dst, group, count, r.To)
		group += int(count)
		t.SyncWarp()
	}
	if lane == 0 {
		out.stretch = mine
	}
}

func (s *stage[A]) write(t gpu.Thread, dst []byte, at int, count uint32, to Type) {
	switch {
	case to.Size == 8:
		writeStage[uint64](t, dst, at, count, s, to.Class)
	case to.Size == 4:
		writeStage[uint32](t, dst, at, count, s, to.Class)
	case to.Size == 2 || isFloat[A]():
		writeStage[uint16](t, dst, at, count, s, to.Class)
	default:
		writeStage[uint8](t, dst, at, count, s, to.Class)
	}
}

func writeStage[K word, A accumulator](t gpu.Thread, dst []byte, at int, count uint32, s *stage[A], class Class) {
	out := window(gpu.Reinterpret[K](dst), at, int(count))
	//cudagen:unroll 1
	for i := uint32(t.Lane()); i < uint32(len(out)); i += 32 {
		out[i] = narrow[K](s.result(i), class)
	}
}

// advance adds a value to a run, or starts a new one if the lowest bit says so.
func advance[A accumulator](running, value A, starts uint32, r Reduction) A {
	if starts&1 != 0 {
		return value
	}
	return combine(running, value, r)
}

func fetchValues[A accumulator](src []byte, at int, from Type) [Octet]A {
	switch {
	case from.Size == 8:
		return fetchWide[A, uint64](src, at, from.Class)
	case from.Size == 4:
		return fetchWide[A, uint32](src, at, from.Class)
	case from.Size == 2 || isFloat[A]():
		return fetchWide[A, uint16](src, at, from.Class)
	case from.Size == 1:
		return fetchWide[A, uint8](src, at, from.Class)
	}
	return [Octet]A{1, 1, 1, 1, 1, 1, 1, 1}
}

func fetchWide[A accumulator, K word](src []byte, at int, class Class) (values [Octet]A) {
	items, _ := fetch(gpu.Reinterpret[K](src), at)
	for j := range Octet {
		values[j] = widen[A](items[j], class)
	}
	return values
}

// joinRuns completes the runs that cross from one block of reduceRuns to another. It has one block, of any size.
//
//cudagen:kernel threads=1024 JoinAdded=[uint64] JoinAddedFloats=[float64] JoinPicked=[pick]
func joinRuns[A accumulator](t gpu.Thread, dst []byte, scratch []int, p Plan, r Reduction) {
	total := 0
	//cudagen:unroll 1
	for b := range t.Each(p.Blocks) {
		total += scratch[b]
	}
	if gpu.BlockReduce(t, total, add[int])*int(r.To.Size) > len(dst) {
		return
	}
	pieces := gpu.Reinterpret[piece[A]](scratch[p.piecesAt():])
	var carried stretch[A]
	for from := 0; from < p.Blocks; from += t.BlockSize().X {
		mine := piece[A]{group: -1}
		if b := from + t.InBlock().X; b < p.Blocks {
			mine = pieces[b]
		}
		var before stretch[A]
		before, carried = gpu.BlockScan(t, mine.stretch, carried, func(a, b stretch[A]) stretch[A] { return extend(a, b, r) })
		if mine.group >= 0 {
			put(dst, r.To.Size, mine.group, narrowTo(combine(before.last, mine.first, r), r.To))
		}
	}
}
