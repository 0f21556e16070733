package gpu

// WarpSize is the number of threads in a warp. The last warp of a block has fewer if the block's size is no multiple of it.
const WarpSize = 32

// Lane returns the thread's position in its warp, from 0 to 31.
//
//cudagen:intrinsic
func (t Thread) Lane() int { return t.cpu.rank % WarpSize }

// Warp returns the position of the thread's warp in its block.
func (t Thread) Warp() int { return t.Rank() >> 5 }

// SyncWarp is a barrier for one warp. What its lanes wrote before it, all of them can read after it.
//
// Like every operation of a warp, it must be called by all lanes that have not returned. The others do not order memory.
//
//cudagen:intrinsic
func (t Thread) SyncWarp() { t.cpu.syncWarp() }

// Ballot returns a word whose bit i says whether lane i passed true.
//
//cudagen:intrinsic
func (t Thread) Ballot(vote bool) uint32 {
	var word uint64
	if vote {
		word = 1
	}
	return t.cpu.lanesWith("Ballot", word, 1)
}

// Any reports whether any lane of the warp passed true.
func (t Thread) Any(vote bool) bool { return t.Ballot(vote) != 0 }

// All reports whether every lane of the warp passed true.
func (t Thread) All(vote bool) bool { return t.Ballot(!vote) == 0 }

// Match returns a word whose bit i says whether lane i passed the same value as this one.
//
//cudagen:intrinsic
func Match[T Integer](t Thread, v T) uint32 { return t.cpu.lanesWith("Match", uint64(v), uint64(v)) }

// MatchBits is [Match] for the lowest n bits of v, where n is a constant from 1 to 32. It is faster where the lanes have many different values.
func MatchBits(t Thread, v uint32, n int) uint32 {
	if !onDevice() {
		return Match(t, v<<(32-n))
	}
	same := t.Ballot(true)
	//cudagen:unroll
	for bit := range n {
		same &= t.agree(v, 1<<uint(bit))
	}
	return same
}

// agree returns the lanes whose v has the same bit as this one's. Lanes that take no part may be among them.
//
//cudagen:intrinsic
func (t Thread) agree(v, bit uint32) uint32 { return Match(t, v&bit) }

// Shuffle returns the v that the given lane passed, counting modulo 32. The result is undefined if that lane has returned or does not exist.
// T holds no pointers.
//
//cudagen:intrinsic
func Shuffle[T any](t Thread, v T, lane int) T {
	var result T
	t.cpu.shuffle(bytesOf(&result), bytesOf(&v), lane&(WarpSize-1))
	return result
}

// ShuffleUp returns the v of the lane that is distance below this one, or its own where there is none.
func ShuffleUp[T any](t Thread, v T, distance int) T {
	from := int32(t.Lane())
	if from >= int32(distance) {
		from -= int32(distance)
	}
	return Shuffle(t, v, int(from))
}

// ShuffleDown returns the v of the lane that is distance above this one, or its own where that would be past lane 31.
func ShuffleDown[T any](t Thread, v T, distance int) T {
	from := int32(t.Lane())
	if from+int32(distance) < WarpSize {
		from += int32(distance)
	}
	return Shuffle(t, v, int(from))
}

// ShuffleXor returns the v of lane Lane()^mask.
func ShuffleXor[T any](t Thread, v T, mask int) T { return Shuffle(t, v, t.Lane()^mask) }
