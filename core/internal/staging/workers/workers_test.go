package workers

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryTaskRunsOnceAndInOrderWithoutHelpers(t *testing.T) {
	for _, helpers := range []int{0, 1, 8} {
		var ran [200]int32
		var clock atomic.Int32
		c := Start(helpers, 10, func(i int) { ran[i] += clock.Add(1) })
		for first := 0; first < len(ran); first += 10 {
			var batch Batch
			for i := range 10 {
				c.Add(&batch, first+i)
			}
			for !batch.Done() {
				if !c.Watch(first) {
					c.Help()
				}
			}
			require.NotContains(t, ran[first:first+10], int32(0))
		}
		c.Stop()
		assert.EqualValues(t, len(ran), clock.Load())
		assert.True(t, helpers > 0 || slices.IsSorted(ran[:]))
	}
}
