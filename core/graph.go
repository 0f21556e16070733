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
	device *Device

	mu      sync.Mutex // guards current, with its last and detached, and is held to launch or update, as the driver does not guard a graph against two threads
	current *recording // nil once the graph is closed
}

// recording is the result of one capture: what a graph does until it is updated, and what that holds.
type recording struct {
	refs     refcount.Count
	device   *Device
	capture  *capture
	graph    cuda.Graph
	exec     cuda.GraphExec // which an update hands on to the next recording
	blocks   []*block
	clusters []nodeCluster
	own      []*block // those of blocks that each launch allocates
	last     *Stream  // that of the latest launch, which follows all the others; held
	detached bool     // that launch was of another executable, so the driver does not order the next after it
}

func (g *recording) listBlocks() {
	g.blocks = slices.AppendSeq(make([]*block, 0, len(g.capture.blocks)), maps.Keys(g.capture.blocks))
	if g.capture.allocates {
		g.own = slices.DeleteFunc(slices.Clone(g.blocks), func(b *block) bool { return b.capture != g.capture })
	}
}

func (g *recording) instantiate() (err error) {
	g.exec, err = create(g.device, func() (cuda.GraphExec, error) {
		return cuda.GraphInstantiate(g.graph, cuda.GraphInstantiateFlagAutoFreeOnLaunch)
	})
	return err
}

// use returns the current recording, held, for work on a stream that the caller holds.
func (g *Graph) use(s *Stream) (*recording, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current == nil {
		return nil, errClosed("graph")
	} else if !g.device.is(s.device) {
		return nil, errorf(ErrMismatch, "the graph is on device %d and the stream on device %d", g.device.info.Ordinal, s.device.info.Ordinal)
	}
	g.current.refs.Retain()
	return g.current, nil
}

// Launch submits the graph's work to a stream of its device. A buffer that was allocated during the capture is freed and
// allocated again by each launch, which therefore follows the work that uses the buffer, and is followed by later work on it.
func (g *Graph) Launch(s *Stream) error {
	if g == nil || g.device == nil {
		return errNil("graph")
	}
	if err := s.use(); err != nil { // the submit lock would not keep a closed stream alive for the recording to hold
		return err
	}
	defer s.drop()
	for {
		r, err := g.use(s)
		if err != nil {
			return err
		}
		err = r.launch(g, s)
		if warn(r.release()); !errors.Is(err, errReplaced) {
			return err
		}
	}
}

var errReplaced = errors.New("the graph was updated or closed meanwhile")

// followEarlier makes a stream wait for the launches from before the graph was built anew.
func (g *recording) followEarlier(of *Graph, s *Stream) error {
	of.mu.Lock()
	earlier := g.last
	if !g.detached || earlier == nil || earlier == s {
		of.mu.Unlock()
		return nil
	}
	earlier.refs.Retain()
	of.mu.Unlock()
	defer earlier.drop()
	return s.follow(earlier, nil)
}

func (g *recording) launch(of *Graph, s *Stream) error {
	if err := g.followEarlier(of, s); err != nil {
		return err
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
		of.mu.Lock()
		defer of.mu.Unlock()
		if of.current != g {
			return errReplaced
		}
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
		}
		g.detached = false
		g.capture.launched.Store(true)
		return failed
	}, g.blocks...)
}

// Handle returns the driver's handle of the executable graph, or 0 once the graph is closed. [Graph.Update] may replace it.
func (g *Graph) Handle() cuda.GraphExec {
	if g == nil {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current == nil {
		return 0
	}
	return g.current.exec
}

// Close closes the graph, and lets go of its buffers and modules. Launches that were submitted still run.
func (g *Graph) Close() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	r := g.current
	g.current = nil
	g.mu.Unlock()
	return r.close()
}

func (g *recording) close() error {
	if g == nil || !g.refs.Close() {
		return nil
	}
	return g.release()
}

func (g *recording) release() (err error) {
	if !g.refs.Release() {
		return nil
	}
	c, d := g.capture, g.device
	c.mu.Lock()
	c.closed = true
	orphans := c.orphans
	c.mu.Unlock()
	for _, o := range orphans {
		if c.launched.Load() {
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
