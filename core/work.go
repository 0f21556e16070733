package core

import (
	"errors"
	"sync"

	"github.com/cudagen/cudagen/core/internal/debug"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Work is what a function that [Stream.Do] runs is submitting to one stream. It belongs to that function's goroutine, and is closed
// when the outermost Do returns.
type Work struct {
	scope      *workScope
	generation uint64
	stream     int // its place in the scope's
}

// workScope is all that an outermost Do holds. Scopes are recycled, so that a call makes no garbage.
type workScope struct {
	generation   uint64
	streams      []workStream
	blocks       []*block
	dependencies []*Dependency
}

type workStream struct {
	*Stream // pinned
	handle  cuda.Stream
	within  *capture // as it was entered
	blocks  []*block // those of the scope's that were named for it
	tickets []*order.Ticket
	span    observe.Span
	site    *debug.Site
}

var libraryWork = &order.Suspect{"another library's work"}

var workScopes = sync.Pool{New: func() any { return new(workScope) }}

// Do runs f, which submits another library's work to the stream, on one thread with the device's context current. buffers are those that
// the work uses, as [Buffer.Bytes] gives them. They are ordered as a kernel's arguments are, stay valid until Do returns even if they
// are closed meanwhile, and are freed after the work. During a capture the graph holds them. [Buffer.Ptr] is 0 for a closed buffer,
// so take the addresses before the call if another goroutine may close one.
//
// f may call this package, and no lock is held while it runs. A stream that Do is using cannot enter a capture.
func (s *Stream) Do(f func(Work) error, buffers ...Buffer[byte]) (err error) {
	scope := workScopes.Get().(*workScope)
	defer func() {
		if failed := scope.close(err); failed != nil {
			err = errors.Join(err, failed)
		}
	}()
	return scope.run(s, f, buffers)
}

// Do is [Stream.Do] within another, on any stream of any device. What it holds is held until the outermost returns, so that a library
// may put off the work until then, as NCCL does in a group.
func (w Work) Do(s *Stream, f func(Work) error, buffers ...Buffer[byte]) error {
	if err := w.check(); err != nil {
		return err
	}
	return w.scope.run(s, f, buffers)
}

func (w Work) check() error {
	switch {
	case w.scope == nil:
		return errNil("work")
	case w.scope.generation != w.generation:
		return errClosed("work")
	}
	return nil
}

// Handle returns the driver's handle of the stream, or one that the driver refuses once the work is closed. Unlike [Stream.Handle]
// it makes nothing slower afterwards. Another stream gets it after Close, so do not keep it, begin a capture with it or set its attributes.
func (w Work) Handle() cuda.Stream {
	if w.check() != nil {
		return closedHandle()
	}
	return w.scope.streams[w.stream].handle
}

// DependOn ties the work that is submitted next to a dependency. Call it before the library. It returns the error of one that has failed.
func (w Work) DependOn(d *Dependency) error {
	if err := w.check(); err != nil {
		return err
	}
	if err := d.use(); err != nil {
		return err
	}
	w.scope.dependencies = append(w.scope.dependencies, d)
	d.work.Sweep()
	s := &w.scope.streams[w.stream]
	s.record.Lock()
	defer s.record.Unlock()
	if c := s.capture.Load(); c != nil {
		c.keep(d, &d.refs, &d.keptBy)
		return d.Err()
	}
	err := s.record.RefuseCapture("a graph of other code's cannot hold a dependency; use Stream.Capture")
	if err == nil {
		s.tickets, err = d.begin(s.Stream, s.tickets)
	}
	return err
}

func (scope *workScope) run(s *Stream, f func(Work) error, buffers []Buffer[byte]) error {
	if f == nil {
		return errNil("function")
	}
	first, op := len(scope.blocks), observe.Op{Kind: observe.Library}
	for i := range buffers {
		if err := buffers[i].r.acquire(s); err != nil {
			return err
		}
		scope.blocks, op.Bytes = append(scope.blocks, buffers[i].r.block), op.Bytes+buffers[i].r.size
	}
	blocks := scope.blocks[first:]
	if err := s.enter("", blocks...); err != nil {
		return err
	}
	site, err := s.beginChecked((*libraryWork)[0])
	if err != nil {
		s.record.Leave()
		return err
	}
	s.users++
	s.record.Guest(1)
	within := s.capture.Load()
	if within != nil {
		within.mayCluster.Store(true)
	}
	scope.streams = append(scope.streams, workStream{Stream: s, handle: s.record.Handle, within: within, blocks: blocks, span: s.record.Observe(op), site: site})
	s.record.Leave()
	w := Work{scope, scope.generation, len(scope.streams) - 1}
	return s.device.ctx.Call(driver.Bound, func() error { return f(w) })
}

// close marks the end of the work on each stream, and lets go of everything.
func (scope *workScope) close(result error) (err error) {
	scope.generation++
	for i := range scope.streams {
		if failed := scope.streams[i].end(result); failed != nil {
			err = errors.Join(err, failed)
		}
	}
	scope.blocks, scope.dependencies, scope.streams = dropped(scope.blocks), dropped(scope.dependencies), dropped(scope.streams)
	workScopes.Put(scope)
	return err
}

func dropped[T interface{ drop() }](held []T) []T {
	for _, h := range held {
		h.drop()
	}
	clear(held)
	return held[:0]
}

func (s workStream) drop() { driver.Warn(s.unpin()) }

func (s *workStream) end(result error) (err error) {
	s.record.Lock()
	defer s.record.Unlock()
	if s.capture.Load() != s.within { // some of the work may be real
		err = errorf(ErrCapturing, "the capture ended while Do was submitting to it")
	}
	_ = s.span.End(result)
	err = errors.Join(err, s.endChecked(s.site, s.blocks))
	end := s.advance(order.Long, s.blocks)
	if s.within == nil {
		s.record.Suspect(libraryWork, end)
	}
	s.record.Guest(-1)
	s.record.Freed() // the library may have made some
	if len(s.tickets) > 0 {
		err = errors.Join(err, endAll(s.tickets, end))
	}
	return err
}
