//go:build linux || windows

package suite

import (
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// probePTX has kernels that write what they were launched with to their first argument: echo its other arguments, shape its
// grid and block, and spill a value that it has passed through dynamic shared memory.
const probePTX = `.version 7.0
.target sm_75
.address_size 64
.extern .shared .align 4 .b8 dynamic[];
.visible .entry nothing() { ret; }
.visible .entry echo(.param .u64 out, .param .u8 a, .param .u16 b, .param .f32 c, .param .align 8 .b8 d[16], .param .f64 e, .param .u64 f) {
	.reg .b16 %h; .reg .f32 %s; .reg .f64 %w; .reg .b64 %d<2>;
	ld.param.u64 %d0, [out];
	ld.param.u8 %h, [a]; st.u8 [%d0], %h;
	ld.param.u16 %h, [b]; st.u16 [%d0+2], %h;
	ld.param.f32 %s, [c]; st.f32 [%d0+4], %s;
	ld.param.u64 %d1, [d]; st.u64 [%d0+8], %d1;
	ld.param.u64 %d1, [d+8]; st.u64 [%d0+16], %d1;
	ld.param.f64 %w, [e]; st.f64 [%d0+24], %w;
	ld.param.u64 %d1, [f]; st.u64 [%d0+32], %d1;
	ret;
}
.visible .entry shape(.param .u64 out) {
	.reg .b32 %r; .reg .b64 %d;
	ld.param.u64 %d, [out];
	mov.u32 %r, %nctaid.x; st.u32 [%d], %r; mov.u32 %r, %nctaid.y; st.u32 [%d+4], %r; mov.u32 %r, %nctaid.z; st.u32 [%d+8], %r;
	mov.u32 %r, %ntid.x; st.u32 [%d+12], %r; mov.u32 %r, %ntid.y; st.u32 [%d+16], %r; mov.u32 %r, %ntid.z; st.u32 [%d+20], %r;
	ret;
}
.visible .entry spill(.param .u64 out, .param .u32 offset, .param .u32 value, .param .u32 delta) {
	.reg .b32 %r<3>; .reg .b64 %d;
	mov.u32 %r0, dynamic; ld.param.u32 %r1, [offset]; add.u32 %r0, %r0, %r1;
	ld.param.u32 %r1, [value]; st.volatile.shared.u32 [%r0], %r1; ld.volatile.shared.u32 %r2, [%r0];
	ld.param.u32 %r1, [delta]; add.u32 %r2, %r2, %r1;
	ld.param.u64 %d, [out]; st.u32 [%d], %r2;
	ret;
}`

func probeKernel(tb testing.TB, d *core.Device, name string) *core.Kernel {
	tb.Helper()
	return must(keep(d.LoadModule([]byte(probePTX)))(tb).Kernel(name))(tb)
}

// repeatInBackground calls f over and over on another goroutine, until stop returns or the test ends.
func repeatInBackground(tb testing.TB, f func()) (stop func()) {
	var stopped atomic.Bool
	var done sync.WaitGroup
	done.Go(func() {
		for !stopped.Load() {
			f()
			runtime.Gosched()
		}
	})
	stop = func() {
		stopped.Store(true)
		done.Wait()
	}
	tb.Cleanup(stop)
	return stop
}

func TestLaunchPassesMixedArgumentsUnderConstantCollection(t *testing.T) {
	type span struct {
		Start cuda.DevicePtr
		Count int32
		Scale float32
	}
	type echoed struct {
		A uint8
		B int16
		C float32
		D span
		E float64
		F cuda.DevicePtr
	}
	r := newRig(t)
	echo := probeKernel(t, r.device, "echo")
	out, want := upload(t, r.pool, r.stream, make([]echoed, 400)), make([]echoed, 400)
	repeatInBackground(t, runtime.GC)
	var launchers sync.WaitGroup
	for first := range 4 {
		launchers.Go(func() {
			for i := first; i < len(want); i += 4 {
				view, err := out.Slice(i, i+1)
				w := echoed{uint8(i), int16(-i), float32(i) / 4, span{1<<63 | cuda.DevicePtr(i), int32(-i), 1.5}, float64(i) / 3, view.Ptr()}
				last := []any{view, view.Ptr(), view.Bytes()}[i%3] // so that the types change from launch to launch
				assert.NoError(t, errors.Join(err, echo.Launch(r.stream, core.Linear(1, 1), view, w.A, w.B, w.C, w.D, w.E, last)))
				want[i] = w
			}
		})
	}
	launchers.Wait()
	assert.Equal(t, want, download(t, r.stream, out))
}

func TestLaunchHasTheShapeThatWasAskedFor(t *testing.T) {
	r := newRig(t)
	shape := probeKernel(t, r.device, "shape")
	require.NoError(t, probeKernel(t, r.device, "nothing").Launch(r.stream, core.Linear(1, 1)))
	for config, want := range map[core.LaunchConfig][]uint32{
		{Grid: core.Dim3{X: 2, Y: 3, Z: 4}, Block: core.Dim3{X: 5, Y: 6, Z: 7}}: {2, 3, 4, 5, 6, 7},
		core.Linear(64, 32): {2, 1, 1, 32, 1, 1},
		core.Linear(65, 32): {3, 1, 1, 32, 1, 1},
		core.Linear(0, 32):  {0, 0, 0, 0, 0, 0},
	} {
		out := upload(t, r.pool, r.stream, make([]uint32, 6))
		require.NoError(t, shape.Launch(r.stream, config, out))
		assert.Equal(t, want, download(t, r.stream, out))
	}
}

func TestLaunchRefusesArgumentsThatDoNotFitTheParameters(t *testing.T) {
	r := newRig(t)
	a, b := newAdder(t, r.device), upload(t, r.pool, r.stream, []uint32{0})
	for figures, args := range map[string][]any{
		"takes 3 arguments, and was given 2":           {b, uint32(1)},
		"takes 3 arguments, and was given 4":           {b, uint32(1), uint32(1), uint32(1)},
		"argument 1 of add is a int of 8 bytes, and":   {b, 1, uint32(1)},
		"uint16 of 2 bytes, and the parameter has 4":   {b, uint32(1), uint16(1)},
		"[uint32] of 8 bytes, and the parameter has 4": {b, b, uint32(1)},
	} {
		require.NoError(t, a.add(r.stream, b, 0), "a launch that fits does not excuse the next")
		err := a.kernel.Launch(r.stream, core.Linear(1, 1), args...)
		require.ErrorIs(t, err, core.ErrMismatch)
		require.ErrorContains(t, err, figures)
	}
	assert.Equal(t, []uint32{0}, download(t, r.stream, b))
}

func TestLaunchGetsAllTheSharedMemoryThatTheDeviceHas(t *testing.T) {
	r := newRig(t)
	spill, out := probeKernel(t, r.device, "spill"), upload(t, r.pool, r.stream, []uint32{0})
	limit := must(r.device.Attribute(cuda.DeviceAttributeMaxSharedMemoryPerBlockOptin))(t)
	launch := func(size int) error {
		return spill.Launch(r.stream, core.LaunchConfig{Grid: core.Dim3{X: 1}, Block: core.Dim3{X: 1}, SharedMemory: size}, out, uint32(size-4), uint32(size), uint32(1))
	}
	for _, size := range []int{4, 48 << 10, 48<<10 + 4, limit, 1024} {
		require.NoError(t, launch(size))
		assert.Equal(t, []uint32{uint32(size) + 1}, download(t, r.stream, out))
	}
	require.ErrorIs(t, launch(limit+4), core.ErrRange)
	require.ErrorContains(t, launch(limit+4), strconv.Itoa(limit))
}

func TestLaunchOccupancyFollowsThreadsAndSharedMemory(t *testing.T) {
	r := newRig(t)
	spill := probeKernel(t, r.device, "spill")
	attribute := func(a cuda.DeviceAttribute) int { return must(r.device.Attribute(a))(t) }
	assert.Equal(t, attribute(cuda.DeviceAttributeMaxThreadsPerMultiprocessor)/256, must(spill.Occupancy(256, 0))(t))
	assert.Equal(t, 1, must(spill.Occupancy(256, attribute(cuda.DeviceAttributeMaxSharedMemoryPerBlockOptin)))(t))
	size, blocks, err := spill.BestBlockSize(0)
	require.NoError(t, err)
	assert.LessOrEqual(t, size, must(spill.Attribute(cuda.FuncAttributeMaxThreadsPerBlock))(t))
	assert.Equal(t, must(spill.Occupancy(size, 0))(t)*attribute(cuda.DeviceAttributeMultiprocessorCount), blocks)
}
