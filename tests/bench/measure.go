//go:build linux && cgo

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// plan is how to measure a group.
type plan struct {
	name    string
	measure func(*bench)
	peers   []string // names in peers.py
	noGPU   bool
}

var plans = []plan{
	{name: "waits", measure: waits}, // before anything else has started threads
	{name: "requests", measure: requests},
	{name: "service", measure: service},
	{name: "intrusions", measure: intrusions},
	{name: "scaling", measure: scaling},
	{name: "fill", measure: fill},
	{name: "call", measure: rawCall, noGPU: true},
	{name: "pool", measure: poolAllocation, peers: []string{"cuda.core"}},
	{name: "traced", measure: tracedAllocation},
	{name: "cached", measure: cachedAllocation, peers: []string{"CuPy", "PyTorch"}},
	{name: "parallel", measure: parallelAllocation},
	{name: "live", measure: crowdedAllocation},
	{name: "copy", measure: smallCopy},
	{name: "launch", measure: launch},
	{name: "timeline", measure: recordedLaunch},
	{name: "recorded", measure: recordedService},
	{name: "gemm", measure: largeGemm, peers: []string{"PyTorch:gemm-float32", "PyTorch:gemm-bfloat16"}},
	{name: "gemm-submit", measure: smallGemm, peers: []string{"CuPy:gemm-small", "PyTorch:gemm-small"}},
	{name: "graph", measure: graphUpdate},
	{name: "restart", measure: secondStart, peers: []string{"CuPy"}},
	{name: "typed", measure: typedLaunch},
	{name: "go-launch", measure: goLaunch},
	{name: "go-kernels", measure: nineKernels},
	{name: "unsafe", measure: unsafeLaunch},
	{name: "upload", measure: upload},
	{name: "download", measure: download},
	{name: "sweep", measure: sweep},
	{name: "reserved", measure: reservedPeak},
	{name: "allreduce", measure: allReduce},
}

// measure runs the plans. It fails only without a driver: any other failure is that of a group.
func measure(o options, selected []plan, progress io.Writer) (*results, error) {
	if err := cuda.Load(o.driver); err != nil {
		return nil, err
	}
	if err := loadInC(o.driver); err != nil {
		return nil, err
	}
	version, err := cuda.DriverGetVersion()
	if err != nil {
		return nil, err
	}
	r := &results{
		Date: time.Now().UTC(), Rounds: o.rounds, GPU: "none", Go: runtime.Version(),
		CPU:    fmt.Sprintf("%s, %d cores", find("/proc/cpuinfo", `model name\s*: (.*)`), runtime.GOMAXPROCS(0)),
		Driver: fmt.Sprintf("CUDA %v, kernel module %s", cuda.Version(version), find("/proc/driver/nvidia/version", ` (\d{3}\.[\d.]+) `)),
	}
	if gogc := os.Getenv("GOGC"); gogc != "" {
		r.Go += ", GOGC=" + gogc
	}

	var names []string
	for _, p := range selected {
		names = append(names, slices.DeleteFunc(slices.Clone(p.peers), func(name string) bool { return slices.Contains(names, name) })...)
	}
	start := time.Now()
	python := startPeers(o.python, names, progress)
	defer python.stop()
	device, noDevice := core.OpenDevice(0)
	if noDevice == nil {
		defer device.Close()
		r.GPU = device.Info().Name
	}
	r.Peers = python.versions(names) // waits for the imports, which would disturb a measurement
	fmt.Fprintf(progress, "%-9s %4.1f s\n", "start", time.Since(start).Seconds())

	for _, p := range selected {
		start, b := time.Now(), &bench{options: o, group: group{Name: p.name, Title: p.name}, python: python}
		var err error
		if !p.noGPU {
			b.device, err = device, noDevice
		}
		if err == nil {
			err = b.follow(p)
		}
		if err != nil {
			b.Error = err.Error()
		}
		r.Groups = append(r.Groups, b.group)
		fmt.Fprintf(progress, "%-9s %4.1f s\n", p.name, time.Since(start).Seconds())
	}
	return r, nil
}

func find(path, pattern string) string {
	text, _ := os.ReadFile(path) // not every machine has the file
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

// bench is a group that is being measured.
type bench struct {
	options
	group
	python  *peers
	device  *core.Device // nil if the group needs no GPU
	streams []*core.Stream
	owned   []io.Closer
}

func (b *bench) follow(p plan) (err error) {
	runtime.GC() // or an earlier group's heap would set the pace of this one's collections
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
		var closing error
		for _, c := range slices.Backward(b.owned) {
			closing = cmp.Or(closing, c.Close())
		}
		err = errors.Join(err, closing)
	}()
	p.measure(b)
	return nil
}

// check ends the group if there is an error.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// own closes c when the group ends.
func own[T io.Closer](b *bench, c T) T {
	b.owned = append(b.owned, c)
	return c
}

// stream makes a stream that is drained after every batch.
func (b *bench) stream() *core.Stream {
	s := own(b, must(b.device.NewStream(nil)))
	b.streams = append(b.streams, s)
	return s
}

const poolLimit = 4 << 30

// pool makes a device pool. Its release threshold is the maximum, as peers.py makes that of cuda.core.
func (b *bench) pool() *core.Pool {
	return own(b, must(b.device.NewPool(&core.PoolOptions{MaxSize: poolLimit})))
}

func (b *bench) cache(pool *core.Pool) *core.Cache { return own(b, must(core.NewCache(pool, nil))) }

func (b *bench) buffer(from core.MemoryResource, s *core.Stream, size int) core.Buffer[byte] {
	return own(b, must(core.Alloc[byte](from, s, size)))
}

func (b *bench) shrunk(n int) int { return max(n/b.shrink, 1) }
