package refcount

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExactlyOneOfManyHoldersDestroys(t *testing.T) {
	for range 100 {
		var c Count
		var destroyed atomic.Int32
		var group sync.WaitGroup
		for _, begin := range []func() bool{c.Use, c.Close, c.Use, c.Close, c.Use} {
			group.Go(func() {
				if begin() && c.Release() {
					destroyed.Add(1)
				}
			})
		}
		group.Wait()
		require.EqualValues(t, 1, destroyed.Load())
		require.False(t, c.Use())
	}
}

func TestAnEarlierGenerationStaysClosed(t *testing.T) {
	var c Count
	require.True(t, c.UseAt(0))
	assert.False(t, c.AdvanceIdle(0), "it has a holder")
	require.True(t, c.CloseAt(0))
	assert.Equal(t, 2, c.Holders())
	assert.Equal(t, []bool{false, true}, []bool{c.Release(), c.Release()})
	c.Advance()
	require.True(t, c.AdvanceIdle(1))
	assert.Equal(t, []bool{false, false, false, true}, []bool{c.UseAt(0), c.CloseAt(1), c.AdvanceIdle(1), c.OpenAt(2)})

	c.state.Store((math.MaxUint32 - 1) << 32)
	assert.False(t, c.Exhausted())
	require.True(t, c.AdvanceIdle(c.Generation()))
	assert.True(t, c.Exhausted())
}
