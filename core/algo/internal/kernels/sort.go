package kernels

import (
	"math/bits"

	"github.com/cudagen/cudagen/core/gpu"
)

// The sort is Adinets and Merrill's Onesweep: one kernel counts all digits of all keys, and then each pass moves the keys by one digit
// of eight bits, reading and writing them once. A block ranks a tile in shared memory, while one thread for each digit looks back for
// the counts of earlier tiles. Tiles are handed out by a counter, so a block only ever waits for blocks that are running.
//
// A pass over a digit that all keys share does nothing, so only the GPU knows which of the two copies is the current one.

const (
	radix    = 256
	maxItems = 24 // for each thread

	// The state, in words.
	neededAt  = 0 // a bit for each pass in whose digit the keys differ
	ticketsAt = 8
	countsAt  = 16
	tilesAt   = countsAt + 8*radix

	// A tile's word for a digit has a count, and above it how far which pass has got, so that the passes can share the words.
	stepShift = 56
	countMask = 1<<stepShift - 1
	lookAhead = 2 // words that a thread reads at once
)

func sortItems(keySize, valueSize int) int {
	if max(keySize, valueSize) == 8 {
		return 15
	}
	return maxItems
}

// SortTile returns how many keys a block of a pass takes. Keys alone count as having values of 4 bytes.
func SortTile(keySize, valueSize int) int { return Threads * sortItems(keySize, valueSize) }

// SortState returns the length of the state, which starts as zeros.
func SortState(tiles int) int { return tilesAt + tiles*radix }

// copies is an array and as much scratch memory, between which the passes move it.
type copies[T word] struct{ from, to []T }

// isAway reports whether the passes before one have left the data in the scratch memory.
func isAway(needed uint32, pass int) bool {
	return bits.OnesCount32(needed&(1<<uint(pass&15)-1))&1 != 0
}

func current[T word](own, other []byte, away bool) copies[T] {
	if away {
		own, other = other, own
	}
	return copies[T]{gpu.Reinterpret[T](own), gpu.Reinterpret[T](other)}
}

// countDigits counts the digits of every pass. A block takes fewer than 2^32 keys.
//
//cudagen:kernel threads=256 CountDigits8=[uint8] CountDigits16=[uint16] CountDigits32=[uint32] CountDigits64=[uint64]
func countDigits[K word](t gpu.Thread, state []uint64, src []byte, order Order) {
	counts, keys, me := gpu.Shared[[8][radix]uint32](t), gpu.Reinterpret[K](src), t.InBlock().X
	for pass := range gpu.SizeOf[K]() {
		counts[pass][me] = 0
	}
	t.Sync()
	var varying K
	some := ordered(keys[0], order)
	for at := range octets(t, len(keys)) {
		items, valid := fetch(keys, at)
		for j := range Octet {
			if key := ordered(items[j], order); int32(j) < valid {
				varying |= key ^ some
				for pass := range gpu.SizeOf[K]() {
					gpu.AtomicAdd(&counts[pass][uint8(key>>(8*pass))], 1)
				}
			}
		}
	}
	var needed uint64
	for pass := range gpu.SizeOf[K]() {
		if t.Any(uint8(varying>>(8*pass)) != 0) {
			needed |= 1 << pass
		}
	}
	if t.Lane() == 0 && needed&^gpu.AtomicLoad(&state[neededAt]) != 0 {
		gpu.AtomicOr(&state[neededAt], needed)
	}
	t.Sync()
	for pass := range gpu.SizeOf[K]() {
		if count := counts[pass][me]; count > 0 {
			gpu.AtomicAdd(&state[countsAt+pass*radix+me], uint64(count))
		}
	}
}

type sortMemory struct {
	stage  [Threads * 15]uint64 // the tile's keys in order, and later its values
	shifts [radix]int           // from a place in the stage to the place in the result
	next   [warps][radix]uint32 // first how many of a digit a warp has, then where its next one goes
	digits [Threads * maxItems]uint8
	tile   int
}

// sortPass moves keys, and values if there are any, by one digit.
//
//cudagen:kernel threads=256 blocks=3 Pass8With32=[uint8,uint32] Pass16With32=[uint16,uint32] Pass32With32=[uint32,uint32] Pass64With32=[uint64,uint32]
//cudagen:kernel Pass8With64=[uint8,uint64] Pass16With64=[uint16,uint64] Pass32With64=[uint32,uint64] Pass64With64=[uint64,uint64]
func sortPass[K, V word](t gpu.Thread, ownKeys, otherKeys, ownValues, otherValues []byte, state []uint64, order Order, pass int) {
	m, me, lane := gpu.Shared[sortMemory](t), t.InBlock().X, t.Lane()
	items, shift := sortItems(gpu.SizeOf[K](), gpu.SizeOf[V]()), uint32(pass&(gpu.SizeOf[K]()-1)*8)
	header := state[:tilesAt]
	needed := uint32(header[neededAt])
	if needed>>(pass&7)&1 == 0 {
		return
	}
	if me == 0 {
		m.tile = int(gpu.AtomicAdd(&header[ticketsAt+pass&7], 1))
	}
	for warp := range warps {
		m.next[warp][me] = 0
	}
	t.Sync()
	tile, next := m.tile, &m.next[me>>5]
	from := (tile*warps+me>>5)*items*32 + lane

	keys := current[K](ownKeys, otherKeys, isAway(needed, pass))
	own, left := loadStriped(keys.from, from, items)
	var digits [maxItems / 4]uint32
	tally := func(j int, digit uint32) {
		gpu.AtomicAdd(&next[digit&(radix-1)], 1)
		digits[j/4] |= digit & (radix - 1) << (j % 4 * 8)
	}
	if ofIntegers[K](order) && left > int32(items-1)*32 {
		flip := uint32(K(order.Zero^order.Flip) >> shift)
		for j := range items {
			tally(j, uint32(own[j]>>shift)^flip)
		}
	} else {
		for j := range items {
			digit := uint32(ordered(own[j], order) >> shift)
			if int32(j*32) >= left { // what fills up the last tile lands past the end of the result
				digit = radix - 1
			}
			tally(j, digit)
		}
	}
	t.Sync()

	var count uint32
	for warp := range warps {
		count += m.next[warp][me]
	}
	word := &state[tilesAt+tile*radix+me]
	if tile > 0 {
		gpu.AtomicStore(word, uint64(2*pass+1)<<stepShift|uint64(count))
	}
	start, _ := gpu.BlockScan(t, count, 0, add[uint32])
	for warp, at := 0, start; warp < warps; warp++ {
		m.next[warp][me], at = at, at+m.next[warp][me]
	}
	t.Sync()

	var ranks [maxItems / 2]uint32
	stage, last := gpu.Reinterpret[K](m.stage[:]), uint32(items*Threads-1)
	below, above := uint32(1)<<lane-1, ^uint32(1)<<lane
	for j := range items {
		digit := digits[j/4] >> (j % 4 * 8)
		peers, place := gpu.MatchBits(t, digit, 8), &next[digit&(radix-1)]
		rank := min(*place+uint32(bits.OnesCount32(peers&below)), last)
		t.SyncWarp()
		if peers&above == 0 {
			*place = rank + 1
		}
		t.SyncWarp()
		stage[rank], m.digits[rank] = own[j], uint8(digit)
		ranks[j/2] |= rank << (j % 2 * 16)
	}

	values := current[V](ownValues, otherValues, isAway(needed, pass))
	var moving [maxItems]V
	if len(ownValues) > 0 {
		moving, _ = loadStriped(values.from, from, items)
	}
	var before uint64
	if tile == 0 {
		before, _ = gpu.BlockScan(t, header[countsAt+pass&7*radix+me], 0, add[uint64])
	} else {
		before = countBefore(state[tilesAt+me:], tile, uint64(2*pass+1))
	}
	gpu.AtomicStore(word, uint64(2*pass+2)<<stepShift|(before+uint64(count)))
	m.shifts[me] = int(before) - int(start)
	t.Sync()
	writeOut(t, keys.to, m, items)
	if len(ownValues) == 0 {
		return
	}
	t.Sync()
	for j := range items {
		gpu.Reinterpret[V](m.stage[:])[min(ranks[j/2]>>(j%2*16)&0xffff, last)] = moving[j]
	}
	t.Sync()
	writeOut(t, values.to, m, items)
}

// loadStriped returns every 32nd element, and how many elements there are from the first on, or at least enough.
func loadStriped[T word](src []T, from, items int) (own [maxItems]T, left int32) {
	rest := window(src, from, maxItems*32)
	for j := range items {
		if j*32 < len(rest) {
			own[j] = rest[j*32]
		}
	}
	return own, int32(len(rest))
}

// countBefore returns where a digit's keys from a tile go. A word at the step counted has one tile's count, and at the next step
// the place after that tile's keys. The first tile goes straight to that.
func countBefore(words []uint64, tile int, counted uint64) (before uint64) {
	for {
		var seen [lookAhead]uint64
		for j := range lookAhead {
			if i := (tile - 1 - j) * radix; uint(i) < uint(len(words)) {
				seen[j] = gpu.AtomicLoad(&words[i])
			}
		}
		going, done := true, false
		for j := range lookAhead {
			step := seen[j] >> stepShift
			if going = going && !done && step >= counted; going {
				before, tile, done = before+seen[j]&countMask, tile-1, step > counted
			}
		}
		if done {
			return before
		}
	}
}

func writeOut[T word](t gpu.Thread, dst []T, m *sortMemory, items int) {
	var places [maxItems]int
	for j := range items {
		i := uint32(j*Threads) + uint32(t.InBlock().X)
		places[j] = m.shifts[m.digits[i]] + int(i)
		if item := gpu.Reinterpret[T](m.stage[:])[i]; uint(places[j]) < uint(len(dst)) {
			dst[places[j]] = item
		}
	}
}

// sortFinish brings the keys and values back if the passes have left them in the scratch memory.
//
//cudagen:kernel threads=256
func sortFinish(t gpu.Thread, ownKeys, otherKeys, ownValues, otherValues []byte, state []uint64) {
	if isAway(uint32(state[neededAt]), 8) {
		copyBytes(t, ownKeys, otherKeys)
		copyBytes(t, ownValues, otherValues)
	}
}

func copyBytes(t gpu.Thread, dst, src []byte) {
	//cudagen:unroll 1
	for i := range t.Each(len(src) / 16) {
		var chunk [16]byte
		gpu.Load(chunk[:], src[i*16:])
		gpu.Store(dst[i*16:], chunk[:])
	}
	if i := len(src)&^15 + t.Index(); i < len(src) {
		dst[i] = src[i]
	}
}
