package core

import (
	"errors"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/refcount"
)

// Dependency stands for an object of another library that work needs, such as a handle or a communicator: see [Work.DependOn].
// It is kept by every call and graph that depends on it.
type Dependency struct {
	refs    refcount.Count
	options DependencyOptions
	work    order.Source
	keptBy  atomic.Pointer[capture]
}

// DependencyOptions configures a dependency.
type DependencyOptions struct {
	// Release destroys the object, once the dependency is closed and nothing keeps it. Work that was submitted may still be running.
	Release func() error
	// Track follows each piece of work until it has finished, so that [Dependency.Fail] reaches it. That costs an event for each.
	Track bool
	// Verify is for tracked work that something outside the process can cut short. It is called, on any goroutine and with no lock held, after work has
	// ended and before a wait reports that. An error fails the dependency, and all work that had not been seen to finish before.
	// It must be quick, keep returning an error once it has, and not call this package. A wait can still be calling it during and
	// just after Release, so it must not touch what Release destroys without a lock.
	Verify func() error
}

// NewDependency makes a dependency.
func NewDependency(options *DependencyOptions) *Dependency {
	d := &Dependency{options: orDefault(options)}
	d.work.Verify = d.options.Verify
	track(DependencyObject, nil, d.refs.Closed)
	return d
}

// Fail makes err, which is not nil, the result of all later work that depends on d, launches of graphs included. The earliest error stays.
//
// With [DependencyOptions.Track] it also fails the work that has not finished. Every wait and download that is ordered after that work
// then returns err, through events, other streams and graphs too, until [Stream.ClearFailure]. Fail does not stop the work: call it
// before making the library give up, so that no wait sees the stream drain first.
func (d *Dependency) Fail(err error) {
	if d == nil {
		return
	}
	if err == nil {
		err = errNil("error of a failed dependency")
	}
	d.work.Fail(err)
}

// Err returns what d has failed with, or nil.
func (d *Dependency) Err() error {
	if d == nil {
		return errNil("dependency")
	}
	return d.work.Err()
}

// Busy reports, without blocking, whether any tracked work has neither finished nor failed.
func (d *Dependency) Busy() bool { return d != nil && d.work.Busy() }

// Close closes the dependency to new work. Graphs that depend on it can still be launched, and it can be failed until it is released.
func (d *Dependency) Close() error {
	if d == nil || !d.refs.Close() {
		return nil
	}
	return d.release()
}

func (d *Dependency) use() error {
	if d == nil {
		return errNil("dependency")
	}
	if !d.refs.Use() {
		return errors.Join(errClosed("dependency"), d.Err())
	}
	return nil
}

func (d *Dependency) release() error {
	if !d.refs.Release() {
		return nil
	}
	defer d.work.Close()
	if d.options.Release == nil {
		return nil
	}
	return d.options.Release()
}

func (d *Dependency) drop() { driver.Warn(d.release()) }

// begin announces real work that depends on d, and appends its ticket if d tracks it. endAll must follow. The submit lock is held.
func (d *Dependency) begin(s *Stream, tickets []*order.Ticket) ([]*order.Ticket, error) {
	if !d.options.Track {
		return tickets, d.Err()
	}
	t, err := d.work.Begin(&s.record)
	if err != nil {
		return tickets, err
	}
	return append(tickets, t), nil
}

// endAll marks the end of the tickets' work. The submit lock is held.
func endAll(tickets []*order.Ticket, end order.Point) (err error) {
	for _, t := range tickets {
		err = errors.Join(err, t.End(end))
	}
	return err
}
