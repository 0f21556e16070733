package gpu

// WarpScan returns op over the values of the lanes from 0 to this one. Every lane of the warp must call it.
//
// Here and in the other scans and reductions, op must be associative, and need not be commutative: its first operand comes from
// the lower threads. The grouping is fixed, so the same floats give the same bits.
func WarpScan[T any](t Thread, v T, op func(a, b T) T) T {
	//cudagen:unroll
	for step := range 5 {
		distance := 1 << uint(step)
		if below := Shuffle(t, v, t.Lane()-distance); t.Lane() >= distance {
			v = op(below, v)
		}
	}
	return v
}

// WarpReduce returns op over the values of the warp, to every lane. All must call it.
func WarpReduce[T any](t Thread, v T, op func(a, b T) T) T {
	return Shuffle(t, WarpScan(t, v, op), min(t.threads()-t.Warp()*WarpSize, WarpSize)-1)
}

// BlockReduce returns op over the values of the block, to every thread. All must call it, and it is a barrier like [Thread.Sync].
func BlockReduce[T any](t Thread, v T, op func(a, b T) T) T {
	totals := warpTotals(t, WarpScan(t, v, op))
	total := totals[0]
	//cudagen:unroll 2
	for warp := 1; warp < t.warps(); warp++ {
		total = op(total, totals[warp&31])
	}
	return total
}

// BlockScan returns op over start and the values of the threads of lower [Thread.Rank], and op over start and all values of the block.
// Every thread must call it with the same start, and it is a barrier like [Thread.Sync].
func BlockScan[T any](t Thread, v, start T, op func(a, b T) T) (before, total T) {
	through := WarpScan(t, v, op)
	below := Shuffle(t, through, t.Lane()-1)
	totals := warpTotals(t, through)
	before, total = start, start
	//cudagen:unroll 2
	for warp := range t.warps() {
		if warp == t.Warp() {
			before = total
		}
		total = op(total, totals[warp&31])
	}
	if t.Lane() > 0 {
		before = op(before, below)
	}
	return before, total
}

// warpTotals gives the whole block the value of the last lane of each warp.
func warpTotals[T any](t Thread, v T) *[32]T {
	totals := Shared[[32]T](t)
	t.Sync() // some may still be reading those of the previous call
	if t.Lane() == WarpSize-1 || t.Rank() == t.threads()-1 {
		totals[t.Warp()&31] = v
	}
	t.Sync()
	return totals
}

func (t Thread) threads() int {
	size := t.BlockSize()
	return int(uint32(size.X) * uint32(size.Y) * uint32(size.Z))
}

func (t Thread) warps() int { return (t.threads() + WarpSize - 1) >> 5 }
