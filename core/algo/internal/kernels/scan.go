package kernels

import (
	"math"

	"github.com/cudagen/cudagen/core/gpu"
)

// A prefix sum reads and writes each element once. Each block takes a tile, publishes its total, and looks back for those before it.
// The look-back has a fixed shape, so that floats are always added in one order: a tile adds up the earlier tiles of its group of 32,
// the earlier groups of its 32 groups, and the one total of all before those.
//
// Tiles are handed out by a counter, so a block only ever waits for blocks that are running.

const (
	maxScanRows = 8
	scanHeader  = 16 // words of the state, for the counter
	published   = 1 << 32
	scanPauseNS = 100
)

// The narrow types are many, and fewer rows keep their code small.
func scanRows(srcSize int) int { return min(max(2*srcSize, 4), maxScanRows) }

func scanVector(dstSize int) int { return min(4, 16/dstSize) }

// ScanTile returns how many elements a block takes, for elements and sums of so many bytes.
func ScanTile(srcSize, dstSize int) int {
	return Threads * scanRows(srcSize) * scanVector(dstSize)
}

// ScanState returns the length of the state, which starts as zeros. One tile needs none.
func ScanState(tiles int) int { return scanHeader + 2*(tiles+tiles/32+tiles/1024) }

// ScanMode has a bit for each row, since NVRTC would copy the loop over them for a condition that never changes.
type ScanMode uint32

// Whether an element is part of its own sum.
const (
	Exclusive ScanMode = 0
	Inclusive ScanMode = 1<<maxScanRows - 1
)

//cudagen:kernel threads=256 blocks=4 Scan8To8=[uint8,uint8,uint32] Scan8To16=[uint8,uint16,uint32] Scan8To32=[uint8,uint32,uint32]
//cudagen:kernel Scan8To64=[uint8,uint64,uint64] Scan16To16=[uint16,uint16,uint32] Scan16To32=[uint16,uint32,uint32]
//cudagen:kernel Scan16To64=[uint16,uint64,uint64] Scan32To32=[uint32,uint32,uint32] Scan32To64=[uint32,uint64,uint64] Scan64To64=[uint64,uint64,uint64]
//cudagen:kernel ScanFloat16To16=[uint16,uint16,float64] ScanFloat16To32=[uint16,uint32,float64] ScanFloat16To64=[uint16,uint64,float64]
//cudagen:kernel ScanFloat32To32=[uint32,uint32,float64] ScanFloat32To64=[uint32,uint64,float64] ScanFloat64To64=[uint64,uint64,float64]
func scan[S, D word, A accumulator](t gpu.Thread, dstBytes, srcBytes []byte, state []uint64, class Class, mode ScanMode) {
	shared := gpu.Shared[struct {
		starts [maxScanRows][Threads]A // what comes before each vector in its warp
		totals [warps]A
		before [2]A
		tile   int
	}](t)
	me, tile := t.InBlock().X, 0
	if len(state) > 0 {
		if me == 0 {
			shared.tile = int(gpu.AtomicAdd(&state[0], 1))
		}
		t.Sync()
		tile = shared.tile
	}

	// A warp has neighbouring rows, and a lane one vector of each.
	rows, vector := scanRows(gpu.SizeOf[S]()), scanVector(gpu.SizeOf[D]())
	row, reach := 32*vector, (rows-1)*32*vector+vector
	src, dst := gpu.Reinterpret[S](srcBytes), gpu.Reinterpret[D](dstBytes)
	from := (tile*warps+me>>5)*rows*row + t.Lane()*vector
	src, dst = window(src, from, reach), window(dst, from, reach)
	var items [maxScanRows][4]S
	if len(src) >= reach {
		whole := src[:reach]
		for r := range rows {
			gpu.Load(items[r][:vector], whole[r*row:])
		}
	} else {
		for r := range rows {
			for j := range vector {
				if i := r*row + j; i < len(src) {
					items[r][j] = src[i]
				}
			}
		}
	}

	var total A
	for r := range rows {
		var mine A
		for j := range vector {
			mine += widen[A](items[r][j], class)
		}
		through := gpu.WarpScan(t, mine, add[A])
		below := gpu.Shuffle(t, through, t.Lane()-1)
		if t.Lane() == 0 {
			below = 0
		}
		shared.starts[r][me] = total + below
		total += gpu.Shuffle(t, through, 31)
	}
	if t.Lane() == 0 {
		shared.totals[me>>5] = total
	}
	t.Sync()
	var before A
	total = 0
	for warp := range warps {
		if warp == me>>5 {
			before = total
		}
		total += shared.totals[warp]
	}
	before += lookBack(t, state[min(scanHeader, len(state)):], tile, total, &shared.before)

	zero := S(mode >> maxScanRows) // or NVRTC would keep the widened items from above, in twice the registers
	for r := range rows {
		var out [4]D
		running := before + shared.starts[r][me]
		for j := range vector {
			sum := running
			if running += widen[A](items[r][j]|zero, class); mode>>r&1 != 0 {
				sum = running
			}
			out[j] = narrow[D](sum, class)
		}
		if len(dst) >= r*row+vector {
			gpu.Store(dst[r*row:][:vector], out[:vector])
			continue
		}
		for j := range vector - 1 {
			if i := r*row + j; i < len(dst) {
				dst[i] = out[j]
			}
		}
	}
}

// lookBack publishes a tile's total, and returns that of all tiles before it.
func lookBack[A accumulator](t gpu.Thread, totals []uint64, tile int, total A, before *[2]A) A {
	me, lane, tiles := t.InBlock().X, t.Lane(), t.GridSize().X
	groups, spans := tiles, tiles+tiles>>5 // where their totals start
	if me == 0 {
		publish(totals, tile, total)
	}
	if warp := me >> 5; warp < 2 {
		slot := -1
		switch {
		case warp == 0 && lane < tile&31:
			slot = tile&^31 + lane
		case warp == 1 && lane < tile>>5&31:
			slot = groups + tile>>5&^31 + lane
		case warp == 1 && lane == 31 && tile >= 1024:
			slot = spans + tile>>10 - 1
		}
		var part A
		if slot >= 0 {
			part = await[A](t, totals, slot)
		}
		if part = gpu.WarpScan(t, part, add[A]); lane == 31 {
			before[warp&1] = part
			if warp == 0 && tile&31 == 31 {
				publish(totals, groups+tile>>5, part+total)
			}
		}
	}
	t.Sync()
	all := before[1] + before[0]
	if me == 0 && tile&1023 == 1023 {
		publish(totals, spans+tile>>10, all+total)
	}
	return all
}

// Each half of a total travels in one word with the mark that it is there, so no fence is needed.
func publish[A accumulator](totals []uint64, slot int, total A) {
	bits := narrow[uint64](total, Float)
	for i := range gpu.SizeOf[A]() / 4 {
		if at := 2*slot + i; uint(at) < uint(len(totals)) { // a single tile has no state
			gpu.AtomicStore(&totals[at], published|bits>>(32*i)&math.MaxUint32)
		}
	}
}

func await[A accumulator](t gpu.Thread, totals []uint64, slot int) A {
	words := totals[2*slot:][:2]
	for {
		low, high := gpu.AtomicLoad(&words[0]), uint64(published)
		if gpu.SizeOf[A]() == 8 {
			high = gpu.AtomicLoad(&words[1])
		}
		if low&high&published != 0 {
			return widen[A](high<<32|low&math.MaxUint32, Unsigned)
		}
		t.Pause(scanPauseNS)
	}
}
