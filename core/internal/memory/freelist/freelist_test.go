package freelist

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClassesAreDenseAndWasteAnEighthAtMost(t *testing.T) {
	lastClass, lastSize := -1, uint64(0)
	for size := uint64(1); size < 1<<21; size++ {
		class, rounded := Class(size)
		if size > lastSize {
			require.Equal(t, lastClass+1, class)
			require.Less(t, rounded-size, max(512, size/8+1))
			lastClass, lastSize = class, rounded
		} else if class != lastClass || rounded != lastSize {
			t.Fatalf("%d has class %d of %d bytes", size, class, rounded)
		}
	}
}

func TestListsShareTheirBudgetAndSpillWhatIsIdle(t *testing.T) {
	budget := &Budget{Max: 2048}
	a, b := List[uint64]{Budget: budget}, List[uint64]{Budget: budget}
	require.Equal(t, []bool{true, true, true, false}, []bool{a.Put(1, 10), a.Put(2, 512), a.Put(3, 1000), b.Put(4, 1)})
	assert.Equal(t, []uint64{2, 0}, []uint64{a.Take(300), a.Take(2000)})
	assert.Equal(t, []Bin[uint64]{{Blocks: []uint64{3}, Size: 1024}}, a.Spill(false))
	assert.True(t, b.Put(4, 1500))
	assert.Equal(t, []uint64{512, 1}, []uint64{a.Cached, a.Hits})
	assert.Len(t, a.Spill(true), 1)
}
