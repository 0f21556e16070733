//go:build linux && cgo

package main

import (
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/bench/empty"
)

func unsafeLaunch(b *bench) {
	b.Title = "Typed launch on a program's own addresses and stream"
	s, pool, kernels := b.stream(), b.pool(), own(b, must(empty.Load(b.device)))
	x, y, config := b.buffer(pool, s, 4096).Ptr(), b.buffer(pool, s, 4096).Ptr(), core.Linear(1, 1)
	function, stream := must(kernels.Kernel("Four")).Handle(), s.Handle()
	zero := unsafe.Pointer(new(uint64))
	params := []unsafe.Pointer{unsafe.Pointer(new(x)), unsafe.Pointer(new(y)), zero, zero}
	b.interleave(
		way{name: "typed", n: queueBatch, batches: 8, raw: true, maxAllocs: new(0.0), loop: each(func() error {
			return kernels.Four(core.UnsafeStream(stream), config, core.UnsafeBuffer[byte](x, 4096), core.UnsafeBuffer[byte](y, 4096), 0, 0)
		})},
		way{name: "bindings", n: queueBatch, batches: 8, raw: true, loop: each(func() error {
			return cuda.LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params, nil)
		})},
	)
	b.Targets = append(b.Targets, target{Of: "typed", To: "bindings", AtMost: 1.03})
}
