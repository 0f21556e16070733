package pending

import "sync/atomic"

// Flag says whether a queue of work may hold something of some kind that no finished wait has covered. The zero value is clear.
type Flag struct{ state atomic.Uint64 } // 0 if clear, 1 if set, or the claim of a wait that comes after all of it

// Claim is a wait's right to clear a flag. It is 0 if the flag was clear.
type Claim uint64

var lastClaim atomic.Uint64

// Set follows the call that queued such a thing.
func (f *Flag) Set() {
	if f.state.Load() != 1 {
		f.state.Store(1)
	}
}

// IsSet reports whether the flag is set.
func (f *Flag) IsSet() bool { return f.state.Load() != 0 }

// Claim comes before a wait marks the end of the queue.
func (f *Flag) Claim() Claim {
	if !f.IsSet() {
		return 0
	}
	claim := lastClaim.Add(1) + 1
	f.state.Store(claim)
	return Claim(claim)
}

// Clear follows the wait. It does nothing if the flag has been set or claimed since.
func (f *Flag) Clear(claim Claim) {
	if claim != 0 {
		f.state.CompareAndSwap(uint64(claim), 0)
	}
}
