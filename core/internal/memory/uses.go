// Package memory is what core knows of memory apart from its owners: who has used a block, what an address is, and how a pool is set up.
package memory

import (
	"maps"
	"sync"

	"github.com/cudagen/cudagen/core/internal/order"
)

// Uses is where a block's memory begins to exist, and the last point of each stream that has used it. The zero value has neither.
type Uses struct {
	Born order.Point // once the block has holders, only Renew changes it

	mu      sync.Mutex    // guards the rest, and Born for graph memory
	user    *order.Stream // one of them, since most blocks have no other and need no map
	first   use
	last    map[*order.Stream]use // of the others
	pruneAt int
	life    uint32 // how often the block has been renewed
}

type use struct {
	order.Point
	open int32  // how many callers have work there that has no number
	life uint32 // the one whose start the stream is ordered after
}

// point returns what to wait for. An open use goes on for as long as its stream does.
func (u use) point(s *order.Stream) order.Point {
	if u.open > 0 {
		return s.End()
	}
	return u.Point
}

// over reports whether the use is known to have finished, and can be forgotten.
func (u use) over(s *order.Stream) bool { return u.Finished() && (u.open == 0 || s.Ended()) }

func (u *Uses) find(s *order.Stream) (use, bool) {
	if u.user == s {
		return u.first, true
	}
	have, ok := u.last[s]
	return have, ok
}

// Needs returns the point that a stream must follow before it uses the block. That has finished if there is none.
func (u *Uses) Needs(s *order.Stream) order.Point {
	u.mu.Lock()
	defer u.mu.Unlock()
	if have, ok := u.find(s); ok && have.life == u.life {
		return order.Point{}
	}
	return u.Born
}

// Note notes a use at a point of a stream that is ordered after the allocation. open is 1 for work that has no number, which lasts
// until the stream ends or a call with -1 follows.
func (u *Uses) Note(s *order.Stream, at order.Point, open int32) {
	u.mu.Lock()
	defer u.mu.Unlock()
	have, ok := u.find(s)
	if !ok && (u.user == nil || u.first.over(u.user)) {
		u.user = s
	}
	if !ok && (u.user != s || len(u.last) > 0) && len(u.last) >= u.pruneAt { // each time that there are twice as many, so that a use takes constant time
		maps.DeleteFunc(u.last, func(s *order.Stream, old use) bool { return old.over(s) })
		if u.pruneAt = 2 * len(u.last); u.last == nil {
			u.last = map[*order.Stream]use{}
		}
	}
	if have.Number() > at.Number() {
		at = have.Point
	}
	if have = (use{at, have.open + open, u.life}); u.user == s {
		u.first = have
	} else {
		u.last[s] = have
	}
}

// Renew notes that the memory is allocated anew at a point, as a graph's is by each launch.
func (u *Uses) Renew(at order.Point) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.Born = at
	u.life++
}

// Points appends the last point of each use.
func (u *Uses) Points(points []order.Point) []order.Point {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.user != nil {
		points = append(points, u.first.point(u.user))
	}
	for s, use := range u.last {
		points = append(points, use.point(s))
	}
	return points
}

// Shared reports whether there is any use. Like Reset, it is for a block that has no holder.
func (u *Uses) Shared() bool { return u.user != nil }

// Reset forgets the uses.
func (u *Uses) Reset() {
	if u.user == nil {
		return
	}
	u.user, u.first = nil, use{}
	const few = 8 // a map never shrinks, and clearing it takes as long as it has been large
	if clear(u.last); u.pruneAt > few {
		u.last = nil
	}
	u.pruneAt = 0
}
