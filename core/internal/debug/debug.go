// Package debug finds the kernel that has done harm. It counts the launches that are running, by the line that made them, and puts
// guards around memory, which it checks after each launch. All of that is work on the launch's own stream, so nothing waits for it.
package debug

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/core/internal/trace"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Checker is a device's kernels for that, and the lines that have used it.
type Checker struct {
	board        *report.Board
	count, check cuda.Function
	outside      string        // the package whose callers count
	sites        sync.Map      // from a siteKey to its *Site
	guards       atomic.Uint32 // how many buffers have had them
}

type siteKey struct {
	what    string
	callers [32]uintptr
}

// Site is a line of the program, and what it does.
type Site struct {
	What, Line string
	running    *atomic.Int32 // in pinned memory, which a fault leaves readable; nil for an allocation
	tags       sync.Map      // from the *Site of an allocation to the tag that reports a write beside it
}

const countKernel, checkKernel = "cudagen_core_count", "cudagen_core_check"

const countPTX = `
.visible .entry ` + countKernel + `(.param .u64 counter, .param .u32 change) {
	.reg .b64 at; .reg .b32 n;
	ld.param.u64 at, [counter]; ld.param.u32 n, [change]; red.global.add.u32 [at], n;
	membar.sys;
	ret;
}
`

// New loads the kernels. Lines are those of the innermost call outside a package and the ones below it.
func New(c *driver.Context, board *report.Board, outside string) (*Checker, error) {
	_, kernels, err := c.LoadKernels(countPTX+checkPTX, countKernel, checkKernel)
	if err != nil {
		return nil, err
	}
	return &Checker{board: board, count: kernels[0], check: kernels[1], outside: outside}, nil
}

// site returns the caller's line.
func (c *Checker) site(what string) (_ *Site, err error) {
	key := siteKey{what: what}
	n := runtime.Callers(3, key.callers[:])
	if site, ok := c.sites.Load(key); ok {
		return site.(*Site), nil
	}
	frames := trace.FramesOutside(slices.Clone(key.callers[:n]), c.outside)
	for len(frames) > 1 && strings.HasSuffix(frames[0].File, ".gen.go") { // the method of a package of kernels
		frames = frames[1:]
	}
	site := &Site{What: what, Line: fmt.Sprintf("%s:%d", frames[0].File, frames[0].Line)}
	if what != "" {
		if site.running, err = c.board.Counter(); err != nil {
			return nil, err
		}
	}
	known, _ := c.sites.LoadOrStore(key, site)
	return known.(*Site), nil
}

// Begin comes before work on a stream, whose submit lock is held. End must follow, unless it fails.
func (c *Checker) Begin(s *order.Stream, what string) (*Site, error) {
	site, err := c.site(what)
	if err != nil {
		return nil, err
	}
	return site, c.add(s, site, 1)
}

// End follows the work.
func (c *Checker) End(s *order.Stream, site *Site) error { return c.add(s, site, -1) }

func (c *Checker) add(s *order.Stream, site *Site, change int32) error {
	counter := uintptr(unsafe.Pointer(site.running))
	return s.Call(0, func() error {
		return cuda.LaunchKernel(c.count, 1, 1, 1, 1, 1, 1, 0, s.Handle, []unsafe.Pointer{unsafe.Pointer(&counter), unsafe.Pointer(&change)}, nil)
	})
}

// Running describes the work that has begun on the device and not ended.
func (c *Checker) Running() (list []string) {
	for _, site := range c.sites.Range {
		if site := site.(*Site); site.running != nil && site.running.Load() > 0 {
			list = append(list, site.What+", launched at "+site.Line)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(list)))
}
