package core

import (
	"errors"
	"slices"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Update records f on a stream, as [Stream.Capture] does, and makes that the graph's work. Launches that were submitted
// still do the old work. The graph then holds the new buffers and modules, and lets go of the old.
//
// If the work has the same shape, with other buffers, arguments and sizes, the graph is changed in place, which costs far
// less than a new one. Otherwise, and if a kernel's cluster changes or either work allocates, it is built anew.
// After an error it is as it was, unless the error is from letting go.
func (g *Graph) Update(s *Stream, f func() error) error {
	old, _, err := g.use(s)
	if err != nil {
		return err
	}
	driver.Warn(old.release())
	var spent *capture
	err = g.device.ctx.Call(driver.Bound, func() (err error) { // once, and not for each launch
		if spent, err = s.captureAll(f); err == nil {
			spent, err = g.adopt(spent)
		}
		return err
	})
	return errors.Join(err, spent.close())
}

// adopt makes a capture the current one. It returns the one to close: the old, or after an error the new.
func (g *Graph) adopt(next *capture) (spent *capture, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := g.current
	if old == nil {
		return next, errClosed("graph")
	}
	// A graph's memory belongs to its executable, and an open buffer may still refer to it.
	inPlace := len(old.own)+len(next.own) == 0 && slices.Equal(old.clusters, next.clusters)
	if inPlace {
		err = g.device.ctx.Call(driver.Relaxed, func() error {
			_, err := cuda.GraphExecUpdate(old.exec, next.graph)
			return err
		})
	}
	if inPlace && err == nil {
		next.exec, old.exec = old.exec, 0
	} else if !inPlace || errors.Is(err, cuda.ErrGraphExecUpdateFailure) {
		err = next.instantiate()
	}
	if err != nil {
		return next, err
	}
	next.last, next.detached = old.last, old.exec != 0 || old.detached
	g.current = next
	return old, next.dropRecording()
}
