package core

import (
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// A copy or a launch takes the driver microseconds, in which it pushes our code out of the processor's caches. So every
// function that we call around it costs far more than it would in a loop, and the usual cases have paths that call few.
// Like those of stock, they leave anything else, and every complaint about an argument, to the general path.

// gate is held for reading around each submission, and for writing to change the stream's handle or capture. So nothing is
// submitted on one side of a capture's start and recorded on the other. It is never held while a holder is released.
type gate struct {
	sync.RWMutex
	// solo is as good as holding the gate for reading, and also gives the use of the fields below.
	solo     sync.Mutex
	values   [quickArguments]uint64
	pointers [quickArguments]unsafe.Pointer // to values
}

const quickArguments = 16

func (g *gate) Lock() {
	g.RWMutex.Lock()
	g.solo.Lock()
}

func (g *gate) Unlock() {
	g.solo.Unlock()
	g.RWMutex.Unlock()
}

// idle reports whether nobody holds the gate. If the stream is closed, no more work of a caller's can then reach it.
func (g *gate) idle() bool {
	if !g.TryLock() {
		return false
	}
	defer g.RWMutex.Unlock()
	if !g.solo.TryLock() {
		return false
	}
	defer g.solo.Unlock()
	return true
}

// tryHold is hold with one attempt.
func (r *region) tryHold() bool {
	if r.block == nil {
		return false
	}
	state := r.block.life.state.Load()
	return state&^(oneGeneration-oneHolder) == uint64(r.generation)<<32 && r.block.life.state.CompareAndSwap(state, state+oneHolder)
}

// atHome reports whether work on s can use a block, which the caller holds, with no more checks or ordering.
func (b *block) atHome(s *Stream) bool {
	return b.capture == nil && (b.home == s || b.recent.Load() == s && b.home.device == s.device)
}

// ordinary reports whether a stream, whose gate is held, takes work as it comes.
func (s *Stream) ordinary() bool { return !s.life.closed() && !s.legacy && s.capture.Load() == nil }

func (s *Stream) quickCopy(dst, src region) (done bool, err error) {
	if s == nil || dst.size != src.size || dst.size == 0 || overlap(dst, src) || !dst.tryHold() {
		return false, nil
	}
	if src.tryHold() {
		s.gate.RLock()
		if done = s.ordinary() && dst.block.atHome(s) && src.block.atHome(s); done {
			if err = cuda.MemcpyAsync(dst.ptr, src.ptr, dst.size, s.handle); err != nil {
				done, err = settled(err)
			}
		}
		s.gate.RUnlock()
		if src.block.life.release() {
			warn(src.block.retire())
		}
	}
	if dst.block.life.release() {
		warn(dst.block.retire())
	}
	return done, err
}

// quickLaunch is given a configuration that is in range.
func (k *Kernel) quickLaunch(s *Stream, c *LaunchConfig, args []any) (done bool, err error) {
	plan, m := k.plan.Load(), k.module
	if plan == nil || !plan.quick || len(args) != len(plan.arguments) || s.device != m.device ||
		c.Grid.X == 0 || uint64(c.SharedMemory) > uint64(k.maxShared.Load()) || !s.gate.solo.TryLock() {
		return false, nil
	}
	g := &s.gate
	if !s.ordinary() || !m.life.use() {
		g.solo.Unlock()
		return false, nil
	}
	var held [quickArguments]*block
	n := 0
	done = true
	for i, arg := range wordsOf(args) {
		switch a := &plan.arguments[i]; {
		case arg.typ != a.typ:
			done = false
		case a.buffer:
			r := (*region)(arg.data)
			if r.tryHold() {
				g.values[i], held[n], n = uint64(r.ptr), r.block, n+1
				done = done && r.block.atHome(s)
			} else {
				done = false
			}
		case a.size == 8:
			*(*[8]byte)(unsafe.Pointer(&g.values[i])) = *(*[8]byte)(arg.data)
		default:
			*(*[4]byte)(unsafe.Pointer(&g.values[i])) = *(*[4]byte)(arg.data)
		}
	}
	if g.pointers[0] == nil {
		for i := range g.pointers {
			g.pointers[i] = unsafe.Pointer(&g.values[i])
		}
	}
	if done {
		if err = k.launch(s, c, g.pointers[:]); err != nil {
			done, err = settled(err)
		}
	}
	g.solo.Unlock()
	for _, b := range held[:n] {
		if b.life.release() {
			warn(b.retire())
		}
	}
	if m.life.release() {
		warn(m.unload())
	}
	return done, err
}
