//go:build race

package gpu_test

import (
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/gpu"
)

// handOver has thread 0 write a word, and another thread read it, with only between in between.
func handOver(reader int, between func(gpu.Thread, *int32)) func(gpu.Thread, []int32) {
	return func(th gpu.Thread, memory []int32) {
		if th.Index() == 0 {
			memory[0] = 1
		}
		between(th, &memory[2])
		if th.Index() == reader {
			memory[4] = memory[0]
		}
	}
}

func byFlag(fence bool) func(gpu.Thread, *int32) {
	return func(th gpu.Thread, flag *int32) {
		for th.Index() == 64 && gpu.AtomicLoad(flag) == 0 {
			continue
		}
		if fence {
			th.Fence()
		}
		if th.Index() == 0 {
			gpu.AtomicStore(flag, 1)
		}
	}
}

var orders = map[string]func(gpu.Thread, []int32){
	"racy: nothing":                  handOver(1, func(gpu.Thread, *int32) {}),
	"racy: a shuffle":                handOver(1, func(th gpu.Thread, _ *int32) { gpu.Shuffle(th, 1, 0) }),
	"racy: SyncWarp across warps":    handOver(32, func(th gpu.Thread, _ *int32) { th.SyncWarp() }),
	"racy: Sync across blocks":       handOver(64, func(th gpu.Thread, _ *int32) { th.Sync() }),
	"racy: a flag without fences":    handOver(64, byFlag(false)),
	"racy: a write of shared memory": func(th gpu.Thread, _ []int32) { *gpu.Shared[int](th) = th.Rank() },
	"racy: an atomic and a read":     func(th gpu.Thread, m []int32) { gpu.AtomicAdd(&m[min(th.Index(), 1)], m[0]+1) },
	"ordered: Sync":                  handOver(32, func(th gpu.Thread, _ *int32) { th.Sync() }),
	"ordered: SyncWarp":              handOver(1, func(th gpu.Thread, _ *int32) { th.SyncWarp() }),
	"ordered: a flag between fences": handOver(64, byFlag(true)),
	"ordered: a flag of sync, atomic": handOver(64, func(th gpu.Thread, flag *int32) {
		if th.Index() == 0 {
			atomic.StoreInt32(flag, 1)
		}
		for th.Index() == 64 && atomic.LoadInt32(flag) == 0 {
			continue
		}
	}),
}

func TestTheRaceDetectorSeesTheOrderOfAGPU(t *testing.T) {
	const variable = "GPU_TEST_ORDER"
	if kernel := orders[os.Getenv(variable)]; kernel != nil {
		memory := make([]int32, 6)
		require.NoError(t, gpu.Run(x(2), x(64), func(th gpu.Thread) { kernel(th, memory) }))
		return
	}
	for name := range orders {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+name, "GORACE=atexit_sleep_ms=0")
		output, err := child.CombinedOutput()
		racy := strings.HasPrefix(name, "racy")
		assert.Equal(t, racy, err != nil, "%s\n%s", name, output)
		assert.Equal(t, racy, strings.Contains(string(output), "DATA RACE"), name)
	}
}
