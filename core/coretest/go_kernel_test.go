package coretest_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/internal/testhook"
)

// runInGo launches f as generated code would register it, with two slices that share the middle one of three elements.
func runInGo(r rig, name string, threads int, f func(t gpu.Thread, low, high []int32)) core.Buffer[int32] {
	testhook.GoKernels.Store(name, &testhook.GoKernel{
		Name: name, MaxThreads: 4,
		Bind: func(args [][]byte, memory func(uint64, int) unsafe.Pointer) func(gpu.Thread) {
			address := binary.LittleEndian.Uint64(args[0])
			high, low := unsafe.Slice((*int32)(memory(address+4, 8)), 2), unsafe.Slice((*int32)(memory(address, 8)), 2)
			return func(t gpu.Thread) { f(t, low, high) }
		},
	})
	x := upload[int32](r, 1, 2, 3)
	require.NoError(r.tb, r.kernel(name, beyond).Launch(r.stream, core.Linear(threads, threads), x, int32(0)))
	return x
}

func TestAGoKernelsSlicesOverlapAsItsBuffersDo(t *testing.T) {
	needSimulator(t)
	r := newRig(t)
	x := runInGo(r, "overlapping", 1, func(_ gpu.Thread, low, high []int32) {
		low[1] += 10 * low[0]
		high[1] += 10 * high[0]
	})
	assert.Equal(t, []int32{1, 12, 123}, download(r, x))
}

func TestAGoKernelThatAGPUWouldNotRunFailsTheTest(t *testing.T) {
	needSimulator(t)
	halfSync := func(t gpu.Thread, _, _ []int32) {
		if t.Rank() == 0 {
			t.Sync()
		}
	}
	assert.Regexp(t, `kernel halfSync: .*go_kernel_test.go:\d+: not all threads`, failure(t, func(tb testing.TB) { runInGo(newRig(tb), "halfSync", 2, halfSync) }))
	assert.Contains(t, failure(t, func(tb testing.TB) { runInGo(newRig(tb), "halfSync", 5, halfSync) }), "blocks of 5 threads, and allows 4")
}

func TestTheRaceDetectorSeesAGoKernelsBuffers(t *testing.T) {
	needSimulator(t)
	const variable = "CORETEST_RACY"
	if !coretest.RaceEnabled {
		t.Skip("it needs -race")
	} else if os.Getenv(variable) != "" {
		r := newRig(t)
		download(r, runInGo(r, "racy", 2, func(t gpu.Thread, low, high []int32) { [][]int32{low[1:], high}[t.Rank()][0] = 7 }))
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1", "GORACE=atexit_sleep_ms=0")
	output, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, `(?s)DATA RACE.*go_kernel_test.go`, string(output))
}
