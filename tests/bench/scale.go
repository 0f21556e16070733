//go:build linux && cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cudagen/cudagen/core"
)

// scaling times jobs once at two sizes, for each of their items. A cost that grows no faster than the job gives a ratio of 1.
func scaling(b *bench) {
	b.Title = "Time for each item, in a job and in one ten times as large"
	spin := b.spinner()
	streams := make([]*core.Stream, b.shrunk(4000)+1)
	for i := range streams {
		streams[i] = own(b, must(b.device.NewStream(nil)))
	}
	first, others := streams[0], streams[1:]
	drain := func(n int) {
		for _, s := range streams[:min(n+1, len(streams))] {
			check(s.Sync(context.Background()))
		}
	}
	closeUsed := func(n int, stall time.Duration) func() {
		x := b.buffer(b.pool(), first, 256)
		check(spin(first, x, stall))
		for _, s := range others[:n] {
			check(x.Fill(s, 1))
		}
		return func() { check(x.Close()) }
	}
	for _, job := range []struct {
		name    string
		n       int
		prepare func(n int) (run func())
	}{
		{"allocate on each of %d streams", 100, func(n int) func() {
			pool := b.pool()
			churn := func(size int) {
				for _, s := range others[:n] {
					check(errors.Join(must(core.Alloc[byte](pool, s, size)).Close(), s.Sync(context.Background())))
				}
			}
			churn(4 << 10)
			return func() { churn(8 << 10) }
		}},
		{"close a buffer of %d streams", 400, func(n int) func() { return closeUsed(n, 0) }},
		{"close a buffer of %d stalled streams", 400, func(n int) func() { return closeUsed(n, 300*time.Millisecond) }},
		{"batch of %d buffers, on a new stream", 3000, func(n int) func() {
			pool, copies := b.pool(), make([]core.Copy[byte], (n+1)/2)
			for i := range copies {
				copies[i].Dst, copies[i].Src = b.buffer(pool, first, 256), b.buffer(pool, first, 256)
			}
			return func() { check(core.CopyBatch(others[0], copies)) }
		}},
	} {
		for _, n := range []int{job.n, 10 * job.n} {
			run, start := job.prepare(b.shrunk(n)), time.Now()
			run()
			b.Cases = append(b.Cases, series{Name: fmt.Sprintf(job.name, n), Samples: []float64{float64(time.Since(start)) / float64(b.shrunk(n))}})
			drain(b.shrunk(n))
		}
		b.Targets = append(b.Targets, target{Of: fmt.Sprintf(job.name, 10*job.n), To: fmt.Sprintf(job.name, job.n)})
	}
}

const fillKernel = `.version 7.0
.target sm_75
.address_size 64
.visible .entry fill(.param .u64 x, .param .u64 value)
{
	.reg .b32 %r<3>;
	.reg .b64 %d<3>;
	mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
	mad.lo.u32 %r0, %r0, %r1, %r2;
	ld.param.u64 %d0, [x]; ld.param.u64 %d2, [value];
	mul.wide.u32 %d1, %r0, 8; add.u64 %d0, %d0, %d1;
	st.global.u64 [%d0], %d2;
	ret;
}
`

func fill(b *bench) {
	s := b.stream()
	bytes := b.buffer(b.pool(), s, max((1<<30)/b.shrink/b.shrink, 8<<10))
	b.Title = "Fill " + sizeName(bytes.Len()) + ", and wait"
	kernel := must(own(b, must(b.device.LoadModule([]byte(fillKernel)))).Kernel("fill"))
	x, pages := must(core.Reinterpret[float64](bytes)), must(core.Reinterpret[[4 << 10]byte](bytes))
	timed := func(name string, submit func() error) way {
		return way{name: name, n: 1, bytes: bytes.Len(), loop: each(func() error { return errors.Join(submit(), s.Sync(context.Background())) })}
	}
	b.interleave(
		timed("core, float64", func() error { return x.Fill(s, 1.1) }),
		timed("core, a value of 4 KiB", func() error { return pages.Fill(s, [4 << 10]byte{1}) }),
		timed("core, bytes: the driver's memset", func() error { return bytes.Fill(s, 1) }),
		timed("a kernel, a thread for each float64", func() error { return kernel.Launch(s, core.Linear(x.Len(), 1024), x, 1.1) }),
	)
	b.Targets = []target{
		{Of: "core, float64", To: "a kernel, a thread for each float64", AtMost: 2},
		{Of: "core, float64", To: "core, bytes: the driver's memset"},
	}
}
