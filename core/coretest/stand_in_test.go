package coretest_test

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestAStandInRunsOnlyOnTheSimulator(t *testing.T) {
	r, calls := newRig(t), 0
	coretest.StandIn(t, r.device, "k", func(_ core.LaunchConfig, x []int32, _ int32) { calls, x[0] = calls+1, 3 })
	assert.EqualValues(t, 3, r.result(r.kernel("k", beyond), 0b1011))
	assert.Equal(t, coretest.Simulated(), calls == 1)
}

func TestAStandInGetsTheLaunchWhenTheStreamReachesIt(t *testing.T) {
	needSimulator(t)
	type settings struct {
		Scale float32
		Table cuda.DevicePtr
	}
	const source = `.version 7.0
.target sm_75
.address_size 64
.visible .entry k(.param .u8 a, .param .u64 x, .param .align 8 .b8 s[16], .param .f64 d, .param .u64 none, .param .u64 end) { ret; }`
	r := newRig(t)
	k := must(keep(r.device.LoadModule([]byte(source)))(t).Kernel("k"))(t)
	x, table := upload[int16](r, 1, 2, 3, 4), upload[int64](r, 8, 9)
	config, calls := core.LaunchConfig{Grid: core.Dim3{X: 2, Y: 3, Z: 4}, Block: core.Dim3{X: 5, Y: 6, Z: 7}, SharedMemory: 96}, 0
	coretest.StandIn(t, r.device, "k", func(c core.LaunchConfig, a bool, x []int16, s settings, d float64, none, end []int16) {
		calls++
		assert.Equal(t, []any{config, true, []int16{2, 3, 4}, float32(1.5), 2.5}, []any{c, a, x, s.Scale, d})
		assert.Equal(t, []int64{8, 9}, coretest.Slice[int64](r.device, s.Table))
		assert.Nil(t, none)
		assert.Empty(t, end)
		runtime.GC()
		x[0] = 20
	})
	resume := coretest.Stall(t, r.stream)
	require.NoError(t, k.Launch(r.stream, config, true, must(x.Slice(1, 2))(t), settings{1.5, table.Ptr()}, 2.5, cuda.DevicePtr(0), x.Ptr()+8))
	assert.Zero(t, calls)
	resume()
	assert.Equal(t, []int16{1, 20, 3, 4}, download(r, x))
	assert.Equal(t, 1, calls)
}

func TestAStandInRunsOnEachLaunchOfAGraph(t *testing.T) {
	needSimulator(t)
	r := newRig(t)
	k, x := r.kernel("k", beyond), upload[int32](r, 0)
	graph := keep(r.stream.Capture(func() error { return k.Launch(r.stream, one, x, int32(5)) }))(t)
	coretest.StandIn(t, r.device, "k", func(_ core.LaunchConfig, x []int32, n int32) { x[0] += n })
	for range 3 {
		require.NoError(t, graph.Launch(r.stream))
	}
	assert.Equal(t, []int32{15}, download(r, x))
}

func TestNames(t *testing.T) {
	needSimulator(t)
	const stands, interprets = 1, 2
	for _, c := range []struct {
		symbol, name string
		want         int32
	}{
		{"_Z4stepPii", "_Z4stepPii", stands},
		{"_Z4stepPii", "step", stands},
		{"_Z4stepPii", "ste", interprets},
		{"_ZN7physics4stepEPii", "physics::step", stands},
		{"_ZN7physics4stepEPii", "step", interprets},
		{"_ZN12_GLOBAL__N_14stepEPii", "step", stands},
		{"_Z5scaleIfLi4EEvPii", "scale<float, 4>", stands},
		{"_Z5scaleIfLi4EEvPii", "scale<float,4>", stands},
		{"_Z5scaleIfLi4EEvPii", "scale", stands},
		{"_Z5scaleIfLi4EEvPii", "scale<double, 4>", interprets},
		{"_Z5scaleI900" + strings.Repeat("T", 900) + "EvPii", "scale", stands},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			coretest.StandIn(t, r.device, c.name, sets(stands))
			assert.Equal(t, c.want, r.result(r.kernel(c.symbol, interpreted), interprets))
		})
	}
}

func TestTheMostExactStandInWinsAndThenTheLatest(t *testing.T) {
	needSimulator(t)
	r := newRig(t)
	k := r.kernel("_Z5scaleIfEvPii", beyond)
	coretest.StandIn(t, r.device, "scale<float>", sets(1))
	coretest.StandIn(t, r.device, "scale", sets(2))
	t.Run("a subtest's own", func(t *testing.T) {
		coretest.StandIn(t, r.device, "scale<float>", sets(3))
		assert.EqualValues(t, 3, r.result(k, 0))
	})
	assert.EqualValues(t, 1, r.result(k, 0))
}

func TestAKernelThatCannotRunFailsTheTestByName(t *testing.T) {
	needSimulator(t)
	for name, waits := range map[string]bool{"with a wait": true, "even if nobody waits": false} {
		t.Run(name, func(t *testing.T) {
			said := failure(t, func(tb testing.TB) {
				r := newRig(tb)
				module := keep(r.device.LoadModule(ptx(map[string]string{"plain": interpreted, "_Z5countIiEvPii": beyond})))(tb)
				assert.EqualValues(t, 4, r.result(must(module.Kernel("plain"))(tb), 4))
				require.NoError(tb, must(module.Kernel("_Z5countIiEvPii"))(tb).Launch(r.stream, one, upload[int32](r, 0), int32(1)))
				if waits {
					assert.ErrorIs(t, r.stream.Sync(tb.Context()), cuda.ErrLaunchFailed)
				}
			})
			assert.Regexp(t, `kernel count<int> \(_Z5countIiEvPii\) has no stand-in.*bfind.u32`, said)
		})
	}
}

func TestATestThatFailsIsToldOfAStandInWithTheWrongName(t *testing.T) {
	needSimulator(t)
	for body, want := range map[string]string{
		interpreted: "",
		beyond:      `coretest: the stand-ins for ["Step"] were never called, and these kernels had none: step (_Z4stepPii)`,
	} {
		var test *inner
		failures(t, func(tb testing.TB) {
			test = tb.(*inner)
			r := newRig(tb)
			coretest.StandIn(tb, r.device, "Step", sets(1))
			coretest.StandIn(tb, r.device, "k", sets(1))
			r.result(r.kernel("k", beyond), 0)
			require.NoError(tb, r.kernel("_Z4stepPii", body).Launch(r.stream, one, upload[int32](r, 0), int32(1)))
		})
		assert.Equal(t, want, test.logged)
	}
}

func TestAKernelThatCannotRunIsSeenAfterEverythingIsClosed(t *testing.T) {
	needSimulator(t)
	assert.Contains(t, failure(t, func(tb testing.TB) {
		r := newRig(tb)
		k := r.kernel("k", beyond)
		require.NoError(tb, r.stream.HostFunc(func() { time.Sleep(20 * time.Millisecond) }))
		require.NoError(tb, k.Launch(r.stream, one, cuda.DevicePtr(0), int32(1)))
		require.NoError(tb, r.device.Close())
	}), "kernel k has no stand-in")
}

func TestAStandInThatGoesWrongFailsTheTest(t *testing.T) {
	needSimulator(t)
	for want, f := range map[string]any{
		"(?s)panicked: .*index out of range.*stand_in_test.go": func(_ core.LaunchConfig, x []int32, n int32) { x[n] = 0 },
		"did not return":                                       func(core.LaunchConfig, []int32, int32) { runtime.Goexit() },
		"has 1 parameters .* the kernel has 2":                 func(core.LaunchConfig, []int32) {},
		"parameter 2 of 2 as int64: it has 4 bytes, not 8":     func(core.LaunchConfig, []int32, int64) {},
		"parameter 2 of 2 as ..int32: it has 4 bytes, not 8":   func(core.LaunchConfig, []int32, []int32) {},
		"parameter 1 of 2 as ..int64: 0x.* is not aligned for": func(core.LaunchConfig, []int64, int32) {},
		"is nil":                                        nil,
		"is 7, which is no function":                    7,
		"must take a core.LaunchConfig":                 func([]int32, int32) {},
		"and return nothing":                            func(core.LaunchConfig, []int32, int32) error { return nil },
		`takes a \*int32, which holds Go pointers`:      func(core.LaunchConfig, *int32, int32) {},
		`takes a ..struct { S string }, which holds Go`: func(core.LaunchConfig, []struct{ S string }, int32) {},
	} {
		assert.Regexp(t, "the stand-in for k .*"+want, failure(t, func(tb testing.TB) {
			r := newRig(tb)
			coretest.StandIn(tb, r.device, "k", f)
			require.NoError(tb, r.kernel("k", interpreted).Launch(r.stream, one, upload[int32](r, 0, 0).Ptr()+4, int32(1)))
			assert.ErrorIs(t, r.stream.Sync(tb.Context()), cuda.ErrLaunchFailed)
		}))
	}
}

func TestAStandInGetsNoMemoryThatItsKernelCouldNotReach(t *testing.T) {
	needSimulator(t)
	for name, address := range map[string]func(r rig) cuda.DevicePtr{
		"another device's": func(rig) cuda.DevicePtr { return upload[int32](newRig(t), 0).Ptr() },
		"freed": func(r rig) cuda.DevicePtr {
			b := upload[int32](r, 0)
			defer b.Close()
			return b.Ptr()
		},
	} {
		assert.Contains(t, failure(t, func(tb testing.TB) {
			r := newRig(tb)
			coretest.StandIn(tb, r.device, "k", sets(1))
			require.NoError(tb, r.kernel("k", interpreted).Launch(r.stream, one, address(r), int32(1)))
		}), "the device has no memory at", name)
	}
}
