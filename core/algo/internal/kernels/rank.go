package kernels

import (
	"math"

	"github.com/cudagen/cudagen/core/gpu"
)

// The most elements that one block sorts, and the most that it picks from a row.
const (
	MaxSmallSort = 1500
	MaxTop       = 1024
)

// EntrySize is the dynamic shared memory that a block needs for each entry that it sorts.
const EntrySize = 2 * 16

// entryRoom returns two arrays of entries, of one length.
func entryRoom(t gpu.Thread) (entries, spare []entry) {
	all := gpu.DynamicShared[entry](t)
	return all[:len(all)/2], all[len(all)/2:][:len(all)/2]
}

// sortEntries sorts the first n, and returns the two arrays, first the one that has them. It starts and ends with a barrier.
// It is a merge sort in which each entry finds its own place, by a binary search of the other run.
func sortEntries(t gpu.Thread, entries, spare []entry, n uint32) (sorted, other []entry) {
	for run := uint32(1); run < n; run *= 2 {
		t.Sync()
		//cudagen:unroll 1
		for i := uint32(t.InBlock().X); i < n; i += uint32(t.BlockSize().X) {
			e, start := entries[i], i&^(run-1)^run
			end, past := min(start+run, n), start
			//cudagen:unroll 1
			for step := run; step > 0; step /= 2 {
				if probe := past + step - 1; probe < end && int(probe) < len(entries) && entries[probe].before(e) {
					past += step
				}
			}
			spare[i&^run+past-start] = e
		}
		entries, spare = spare, entries
	}
	t.Sync()
	return entries, spare
}

// Rows describes elements of so many words of one size.
type Rows struct {
	Words    int
	WordSize int32
}

// smallSort sorts n keys, and values if there are any, in one block. That has n entries, and at least a thread for every two.
//
//cudagen:kernel threads=1024
func smallSort(t gpu.Thread, keys, values []byte, n int, keySize int32, order Order, rows Rows) {
	entries, spare := entryRoom(t)
	//cudagen:unroll 1
	for i := range t.Each(n) {
		entries[i] = entry{orderedBits(get(keys, keySize, i), order), i}
	}
	entries, _ = sortEntries(t, entries, spare, uint32(n))
	//cudagen:unroll 1
	for w := -1; w < rows.Words; w++ {
		column, shape := values, rows
		if w < 0 {
			column, shape = keys, Rows{1, keySize}
		}
		var moving [2]uint64
		for j := range moving {
			if i := t.Index() + j*t.BlockSize().X; i < n {
				moving[j] = get(column, shape.WordSize, entries[i].at*shape.Words+max(w, 0))
			}
		}
		t.Sync()
		for j := range moving {
			if i := t.Index() + j*t.BlockSize().X; i < n {
				put(column, shape.WordSize, i*shape.Words+max(w, 0), moving[j])
			}
		}
	}
}

// TopTile is how many elements a block of top looks at in one step.
const TopTile = topOctets * Threads * Octet

const topOctets = 4 // for each thread

// Top describes a launch of top, which has Chunks blocks for each row.
type Top struct {
	Columns, K    int
	Chunks, Chunk int // a chunk has at least K candidates, and the last takes the rest
	Candidates    int // in a row
	Tiles, Stride int // the most that a chunk has, and a smaller step that reaches them all
}

// top writes the positions of the first K candidates in order of each chunk, and their values if there is room.
// The candidates are the positions in among, or else all of a row. A block has more than K entries.
//
// It gathers the candidates that beat the last of the best K so far, and sorts when it has no room for more. Tiles are taken in a
// scattered order, or else sorted input would beat them at every step.
//
//cudagen:kernel threads=256 Top8=[uint8] Top16=[uint16] Top32=[uint32] Top64=[uint64]
func top[K word](t gpu.Thread, values []byte, positions []int, src []byte, among []int, p Top, order Order) {
	entries, spare := entryRoom(t)
	count, me := gpu.Shared[uint32](t), t.InBlock().X
	rowNumber, chunk := t.Block().X/p.Chunks, t.Block().X%p.Chunks
	row := gpu.Reinterpret[K](src)[rowNumber*p.Columns:][:p.Columns]
	from, to := chunk*p.Chunk, (chunk+1)*p.Chunk
	if chunk == p.Chunks-1 {
		to = p.Candidates
	}
	if len(among) > 0 {
		among = among[rowNumber*p.Candidates:]
	}
	if me == 0 {
		*count = 0
	}
	c, bound := candidates[K]{row, among, to, order}, none()
	for turn, tile := 0, p.Tiles-1; turn < p.Tiles; turn++ {
		at := from + tile*TopTile + me*Octet
		if tile += p.Stride; tile >= p.Tiles {
			tile -= p.Tiles
		}
		for pending := c.promising(at, bound); ; {
			t.Sync()
			//cudagen:unroll 1
			for shift := 0; shift < topOctets*Octet && pending>>shift != 0; shift += Octet {
				if some := uint8(pending >> shift); some != 0 {
					pending ^= uint32(some^c.gather(entries, count, at+shift*Threads, some, bound)) << shift
				}
			}
			t.Sync()
			if int(*count) <= len(entries) {
				break
			}
			entries, spare = sortEntries(t, entries, spare, uint32(len(entries)))
			if bound = entries[p.K-1]; me == 0 {
				*count = uint32(p.K)
			}
		}
	}
	entries, _ = sortEntries(t, entries, spare, *count)
	//cudagen:unroll 1
	for i := me; i < p.K; i += Threads {
		positions[t.Block().X*p.K+i] = entries[i].at
		if len(values) > 0 {
			gpu.Reinterpret[K](values)[t.Block().X*p.K+i] = row[entries[i].at]
		}
	}
}

type candidates[K word] struct {
	row   []K
	among []int
	end   int
	order Order
}

// promising has a bit for each of this thread's candidates in a tile. It is clear where a quick look shows that none of an octet beats the bound.
func (c candidates[K]) promising(at int, bound entry) (pending uint32) {
	const reach = TopTile - (Threads-1)*Octet
	tile := window(c.row[:c.end], at, reach)
	if len(c.among) > 0 || len(tile) < reach {
		return math.MaxUint32
	}
	var items [topOctets][Octet]K
	for i := range topOctets {
		gpu.Load(items[i][:], tile[i*Threads*Octet:])
	}
	for i := range topOctets {
		if (entry{uint64(leastOf(&items[i], Octet, c.order)), at}).before(bound) {
			pending |= math.MaxUint8 << (i * Octet)
		}
	}
	return pending
}

// gather adds the pending candidates of an octet that beat the bound to the entries, and returns those for which there was no room.
func (c candidates[K]) gather(entries []entry, count *uint32, at int, pending uint8, bound entry) (left uint8) {
	keys, valid := fetch(c.row[:c.end], at)
	if len(c.among) > 0 {
		positions, _ := fetch(gpu.Reinterpret[uint64](c.among[:c.end]), at)
		for j := range Octet {
			if positions[j] < uint64(len(c.row)) {
				keys[j] = c.row[positions[j]]
			}
		}
	}
	pending &= 1<<uint32(valid) - 1
	for j := range Octet {
		e := entry{uint64(ordered(keys[j], c.order)), at + j}
		if K(e.key) > K(bound.key) || pending>>j&1 == 0 {
			continue
		}
		if uint(e.at) < uint(len(c.among)) {
			e.at = c.among[e.at]
		}
		if !e.before(bound) {
			continue
		}
		if slot := gpu.AtomicAdd(count, 1); uint(slot) < uint(len(entries)) {
			entries[slot] = e
		} else {
			left |= 1 << j
		}
	}
	return left
}
