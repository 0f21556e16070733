package coretest

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Stall keeps later work on a stream from running until resume is called, or the test ends. That makes a deadline pass, or a race
// certain. resume may be called any number of times, from any goroutine.
//
// A stall of 30 seconds fails the test and ends, since something is then waiting for it.
func Stall(tb testing.TB, s *core.Stream) (resume func()) {
	tb.Helper()
	open, err := hold(s)
	if open != nil {
		context.AfterFunc(tb.Context(), open) // before any cleanup, which may wait for the stream
	}
	if err != nil {
		tb.Fatalf("coretest: stalling a stream: %v", err)
	}
	timely := sync.OnceValue(time.AfterFunc(patience, open).Stop)
	tb.Cleanup(func() {
		tb.Helper()
		if !timely() {
			tb.Errorf("coretest: a stream was stalled for %v, so something must have been waiting for it", patience)
		}
	})
	return func() {
		timely()
		open()
	}
}

// hold keeps a stream waiting until open is called.
func hold(s *core.Stream) (open func(), err error) {
	if Simulated() {
		gate := make(chan struct{})
		return sync.OnceFunc(func() { close(gate) }), s.HostFunc(func() { <-gate })
	}
	// A real driver runs all host functions on one thread, so one that blocked would hold up those of other streams.
	err = s.Do(func(w core.Work) error {
		word, err := cuda.MemHostAlloc(4, 0) // never freed, since that waits for the whole device
		if err != nil {
			return err
		}
		gate := (*atomic.Uint32)(word)
		gate.Store(0)
		open = func() { gate.Store(1) }
		return cuda.StreamWaitValue32(w.Handle(), cuda.DevicePtr(uintptr(word)), 1, cuda.StreamWaitValueEq)
	})
	if err != nil {
		return open, err
	}
	return open, s.HostFunc(func() {}) // from which core knows that the stream may be held up
}

// LimitMemory makes an allocation of device memory fail with cuda.ErrOutOfMemory if it would bring the sum of those on d above bytes.
// What a [core.Cache] holds counts, and what a pool has only reserved does not. [core.Device.MemoryInfo] gives the limit as the total.
// Later buffers have no guards, so that the sum is exact. It lasts until the test ends, or the next call for d. On a real GPU it skips the test.
func LimitMemory(tb testing.TB, d *core.Device, bytes uint64) {
	tb.Helper()
	g := find(tb, d)
	if g.sim == nil {
		tb.Skip("coretest: the memory of a real GPU cannot be limited")
	}
	g.unguarded.Store(true)
	g.editLimits(func() { g.limits = append(g.limits, &bytes) })
	tb.Cleanup(func() {
		g.editLimits(func() { g.limits = slices.DeleteFunc(g.limits, func(limit *uint64) bool { return limit == &bytes }) })
	})
}

func (g *gpu) editLimits(edit func()) {
	given.Lock()
	defer given.Unlock()
	edit()
	limit := uint64(math.MaxUint64)
	if len(g.limits) > 0 {
		limit = *g.limits[len(g.limits)-1]
	}
	if given.gpus[g.device] == g { // or else another test may have the ordinal
		g.sim.LimitMemory(g.ordinal, limit)
	}
}

// FailNextAlloc makes the next [core.Alloc] on d fail with cuda.ErrOutOfMemory, whatever its resource, on a real GPU too.
// Each call fails one more. The test fails if no allocation follows.
func FailNextAlloc(tb testing.TB, d *core.Device) {
	tb.Helper()
	g := find(tb, d)
	given.Lock()
	defer given.Unlock()
	g.refusals = append(g.refusals, tb)
	testhook.Refusals.Add(1)
	tb.Cleanup(func() {
		tb.Helper()
		given.Lock()
		defer given.Unlock()
		if i := slices.Index(g.refusals, tb); i >= 0 {
			g.dropRefusal(i)
			tb.Error("coretest: no allocation followed FailNextAlloc")
		}
	})
}

// dropRefusal is called with given's lock held.
func (g *gpu) dropRefusal(i int) {
	g.refusals = slices.Delete(g.refusals, i, i+1)
	testhook.Refusals.Add(-1)
}

func init() { testhook.Refuse = takeRefusal }

// takeRefusal serves a device that was given to a test from that test's refusals, and any other from those of its ordinal.
func takeRefusal(device any) bool {
	d := device.(*core.Device)
	given.Lock()
	defer given.Unlock()
	own := given.gpus[d]
	for _, g := range given.gpus {
		if len(g.refusals) > 0 && (g == own || own == nil && g.ordinal == d.Info().Ordinal) {
			g.dropRefusal(0)
			return true
		}
	}
	return false
}
