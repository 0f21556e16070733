package core

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/launch"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/generated/cuda"
)

// capture is one recording of a graph: what its streams submit to in place of their own records, and afterwards what the graph holds.
type capture struct {
	refs       refcount.Count // the graph and its launches
	device     *Device
	launched   atomic.Bool
	mayCluster atomic.Bool // it has a launch with a cluster, or other code's launches

	mu       sync.Mutex // guards the next group, of which only the last two change once it has ended
	ended    bool
	streams  []*Stream // pinned until it ends: the one that began it, then those that joined
	held     map[holdable]struct{}
	own      []region             // allocated in it
	users    map[*block][]*Stream // of those, the streams besides the one that allocated it
	launches *report.Launches     // if any of its work can fail
	suspect  *order.Suspect       // its kernels
	reports  bool                 // one of those can fail
	gone     bool                 // its graph is
	orphans  []func() error       // the frees of its memory that have come before that

	graph        cuda.Graph
	blocks       []*block
	dependencies []*Dependency
	clusters     []launch.Cluster

	// The graph's lock guards these.
	exec     cuda.GraphExec // which an update hands on to the next capture
	last     order.Point    // the latest launch, which follows all the others
	detached bool           // that launch was of another executable, so the driver does not order the next after it
}

// holdable is a block, a module or a dependency.
type holdable interface{ release() error }

// Capture records what f submits to the stream, without running it, and returns it as a graph.
//
// Another stream joins in by waiting for this one, or for an event recorded on it; the graph ends after all of them.
// The graph holds the buffers and modules that it uses until it is closed. Uploads, downloads and waits are refused
// on a stream that is being captured, and other streams and goroutines are not affected. The capture ends whatever
// happens, also if f returns an error or panics.
func (s *Stream) Capture(f func() error) (*Graph, error) {
	c, err := s.captureAll(f)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.instantiate(), c.dropRecording()); err != nil {
		return nil, errors.Join(err, c.close())
	}
	g := &Graph{device: c.device, current: c}
	track(GraphObject, g.device, g.closed.Load)
	return g, nil
}

// captureAll returns what f submits, not yet instantiated.
func (s *Stream) captureAll(f func() error) (*capture, error) {
	if f == nil {
		return nil, errNil("function")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	c := &capture{device: s.Device(), held: map[holdable]struct{}{}, users: map[*block][]*Stream{}, suspect: new(order.Suspect)}
	// In relaxed mode no call on any thread counts as unsafe. What cannot be captured, this package refuses itself.
	if err := c.add(s, func() error { return cuda.StreamBeginCapture(s.record.Handle, cuda.StreamCaptureModeRelaxed) }); err != nil {
		return nil, err
	}
	c.device.ctx.Refs.Retain()
	returned := false
	defer func() {
		if !returned {
			_ = c.end() // the panic is what matters
			driver.Warn(c.close())
		}
	}()
	err := f()
	returned = true
	if err = errors.Join(err, c.end()); err == nil && c.mayCluster.Load() && c.device.info.Major >= 9 {
		c.clusters, err = driver.Get(c.device.ctx, func() ([]launch.Cluster, error) { return launch.Clusters(c.graph) })
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// add puts a stream into the capture, by making the driver call that does so.
func (c *capture) add(s *Stream, begin func() error) error {
	if s.check() == nil && s.isDefault() {
		return errorf(ErrArgument, "the default stream cannot be captured; use Device.NewStream")
	}
	if err := s.enter(""); err != nil {
		return err
	}
	defer s.record.Leave()
	if s.capture.Load() == c {
		return s.record.Call(0, begin)
	}
	if err := s.record.RefuseCapture("the stream is in another capture"); err != nil {
		return err
	}
	c.mu.Lock()
	ended := c.ended
	if !ended && !slices.Contains(c.streams, s) {
		c.streams = append(c.streams, s) // first, so that an end waits for the submit lock
	}
	if c.mu.Unlock(); ended {
		return errorf(ErrCapturing, "the work to wait for was part of a capture that has ended")
	}
	if err := s.record.Pause(begin); err != nil {
		return err
	}
	s.capture.Store(c)
	s.captured = true
	s.users++
	return nil
}

// link makes a stream wait for one that is in the capture.
func (c *capture) link(s, other *Stream) error {
	return withEvent(other.device, func(event cuda.Event) error {
		other.record.Lock()
		err := errorf(ErrCapturing, "the stream to wait for is not in this capture")
		if other.capture.Load() == c {
			err = other.record.Call(0, func() error { return cuda.EventRecord(event, other.record.Handle) })
		}
		if other.record.Unlock(); err != nil {
			return err
		}
		return c.add(s, func() error { return cuda.StreamWaitEvent(s.record.Handle, event, 0) })
	})
}

// withEvent lends f an event.
func withEvent(d *Device, f func(cuda.Event) error) error {
	event, err := driver.Get(d.ctx, func() (cuda.Event, error) { return cuda.EventCreate(cuda.EventDisableTiming) })
	if err != nil {
		return err
	}
	return errors.Join(f(event), d.ctx.Call(driver.Release, func() error { return cuda.EventDestroy(event) }))
}

// keep makes the graph a holder of something that the caller holds. keptBy spares the next launch the lock.
func (c *capture) keep(item holdable, refs *refcount.Count, keptBy *atomic.Pointer[capture]) {
	if keptBy.Load() == c {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, kept := c.held[item]; !kept {
		c.held[item] = struct{}{}
		refs.Retain()
	}
	keptBy.Store(c)
}

// keepKernel holds a kernel's module, and lists the kernel among those that a fault may come from.
func (c *capture) keepKernel(k *Kernel, reports bool) {
	if k.keptBy.Load() != c {
		c.keep(k.module, &k.module.refs, &k.keptBy)
		c.mu.Lock()
		defer c.mu.Unlock()
		*c.suspect, c.reports = append(*c.suspect, *k.suspect...), c.reports || reports
	}
}

// mayFail notes that some of the graph's work can fail.
func (c *capture) mayFail() *report.Launches {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.launches == nil {
		c.launches = new(report.Launches)
	}
	return c.launches
}

// end ends the capture, and sets the graph's handle.
func (c *capture) end() (err error) {
	c.mu.Lock()
	streams := c.streams
	c.ended, c.streams = true, nil
	c.mu.Unlock()
	streams = slices.DeleteFunc(streams, func(s *Stream) bool {
		if s.record.Lock(); s.capture.Load() != c { // it has failed to join
			defer s.record.Unlock()
			return true
		}
		return false
	})
	origin := &streams[0].record
	for _, s := range streams[1:] {
		err = errors.Join(err, withEvent(s.device, func(event cuda.Event) error {
			if err := s.record.Call(0, func() error { return cuda.EventRecord(event, s.record.Handle) }); err != nil {
				return err
			}
			return origin.Call(0, func() error { return cuda.StreamWaitEvent(origin.Handle, event, 0) })
		}))
	}
	if c.launches.HasKernels() {
		err = errors.Join(err, origin.Call(0, func() error { return c.launches.Forward(c.device.board, origin.Handle) }))
	}
	// If the first attempt ended the capture and failed, the second finds none and does no harm.
	err = errors.Join(err, driver.Twice(func() error {
		return origin.Call(0, func() (err error) {
			c.graph, err = cuda.StreamEndCapture(origin.Handle)
			return err
		})
	}))
	for _, s := range streams {
		if s.record.Exposed() {
			c.mayCluster.Store(true)
		}
		s.capture.Store(nil)
		s.record.Resume()
		s.record.Unlock()
	}
	c.list()
	for _, s := range streams {
		err = errors.Join(err, s.unpin())
	}
	return err
}

// list sorts out what each launch needs. What the capture has allocated and is still open is allocated anew by every launch.
func (c *capture) list() {
	c.mu.Lock()
	own := slices.Clone(c.own)
	c.mu.Unlock()
	for _, r := range own {
		if r.hold() == nil {
			c.keep(r.block, &r.block.refs, &r.block.keptBy)
			r.block.drop()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for item := range c.held {
		switch item := item.(type) {
		case *block:
			c.blocks = append(c.blocks, item)
		case *Dependency:
			c.dependencies = append(c.dependencies, item)
		}
	}
}
