//go:build linux && cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cudagen/cudagen/core"
)

const spinKernel = `.version 7.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 x, .param .u64 length)
{
	.reg .b64 %t<3>;
	.reg .pred %running;
	mov.u64 %t0, %globaltimer;
	ld.param.u64 %t1, [length];
wait:
	mov.u64 %t2, %globaltimer;
	sub.u64 %t2, %t2, %t0;
	setp.lt.u64 %running, %t2, %t1;
	@%running bra wait;
	ret;
}
`

// spinner returns a function that launches a kernel of a known length on a buffer.
func (b *bench) spinner() func(*core.Stream, core.Buffer[byte], time.Duration) error {
	kernel := must(own(b, must(b.device.LoadModule([]byte(spinKernel)))).Kernel("spin"))
	return func(s *core.Stream, x core.Buffer[byte], length time.Duration) error {
		return kernel.Launch(s, core.Linear(1, 1), x, uint64(length)/uint64(b.shrink))
	}
}

// load has goroutines repeat an operation for a second, and adds a case with the elapsed time over all operations.
// Its note says how much longer than expected each took, and what the process used meanwhile.
func (b *bench) load(name string, goroutines int, expected time.Duration, operation func(goroutine int) error) {
	late, errs := make([][]float64, goroutines), make([]error, goroutines)
	var running sync.WaitGroup
	start, used := time.Now(), cpuTime()
	for i := range goroutines {
		running.Go(func() {
			for began, more := time.Now(), true; more && errs[i] == nil; {
				errs[i] = operation(i)
				now := time.Now()
				late[i] = append(late[i], float64(now.Sub(began)-expected))
				began, more = now, now.Sub(start) < time.Second/time.Duration(b.shrink)
			}
		})
	}
	running.Wait()
	elapsed, cores, all := time.Since(start), float64(cpuTime()-used), slices.Concat(late...)
	check(errors.Join(errs...))
	b.Cases = append(b.Cases, series{Name: name, Samples: []float64{float64(elapsed) / float64(len(all))}, Note: fmt.Sprintf(
		"%.0f a second; late by %s, p99 %s; %.2f cores; %d threads so far", float64(len(all))/elapsed.Seconds(),
		b.amount(median(all)), b.amount(quantile(all, 0.99)), cores/float64(elapsed), pprof.Lookup("threadcreate").Count())})
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func waits(b *bench) {
	b.Title = "Goroutines that each launch a kernel on their own stream, and wait"
	cancellable, cancel := context.WithCancel(context.Background())
	defer cancel()
	spin, pool := b.spinner(), b.pool()
	var streams []*core.Stream
	var buffers []core.Buffer[byte]
	for _, l := range []struct {
		goroutines int
		kernel     time.Duration
	}{{1, 0}, {1, 500 * time.Millisecond}, {4, 0}, {16, 200 * time.Microsecond}, {512, 2 * time.Millisecond}} {
		for len(streams) < b.shrunk(l.goroutines) {
			s := b.stream()
			streams, buffers = append(streams, s), append(buffers, b.buffer(pool, s, 1<<10))
			check(buffers[len(buffers)-1].Download(s, make([]byte, 1<<10)))
		}
		name := fmt.Sprintf("%d of %v, ", l.goroutines, l.kernel)
		for _, w := range []struct {
			name string
			wait func(i int) error
		}{
			{"Sync", func(i int) error { return streams[i].Sync(context.Background()) }},
			{"Sync, cancellable", func(i int) error { return streams[i].Sync(cancellable) }},
			{"Download of 1 KiB", func(i int) error { return buffers[i].Download(streams[i], make([]byte, 1<<10)) }},
		} {
			b.load(name+w.name, b.shrunk(l.goroutines), l.kernel, func(i int) error {
				return errors.Join(spin(streams[i], buffers[i], l.kernel), w.wait(i))
			})
		}
		b.Targets = append(b.Targets, target{Of: name + "Download of 1 KiB", To: name + "Sync"})
	}
}

func requests(b *bench) {
	b.Title = "A request: allocate, upload 4 KiB, launch, download, close"
	spin, pool := b.spinner(), b.pool()
	var streams []*core.Stream
	hosts := make([][4 << 10]byte, b.shrunk(256))
	run := func(name string, from core.MemoryResource, goroutines, streamCount int) {
		for len(streams) < streamCount {
			streams = append(streams, b.stream())
		}
		b.load(name, goroutines, 0, func(i int) error {
			s := streams[i%streamCount]
			x, err := core.Alloc[byte](from, s, len(hosts[i]))
			if err != nil {
				return err
			}
			return errors.Join(x.Upload(s, hosts[i][:]), spin(s, x, 0), x.Download(s, hosts[i][:]), x.Close())
		})
	}
	cache := b.cache(pool)
	run("pool, 1 goroutine", pool, 1, 1)
	run("cache, 1 goroutine", cache, 1, 1)
	run("pool, 256 on one stream", pool, len(hosts), 1)
	run("pool, 256 with a stream each", pool, len(hosts), len(hosts))
	run("cache, 256 with a stream each", cache, len(hosts), len(hosts))
	b.Targets = []target{
		{Of: "pool, 1 goroutine", To: "pool, 256 with a stream each", AtLeast: 2},
		{Of: "cache, 1 goroutine", To: "cache, 256 with a stream each", AtLeast: 2},
		{Of: "pool, 1 goroutine", To: "pool, 256 on one stream", AtLeast: 1},
	}
}

// intrusions times calls on a Device that has not made them yet, while others download without pause.
func intrusions(b *bench) {
	b.Title = "A call from a cold start, while four goroutines download"
	for _, size := range []int{4 << 10, 4 << 20} {
		b.device = own(b, must(core.OpenDevice(0)))
		s, large, host := b.ends(64 << 20)
		var stop atomic.Bool
		var running sync.WaitGroup
		errs, limit := make([]error, 4), time.Now().Add(3*time.Second)
		for i := range errs {
			s, part, host := b.ends(size)
			running.Go(func() {
				for !stop.Load() && errs[i] == nil && time.Now().Before(limit) {
					errs[i] = part.Download(s, host)
				}
			})
		}
		func() {
			defer running.Wait()
			defer stop.Store(true)
			time.Sleep(50 * time.Millisecond / time.Duration(b.shrink))
			timed := func(name string, call func() (io.Closer, error)) {
				start := time.Now()
				closer := must(call())
				b.Cases = append(b.Cases, series{Name: name + ", beside " + sizeName(size), Samples: []float64{float64(time.Since(start))}})
				if closer != nil {
					own(b, closer)
				}
			}
			timed("NewStream", func() (io.Closer, error) { return b.device.NewStream(nil) })
			timed("Upload of 64 MiB", func() (io.Closer, error) { return nil, large.Upload(s, host) })
			timed("HostFunc", func() (io.Closer, error) { return nil, s.HostFunc(func() {}) })
			timed("Register", func() (io.Closer, error) { return core.Register(s, make([]byte, 1<<20)) })
			timed("LoadModule", func() (io.Closer, error) { return b.device.LoadModule([]byte(emptyKernel)) })
		}()
		check(errors.Join(errs...))
	}
	b.Targets = []target{{Of: "LoadModule, beside 4 MiB", To: "LoadModule, beside 4 KiB"}}
}
