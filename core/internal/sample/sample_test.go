package sample

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABusyGroupIsThinnedWithoutBiasAndHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const events = 2_000_000
		s, taken, sum := New(2), 0, 0
		for i := range events {
			weight := s.Weight(0)
			if i < budget && weight != 1 {
				t.Fatalf("event %d has weight %d", i, weight)
			}
			taken, sum = taken+min(weight, 1), sum+weight
		}
		assert.InEpsilon(t, events, sum, 0.14) // nearly 9 standard deviations
		assert.Less(t, taken, events/300)
		assert.Equal(t, 1, s.Weight(1))
		assert.NotEqual(t, 1, s.Weight(0))

		time.Sleep(period)
		synctest.Wait()
		assert.Equal(t, 1, s.Weight(0))
	})
}

func TestAGroupThatStaysUnderItsBudgetIsNeverThinned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(1)
		for i := range 3 * budget {
			if weight := s.Weight(0); weight != 1 {
				t.Fatalf("event %d has weight %d", i, weight)
			}
			time.Sleep(2 * period / budget)
		}
	})
}
