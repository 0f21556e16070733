// Package flight lets goroutines that want the same result share the work, and give up one by one.
package flight

import (
	"context"
	"sync"
)

// Group is the work in progress, by key. The zero Group is ready for use.
type Group[K comparable, V any] struct {
	mu    sync.Mutex // guards calls, and the waiters of each
	calls map[K]*call[V]
}

type call[V any] struct {
	waiters int
	cancel  context.CancelFunc
	done    chan struct{}
	value   V
	err     error
}

// Do returns the result of work, which it starts on a goroutine unless that of the same key is running. It returns as soon as
// ctx is done. The work's context is cancelled when nobody waits any more, and later callers then start anew.
func (g *Group[K, V]) Do(ctx context.Context, key K, work func(context.Context) (V, error)) (none V, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	g.mu.Lock()
	c := g.calls[key]
	if c == nil {
		shared, cancel := context.WithCancel(context.Background())
		c = &call[V]{cancel: cancel, done: make(chan struct{})}
		if g.calls == nil {
			g.calls = map[K]*call[V]{}
		}
		g.calls[key] = c
		go func() {
			defer close(c.done)
			c.value, c.err = work(shared)
		}()
	}
	c.waiters++
	g.mu.Unlock()

	finished := false
	select {
	case <-c.done:
		finished = true
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.waiters--; (finished || c.waiters == 0) && g.calls[key] == c {
		delete(g.calls, key)
		c.cancel()
	}
	if !finished {
		return none, ctx.Err()
	}
	return c.value, c.err
}
