package pinned

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func heap() ([]byte, error) { return make([]byte, SlabSize), nil }

func TestChunksNeverOverlapAndStayWithinTheBound(t *testing.T) {
	a := New(2*SlabSize, heap)
	var group sync.WaitGroup
	for id := range byte(16) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(uint64(id), 0))
			for range 100 {
				size := 1 + random.IntN(SlabSize>>random.IntN(14))
				chunk, err := a.Take(t.Context(), size)
				if !assert.Len(t, chunk.Bytes, size, "%v", err) {
					return
				}
				for at := 0; at < size; at += PageSize {
					chunk.Bytes[at] = id
				}
				runtime.Gosched()
				for at := 0; at < size; at += PageSize {
					assert.Equal(t, id, chunk.Bytes[at])
				}
				chunk.Put()
			}
		})
	}
	group.Wait()
	assert.LessOrEqual(t, len(a.Slabs()), 2)
	assert.Equal(t, make([]uint64, len(a.taken)), a.taken)
}

func TestTakersWaitInTurnOrGiveUp(t *testing.T) {
	a := New(SlabSize, heap)
	held, err := a.TryTake(t.Context(), 1)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = a.Take(ctx, SlabSize)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	given := make(chan Chunk)
	go func() {
		chunk, _ := a.Take(t.Context(), SlabSize)
		given <- chunk
	}()
	require.Eventually(t, func() bool {
		chunk, err := a.TryTake(t.Context(), 1)
		chunk.Put()
		return errors.Is(err, ErrNone)
	}, 10*time.Second, time.Millisecond, "small chunks do not pass a large one")
	held.Put()
	assert.Len(t, (<-given).Bytes, SlabSize)
}

func TestWithNoMemoryToPinNobodyWaits(t *testing.T) {
	var slab []byte
	a := New(SlabSize, func() ([]byte, error) { return slab, nil })
	_, err := a.Take(t.Context(), 1)
	require.ErrorIs(t, err, ErrNone)
	slab = make([]byte, SlabSize)
	_, err = a.Take(t.Context(), 1)
	require.NoError(t, err)
}
