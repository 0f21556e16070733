package coretest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// given is the devices that tests have now.
var given = struct {
	sync.Mutex // guards the rest
	gpus       map[*core.Device]*gpu
	tracer     *core.LeakTracer // of the process, while there are any, since a test may open its device again
	returned   chan struct{}    // closed and replaced when a lease ends
}{gpus: map[*core.Device]*gpu{}, returned: make(chan struct{})}

// lease takes a simulated device until the test ends. It waits for one for as long as other tests keep ending.
func (g *gpu) lease() {
	g.owner.Helper()
	for {
		given.Lock()
		returned := given.returned
		given.Unlock()
		var ok bool
		if g.ordinal, ok = g.sim.Lease(); ok {
			break
		}
		select {
		case <-returned:
		case <-time.After(patience):
			g.owner.Fatalf("coretest: all %d simulated devices have been in use for %v, or were left with something open; call t.Parallel before Device",
				simdriver.MaxDevices, patience)
		}
	}
	g.sim.SetHook(g.ordinal, g.run)
	g.owner.Cleanup(func() {
		g.sim.SetHook(g.ordinal, nil)
		g.sim.EndLease(g.ordinal)
		given.Lock()
		defer given.Unlock()
		close(given.returned)
		given.returned = make(chan struct{})
	})
}

func (g *gpu) open() error {
	given.Lock() // first, or a test that has been alone might take the new device for its own leak
	defer given.Unlock()
	device, unguarded, err := testhook.OpenGuarded(g.ordinal)
	if err != nil {
		return err
	}
	g.device, g.unguarded = device.(*core.Device), unguarded
	if g.alone = len(given.gpus) == 0; g.alone {
		given.tracer = core.NewLeakTracer(nil)
	}
	for _, other := range given.gpus {
		other.alone = false
	}
	given.gpus[g.device] = g
	return nil
}

// leaks describes what the test has open.
func (g *gpu) leaks() (problems []string) {
	given.Lock()
	defer given.Unlock()
	for _, o := range given.tracer.Objects() {
		// On a real GPU tests share an ordinal, and a dependency has none.
		if g.alone || o.Device == g.device || g.sim != nil && o.Device != nil && o.Device.Info().Ordinal == g.ordinal {
			problems = append(problems, describe(o))
		}
	}
	return problems
}

// leave returns what the test has left open.
func (g *gpu) leave() []string {
	problems := g.leaks()
	// A deleted tensor lets go on a goroutine. The wait covers other tests' tensors too, so only a test that needs it pays.
	if len(problems) > 0 && testhook.FlushTensors != nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = testhook.FlushTensors(ctx) // what it has not released is reported
		problems = g.leaks()
	}
	given.Lock()
	defer given.Unlock()
	if delete(given.gpus, g.device); len(given.gpus) == 0 {
		given.tracer.Stop()
	}
	return problems
}

// describe adds the calls that led to an object, since a helper or a generated package may have made it.
func describe(o core.Object) string {
	lines := []string{o.String()}
	for _, frame := range o.Frames[1:] {
		if !strings.HasPrefix(frame.Function, "testing.") && !strings.HasPrefix(frame.Function, "runtime.") {
			lines = append(lines, fmt.Sprintf("\tcalled from %s:%d", frame.File, frame.Line))
		}
	}
	return strings.Join(lines, "\n")
}

func lookup(d *core.Device) *gpu {
	given.Lock()
	defer given.Unlock()
	return given.gpus[d]
}

func find(tb testing.TB, d *core.Device) *gpu {
	tb.Helper()
	g := lookup(d)
	if g == nil {
		tb.Fatal("coretest: the device is not one that coretest.Device has given to a test that is still running")
	}
	return g
}
