package pending

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type item struct {
	done           bool
	asked, release *int
}

func (i *item) Done() bool { *i.asked++; return i.done }
func (i *item) Release()   { *i.release++ }

func TestStalledItemsHideNothingAndCostLittle(t *testing.T) {
	var q Queue[*item]
	asked, released, length := 0, 0, 0
	for i := range 10_000 {
		q.Add(&item{i >= 100, &asked, &released})
		q.Sweep()
	}
	q.Each(func(*item) { length++ })
	assert.Less(t, length, 200)
	assert.Equal(t, 10_000, length+released)
	assert.LessOrEqual(t, asked, 30_000)
	require.Len(t, q.Drain(), length)
	assert.Empty(t, q.Drain())
}

func TestOnlyAWaitThatCoversEverythingClearsAFlag(t *testing.T) {
	var f Flag
	assert.Zero(t, f.Claim())
	f.Set()
	early := f.Claim()
	f.Set()
	f.Clear(early)
	require.True(t, f.IsSet())
	f.Clear(f.Claim())
	assert.False(t, f.IsSet())
}
