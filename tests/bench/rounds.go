//go:build linux && cgo

package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"time"
)

// way is one case: a way to do a group's operation.
type way struct {
	name      string
	n         int               // operations in a batch
	batches   int               // in a round, if more than one
	loop      func(n int) error // does n operations, unless there is a peer
	peer      string
	inC       bool
	raw       bool // it calls the driver itself, so it gets a current context, as C does; core runs as in any goroutine
	bytes     int
	maxAllocs *float64
}

// each makes a loop of an operation.
func each(operation func() error) func(int) error {
	return func(n int) error {
		for range n {
			if err := operation(); err != nil {
				return err
			}
		}
		return nil
	}
}

// interleave warms the ways up, and then gives each a turn in every round.
func (b *bench) interleave(ways ...way) {
	cases := make([]series, len(ways))
	for i, w := range ways {
		cases[i] = series{Name: w.name, Bytes: w.bytes, MaxAllocs: w.maxAllocs}
		b.sample(w)
		if !w.inC && w.peer == "" {
			cases[i].Allocs = new(b.allocations(w))
		}
	}
	for round := range b.rounds {
		for turn := range ways {
			i := inTurn(round, turn, len(ways))
			cases[i].Samples = append(cases[i].Samples, b.sample(ways[i]))
		}
	}
	for i, w := range ways {
		if why := b.python.missing[w.peer]; why != "" {
			cases[i].Samples, cases[i].Missing = nil, why
		}
	}
	b.Cases = append(b.Cases, cases...)
}

// inTurn rotates the order with each round, and reverses it with each full rotation so that the predecessors change too.
func inTurn(round, turn, n int) int {
	if round/n%2 == 1 {
		turn = n - turn
	}
	return (round + turn) % n
}

// sample returns the nanoseconds that one operation takes in a round.
func (b *bench) sample(w way) float64 {
	n, batches := b.shrunk(w.n), max(w.batches, 1)
	var total time.Duration
	for range batches {
		if w.peer != "" {
			total += b.python.time(w.peer, n)
			continue
		}
		b.batch(w, func() error {
			start := time.Now()
			err := w.loop(n)
			total += time.Since(start)
			return err
		})
	}
	return float64(total) / float64(n*batches)
}

// allocations counts in a batch of its own, since counting stops the world. Rounding drops the runtime's own few.
func (b *bench) allocations(w way) float64 {
	n := b.shrunk(w.n)
	var before, after runtime.MemStats
	b.batch(w, func() error {
		runtime.ReadMemStats(&before)
		defer runtime.ReadMemStats(&after)
		return w.loop(n)
	})
	return math.Round(100*float64(after.Mallocs-before.Mallocs)/float64(n)) / 100
}

// batch runs f as a way needs it to be run, and drains the streams.
func (b *bench) batch(w way, f func() error) {
	var err error
	if b.device != nil && (w.inC || w.raw) {
		err = b.device.Do(f)
	} else {
		err = f()
	}
	if err != nil {
		panic(fmt.Errorf("%s: %w", w.name, err))
	}
	for _, s := range b.streams {
		check(s.Sync(context.Background()))
	}
}
