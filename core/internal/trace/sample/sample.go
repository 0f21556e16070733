// Package sample chooses which events to record, so that rare ones are all recorded and frequent ones cost little.
//
// Go's heap profile samples by bytes, which would take every large allocation. Those of a GPU are often large, and no slower
// to make for it, so here it is the rate that counts.
package sample

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	budget = 1024 // events of a group that are taken in a period before it is thinned out
	period = time.Second
	oneIn  = 1024
)

// Sampler keeps a budget for each group of events, so that a busy group hides no other.
type Sampler struct {
	taken []atomic.Uint32
	seed  uint64
}

// New makes a sampler for groups that are numbered from 0.
func New(groups int) *Sampler { return &Sampler{make([]atomic.Uint32, groups), rand.Uint64()} }

// Weight returns how many events this one stands for, or 0 to leave it out. Its expected value is 1.
// The pair of place and turn tells the event from all others. Its hash makes the choice, since a random number would cost more
// than all the rest.
func (s *Sampler) Weight(group int, place, turn uint64) int {
	taken := &s.taken[group]
	if taken.Load() < budget { // a busy group only reads, so its callers share the cache line
		if taken.Add(1) == 1 { // the period starts with its first event, so a slow group never fills its budget
			time.AfterFunc(period, func() { taken.Store(0) })
		}
		return 1
	}
	if fold(fold(place^s.seed)+turn)%oneIn == 0 {
		return oneIn
	}
	return 0
}

// fold spreads every bit of x over the result.
func fold(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio
	x = (x ^ x>>32) * odd
	x = (x ^ x>>32) * odd
	return x ^ x>>32
}
