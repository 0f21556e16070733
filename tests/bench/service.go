//go:build linux && cgo

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/timeline"
	"github.com/cudagen/cudagen/generated/cuda"
)

const serviceEnv = "CUDAGEN_BENCH_SERVICE" // makes this program one that serves a load: it has that as JSON

// serviceLoad is how requests come. A request makes a stream, allocates, uploads, launches a kernel on shared weights, downloads, and closes all.
type serviceLoad struct {
	Name    string
	Workers int // that go flat out; otherwise a request arrives after each Gap
	Gap     time.Duration
	Length  time.Duration
	Size    int

	Slow, Burst      bool // one request in 100, or 100 in a row, have a kernel of 200 ms
	Cancel, Two      bool // such a one is given up after 5 ms; a second kernel follows
	Pool             bool // in place of a cache
	ByHand, Prepared bool // streams are reused, the weights go by address and a wait precedes the download; Device.Prepare has been called
	Recorded         bool // a timeline is

	Driver string
	Shrink int
}

// served is what a load has seen. Times are of the requests that were not slow.
type served struct {
	Rate, Median, P99, Worst float64
	Memory                   [2]uint64 // in use on the GPU, after a quarter of the time and at the end
	Threads                  [2]int
}

func serviceLoads() []serviceLoad {
	loads := []serviceLoad{
		{Name: "flat", Workers: 64}, {Name: "flat, by hand", Workers: 64, ByHand: true}, {Name: "flat for 20 s", Workers: 64, Length: 20 * time.Second},
		{Name: "none slow"}, {Name: "slow", Slow: true}, {Name: "slow, cancelled", Slow: true, Cancel: true},
		{Name: "slow, cancelled, two kernels", Slow: true, Cancel: true, Two: true}, {Name: "slow, cancelled, by hand", Slow: true, Cancel: true, ByHand: true},
		{Name: "burst", Burst: true}, {Name: "burst, prepared", Burst: true, Prepared: true},
	}
	for _, l := range []serviceLoad{{Name: "pool", Pool: true}, {Name: "256 KiB", Size: 256 << 10}, {Name: "4 MiB", Size: 4 << 20, Gap: 2 * time.Millisecond}} {
		loads = append(loads, l)
		l.Name, l.Slow, l.Cancel = l.Name+", slow, cancelled", true, true
		loads = append(loads, l)
	}
	return loads
}

// service gives each load a process, since a context that has had hundreds of long kernels at once stays slower.
func service(b *bench) {
	b.Title = "Requests with a stream each: the time between two when flat out, and otherwise p99 of those that are not slow"
	for _, l := range serviceLoads() {
		b.serve(l)
	}
	for _, limit := range []time.Duration{200 * time.Microsecond, 5 * time.Millisecond, 250 * time.Millisecond} {
		b.Cases = append(b.Cases, series{Name: "a limit of " + limit.String(), Samples: []float64{float64(limit)}})
	}
	b.Targets = []target{
		{Of: "flat, by hand", To: "flat", AtLeast: 0.9},
		{Of: "burst, the worst", To: "a limit of 250ms", AtMost: 1}, {Of: "burst, prepared, the worst", To: "a limit of 5ms", AtMost: 1},
	}
	for _, name := range []string{"slow", "slow, cancelled", "slow, cancelled, two kernels"} {
		b.Targets = append(b.Targets, target{Of: name, To: "a limit of 200µs", AtMost: 1}, target{Of: name + ", the worst", To: "a limit of 5ms", AtMost: 1})
	}
	for _, name := range []string{"pool", "256 KiB", "4 MiB"} {
		b.Targets = append(b.Targets, target{Of: name + ", slow, cancelled", To: name, AtMost: 1.5})
	}
}

// serve measures a load.
func (b *bench) serve(l serviceLoad) {
	l.Gap, l.Size, l.Driver, l.Shrink = cmp.Or(l.Gap, 500*time.Microsecond), b.shrunk(cmp.Or(l.Size, 4<<10)), b.driver, b.shrink
	l.Length = cmp.Or(l.Length, 2*time.Second) / time.Duration(b.shrink)
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), serviceEnv+"="+string(must(json.Marshal(l)))), os.Stderr
	var s served
	check(json.Unmarshal(must(cmd.Output()), &s))
	figure := s.P99
	if l.Workers > 0 {
		figure = 1e9 / s.Rate
	}
	b.Cases = append(b.Cases, series{Name: l.Name, Samples: []float64{figure}, Note: fmt.Sprintf(
		"%.0f a second; median %s, p99 %s, worst %s; %d then %d MiB; %d then %d threads",
		s.Rate, b.amount(s.Median), b.amount(s.P99), b.amount(s.Worst), s.Memory[0]>>20, s.Memory[1]>>20, s.Threads[0], s.Threads[1])})
	if l.Burst || l.Slow && l.Size == b.shrunk(4<<10) && !l.Pool && !l.ByHand {
		b.Cases = append(b.Cases, series{Name: l.Name + ", the worst", Samples: []float64{s.Worst}})
	}
}

// server is the state of a process that serves a load.
type server struct {
	serviceLoad
	device  *core.Device
	memory  core.MemoryResource
	spin    *core.Kernel
	weights core.Buffer[byte]
	idle    chan *core.Stream
	count   atomic.Int64

	mu    sync.Mutex
	times []float64
}

// serveLoad is the whole of a process that service has started, and returns in any other.
func serveLoad() {
	text := os.Getenv(serviceEnv)
	if text == "" {
		return
	}
	s := &server{idle: make(chan *core.Stream, 1<<14)}
	check(json.Unmarshal([]byte(text), &s.serviceLoad))
	check(cuda.Load(s.Driver))
	s.device = must(core.OpenDevice(0))
	pool, first := must(s.device.NewPool(&core.PoolOptions{MaxSize: poolLimit})), must(s.device.NewStream(nil))
	if s.memory = pool; !s.Pool {
		s.memory = must(core.NewCache(pool, nil))
	}
	s.spin, s.weights = must(must(s.device.LoadModule([]byte(spinKernel))).Kernel("spin")), must(core.Alloc[byte](pool, first, 4<<10))
	check(errors.Join(s.weights.Fill(first, 7), first.Sync(context.Background())))
	if s.Prepared {
		check(s.device.Prepare(256, nil))
	}
	if s.Recorded {
		must(timeline.Start(&timeline.Options{MaxEntries: 1 << 20}, s.device))
	}
	for range 10 {
		s.request()
	}
	check(json.NewEncoder(os.Stdout).Encode(s.run()))
	os.Exit(0)
}

func (s *server) run() (result served) {
	sample := func(i int) {
		free, total, err := s.device.MemoryInfo()
		check(err)
		result.Memory[i], result.Threads[i] = total-free, pprof.Lookup("threadcreate").Count()
	}
	s.times = s.times[:0]
	var running sync.WaitGroup
	start := time.Now()
	for range min(s.Workers, max(s.Workers/s.Shrink, 2)) {
		running.Go(func() {
			for more := true; more; more = time.Since(start) < s.Length {
				s.request()
			}
		})
	}
	if s.Workers > 0 { // asking holds up the requests for a moment
		time.Sleep(s.Length / 4)
	}
	sample(0)
	if s.Workers == 0 {
		start = time.Now()
	}
	for at := time.Duration(0); s.Workers == 0 && at < s.Length; at += s.Gap {
		time.Sleep(time.Until(start.Add(at)))
		running.Go(s.request)
	}
	running.Wait()
	result.Rate = float64(len(s.times)) / time.Since(start).Seconds()
	result.Median, result.P99, result.Worst = median(s.times), quantile(s.times, 0.99), slices.Max(s.times)
	sample(1)
	return result
}

func (s *server) request() {
	began, n, ctx := time.Now(), s.count.Add(1), context.Background()
	var length time.Duration
	if s.Slow && n%100 == 0 || s.Burst && n/100 == 20 {
		if length = 200 * time.Millisecond; s.Cancel {
			var cancel func()
			ctx, cancel = context.WithTimeout(ctx, 5*time.Millisecond)
			defer cancel()
		}
	}
	var stream *core.Stream
	select {
	case stream = <-s.idle:
	default:
		stream = must(s.device.NewStream(nil))
	}
	var weights any = s.weights
	if s.ByHand {
		weights = s.weights.Ptr()
	}
	host, x := slices.Repeat([]byte{byte(n)}, s.Size), must(core.Alloc[byte](s.memory, stream, s.Size))
	check(errors.Join(x.Upload(stream, host), s.spin.Launch(stream, core.Linear(1, 1), weights, uint64(length))))
	if s.Two {
		check(s.spin.Launch(stream, core.Linear(1, 1), weights, uint64(0)))
	}
	var err error
	if host[0]++; s.ByHand {
		err = stream.Sync(ctx)
	}
	if err == nil {
		err = x.DownloadContext(ctx, stream, host)
	}
	switch check(x.Close()); {
	case !s.ByHand:
		check(stream.Close())
	case err == nil:
		s.idle <- stream
	default:
		go func() {
			check(stream.Sync(context.Background()))
			s.idle <- stream
		}()
	}
	if length > 0 {
		return
	}
	if check(err); host[0] != byte(n) {
		panic("a request got another's data")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times = append(s.times, float64(time.Since(began)))
}
