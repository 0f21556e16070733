package simdriver

import (
	"fmt"
	"strings"
)

// Control observes and steers a loaded library. Except for what concerns a leased device, its state belongs to the process,
// so tests that use it must not run in parallel. None of its methods counts as a driver call.
type Control struct {
	calls           func(symbol string) uint64
	startTrace      func()
	stopTrace       func(text []byte, size uint64) uint64
	fail            func(symbol string, nth uint64, code int32, spareThreadState bool, after Calls)
	disarm          func() string
	live            func(out *Live)
	thread          func(out *Thread)
	violations      func(device int32, text []byte, size uint64) uint64
	overrideAttr    func(device, attribute, value int32) bool
	clearOverrides  func()
	setStrict       func(on bool)
	clearStickyErrs func()
	leasing
}

// Live counts what has been created and not yet destroyed through the API. What the driver owns,
// such as default pools, is left out. The layout is that of the array in c/sim.h.
type Live struct {
	Streams, Events, Pools, Modules, Graphs, Execs, UserObjects, PhysicalHandles, LogCallbacks int64

	Allocations, AllocatedBytes int64 // of every kind; a graph's count from its launch until they are freed
	HostRegistrations           int64
	Reservations, Mappings      int64
	ContextRetains              int64
	OpenCaptures                int64
}

// Thread is the driver's state for one thread.
type Thread struct {
	ContextDepth int32
	CaptureMode  int32 // a CUstreamCaptureMode: 0 is global, the default
}

// Fault describes one driver call that is to fail.
type Fault struct {
	Nth    int    // 1 is the next call
	Symbol string // count only calls to this exact symbol; empty counts all but cuGetErrorName and cuGetErrorString
	Code   int    // the CUresult to return

	// SpareThreadState passes over cuCtxPopCurrent_v2 and cuThreadExchangeStreamCaptureMode, whose
	// failure no caller can recover from.
	SpareThreadState bool

	// After names the calls that have their effect and then fail. Any other fails without one.
	After Calls
}

// Calls is a set of kinds of driver call. The values are those of c/sim.h.
type Calls int32

// The kinds of call that can fail after their effect.
const (
	Releases    Calls = 8  // every destroy, free, unmap and release, and popping a context
	Submissions Calls = 16 // copies of host memory, and recording or waiting for an event
)

// Open loads the library at path, or attaches to it if the process has loaded it already.
func Open(path string) (*Control, error) {
	library, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("simdriver: loading %s: %w", path, err)
	}
	c := new(Control)
	for name, function := range map[string]any{
		"simCalls": &c.calls, "simStartTrace": &c.startTrace, "simStopTrace": &c.stopTrace,
		"simFail": &c.fail, "simDisarm": &c.disarm, "simLive": &c.live, "simThread": &c.thread,
		"simTakeViolations": &c.violations, "simOverrideAttribute": &c.overrideAttr,
		"simClearOverrides": &c.clearOverrides, "simSetStrict": &c.setStrict,
		"simClearStickyErrors": &c.clearStickyErrs, "simSetVersion": &c.setVersion, "simLease": &c.lease,
		"simEndLease": &c.endLease, "simLimitMemory": &c.limitMemory, "simSetHook": &c.setHook, "simExtent": &c.extent,
	} {
		address, err := lookup(library, name)
		if err != nil {
			return nil, fmt.Errorf("simdriver: %s is not the simulated driver: %w", path, err)
		}
		registerFunc(function, address)
	}
	return c, nil
}

// Calls returns how often an exact symbol, such as "cuMemAlloc_v2", has been called.
func (c *Control) Calls(symbol string) int { return int(c.calls(symbol)) }

// TotalCalls returns how many driver calls have been made.
func (c *Control) TotalCalls() int { return int(c.calls("")) }

// StartTrace begins a new record of the symbols called, on any thread.
func (c *Control) StartTrace() { c.startTrace() }

// StopTrace ends the record and returns it in order.
func (c *Control) StopTrace() []string { return takeLines(c.stopTrace) }

// Fail arms a fault, replacing any earlier one.
func (c *Control) Fail(f Fault) {
	c.fail(f.Symbol, uint64(f.Nth), int32(f.Code), f.SpareThreadState, f.After)
}

// Disarm removes the fault, and reports whether it fired and on which symbol.
func (c *Control) Disarm() (symbol string, fired bool) {
	symbol = c.disarm()
	return symbol, symbol != ""
}

// Live returns the number of live objects of each kind.
func (c *Control) Live() Live {
	live := new(Live)
	c.live(live)
	return *live
}

// Thread returns the state of the calling thread, to which the goroutine should be locked.
func (c *Control) Thread() Thread {
	thread := new(Thread)
	c.thread(thread)
	return *thread
}

// Violations returns and forgets the misuses seen so far: those that the real driver may punish
// with a crash or with wrong data rather than an error.
func (c *Control) Violations() (all []string) {
	for device := -1; device < MaxDevices; device++ {
		all = append(all, c.ViolationsOn(device)...)
	}
	return all
}

// ViolationsOn is Violations for one device, or with -1 for the calls that told of none.
func (c *Control) ViolationsOn(device int) []string {
	return takeLines(func(text []byte, size uint64) uint64 { return c.violations(int32(device), text, size) })
}

// OverrideAttribute changes a CUdevice_attribute until [Control.ClearOverrides]. Setting one that
// announces a feature to 0 also makes that feature's calls fail.
func (c *Control) OverrideAttribute(device, attribute, value int) error {
	if !c.overrideAttr(int32(device), int32(attribute), int32(value)) {
		return fmt.Errorf("simdriver: there is no attribute %d of device %d", attribute, device)
	}
	return nil
}

// ClearOverrides gives every device attribute its own value again.
func (c *Control) ClearOverrides() { c.clearOverrides() }

// SetStrict makes calls on a stream return CUDA_ERROR_INVALID_CONTEXT when no context is current.
// The real driver accepts them, but does not promise to.
func (c *Control) SetStrict(on bool) { c.setStrict(on) }

// ClearStickyErrors makes contexts usable again after a kernel's illegal access.
func (c *Control) ClearStickyErrors() { c.clearStickyErrs() }

// takeLines calls a function that returns the size of its text, and hands the text over only if it fits.
func takeLines(take func(text []byte, size uint64) uint64) []string {
	text := make([]byte, 1)
	for {
		n := take(text, uint64(len(text)))
		switch {
		case n == 0:
			return nil
		case n <= uint64(len(text)):
			return strings.Split(string(text[:n-1]), "\n")
		}
		text = make([]byte, 2*n)
	}
}
