// Package pinned hands out chunks of a bounded amount of memory that is slow to get, and so is got in slabs when it is first needed.
package pinned

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync"
)

// SlabSize is the size of a slab, and the largest of a chunk.
const SlabSize = 2 << 20

// PageSize is the least that a chunk holds.
const PageSize = 4 << 10

const pagesPerSlab = SlabSize / PageSize

// ErrNone is the error of an arena that has no chunk to give.
var ErrNone = errors.New("no pinned memory is free")

// Arena is up to a number of slabs.
type Arena struct {
	pin     func() ([]byte, error)
	growing chan struct{} // has a value while a slab is being got

	mu    sync.Mutex // guards the rest
	limit int
	slabs [][]byte
	taken []uint64   // a bit for each page
	queue []*request // oldest first
}

// Chunk is memory that has been taken.
type Chunk struct {
	Bytes        []byte
	arena        *Arena
	first, pages int
}

type request struct {
	size  int
	given chan Chunk
}

// New returns an arena of at most size bytes. pin returns a slab, or nil if the system has none to spare.
func New(size int, pin func() ([]byte, error)) *Arena {
	return &Arena{pin: pin, growing: make(chan struct{}, 1), limit: size / SlabSize}
}

// TryTake returns a chunk of 1 to [SlabSize] bytes, or [ErrNone]. It may wait for a slab, and never for a chunk to be put back.
func (a *Arena) TryTake(ctx context.Context, size int) (Chunk, error) {
	for {
		var chunk Chunk
		a.mu.Lock()
		if len(a.queue) == 0 {
			chunk = a.find(size)
		}
		have, limit := len(a.slabs), a.limit
		a.mu.Unlock()
		switch {
		case chunk.Bytes != nil:
			return chunk, nil
		case have == limit:
			return Chunk{}, ErrNone
		}
		if err := a.grow(ctx, have); err != nil {
			return Chunk{}, err
		}
	}
}

// Take is [Arena.TryTake] that waits its turn. The caller holds no other chunk. It returns [ErrNone] only if there is no slab at all.
func (a *Arena) Take(ctx context.Context, size int) (Chunk, error) {
	chunk, err := a.TryTake(ctx, size)
	if !errors.Is(err, ErrNone) {
		return chunk, err
	}
	a.mu.Lock()
	if len(a.slabs) == 0 {
		a.mu.Unlock()
		return Chunk{}, ErrNone
	}
	r := &request{size, make(chan Chunk, 1)}
	a.queue = append(a.queue, r)
	a.serve()
	a.mu.Unlock()

	select {
	case chunk = <-r.given:
		return chunk, nil
	case <-ctx.Done():
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if at := slices.Index(a.queue, r); at >= 0 {
		a.queue = slices.Delete(a.queue, at, at+1)
	} else {
		a.flip(<-r.given)
	}
	a.serve()
	return Chunk{}, ctx.Err()
}

// grow adds a slab, unless someone else has changed their number from have.
func (a *Arena) grow(ctx context.Context, have int) error {
	select {
	case a.growing <- struct{}{}:
		defer func() { <-a.growing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	a.mu.Lock()
	wanted := len(a.slabs) == have && have < a.limit
	a.mu.Unlock()
	if !wanted {
		return nil
	}
	slab, err := a.pin()
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err != nil:
		return err
	case slab != nil:
		a.slabs, a.taken = append(a.slabs, slab), append(a.taken, make([]uint64, pagesPerSlab/64)...)
	case have == 0:
		return ErrNone // and the next caller asks again
	default:
		a.limit = have
	}
	return nil
}

// Fill gets every slab now, or as many as the system has.
func (a *Arena) Fill() error {
	for have := range a.limitNow() {
		if err := a.grow(context.Background(), have); err != nil {
			return err
		}
	}
	return nil
}

func (a *Arena) limitNow() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.limit
}

// Held returns how many bytes of the arena the chunk takes.
func (c Chunk) Held() int64 { return int64(c.pages) * PageSize }

// Put gives a chunk back. It does nothing with the zero Chunk.
func (c Chunk) Put() {
	if a := c.arena; a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.flip(c)
		a.serve()
	}
}

func (a *Arena) serve() {
	for len(a.queue) > 0 {
		chunk := a.find(a.queue[0].size)
		if chunk.Bytes == nil {
			return
		}
		a.queue[0].given <- chunk
		a.queue = a.queue[1:]
	}
}

// find takes the lowest free run of pages. Its length is a power of two, and it is aligned to that, so it lies in one slab.
func (a *Arena) find(size int) Chunk {
	pages := 1 << bits.Len(uint(size-1)/PageSize)
	for first := 0; first < 64*len(a.taken); first += pages {
		if pages < 64 && a.taken[first/64] == ^uint64(0) {
			first += 64 - pages
			continue
		}
		words, mask := a.bitsOf(first, pages)
		if !slices.ContainsFunc(words, func(word uint64) bool { return word&mask != 0 }) {
			start := first % pagesPerSlab * PageSize
			chunk := Chunk{a.slabs[first/pagesPerSlab][start : start+size : start+size], a, first, pages}
			a.flip(chunk)
			return chunk
		}
	}
	return Chunk{}
}

func (a *Arena) bitsOf(first, pages int) (words []uint64, mask uint64) {
	return a.taken[first/64 : (first+pages+63)/64], (1<<min(pages, 64) - 1) << (first % 64)
}

// flip marks a free chunk as taken, or a taken one as free.
func (a *Arena) flip(c Chunk) {
	words, mask := a.bitsOf(c.first, c.pages)
	for i := range words {
		words[i] ^= mask
	}
}

// Slabs returns the slabs that have been got, for their owner to release.
func (a *Arena) Slabs() [][]byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.slabs
}
