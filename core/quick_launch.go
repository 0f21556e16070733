package core

import (
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/kernelargs"
)

// A launch takes the driver microseconds, in which it pushes our code out of the processor's caches. So every function that we call
// around it costs far more than it would in a loop, and the usual case has a path that calls few, which makes it 5% faster.
// It leaves anything else, and every complaint about an argument, to the general path.

const quickArguments = 16

// quickFrame is the arguments of a stream's quick launch.
type quickFrame struct {
	values   [quickArguments]uint64
	pointers [quickArguments]unsafe.Pointer // to values
}

// readyFor reports whether work on s can use a block, which the caller holds, with no more checks or ordering.
func (b *block) readyFor(s *Stream) bool {
	return b.capture == nil && (b.allocStream == s || b.recent.Load() == s && b.allocStream.device == s.device)
}

// ordinary reports whether a stream, whose submit lock is held, takes work as it comes.
func (s *Stream) ordinary() bool { return !s.refs.Closed() && !s.legacy && s.capture.Load() == nil }

// quickLaunch is given a configuration that is in range.
func (k *Kernel) quickLaunch(s *Stream, c *LaunchConfig, args []any) (done bool, err error) {
	plan, m := k.plan.Load(), k.module
	if plan == nil || !plan.quick || len(args) != len(plan.Slots) || s.device != m.device ||
		c.Grid.X == 0 || uint64(c.SharedMemory) > uint64(k.maxShared.Load()) || !s.submitLock.solo.TryLock() {
		return false, nil
	}
	solo, g := &s.submitLock.solo, &s.submitLock.quick
	if !s.ordinary() || !m.refs.Use() {
		solo.Unlock()
		return false, nil
	}
	var held [quickArguments]*block
	n := 0
	done = true
	for i, arg := range kernelargs.Words(args) {
		switch a := &plan.Slots[i]; {
		case arg.Type != a.Type:
			done = false
		case a.Buffer:
			r := (*region)(arg.Data)
			if r.block != nil && r.block.refs.UseAt(r.generation) {
				g.values[i], held[n], n = uint64(r.ptr), r.block, n+1
				done = done && r.block.readyFor(s)
			} else {
				done = false
			}
		case a.Size == 8:
			*(*[8]byte)(unsafe.Pointer(&g.values[i])) = *(*[8]byte)(arg.Data)
		default:
			*(*[4]byte)(unsafe.Pointer(&g.values[i])) = *(*[4]byte)(arg.Data)
		}
	}
	if g.pointers[0] == nil {
		for i := range g.pointers {
			g.pointers[i] = unsafe.Pointer(&g.values[i])
		}
	}
	if done {
		pass := s.device.callers.Enter()
		err = k.launch(s, c, g.pointers[:])
		if s.device.callers.Leave(pass); err != nil {
			done, err = settled(err)
		}
	}
	solo.Unlock()
	for _, b := range held[:n] {
		if b.refs.Release() {
			warn(b.retire())
		}
	}
	if m.refs.Release() {
		warn(m.unload())
	}
	return done, err
}
