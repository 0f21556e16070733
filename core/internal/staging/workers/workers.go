// Package workers spreads short tasks over a few goroutines, for an owner that has other things to watch meanwhile.
// Waking a thread takes longer than a task, so whoever runs out of work looks for more for a moment before it parks.
package workers

import (
	"sync"
	"sync/atomic"
	"time"
)

const linger = 150 * time.Microsecond

// Group runs tasks of type T. Its methods are its owner's, who also runs tasks, in order if there is no helper.
type Group[T any] struct {
	run      func(T)
	tasks    chan task[T]
	progress chan struct{}
	helpers  sync.WaitGroup

	large bool // the owner is of more use watching than helping
	steps int
	since time.Time // when steps last changed
}

// Batch counts tasks that have not been run.
type Batch struct{ left atomic.Int32 }

type task[T any] struct {
	value T
	batch *Batch
}

// Done reports whether every task that was added has been run.
func (b *Batch) Done() bool { return b.left.Load() == 0 }

// Start starts the helpers. No more than backlog tasks will be waiting at once. Stop must follow.
func Start[T any](helpers, backlog int, run func(T)) *Group[T] {
	c := &Group[T]{run: run, tasks: make(chan task[T], backlog), progress: make(chan struct{}, 1), large: helpers >= 6, steps: -1}
	for range helpers {
		c.helpers.Go(func() {
			for t, ok := receive(c.tasks); ok; t, ok = receive(c.tasks) {
				c.do(t)
			}
		})
	}
	return c
}

func receive[V any](from <-chan V) (V, bool) {
	for start := time.Now(); time.Since(start) < linger; {
		select {
		case v, ok := <-from:
			return v, ok
		default:
		}
	}
	v, ok := <-from
	return v, ok
}

func (c *Group[T]) do(t task[T]) {
	c.run(t.value)
	if t.batch.left.Add(-1) == 0 {
		select {
		case c.progress <- struct{}{}:
		default:
		}
	}
}

// Add adds a task to a batch.
func (c *Group[T]) Add(batch *Batch, value T) {
	batch.left.Add(1)
	c.tasks <- task[T]{value, batch}
}

// Watch reports whether an owner who has got so many steps along, and has nothing to do, should look again at once.
// That is so for a moment after each step, if there are helpers enough to be kept waiting.
func (c *Group[T]) Watch(steps int) bool {
	if !c.large {
		return false
	}
	if steps != c.steps {
		c.steps, c.since = steps, time.Now()
	}
	return time.Since(c.since) < 2*linger
}

// Help runs a task if one is waiting, and otherwise waits for some batch to be done, of which at least one is not. It may return early.
func (c *Group[T]) Help() {
	select {
	case t := <-c.tasks:
		c.do(t)
	default:
		receive(c.progress)
	}
}

// Stop returns once no task is running. Those that were waiting may or may not have been run.
func (c *Group[T]) Stop() {
	close(c.tasks)
	c.helpers.Wait()
}
