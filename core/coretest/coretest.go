// Package coretest gives a test a GPU on a machine that has none.
//
// [Device] returns a simulated device of the test's own, and fails the test if it leaves anything open on it. Memory, streams,
// events and graphs behave as a real driver's do, and work runs later, on other threads. [StandIn] gives a kernel a Go function to
// run in its place. [Stall], [LimitMemory] and [FailNextAlloc] bring about what is hard to arrange on a real GPU.
//
// The simulator is C, which the first test compiles into the user's cache folder with cc, or with $CC. It needs no cgo, no file of
// NVIDIA's and no network. Where it cannot run the test is skipped, or fails if CI is set.
//
// With CUDAGEN_GPU=1 the same tests run on the real device 0, with their real kernels.
//
// Everything here is safe for tests that run in parallel.
package coretest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/refusal"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// patience is how long work may be held up before the test is taken to hang.
var patience = 30 * time.Second

// gpu is what is kept about a device that a test has.
type gpu struct {
	owner  testing.TB
	device *core.Device
	tracer *core.LeakTracer
	sim    *simdriver.Control // nil on a real GPU

	mu       sync.Mutex // guards the rest
	standIns []*standIn // oldest first
	failures []string   // of stand-ins, which run on no test's goroutine
}

var gpus sync.Map // *gpu by *core.Device

// Device returns a device that is closed when the test ends. The test then fails if something that it made from the device is
// still open, with the line that made it; if a kernel could not run; or if the simulator has seen the driver misused.
//
// Each call gives another simulated device, with 8 GiB and compute capability 9.0. It has the lowest ordinal that is not in use.
func Device(tb testing.TB) *core.Device {
	tb.Helper()
	g, ordinal := &gpu{owner: tb, sim: load(tb)}, 0
	if g.sim != nil {
		var ok bool
		if ordinal, ok = g.sim.Lease(); !ok {
			tb.Fatalf("coretest: all %d simulated devices are in use, or were left with something open; call t.Parallel before Device", simdriver.MaxDevices)
		}
		tb.Cleanup(func() {
			g.sim.SetHook(ordinal, nil)
			g.sim.EndLease(ordinal)
		})
	}
	var err error
	if g.device, err = core.OpenDevice(ordinal); err != nil {
		tb.Fatalf("coretest: %v", err)
	}
	g.tracer = core.NewLeakTracer(&core.TraceOptions{Device: g.device})
	gpus.Store(g.device, g)
	tb.Cleanup(func() {
		tb.Helper()
		for _, problem := range g.finish() {
			tb.Error("coretest: " + problem)
		}
	})
	return g.device
}

// finish closes the device, and returns what the test has done wrong, causes first.
func (g *gpu) finish() []string {
	defer gpus.Delete(g.device)
	ordinal := g.device.Info().Ordinal
	var problems []string
	if drained, ruined := g.drain(); !drained {
		problems = append(problems, "the device's work was still running "+patience.String()+" after the test had ended")
	} else if err := g.device.Close(); err != nil && !ruined {
		problems = append(problems, "closing the device: "+err.Error())
	}
	g.tracer.Stop()
	for _, object := range g.tracer.Objects() {
		problems = append(problems, object.String())
	}
	unused := false
	for refusal.Take(g.device) {
		unused = true
	}
	if unused {
		problems = append(problems, "no allocation followed FailNextAlloc")
	}
	var misuses []string
	if g.sim != nil {
		for _, misuse := range slices.Concat(g.sim.ViolationsOn(ordinal), g.sim.ViolationsOn(-1)) {
			misuses = append(misuses, withSourceNames(misuse))
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Concat(g.failures, misuses, problems)
}

// drain waits for the work that the test has left running, so that what it does wrong is still laid to this test.
// After a kernel's fault the device is ruined, and nothing on it closes without an error.
func (g *gpu) drain() (drained, ruined bool) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return !errors.Is(g.device.Sync(ctx), context.DeadlineExceeded), g.device.Err() != nil
}

func find(tb testing.TB, d *core.Device) *gpu {
	tb.Helper()
	g, ok := gpus.Load(d)
	if !ok {
		tb.Fatal("coretest: the device is not one that coretest.Device has given to a test that is still running")
	}
	return g.(*gpu)
}
