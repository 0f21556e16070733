package userset

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, values := range []int{5, 40} {
		var set Set[int]
		model := map[int]bool{}
		for range 2000 {
			v := random.IntN(values)
			require.Equal(t, model[v], set.Has(v))
			if random.IntN(2) == 0 {
				require.Equal(t, !model[v], set.Add(v))
				model[v] = true
			} else {
				require.Equal(t, model[v], set.Remove(v))
				delete(model, v)
			}
		}
		assert.ElementsMatch(t, slices.Collect(maps.Keys(model)), set.AppendTo(nil))
	}
}

func TestSweepsCostLinearTimeAndKeepAChurningSetSmall(t *testing.T) {
	var growing, churning Set[int]
	visited := 0
	for i := range 10_000 {
		if growing.Add(i); growing.SweepDue() {
			visited += i + 1
		}
		if churning.Add(i); churning.SweepDue() {
			users := churning.AppendTo(nil)
			require.LessOrEqual(t, len(users), few)
			for _, user := range users {
				churning.Remove(user)
			}
		}
	}
	assert.Less(t, visited, 20_000)
	assert.Less(t, len(churning.AppendTo(nil)), few)
}
