//go:build linux && cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

const (
	smallAllocation = 10 // bytes, as in peers.py
	poolBatch       = 5000
	cacheBatch      = 100_000 // long enough to pay for its share of garbage collection
)

func allocation(name string, n int, from core.MemoryResource, s *core.Stream) way {
	return way{name: name, n: n, maxAllocs: new(0.0), loop: func(n int) error {
		for range n {
			buffer, err := core.Alloc[byte](from, s, smallAllocation)
			if err == nil {
				err = buffer.Close()
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

func poolAllocation(b *bench) {
	b.Title = "Allocate and close 10 bytes from a driver pool"
	s, pool := b.stream(), b.pool()
	rawStream, rawPool := s.Handle(), pool.Handle()
	b.interleave(
		allocation("core", poolBatch, pool, b.stream()),
		allocation("core, after Stream.Handle", poolBatch, pool, s),
		way{name: "bindings", n: poolBatch, raw: true, loop: each(func() error {
			ptr, err := cuda.MemAllocFromPoolAsync(smallAllocation, rawPool, rawStream)
			if err != nil {
				return err
			}
			return cuda.MemFreeAsync(ptr, rawStream)
		})},
		allocationInC("C", pool, s),
		way{name: "cuda.core", n: poolBatch, peer: "cuda.core"},
	)
	b.Targets = []target{{Of: "core", To: "C", AtMost: 1.25}, {Of: "cuda.core", To: "core", AtLeast: 1.8}, {Of: "core, after Stream.Handle", To: "C"}, {Of: "bindings", To: "C"}}
}

// tracedAllocation starts a tracer for each batch, so a batch of a fraction of a second pays for all that a second records in full.
func tracedAllocation(b *bench) {
	b.Title = "Allocate and close 10 bytes from a driver pool, with a leak tracer"
	plain := allocation("no tracer", 50*poolBatch, b.pool(), b.stream())
	traced := func(name string, n int, sampled bool) way {
		return way{name: name, n: n, loop: func(n int) error {
			defer core.NewLeakTracer(&core.TraceOptions{Sampled: sampled}).Stop()
			return plain.loop(n)
		}}
	}
	b.interleave(plain, traced("sampled", plain.n, true), traced("every buffer", poolBatch, false))
	b.Targets = []target{{Of: "sampled", To: plain.name, AtMost: 1.05}, {Of: "every buffer", To: plain.name}}
}

func cachedAllocation(b *bench) {
	b.Title = "Allocate and close 10 bytes from a cache"
	s, pool := b.stream(), b.pool()
	b.interleave(
		allocation("core", cacheBatch, b.cache(pool), b.stream()),
		allocation("core, after Stream.Handle", cacheBatch, b.cache(pool), s),
		allocationInC("C, driver pool", pool, s),
		way{name: "cupy.cuda.alloc", n: poolBatch, peer: "CuPy"},
		way{name: "torch.empty, with its tensor", n: poolBatch, peer: "PyTorch"},
	)
	b.Targets = []target{
		{Of: "C, driver pool", To: "core", AtLeast: 5},
		{Of: "cupy.cuda.alloc", To: "core", AtLeast: 6},
		{Of: "torch.empty, with its tensor", To: "core"},
	}
}

func parallelAllocation(b *bench) {
	const workers = 8
	b.Title = "One cache, a stream for each goroutine: elapsed time over all operations"
	cache := b.cache(b.pool())
	var alone [workers]way
	for i := range alone {
		alone[i] = allocation("core, 1 goroutine", 2*cacheBatch, cache, b.stream())
	}
	together := way{name: "core, 8 goroutines", n: workers * alone[0].n, loop: func(n int) error {
		var errs [workers]error
		var running sync.WaitGroup
		for i, w := range alone {
			running.Go(func() { errs[i] = w.loop((n + i) / workers) })
		}
		running.Wait()
		return errors.Join(errs[:]...)
	}}
	b.interleave(alone[0], together)
	b.Targets = []target{{Of: alone[0].name, To: together.name, AtLeast: 5}}
}

// crowdedAllocation gives each crowd its own stream, pool and cache. They share Go's heap, since their rounds interleave.
func crowdedAllocation(b *bench) {
	b.Title = "Allocate and close 10 bytes among live buffers"
	crowd := func(live int) []way {
		s, pool := b.stream(), b.pool()
		cache := b.cache(pool)
		for range live {
			b.buffer(cache, s, smallAllocation)
		}
		among := fmt.Sprintf(", %d live", live)
		return []way{
			allocation("core cache"+among, cacheBatch, cache, s),
			allocation("core pool"+among, poolBatch, pool, s),
			allocationInC("C pool"+among, pool, b.stream()),
		}
	}
	live := b.shrunk(10_000)
	few, many := crowd(live), crowd(10*live)
	var ways []way
	for i := range few {
		ways = append(ways, few[i], many[i])
		t := target{Of: many[i].name, To: few[i].name}
		if !few[i].inC {
			t.AtMost = 1.1 // flat, within noise
		}
		b.Targets = append(b.Targets, t)
	}
	b.interleave(ways...)
}

// reservedPeak plays a trace with another seed in each of a few rounds.
func reservedPeak(b *bench) {
	b.Title, b.Memory = "Peak of reserved memory on seeded traces of 256 B to 64 MiB", true
	s := b.stream()
	cached, bare := series{Name: "core cache"}, series{Name: "driver pool"}
	for seed := range uint64(min(b.rounds, 5)) {
		cached.Samples = append(cached.Samples, b.trace(s, seed, true))
		bare.Samples = append(bare.Samples, b.trace(s, seed, false))
	}
	b.Cases, b.Targets = []series{cached, bare}, []target{{Of: cached.Name, To: bare.Name, AtMost: 1.25}}
}

// trace replaces buffers at random with ones whose sizes are uniform in their logarithm, and returns a new pool's peak.
func (b *bench) trace(s *core.Stream, seed uint64, cached bool) float64 {
	pool := b.pool()
	var from core.MemoryResource = pool
	if cached {
		from = b.cache(pool)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	live := map[int]core.Buffer[byte]{} // about 350 MiB, so that the limit of the pool does not cut a peak short
	for range b.shrunk(5000) {
		slot := random.IntN(64)
		if old, ok := live[slot]; ok {
			check(old.Close())
			check(s.Sync(context.Background())) // or the peak would depend on how far the stream happens to have got
		}
		live[slot] = b.buffer(from, s, int(math.Exp2(8+18*random.Float64())))
	}
	peak := must(pool.Stats()).ReservedPeak
	for _, buffer := range live {
		check(buffer.Close())
	}
	check(pool.Close()) // now, so that one trace holds memory at a time
	check(s.Sync(context.Background()))
	return float64(peak)
}
