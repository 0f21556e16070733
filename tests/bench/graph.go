//go:build linux && cgo

package main

import (
	"context"
	"errors"

	"github.com/cudagen/cudagen/core"
)

const graphKernels, graphBatch = 100, 50

// graphUpdate gives every kernel other arguments in each run. A batch ends when the GPU has run it.
func graphUpdate(b *bench) {
	b.Title = "Update and launch a graph of 100 kernels"
	s, pool := b.stream(), b.pool()
	inC := b.stream() // so that core's stream is as a user has it, with its handle not given out
	kernel := must(own(b, must(b.device.LoadModule([]byte(emptyKernel)))).Kernel("empty"))
	x, y := b.buffer(pool, s, 4096), b.buffer(pool, s, 4096)
	config, count := core.Linear(1, 1), int32(0)
	work := func() (err error) {
		x, y, count = y, x, count+1
		for i := 0; i < graphKernels && err == nil; i++ {
			err = kernel.Launch(s, config, x, y, float32(1.5), count)
		}
		return err
	}
	graph := own(b, must(s.Capture(work)))
	ways := []way{
		{name: "core", loop: each(func() error { return errors.Join(graph.Update(s, work), graph.Launch(s)) })},
		updateInC(inC, own(b, must(s.Capture(work))), kernel, x, y),
		{name: "not updated", loop: each(func() error { return graph.Launch(s) })},
		{name: "captured anew", loop: each(func() error {
			g, err := s.Capture(work)
			return errors.Join(err, g.Launch(s), g.Close())
		})},
		{name: "one by one", loop: each(work)},
	}
	for i, w := range ways {
		ways[i].n, ways[i].loop = graphBatch, func(n int) error { return errors.Join(w.loop(n), b.device.Sync(context.Background())) }
	}
	b.interleave(ways...)
	b.Targets = []target{{Of: "core", To: "C", AtMost: 1.1}, {Of: "core", To: "captured anew"}}
}
