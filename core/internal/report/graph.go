package report

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// inFlight is how many launches of a graph that can fail may be unfinished. A stream's queue takes twice as many.
const inFlight = 512

// Launches tells which launch of a graph has failed. A graph's arguments are the same each time, but the driver runs its launches
// in the order in which they were made, so a node that counts its runs knows.
type Launches struct {
	slot *Slot // of the graph's kernels, if it has any that report
	page *page

	Exposed atomic.Bool // other code has the graph's handle

	mu     sync.Mutex // guards the rest
	count  uint64
	points [inFlight]order.Point
}

// page is what the graph's last node reads and writes, in pinned memory.
type page struct {
	_  uint64             // how often it has run
	to [inFlight]struct { // by launch: the record of its stream, and its ticket there
		record cuda.DevicePtr
		ticket uint64
	}
}

// ForwardKernel is the name of the kernel in PTX.
const ForwardKernel = "cudagen_core_forward"

// PTX has the first flags, and the last node of a graph whose kernels report.
// That moves a report to the stream that made this launch, and clears the flag.
var PTX = fmt.Sprintf(`
.visible .global .align 8 .u64 %s[%d];
.visible .entry %s(.param .u64 flag, .param .u64 record, .param .u64 ticket, .param .u64 page) {
	.reg .pred skip; .reg .b64 f, from, to, p, runs, x, y, i;
	ld.param.u64 p, [page]; ld.volatile.global.u64 runs, [p]; add.u64 x, runs, 1; st.volatile.global.u64 [p], x;
	ld.param.u64 f, [flag]; ld.param.u64 y, [ticket]; ld.volatile.global.u64 x, [f];
	setp.ne.u64 skip, x, y;
	@skip ret;
	mov.u64 x, 0; st.volatile.global.u64 [f], x;
	ld.param.u64 from, [record]; st.volatile.global.u64 [from], x;
	and.b64 runs, runs, %d; mad.lo.u64 p, runs, 16, p; ld.volatile.global.u64 to, [p+8];
	setp.eq.u64 skip, to, 0;
	@skip ret;
	ld.volatile.global.u64 x, [to];
	setp.ne.u64 skip, x, 0;
	@skip ret;
	mov.u64 i, 8;
next:
	add.u64 y, from, i; ld.volatile.global.u64 x, [y];
	add.u64 y, to, i; st.volatile.global.u64 [y], x;
	add.u64 i, i, 8; setp.lt.u64 skip, i, 64;
	@skip bra next;
	membar.sys;
	ld.volatile.global.u64 x, [p+16]; st.volatile.global.u64 [to], x;
	ret;
}
`, firstFlags, step, ForwardKernel, inFlight-1)

// Argument returns what to give a kernel that is being captured. All of a graph's share one ticket.
func (l *Launches) Argument(b *Board, tag uint64) (_ Argument, err error) {
	if b.forward == 0 {
		return Argument{}, misuse.Errorf(errors.ErrUnsupported, "capturing a kernel that reports its failures needs the driver's PTX compiler")
	}
	if l.slot == nil {
		l.slot, err = b.Take()
	}
	if err == nil && l.page == nil {
		l.page, err = b.takePage()
	}
	if err != nil {
		return Argument{}, err
	}
	return l.slot.Argument(order.Point{}, tag), nil
}

func (b *Board) takePage() (*page, error) {
	p := pop(b, &b.pages)
	if p == nil {
		return pin[page](b)
	}
	*p = page{}
	return p, nil
}

// HasKernels reports whether any kernel has been given an argument.
func (l *Launches) HasKernels() bool { return l != nil && l.page != nil }

// Forward submits the last node.
func (l *Launches) Forward(b *Board, stream cuda.Stream) error {
	a, at := new(l.slot.Argument(order.Point{}, 0)), new(address(l.page))
	return cuda.LaunchKernel(b.forward, 1, 1, 1, 1, 1, 1, 0, stream,
		[]unsafe.Pointer{unsafe.Pointer(&a.Flag), unsafe.Pointer(&a.Record), unsafe.Pointer(&a.Ticket), unsafe.Pointer(at)}, nil)
}

// Oldest returns the launch that must have finished before the next is made.
func (l *Launches) Oldest() order.Point {
	if l == nil {
		return order.Point{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.points[l.count%inFlight]
}

// Launch makes the launch that will be a point of a stream, whose slot is given if the graph has kernels that report.
// It also returns whether the point is to get an event, so that waiting for the oldest launch leaves later ones running.
func (l *Launches) Launch(p order.Point, slot *Slot, launch func() error) (mark bool, err error) {
	l.mu.Lock()
	i := l.count % inFlight
	l.points[i] = p
	l.mu.Unlock()
	if l.page != nil {
		a := slot.Argument(p, 0)
		l.page.to[i].record, l.page.to[i].ticket = a.Record, a.Ticket
	}
	if err := launch(); err != nil {
		return false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	return l.count%(inFlight/2) == 0, nil
}

// Points returns the launch in which a node runs for the nth time, from 0. Once other code can launch the graph too, counting does
// not tell, so it returns all that are unfinished, and false.
func (l *Launches) Points(run uint64) (points []order.Point, certain bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.Exposed.Load() {
		return []order.Point{l.points[run%inFlight]}, true
	}
	return slices.DeleteFunc(slices.Clone(l.points[:]), order.Point.Finished), false
}

// Release is for launches that have all finished.
func (l *Launches) Release(b *Board) {
	if b.Put(l.slot); l.page != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.pages = append(b.pages, l.page)
	}
}
