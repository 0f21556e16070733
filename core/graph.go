package core

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Graph is work that [Stream.Capture] recorded, ready to be launched any number of times for the cost of one call.
type Graph struct {
	device *Device
	closed atomic.Bool

	mu      sync.Mutex // guards current, and is held to launch or update, as the driver does not guard a graph against two threads
	current *capture   // nil once the graph is closed
}

func (c *capture) instantiate() (err error) {
	c.exec, err = driver.Get(c.device.ctx, func() (cuda.GraphExec, error) {
		return cuda.GraphInstantiate(c.graph, cuda.GraphInstantiateFlagAutoFreeOnLaunch)
	})
	return err
}

// dropRecording destroys what an executable has been made from. That must not happen beside a launch of the executable, for which
// compute-sanitizer reads it, and so it is done before the first.
func (c *capture) dropRecording() error {
	graph := c.graph
	if c.graph = 0; graph == 0 {
		return nil
	}
	return c.device.ctx.Call(driver.Release, func() error { return cuda.GraphDestroy(graph) })
}

// use returns the current capture, held, and the launch that the driver will not make a stream's next one wait for.
func (g *Graph) use(s *Stream) (c *capture, earlier order.Point, err error) {
	if g == nil || g.device == nil {
		return nil, earlier, errNil("graph")
	} else if err := s.check(); err != nil {
		return nil, earlier, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if c = g.current; c == nil {
		return nil, earlier, errClosed("graph")
	} else if !g.device.is(s.device) {
		return nil, earlier, errorf(ErrMismatch, "the graph is on device %d and the stream on device %d", g.device.info.Ordinal, s.device.info.Ordinal)
	}
	if c.refs.Retain(); c.detached {
		earlier = c.last
	}
	return c, earlier, nil
}

// Launch submits the graph's work to a stream of its device. A buffer that was allocated during the capture is freed and
// allocated again by each launch, which therefore follows the work that uses the buffer, and is followed by later work on it.
//
// If the graph has a host function or a Go kernel, Launch waits while 512 launches are unfinished.
func (g *Graph) Launch(s *Stream) error {
	for {
		c, earlier, err := g.use(s)
		if err != nil {
			return err
		}
		if err = c.prepare(s, earlier); err == nil {
			err = c.launch(g, s)
		}
		if driver.Warn(c.release()); !errors.Is(err, order.ErrAgain) {
			return err
		}
	}
}

// prepare does what a launch needs, and no lock may be held for.
func (c *capture) prepare(s *Stream, earlier order.Point) error {
	points := append(make([]order.Point, 0, 4), earlier)
	for i := 0; len(c.own) > 0 && i < len(c.blocks); i++ {
		if b := c.blocks[i]; b.capture == c {
			points = b.uses.Points(points)
		}
	}
	for _, p := range points {
		if err := s.record.Follow(p); err != nil {
			return err
		}
	}
	for _, d := range c.dependencies {
		d.work.Sweep()
	}
	return c.launches.Oldest().Wait(context.Background())
}

func (c *capture) launch(g *Graph, s *Stream) (err error) {
	if err := s.enter("a graph cannot be launched into another", c.blocks...); err != nil {
		return err
	}
	defer s.record.Leave()
	if c.launches.HasKernels() {
		if err := s.takeSlot(); err != nil {
			return err
		}
	}
	var tickets []*order.Ticket
	for i := 0; i < len(c.dependencies) && err == nil; i++ {
		tickets, err = c.dependencies[i].begin(s, tickets)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	launch := func() error {
		return s.record.Observe(observe.Op{Kind: observe.Graph}).End(s.record.Call(0, func() error { return cuda.GraphLaunch(c.exec, s.record.Handle) }))
	}
	mark := false
	switch {
	case err != nil:
	case g.current != c || !c.launches.Oldest().Finished():
		err = order.ErrAgain
	case c.launches != nil:
		s.record.MayFail()
		mark, err = c.launches.Launch(s.record.Next(), s.slot, launch)
	default:
		err = launch()
	}
	if err != nil {
		return errors.Join(err, endAll(tickets, s.record.Advance(order.Long)))
	}
	s.record.Freed()
	c.last, c.detached = s.record.Next(), false
	s.record.Suspect(c.suspect, c.last)
	for i := 0; len(c.own) > 0 && i < len(c.blocks); i++ {
		if b := c.blocks[i]; b.capture == c {
			b.uses.Renew(c.last)
		}
	}
	s.advance(order.Long, c.blocks)
	if c.launched.Store(true); mark {
		err = s.record.Mark(c.last)
	}
	return errors.Join(err, endAll(tickets, c.last))
}

// Handle returns the driver's handle of the executable graph, or 0 once the graph is closed. [Graph.Update] may replace it.
// It is 0 too for a graph with Go kernels, whose failures nobody would hear of if other code launched it.
func (g *Graph) Handle() cuda.GraphExec {
	if g == nil {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.current
	if c == nil || c.reports {
		return 0
	} else if c.launches != nil {
		c.launches.Exposed.Store(true)
	}
	return c.exec
}

// Close closes the graph, and lets go of its buffers and modules. Launches that were submitted still run.
func (g *Graph) Close() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	c := g.current
	g.current = nil
	g.closed.Store(true)
	g.mu.Unlock()
	return c.close()
}

func (c *capture) close() error {
	if c == nil || !c.refs.Close() {
		return nil
	}
	return c.release()
}

func (c *capture) release() (err error) {
	if !c.refs.Release() {
		return nil
	}
	d := c.device
	c.mu.Lock()
	c.gone = true
	orphans := c.orphans
	c.mu.Unlock()
	for _, free := range orphans {
		err = errors.Join(err, free())
	}
	if c.launches.HasKernels() {
		d.order.Later([]order.Point{c.last}, func() error {
			c.launches.Release(d.board)
			return nil
		})
	}
	if c.exec != 0 {
		err = errors.Join(err, d.ctx.Call(driver.Release, func() error { return cuda.GraphExecDestroy(c.exec) }))
	}
	err = errors.Join(err, c.dropRecording())
	for _, b := range c.blocks {
		b.keptBy.CompareAndSwap(c, nil)
	}
	for item := range c.held {
		err = errors.Join(err, item.release())
	}
	c.held, c.blocks = nil, nil // a module may remember the capture for long
	return errors.Join(err, d.ctx.Release())
}
