package core

import "sync/atomic"

// life counts the holders of an object: calls in progress, and objects that depend on it. Close only marks it.
// Whoever lets go last after that destroys it, so a handle is never destroyed under a call.
type life struct{ state atomic.Uint64 }

const (
	closedBit = 1
	oneHolder = 2
)

func (l *life) closed() bool { return l.state.Load()&closedBit != 0 }

// use adds a holder, unless the object is closed.
func (l *life) use() bool { return l.add(oneHolder) }

// close marks the object closed and adds a holder, unless it is closed already.
func (l *life) close() bool { return l.add(closedBit + oneHolder) }

func (l *life) add(delta uint64) bool {
	for {
		state := l.state.Load()
		if state&closedBit != 0 {
			return false
		}
		if l.state.CompareAndSwap(state, state+delta) {
			return true
		}
	}
}

// retain adds a holder to an object that the caller knows to be held.
func (l *life) retain() { l.state.Add(oneHolder) }

// release drops a holder, and reports whether the object is now to be destroyed. The high half belongs to block.
func (l *life) release() bool { return uint32(l.state.Add(^uint64(oneHolder-1))) == closedBit }
