package main

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/half"
)

// batcher searches for many goroutines' queries at once, since a search reads every stored vector however few the queries are.
// It never waits for a batch to fill: the next is whatever has arrived during the last.
type batcher struct {
	index            *index
	waiting          chan *query
	batches, queries atomic.Int64 // that have been searched for
}

type query struct {
	ctx     context.Context
	vector  []half.Float16
	matches []match // set before done is closed
	done    chan struct{}
}

func newBatcher(x *index) *batcher {
	return &batcher{index: x, waiting: make(chan *query, 4*x.batch)}
}

// search returns a vector's matches, or the context's error as soon as that ends.
func (b *batcher) search(ctx context.Context, vector []half.Float16) ([]match, error) {
	q := &query{ctx: ctx, vector: vector, done: make(chan struct{})}
	select {
	case b.waiting <- q:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case <-q.done:
		return slices.DeleteFunc(q.matches, func(m match) bool { return math.IsNaN(float64(m.Score)) }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// run serves the queries until ctx ends or the GPU fails, and returns the reason.
func (b *batcher) run(ctx context.Context) error {
	var batch []*query
	var vectors []half.Float16
	for {
		batch, vectors = batch[:0], vectors[:0]
		for len(batch) == 0 || len(batch) < b.index.batch && len(b.waiting) > 0 {
			select {
			case q := <-b.waiting:
				if q.ctx.Err() == nil { // or else nobody wants the answer
					batch, vectors = append(batch, q), append(vectors, q.vector...)
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		matches, err := b.index.search(ctx, vectors)
		if err != nil {
			return err
		}
		b.batches.Add(1)
		b.queries.Add(int64(len(batch)))
		for _, q := range batch {
			q.matches, matches = matches[:b.index.k], matches[b.index.k:]
			close(q.done)
		}
	}
}
