package gpu

import "testing"

// LosePatienceSoon shortens the time for which threads can go on after a panic, until the test ends.
func LosePatienceSoon(t *testing.T) {
	before := ticksToAbandon
	ticksToAbandon = 5
	t.Cleanup(func() { ticksToAbandon = before })
}
