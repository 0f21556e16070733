//go:build linux && cgo

package main

import (
	"context"
	"errors"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/timeline"
)

// recordedLaunch compares a launch on a device that is being recorded with one on a second Device of the same GPU, which is not.
func recordedLaunch(b *bench) {
	b.Title = "Launch a kernel beside a timeline, and time a kernel of 1 ms"
	x, config := b.buffer(b.pool(), b.stream(), 4096), core.Linear(1, 1)
	kernel := must(own(b, must(b.device.LoadModule([]byte(emptyKernel)))).Kernel("empty"))
	launchOn := func(s *core.Stream) way {
		x, y := b.buffer(b.pool(), s, 4096), b.buffer(b.pool(), s, 4096)
		return way{n: queueBatch, batches: 4, loop: each(func() error { return kernel.Launch(s, config, x, y, float32(1.5), int32(1024)) })}
	}
	span := way{name: "span, off", n: 100_000, maxAllocs: new(0.0), loop: func(n int) error {
		for range n {
			timeline.Begin("request").End()
		}
		return nil
	}}
	b.interleave(span)

	recorded := own(b, must(core.OpenDevice(0)))
	s := own(b, must(recorded.NewStream(nil)))
	b.streams = append(b.streams, s)
	off, on := launchOn(b.stream()), launchOn(s)
	off.name, on.name, off.maxAllocs = "launch, off", "launch, on", new(0.0)
	span.name, span.n, span.maxAllocs = "span, on", 1000, nil
	recording := must(timeline.Start(&timeline.Options{MaxEntries: 1 << 20}, recorded))
	defer recording.Stop()
	b.interleave(off, on, span)
	if dropped := recording.Stop().Dropped; dropped != (timeline.Dropped{}) {
		b.Cases[len(b.Cases)-2].Note = dropped.String()
	}

	spin, timed := b.spinner(), &core.EventOptions{Timing: true}
	start, end, plain := own(b, must(b.device.NewEvent(timed))), own(b, must(b.device.NewEvent(timed))), b.stream()
	pair, seen := series{Name: "1 ms, by two events"}, series{Name: "1 ms, by the timeline"}
	check(errors.Join(spin(plain, x, 0), plain.Sync(context.Background())))
	recording = must(timeline.Start(nil, recorded))
	defer recording.Stop()
	for range b.rounds {
		check(errors.Join(start.Record(plain), spin(plain, x, time.Millisecond), end.Record(plain), end.Sync(context.Background())))
		pair.Samples = append(pair.Samples, float64(must(end.Since(start))))
		check(errors.Join(spin(s, x, time.Millisecond), s.Sync(context.Background())))
	}
	for _, e := range recording.Stop().Entries {
		if e.Kind == timeline.Kernel {
			seen.Samples = append(seen.Samples, float64(e.OnDevice.Duration()))
		}
	}
	b.Cases = append(b.Cases, pair, seen)
	b.Targets = []target{
		{Of: "span, off", To: off.name, AtMost: 0.01}, {Of: on.name, To: off.name}, {Of: seen.Name, To: pair.Name, AtLeast: 0.98, AtMost: 1.02},
	}
}

// recordedService is service for loads that are recorded from start to end.
func recordedService(b *bench) {
	b.Title = "Requests with a stream each, beside a timeline: as in the group service"
	loads := []serviceLoad{
		{Name: "flat", Workers: 64, Length: time.Second / 2}, {Name: "none slow"}, {Name: "slow", Slow: true},
		{Name: "slow, cancelled, two kernels", Slow: true, Cancel: true, Two: true},
		{Name: "256 KiB", Size: 256 << 10}, {Name: "256 KiB, slow, cancelled", Size: 256 << 10, Slow: true, Cancel: true},
	}
	for _, l := range loads {
		l.Recorded = true
		b.serve(l)
	}
	for _, l := range loads[:2] {
		b.Targets = append(b.Targets, target{Of: l.Name, To: l.Name + ", off"})
		l.Name += ", off"
		b.serve(l)
	}
	b.Cases = append(b.Cases, series{Name: "a limit of 5ms", Samples: []float64{float64(5 * time.Millisecond)}})
	for _, l := range loads[2:4] {
		b.Targets = append(b.Targets, target{Of: l.Name, To: "none slow", AtMost: 1.5}, target{Of: l.Name + ", the worst", To: "a limit of 5ms", AtMost: 1})
	}
	b.Targets = append(b.Targets, target{Of: loads[5].Name, To: loads[4].Name, AtMost: 1.5})
}
