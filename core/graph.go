package core

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Graph is work that [Stream.Capture] recorded, ready to be launched any number of times for the cost of one call.
type Graph struct {
	refs    refcount.Count
	device  *Device
	capture *capture
	graph   cuda.Graph
	exec    cuda.GraphExec
	blocks  []*block
	own     []*block // those of blocks that each launch allocates

	launching sync.Mutex // the driver does not guard a graph against two threads
	last      *Stream    // that of the latest launch, which follows all the others; held
}

func (g *Graph) instantiate() (err error) {
	g.blocks = slices.Collect(maps.Keys(g.capture.blocks))
	g.own = slices.DeleteFunc(slices.Clone(g.blocks), func(b *block) bool { return b.capture != g.capture })
	g.exec, err = create(g.device, func() (cuda.GraphExec, error) {
		return cuda.GraphInstantiate(g.graph, cuda.GraphInstantiateFlagAutoFreeOnLaunch)
	})
	return err
}

// Launch submits the graph's work to a stream of its device. A buffer that was allocated during the capture is freed and
// allocated again by each launch, which therefore follows the work that uses the buffer, and is followed by later work on it.
func (g *Graph) Launch(s *Stream) error {
	if g == nil || g.device == nil {
		return errNil("graph")
	}
	if !g.refs.Use() {
		return errClosed("graph")
	}
	defer func() { warn(g.release()) }()
	if err := s.use(); err != nil { // the submit lock would not keep a closed stream alive for g.last to hold
		return err
	}
	defer s.drop()
	if !g.device.is(s.device) {
		return errorf(ErrMismatch, "the graph is on device %d and the stream on device %d", g.device.info.Ordinal, s.device.info.Ordinal)
	}
	for _, b := range g.own {
		if err := b.awaitFollowers(s); err != nil {
			return err
		}
	}
	var replaced *Stream
	defer func() {
		if replaced != nil {
			replaced.drop()
		}
	}()
	return s.outsideCapture("a graph cannot be launched into another", func() error {
		g.launching.Lock()
		defer g.launching.Unlock()
		tickets, err := s.beginAll(g.capture.dependencies)
		if err == nil {
			err = s.call(func() error { return cuda.GraphLaunch(g.exec, s.handle) })
		}
		failed := s.endAll(tickets)
		if err != nil {
			return errors.Join(err, failed)
		}
		s.frees.Set()
		for _, b := range g.own {
			b.launchedOn(s)
		}
		if g.last != s {
			s.refs.Retain()
			replaced, g.last = g.last, s
			g.capture.launched.Store(true)
		}
		return failed
	}, g.blocks...)
}

// Handle returns the driver's handle of the executable graph, or 0 once the graph is closed.
func (g *Graph) Handle() cuda.GraphExec {
	if g == nil || g.refs.Closed() {
		return 0
	}
	return g.exec
}

// Close closes the graph, and lets go of its buffers and modules. Launches that were submitted still run.
func (g *Graph) Close() error {
	if g == nil || g.device == nil || !g.refs.Close() {
		return nil
	}
	return g.release()
}

func (g *Graph) release() (err error) {
	if !g.refs.Release() {
		return nil
	}
	c, d := g.capture, g.device
	c.mu.Lock()
	c.closed = true
	orphans := c.orphans
	c.mu.Unlock()
	for _, o := range orphans {
		if g.last != nil {
			err = errors.Join(err, o.pool.free(g.last, o.ptr, 0))
		} else {
			err = errors.Join(err, o.pool.release())
		}
	}
	if g.last != nil {
		err = errors.Join(err, g.last.release())
	}
	for b := range c.blocks {
		err = errors.Join(err, b.release())
	}
	if g.exec != 0 {
		err = errors.Join(err, d.dispose(func() error { return cuda.GraphExecDestroy(g.exec) }))
	}
	if g.graph != 0 {
		err = errors.Join(err, d.dispose(func() error { return cuda.GraphDestroy(g.graph) }))
	}
	for m := range c.modules {
		err = errors.Join(err, m.release())
	}
	for dependency := range c.dependencies {
		err = errors.Join(err, dependency.release())
	}
	return errors.Join(err, d.release())
}
