package core

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/generated/cuda"
)

// HostFunc runs f on a thread of the driver once the stream gets to it, and later work waits for f to return.
// During a capture it becomes part of the graph, and runs on every launch.
// f must not call this package or CUDA. If it panics, that is a failure of the stream's work, which every later wait reports.
//
// After a kernel's fault f never runs, and is let go of. So do not wait for f without also watching [Device.Err], or use Sync.
func (s *Stream) HostFunc(f func()) error {
	if f == nil {
		return errNil("function")
	}
	if err := s.enter(""); err != nil {
		return err
	}
	defer s.leave(order.Stalled)
	return s.hostFunc(f)
}

// hostFunc is HostFunc with the submit lock held.
func (s *Stream) hostFunc(f func()) error {
	capturing, err := s.record.Capturing()
	if err != nil {
		return err
	}
	s.record.MayFail()
	here := s.record.Next()
	if !capturing { // this cannot be captured, but the driver calls it after a fault too, which releases it
		return s.record.Call(0, func() error {
			return cuda.StreamAddCallback(s.record.Handle, func(_ cuda.Stream, status cuda.Result) {
				if status == cuda.Success {
					defer catch(func() []order.Point { return []order.Point{here} })
					f()
				}
			}, 0)
		})
	}
	var launches *report.Launches
	if c := s.capture.Load(); c != nil {
		launches = c.mayFail()
	}
	var runs atomic.Uint64
	return s.record.Call(0, func() error {
		return cuda.LaunchHostFunc(s.record.Handle, func() {
			run := runs.Add(1) - 1
			defer catch(func() (points []order.Point) {
				certain := false
				if launches != nil {
					points, certain = launches.Points(run)
				}
				if !certain { // nothing tells us where other code launches a graph
					points = append(points, here)
				}
				return points
			})
			f()
		})
	})
}

// catch keeps a panic from unwinding into the driver, and makes it the failure of some points.
func catch(at func() []order.Point) {
	value := recover()
	if value == nil {
		return
	}
	cause, ok := value.(error)
	if !ok {
		cause = fmt.Errorf("%v", value)
	}
	slog.Error("core: a host function panicked", "panic", value, "stack", string(debug.Stack()))
	for _, p := range at() {
		p.Fail(fmt.Errorf("core: a host function panicked: %w", cause))
	}
}
