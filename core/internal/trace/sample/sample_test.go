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
			weight := s.Weight(0, 0, uint64(i))
			if i < budget && weight != 1 {
				t.Fatalf("event %d has weight %d", i, weight)
			}
			taken, sum = taken+min(weight, 1), sum+weight
		}
		assert.InEpsilon(t, events, sum, 0.2) // nearly 9 standard deviations
		assert.Less(t, taken, events/500)
		assert.Equal(t, 1, s.Weight(1, 0, 0))
		assert.NotEqual(t, 1, s.Weight(0, 0, 0))

		time.Sleep(period)
		synctest.Wait()
		assert.Equal(t, 1, s.Weight(0, 0, 0))
	})
}

func TestAGroupThatStaysUnderItsBudgetIsNeverThinned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(1)
		for i := range 3 * budget {
			if weight := s.Weight(0, 0, 0); weight != 1 {
				t.Fatalf("event %d has weight %d", i, weight)
			}
			time.Sleep(2 * period / budget)
		}
	})
}

// A program that repeats itself must not have some of its steps always taken, and others never.
func TestNoRhythmOfPlacesOrTurnsIsFavoured(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		const events = 500_000
		s := New(1)
		for range budget {
			s.Weight(0, 0, 0)
		}
		for _, step := range []uint64{1, 3, 192, oneIn, 1 << 20, 1 << 32} {
			places, turns := 0, 0
			for i := range uint64(events) {
				places, turns = places+s.Weight(0, i*step, 0), turns+s.Weight(0, 0, i*step)
			}
			assert.InEpsilonSlice(t, []int{events, events}, []int{places, turns}, 0.35, "step %d", step) // nearly 8 standard deviations
		}
	})
}
