//go:build !race

package kernels

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/gpu"
)

// A prefix sum that reaches the third level of the look-back has millions of elements, so this runs the look-back alone.
func TestLookBackReachesEveryLevel(t *testing.T) {
	const tiles = 1024 + 70
	state, got := make([]uint64, ScanState(tiles)), make([]uint64, tiles)
	require.NoError(t, gpu.Run(gpu.Dim3{X: tiles}, gpu.Dim3{X: 64}, func(t gpu.Thread) {
		tile := t.Block().X
		if before := lookBack(t, state[scanHeader:], tile, uint64(tile)<<24, gpu.Shared[[2]uint64](t)); t.Rank() == 0 {
			got[tile] = before
		}
	}))
	for tile, before := range got {
		require.Equal(t, uint64(tile*(tile-1)/2)<<24, before, tile)
	}
}
