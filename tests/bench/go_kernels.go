//go:build linux && cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/tests/bench/empty"
	"github.com/cudagen/cudagen/tests/bench/nine"
	"github.com/cudagen/cudagen/tests/bench/ninec"
)

// pair is a kernel in both languages.
type pair struct {
	name      string
	inGo, inC func() error
}

func shape(gridX, gridY, gridZ, blockX, blockY int) core.LaunchConfig {
	return core.LaunchConfig{Grid: core.Dim3{X: gridX, Y: gridY, Z: gridZ}, Block: core.Dim3{X: blockX, Y: blockY}}
}

func (b *bench) pairs(s *core.Stream, x, y core.Buffer[float32]) []pair {
	g, c := own(b, must(nine.Load(b.device))), own(b, must(ninec.Load(b.device)))
	n, cube, side, square, bodies := x.Len(), max(b.shrunk(512), 4), max(b.shrunk(8192), 32), max(b.shrunk(2048), 32), max(b.shrunk(65536), 256)
	linear, strided, tiles := core.Linear(n, 256), shape(b.shrunk(8*132), 1, 1, 256, 1), shape(square/32, square/32, 1, 32, 32)
	volume, strips, each := shape((cube+255)/256, cube, cube, 256, 1), shape(side/32, side/32, 1, 32, 8), core.Linear(bodies, 256)
	words, bins, few := must(core.Reinterpret[uint32](x)), must(core.Reinterpret[uint32](y)), must(x.Slice(0, 4*bodies))
	goBodies, cBodies := must(core.Reinterpret[nine.Body](few)), must(core.Reinterpret[ninec.Float4](few))
	return []pair{
		{"saxpy", func() error { return g.Saxpy(s, linear, x, y) }, func() error { return c.Saxpy(s, linear, x, y, int32(n)) }},
		{"sum", func() error { return g.Sum(s, strided, x, y) }, func() error { return c.Sum(s, strided, x, y, int32(n)) }},
		{"stencil", func() error { return g.Stencil(s, volume, x, y, cube) }, func() error { return c.Stencil(s, volume, x, y, int32(cube)) }},
		{"unravel", func() error { return g.Unravel(s, linear, x, y, 500) }, func() error { return c.Unravel(s, linear, x, y, int32(n), 500) }},
		{"histogram", func() error { return g.Histogram(s, strided, words, bins) }, func() error { return c.Histogram(s, strided, words, bins, int32(n)) }},
		{"transpose", func() error { return g.Transpose(s, strips, x, y, side) }, func() error { return c.Transpose(s, strips, x, y, int32(side)) }},
		{"tiled product", func() error { return g.TiledProduct(s, tiles, x, y, square) }, func() error { return c.TiledProduct(s, tiles, x, y, int32(square)) }},
		{"plain product", func() error { return g.PlainProduct(s, tiles, x, y, square) }, func() error { return c.PlainProduct(s, tiles, x, y, int32(square)) }},
		{"n-body", func() error { return g.Bodies(s, each, goBodies, y) }, func() error { return c.Bodies(s, each, cBodies, y, int32(bodies)) }},
	}
}

// near allows for sums in another order. Counts, which look like very small floats, must be equal.
func near(got, want float32) bool {
	if want > 0 && want < 1e-30 {
		return got == want
	}
	return math.Abs(float64(got-want)) <= 1e-3*math.Abs(float64(want))+0.05
}

// waited makes a loop of an operation, and waits for all its work.
func waited(s *core.Stream, operation func() error) func(int) error {
	return func(n int) error { return errors.Join(each(operation)(n), s.Sync(context.Background())) }
}

func nineKernels(b *bench) {
	b.Title = "Run a kernel in Go, and the same in CUDA C"
	s, pool, n := b.stream(), b.pool(), max(b.shrunk(b.shrunk(1<<27)), 2048)
	x, y := own(b, must(core.Alloc[float32](pool, s, n))), own(b, must(core.Alloc[float32](pool, s, n)))
	host, random := make([]float32, n), rand.New(rand.NewPCG(1, 2))
	for i := range host {
		host[i] = random.Float32()
	}
	check(x.Upload(s, host))
	sample := must(y.Slice(0, min(n, 1<<22)))
	result := func(launch func() error) []float32 {
		got := make([]float32, sample.Len())
		check(errors.Join(y.Fill(s, 0), launch(), sample.Download(s, got)))
		return got
	}
	means := []series{{Name: "geometric mean, Go"}, {Name: "geometric mean, C"}}
	pairs := b.pairs(s, x, y)
	for _, p := range pairs {
		if !slices.EqualFunc(result(p.inGo), result(p.inC), near) {
			panic(fmt.Errorf("%s gives other results in Go than in C", p.name))
		}
		b.interleave(way{name: p.name + ", Go", n: 8, loop: waited(s, p.inGo)}, way{name: p.name + ", C", n: 8, loop: waited(s, p.inC)})
		b.Targets = append(b.Targets, target{Of: p.name + ", Go", To: p.name + ", C", AtMost: 1.5})
	}
	for language := range means {
		for round := range b.rounds {
			product := 1.0
			for i := range pairs {
				product *= b.Cases[2*i+language].Samples[round]
			}
			means[language].Samples = append(means[language].Samples, math.Pow(product, 1/float64(len(pairs))))
		}
	}
	b.Cases, b.Targets = append(b.Cases, means...), append(b.Targets, target{Of: means[0].Name, To: means[1].Name, AtMost: 1.15})
}

func goLaunch(b *bench) {
	b.Title = "Submit a kernel in Go, and report the panic of 100 million threads"
	s, pool, inGo, inC := b.stream(), b.pool(), own(b, must(nine.Load(b.device))), own(b, must(empty.Load(b.device)))
	x, y, one := b.buffer(pool, s, 4096), b.buffer(pool, s, 4096), core.Linear(1, 1)
	b.interleave(
		way{name: "Go", n: queueBatch, batches: 8, maxAllocs: new(0.0), loop: each(func() error { return inGo.Four(s, one, x, y, 0, 0) })},
		way{name: "typed C++", n: queueBatch, batches: 8, loop: each(func() error { return inC.Four(s, one, x, y, 0, 0) })},
	)
	b.Targets = append(b.Targets, target{Of: "Go", To: "typed C++", AtMost: 1.05})
	numbers, all := must(core.Reinterpret[float32](x)), core.Linear(b.shrunk(b.shrunk(100_000_000)), 256)
	b.interleave(way{name: "all threads panic, until the error", n: 1, loop: each(func() error {
		check(inGo.Fail(s, all, numbers))
		if _, ok := errors.AsType[*gpu.Panic](s.Sync(context.Background())); !ok {
			return errors.New("the panic was not reported")
		}
		return s.ClearFailure()
	})})
}
