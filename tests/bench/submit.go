//go:build linux && cgo

package main

import (
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// queueBatch is well below the thousand or so items at which a stream's queue is full, and a call waits for the GPU.
const queueBatch = 250

const emptyKernel = `.version 7.0
.target sm_75
.address_size 64
.visible .entry empty(.param .u64 x, .param .u64 y, .param .f32 scale, .param .u32 count)
{
	ret;
}
`

// submission compares the cost of putting work on a stream, without waiting for it.
func (b *bench) submission(inCore, inBindings func() error, c way) {
	c.batches = 8
	b.interleave(
		way{name: "core", n: c.n, batches: c.batches, maxAllocs: new(0.0), loop: each(inCore)},
		way{name: "bindings", n: c.n, batches: c.batches, raw: true, loop: each(inBindings)},
		c,
	)
	b.Targets = []target{{Of: "core", To: "C", AtMost: 1.05}, {Of: "bindings", To: "C"}}
}

func smallCopy(b *bench) {
	const size = 256
	b.Title = "Submit a copy of 256 bytes on the device"
	s, pool := b.stream(), b.pool()
	dst, src := b.buffer(pool, s, size), b.buffer(pool, s, size)
	to, from, stream := dst.Ptr(), src.Ptr(), s.Handle()
	b.submission(
		func() error { return dst.CopyFrom(s, src, nil) },
		func() error { return cuda.MemcpyAsync(to, from, size, stream) },
		copyInC(s, dst, src),
	)
}

func launch(b *bench) {
	b.Title = "Launch a kernel with four arguments"
	s, pool := b.stream(), b.pool()
	kernel := must(own(b, must(b.device.LoadModule([]byte(emptyKernel)))).Kernel("empty"))
	x, y := b.buffer(pool, s, 4096), b.buffer(pool, s, 4096)
	xPtr, yPtr, scale, count := x.Ptr(), y.Ptr(), float32(1.5), int32(1024)
	params := []unsafe.Pointer{unsafe.Pointer(&xPtr), unsafe.Pointer(&yPtr), unsafe.Pointer(&scale), unsafe.Pointer(&count)}
	config, function, stream := core.Linear(1, 1), kernel.Handle(), s.Handle()
	b.submission(
		func() error { return kernel.Launch(s, config, x, y, scale, count) },
		func() error { return cuda.LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params, nil) },
		launchInC(s, kernel, x, y, scale, count),
	)
}
