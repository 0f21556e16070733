package core

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// capture is one recording of a graph, and afterwards what that graph holds.
type capture struct {
	launched   atomic.Bool
	mayCluster atomic.Bool // it has a launch with a cluster, or other code's launches

	mu           sync.Mutex // guards the rest
	ended        bool
	streams      []*Stream // held until it ends: the one that began it, then those that joined
	blocks       map[*block]struct{}
	modules      map[*Module]struct{}
	dependencies map[*Dependency]struct{}
	own          []region // allocated in it
	allocates    bool
	orphans      []orphan
	closed       bool // its graph is gone
}

// Capture records what f submits to the stream, without running it, and returns it as a graph.
//
// Another stream joins in by waiting for this one, or for an event recorded on it; the graph ends after all of them.
// The graph holds the buffers and modules that it uses until it is closed. Uploads, downloads and waits are refused
// on a stream that is being captured, and other streams and goroutines are not affected. The capture ends whatever
// happens, also if f returns an error or panics.
func (s *Stream) Capture(f func() error) (*Graph, error) {
	r, err := s.captureAll(f)
	if err != nil {
		return nil, err
	}
	if err := r.instantiate(); err != nil {
		return nil, errors.Join(err, r.close())
	}
	g := &Graph{device: r.device, current: r}
	track(GraphObject, g.device, func() bool { return g.Handle() == 0 })
	return g, nil
}

// captureAll returns what f submits, not yet instantiated.
func (s *Stream) captureAll(f func() error) (*recording, error) {
	if f == nil {
		return nil, errNil("function")
	}
	if err := s.use(); err != nil {
		return nil, err
	}
	defer s.drop()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	c := &capture{blocks: map[*block]struct{}{}, modules: map[*Module]struct{}{}, dependencies: map[*Dependency]struct{}{}}
	// In relaxed mode no call on any thread counts as unsafe. What cannot be captured, this package refuses itself.
	if err := c.add(s, func() error { return cuda.StreamBeginCapture(s.handle, cuda.StreamCaptureModeRelaxed) }); err != nil {
		return nil, err
	}
	s.device.refs.Retain()
	g := &recording{device: s.device, capture: c}
	returned := false
	defer func() {
		if !returned {
			_ = g.end() // the panic is what matters
			warn(g.close())
		}
	}()
	err := f()
	returned = true
	if err = errors.Join(err, g.end()); err == nil {
		err = g.listClusters()
	}
	if err != nil {
		return nil, errors.Join(err, g.close())
	}
	g.listBlocks()
	return g, nil
}

// add puts a stream, which the caller holds, into the capture by making the driver call that does so.
func (c *capture) add(s *Stream, begin func() error) error {
	if s.legacy {
		return errorf(ErrArgument, "the default stream cannot be captured; use Device.NewStream")
	}
	s.submitLock.Lock()
	defer s.submitLock.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return errorf(ErrCapturing, "the work to wait for was part of a capture that has ended")
	}
	if s.capture.Load() == c {
		return s.call(begin)
	}
	if err := s.refuseCapture("the stream is in another capture"); err != nil {
		return err
	}
	if s.blocking {
		defaultStreams.Lock()
		defer defaultStreams.Unlock()
	}
	if s.working.Load() > 0 || s.blocking && defaultStreams.working.Load() > 0 {
		return errorf(ErrCapturing, "a stream cannot enter a capture while a call of Do is submitting work that it is ordered with")
	}
	before, err := s.recordNew()
	if err != nil {
		return err
	}
	s.allocs.Lock()
	defer s.allocs.Unlock()
	if err := s.call(begin); err != nil {
		before.drop()
		return err
	}
	s.beforeCapture = before
	s.refs.Retain()
	s.capture.Store(c)
	c.streams = append(c.streams, s)
	return nil
}

// join makes a stream wait for an event that was recorded in the capture.
func (c *capture) join(s *Stream, event cuda.Event) error {
	return c.add(s, func() error { return cuda.StreamWaitEvent(s.handle, event, 0) })
}

// link makes a stream wait for one that is in the capture.
func (c *capture) link(s, other *Stream) error {
	return withEvent(other.device, func(event cuda.Event) error {
		other.submitLock.RLock()
		err := errorf(ErrCapturing, "the stream to wait for is not in this capture")
		if other.capture.Load() == c {
			err = other.call(func() error { return cuda.EventRecord(event, other.handle) })
		}
		other.submitLock.RUnlock()
		if err != nil {
			return err
		}
		return c.join(s, event)
	})
}

// withEvent lends f an event.
func withEvent(d *Device, f func(cuda.Event) error) error {
	event, err := d.createEvent(cuda.EventDisableTiming)
	if err != nil {
		return err
	}
	return errors.Join(f(event), d.dispose(func() error { return cuda.EventDestroy(event) }))
}

// keep makes the graph a holder of a block that the caller holds.
func (c *capture) keep(b *block) { keepIn(c, c.blocks, b, &b.refs) }

// keepLaunch is keep for a module and some blocks.
func (c *capture) keepLaunch(m *Module, blocks []*block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keepLocked(c.modules, m, &m.refs)
	for _, b := range blocks {
		keepLocked(c.blocks, b, &b.refs)
	}
}

func keepIn[T comparable](c *capture, set map[T]struct{}, item T, l *refcount.Count) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keepLocked(set, item, l)
}

func keepLocked[T comparable](set map[T]struct{}, item T, l *refcount.Count) {
	if _, kept := set[item]; !kept {
		set[item] = struct{}{}
		l.Retain()
	}
}

func (c *capture) allocated(r region) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.own, c.allocates = append(c.own, r), true
}

// end ends the capture, sets the graph's handle, and does what was put off meanwhile.
func (g *recording) end() (err error) {
	c := g.capture
	c.mu.Lock()
	c.ended = true
	streams, own := c.streams, c.own
	c.streams, c.own = nil, nil
	c.mu.Unlock()

	for _, s := range streams {
		s.submitLock.Lock()
	}
	origin := streams[0]
	for _, s := range streams[1:] {
		err = errors.Join(err, withEvent(s.device, func(event cuda.Event) error {
			if err := s.call(func() error { return cuda.EventRecord(event, s.handle) }); err != nil {
				return err
			}
			return origin.call(func() error { return cuda.StreamWaitEvent(origin.handle, event, 0) })
		}))
	}
	// If the first attempt ended the capture and failed, the second finds none and does no harm.
	err = errors.Join(err, twice(func() error {
		return origin.call(func() (err error) {
			g.graph, err = cuda.StreamEndCapture(origin.handle)
			return err
		})
	}))
	for _, s := range streams {
		if s.exposed.Load() {
			c.mayCluster.Store(true)
		}
		s.capture.Store(nil)
		s.submitLock.quick.recorded = nil
		s.beforeCapture.drop()
		s.submitLock.Unlock()
	}

	for _, r := range own { // what is still open is allocated anew by every launch
		if r.hold() == nil {
			c.keep(r.block)
			r.block.drop()
		}
	}
	for _, s := range streams {
		if s.blocking {
			err = errors.Join(err, s.device.legacy.resume())
		}
		if err = errors.Join(err, s.resume()); s.foreign && s.refs.Closed() {
			err = errors.Join(err, twice(s.replaceHandle))
		}
		err = errors.Join(err, s.release())
	}
	return err
}
