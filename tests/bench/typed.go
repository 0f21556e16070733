//go:build linux && cgo

package main

import (
	"slices"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/bench/empty"
)

func typedLaunch(b *bench) {
	b.Title = "Launch through a package of `cudagen kernels`"
	s, pool, kernels := b.stream(), b.pool(), own(b, must(empty.Load(b.device)))
	x, y, config := b.buffer(pool, s, 4096), b.buffer(pool, s, 4096), core.Linear(1, 1)
	compare := func(what, method string, typed func() error, params ...unsafe.Pointer) {
		function, stream := must(kernels.Kernel(method)).Handle(), s.Handle()
		b.interleave(
			way{name: "typed, " + what, n: queueBatch, batches: 8, maxAllocs: new(0.0), loop: each(typed)},
			way{name: "bindings, " + what, n: queueBatch, batches: 8, raw: true, loop: each(func() error {
				return cuda.LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params, nil)
			})},
		)
		b.Targets = append(b.Targets, target{Of: "typed, " + what, To: "bindings, " + what, AtMost: 1.05})
	}
	xPtr, yPtr, zero := unsafe.Pointer(new(x.Ptr())), unsafe.Pointer(new(y.Ptr())), unsafe.Pointer(new(uint64))
	compare("4 arguments", "Four", func() error { return kernels.Four(s, config, x, y, 0, 0) }, xPtr, yPtr, zero, zero)
	compare("33 arguments", "Wide", func() error {
		return kernels.Wide(s, config, x, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
	}, append([]unsafe.Pointer{xPtr}, slices.Repeat([]unsafe.Pointer{zero}, 32)...)...)
}
