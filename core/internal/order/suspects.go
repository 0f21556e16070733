package order

import (
	"slices"
	"sync/atomic"
)

// Suspect names work that could cause a fault: a kernel's symbol, or those of a graph.
type Suspect []string

// suspects is the last point of each suspect on a stream. It is written with the submit lock held, and read under any.
type suspects struct {
	entries [4]struct {
		name   atomic.Pointer[Suspect]
		number atomic.Uint64
	}
	more atomic.Pointer[suspects]
}

// A stream tells so many unfinished suspects apart.
const maxSuspects = 256

var others = &Suspect{"further kernels"}

// Suspect notes that a point is a suspect's work. The submit lock is held.
func (s *Stream) Suspect(name *Suspect, p Point) {
	if e := &s.suspects.entries[0]; e.name.Load() == name {
		e.number.Store(p.number)
	} else {
		s.addSuspect(name, p)
	}
}

func (s *Stream) addSuspect(name *Suspect, p Point) {
	finished := s.finished.Load()
	for list, n := &s.suspects, 0; ; list = list.more.Load() {
		for i := range list.entries {
			e := &list.entries[i]
			if n++; n == maxSuspects {
				name = others
			}
			if have := e.name.Load(); have == name || e.number.Load() <= finished {
				if e.number.Store(p.number); have != name {
					e.name.Store(name)
				}
				return
			} else if n == maxSuspects {
				e.name.Store(others)
				e.number.Store(p.number)
				return
			}
		}
		if list.more.Load() == nil {
			list.more.Store(new(suspects))
		}
	}
}

// Suspects returns, sorted, the names of the work that is not known to have finished.
func (d *Device) Suspects() (names []string) {
	for _, s := range d.allStreams() {
		for list := &s.suspects; list != nil; list = list.more.Load() {
			for i := range list.entries {
				if e := &list.entries[i]; e.name.Load() != nil && e.number.Load() > s.finished.Load() {
					names = append(names, *e.name.Load()...)
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
