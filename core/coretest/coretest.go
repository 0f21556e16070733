// Package coretest gives a test a GPU on a machine that has none.
//
// [Device] returns a simulated device of the test's own, and fails the test if it leaves anything open on it. Memory, streams,
// events and graphs behave as a real driver's do, and work runs later, on other threads. A kernel that is written in Go runs on the
// CPU, and [StandIn] gives one in CUDA C++ a Go function to run in its place.
// [Stall], [LimitMemory] and [FailNextAlloc] bring about what is hard to arrange on a real GPU.
//
// The simulator is C, which the first test compiles into the user's cache folder with cc, or with $CC. It needs no cgo, no file of
// NVIDIA's and no network. Where it cannot run the test is skipped, or fails if CI is set.
//
// cuBLAS, NCCL and NVML are simulated too. The compiler is not: [core.Device.Compile] needs NVRTC.
//
// With CUDAGEN_GPU=1 the same tests run on the real device 0, with their real kernels.
//
// Everything here but [Load] is safe for tests that run in parallel.
package coretest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/debug"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// patience is how long work may be held up before the test is taken to hang.
var patience = 30 * time.Second

// gpu is what is kept about a device that a test has.
type gpu struct {
	owner     testing.TB
	device    *core.Device
	unguarded *atomic.Bool
	ordinal   int
	sim       *simdriver.Control // nil on a real GPU

	// given's lock guards these three.
	refusals []testing.TB // who has asked for each of the next allocations to fail
	limits   []*uint64    // of the tests that are still running; the last is in force
	alone    bool         // no other device has been given during its life

	mu       sync.Mutex // guards the rest
	standIns []*standIn // oldest first
	failures []string   // of stand-ins and Go kernels, which run on no test's goroutine
	declined []string   // the symbols of the kernels that were launched without one
}

// Device returns a device that is closed when the test ends. The test then fails if something that it made from the device is
// still open, with the line that made it; if a kernel could not run, or wrote beside a buffer; or if the simulator has seen the driver misused.
//
// Each call gives another simulated device, with 8 GiB and compute capability 9.0. It has the lowest ordinal that is not in use,
// and the code under test may open it again by that or by its UUID. There are 256, and a call waits while all are in use.
func Device(tb testing.TB) *core.Device {
	tb.Helper()
	g := &gpu{owner: tb, sim: load(tb)}
	if g.sim != nil {
		g.lease()
	}
	if err := g.open(); err != nil {
		tb.Fatalf("coretest: %v", err)
	}
	tb.Cleanup(func() {
		tb.Helper()
		for _, problem := range g.finish() {
			tb.Error("coretest: " + problem)
		}
		if hint := g.misnamed(); hint != "" && tb.Failed() {
			tb.Log("coretest: " + hint)
		}
	})
	return g.device
}

// finish closes the device, and returns what the test has done wrong, causes first.
func (g *gpu) finish() []string {
	var problems []string
	drained, ruined, overrun := g.drain()
	if overrun != nil {
		problems = append(problems, overrun.Error())
	}
	if !drained {
		problems = append(problems, "the device's work was still running "+patience.String()+" after the test had ended")
		go g.device.Close() //nolint:errcheck // it waits for that work, and then other tests can have the device
	} else if err := g.device.Close(); err != nil && !ruined {
		problems = append(problems, "closing the device: "+err.Error())
	}
	problems = append(problems, g.leave()...)
	var misuses []string
	if g.sim != nil {
		for _, misuse := range slices.Concat(g.sim.ViolationsOn(g.ordinal), g.sim.ViolationsOn(-1)) {
			misuses = append(misuses, withSourceNames(misuse))
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Concat(g.failures, misuses, problems)
}

// drain waits for the work that the test has left running, so that what it does wrong is still laid to this test.
// After a kernel's fault the device is ruined, and nothing on it closes without an error.
func (g *gpu) drain() (drained, ruined bool, overrun *debug.Overrun) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := g.device.Sync(ctx)
	overrun, _ = errors.AsType[*debug.Overrun](err)
	return !errors.Is(err, context.DeadlineExceeded), g.device.Err() != nil, overrun
}
