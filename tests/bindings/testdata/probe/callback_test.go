package probe

import (
	"reflect"
	"slices"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

func TestUnregisteringReleasesACallback(t *testing.T) {
	l := open(t, "cuda")
	unregister := map[string]any{
		"LogsRegisterCallback":             cuda.LogsUnregisterCallback,
		"CoredumpRegisterStartCallback":    cuda.CoredumpDeregisterStartCallback,
		"CoredumpRegisterCompleteCallback": cuda.CoredumpDeregisterCompleteCallback,
		"DeviceRegisterAsyncNotification":  func(h cuda.AsyncCallbackHandle) error { return cuda.DeviceUnregisterAsyncNotification(0, h) },
	}
	for name, undo := range unregister {
		t.Run(name, func(t *testing.T) {
			c := newCall(t, l, l.Funcs[slices.IndexFunc(l.Funcs, func(f plan.Func) bool { return f.Go == name })])
			require.NoError(t, c.run())
			l.mode = quiet
			for _, step := range []struct {
				result int32
				runs   int
			}{{result: 1, runs: 1}, {result: 0, runs: 0}} {
				l.result, c.fired = step.result, 0
				assert.Equal(t, step.result == 0, reflect.ValueOf(undo).Call(c.results)[0].IsNil())
				purego.SyscallN(l.fire)
				assert.Equal(t, step.runs, c.fired, "after unregistering gave %d", step.result)
			}
		})
	}
}

func TestPanicInACallbackReachesTheCaller(t *testing.T) {
	l := open(t, "cuda")
	l.expect("cuOccupancyMaxPotentialBlockSize", checking)
	for range 2 { // the second call would hang if the first had kept the slot
		assert.PanicsWithValue(t, "in the callback", func() {
			_, _, _ = cuda.OccupancyMaxPotentialBlockSize(1, func(int32) uint64 { panic("in the callback") }, 0, 0)
		})
	}
}
