// Package pending keeps things that can be let go of once some work is done, where nobody waits for that work.
// Those who add to a queue also sweep it, so it needs no goroutine.
package pending

import "sync"

// Item is something that outlives a call.
type Item interface {
	// Done reports, without waiting, whether the work is done. The queue is locked.
	Done() bool
	// Release lets go of the item. The queue is not locked.
	Release()
}

// Queue is items whose work may not be done. The zero value is empty.
type Queue[T Item] struct {
	mu       sync.Mutex // guards the ring
	ring     []T
	start, n int
}

// Add adds an item.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.push(item)
}

func (q *Queue[T]) push(item T) {
	if q.n == len(q.ring) {
		grown := make([]T, max(2*q.n, 8))
		copy(grown[copy(grown, q.ring[q.start:]):], q.ring[:q.start])
		q.ring, q.start = grown, 0
	}
	q.ring[(q.start+q.n)%len(q.ring)] = item
	q.n++
}

func (q *Queue[T]) pop() (item T) {
	item, q.ring[q.start] = q.ring[q.start], item
	q.start, q.n = (q.start+1)%len(q.ring), q.n-1
	return item
}

// Sweep releases items that are done, until it has met two that are not. Those go to the back, so that stalled work hides
// nothing for long, and a sweep for each Add keeps the queue within a constant factor of what is really pending.
// It leaves the job to anyone who is at it already.
func (q *Queue[T]) Sweep() {
	for misses := 0; misses < 2 && q.mu.TryLock(); {
		if q.n <= misses {
			q.mu.Unlock()
			return
		}
		item := q.pop()
		done := item.Done()
		if !done {
			q.push(item)
			misses++
		}
		q.mu.Unlock()
		if done {
			item.Release()
		}
	}
}

// Each calls f for every item, with the queue locked.
func (q *Queue[T]) Each(f func(T)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for i := range q.n {
		f(q.ring[(q.start+i)%len(q.ring)])
	}
}

// Drain removes the items, and returns them unreleased.
func (q *Queue[T]) Drain() (items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.n > 0 {
		items = append(items, q.pop())
	}
	return items
}
