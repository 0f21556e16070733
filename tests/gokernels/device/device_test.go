package device

import (
	"errors"
	"math"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/gpu"
)

type rig struct {
	*testing.T
	*Kernels
	device *core.Device
	s      *core.Stream
}

func own[T interface{ Close() error }](t *testing.T, made T, err error) T {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, made.Close()) })
	return made
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, device: coretest.Device(t)}
	kernels, err := Load(r.device)
	r.Kernels, r.s = own(t, kernels, err), r.stream()
	return r
}

func (r *rig) stream() *core.Stream {
	s, err := r.device.NewStream(nil)
	return own(r.T, s, err)
}

// upload gives each buffer an allocation of its own, whose ends compute-sanitizer knows.
func upload[T any](r *rig, host []T) core.Buffer[T] {
	b, err := core.Alloc[T](r.device.PlainResource(core.DeviceMemory), r.s, len(host))
	require.NoError(r, own(r.T, b, err).Upload(r.s, host))
	require.NoError(r, r.s.Sync(r.Context()))
	return b
}

func download[T any](r *rig, b core.Buffer[T]) []T {
	host := make([]T, b.Len())
	require.NoError(r, b.Download(r.s, host))
	return host
}

func view[T any](r *rig, b core.Buffer[T], from, to int) core.Buffer[T] {
	part, err := b.Slice(from, to)
	require.NoError(r, err)
	return part
}

// panicOf returns the panic of a launch, and clears it.
func (r *rig) panicOf(submitted error) *gpu.Panic {
	r.Helper()
	require.NoError(r, submitted)
	err := r.s.Sync(r.Context())
	p, ok := errors.AsType[*gpu.Panic](err)
	require.True(r, ok, "%v", err)
	require.NoError(r, r.s.ClearFailure())
	return p
}

func TestAWrongIndexTouchesNothingOutsideItsSlice(t *testing.T) {
	r := newRig(t)
	all := upload(r, make([]int32, 3*64))
	for _, x := range []core.Buffer[int32]{view(r, all, 64, 128), upload(r, make([]int32, 64))} {
		for way := range 6 {
			for _, by := range []int{65, 1 << 32, 1<<62 + 1, math.MaxInt - 64, -65} {
				if way != 1 || by > 0 {
					assert.Contains(t, r.panicOf(r.Stray(r.s, core.Linear(64, 32), x, way, by)).Message, "out of range")
				}
			}
		}
	}
	assert.Equal(t, slices.Concat(make([]int32, 64), slices.Repeat([]int32{1}, 64), make([]int32, 64)), download(r, all))
}

func TestAThreadThatPanicsHoldsUpNoBarrier(t *testing.T) {
	r := newRig(t)
	x := upload(r, make([]int32, 100))
	assert.Regexp(t, `^index out of range \[1[0-2]\d\] with length 100$`, r.panicOf(r.Meet(r.s, core.Linear(128, 128), x)).Message)
	assert.Equal(t, slices.Repeat([]int32{1}, 100), download(r, x))
}

func TestASpinEndsOnceAThreadHasPanicked(t *testing.T) {
	r := newRig(t)
	flag := upload(r, []int32{0})
	assert.Equal(t, "index out of range [1] with length 1", r.panicOf(r.Await(r.s, core.Linear(256, 64), flag, 1)).Message)
	require.NoError(t, r.Await(r.s, core.Linear(256, 64), flag, 0))
	assert.Equal(t, []int32{1}, download(r, flag))
}

func TestAPanicSaysWhereItWas(t *testing.T) {
	r := newRig(t)
	block, thread := gpu.Dim3{X: 1, Y: 2, Z: 3}, gpu.Dim3{X: 4, Y: 1, Z: 2}
	p := r.panicOf(r.Corner(r.s, core.LaunchConfig{Grid: core.Dim3{X: 2, Y: 3, Z: 4}, Block: core.Dim3{X: 5, Y: 2, Z: 3}}, block, thread))
	assert.Equal(t, &gpu.Panic{Message: "here", File: "kernels.go", Line: 77, Kernel: "corner", Block: block, Thread: thread}, p)
}

func TestOtherStreamsGoOnWhileAllThreadsPanic(t *testing.T) {
	r, threads := newRig(t), 100_000_000
	if coretest.Simulated() {
		threads = 2048
	}
	other, x, numbers := r.stream(), upload(r, []int32{0}), upload(r, slices.Repeat([]int64{1}, 1000))
	submitted := r.Stray(r.s, core.Linear(threads, 256), x, 0, 1)
	for range 10 {
		require.NoError(t, r.Double(other, core.Linear(256, 64), numbers))
	}
	require.NoError(t, other.Sync(t.Context()))
	assert.Equal(t, "stray", r.panicOf(submitted).Kernel)
	assert.Equal(t, slices.Repeat([]int64{1024}, 1000), download(r, numbers))
}

func TestAGraphCanBeLaunchedAgainAfterAPanic(t *testing.T) {
	r := newRig(t)
	x := upload(r, make([]int32, 40))
	graph, err := r.s.Capture(func() error { return r.Meet(r.s, core.Linear(64, 64), x) })
	own(t, graph, err)
	for range 2 {
		assert.Equal(t, "meet", r.panicOf(graph.Launch(r.s)).Kernel)
	}
	assert.Equal(t, slices.Repeat([]int32{2}, 40), download(r, x))
}

func TestThreadsCooperateAsOnTheCPU(t *testing.T) {
	r, want := newRig(t), make([]lane, 2*96)
	require.NoError(t, gpu.RunShared(gpu.Dim3{X: 2}, gpu.Dim3{X: 96}, 8*96, func(t gpu.Thread) { cooperate(t, want) }))
	assert.Equal(t, lane{span{-1, 2, 3}, span{-1, 95, 4560}, 0x49249249, 0x10842108, [36]int8{35: -6}, 92 + 1i, false}, want[3])
	out := upload(r, make([]lane, len(want)))
	require.NoError(t, r.Cooperate(r.s, core.LaunchConfig{Grid: core.Dim3{X: 2}, Block: core.Dim3{X: 96}, SharedMemory: 8 * 96}, out))
	assert.Equal(t, want, download(r, out))
}

func TestAStructTakesBuffersAtAnyOffset(t *testing.T) {
	r := newRig(t)
	in, out := upload(r, []float32{0, 1, 2, 3, 4, 5, 6, 7, 8}), upload(r, make([]float32, 9))
	for offset, want := range [][]float32{{1, 2, 3, 0, 5, 6, 7, 400}, {2, 3, 4, 10, 6, 7, 8, 500}} {
		c := columnsArg{out: view(r, out, offset, offset+8), weight: [3]float32{10, 100}}
		c.in.x = view(r, in, offset, offset+8)
		require.NoError(t, r.Rotate(r.s, core.Linear(32, 32), c))
		assert.Equal(t, want, download(r, c.out))
	}
}

func TestMathAgreesWithGosButForTheLastBits(t *testing.T) {
	r, x := newRig(t), []float64{0, math.Copysign(0, -1), 0.25, -0.75, 1, -1, 2.5, -3, 20, math.Inf(1), math.Inf(-1), math.NaN()}
	wide, narrow := make([][29]float64, len(x)), make([][11]float32, len(x))
	onWide, onNarrow := upload(r, wide), upload(r, narrow)
	require.NoError(t, gpu.Run(gpu.Dim3{X: 1}, gpu.Dim3{X: len(x)}, func(t gpu.Thread) { functions(t, x, wide, narrow) }))
	require.NoError(t, r.Functions(r.s, core.Linear(len(x), len(x)), upload(r, x), onWide, onNarrow))
	near := func(want, got, tolerance float64) bool {
		return want == got || math.IsNaN(want) && math.IsNaN(got) || !math.IsInf(want, 0) && math.Abs(want-got) <= tolerance*math.Abs(want)
	}
	for i, got := range download(r, onWide) {
		for j := range got {
			assert.True(t, near(wide[i][j], got[j], 1e-13), "function %d of %v is %v, not %v", j, x[i], got[j], wide[i][j])
		}
	}
	for i, got := range download(r, onNarrow) {
		for j := range got {
			assert.True(t, near(float64(narrow[i][j]), float64(got[j]), 1e-6), "float32 function %d of %v is %v, not %v", j, x[i], got[j], narrow[i][j])
		}
	}
}

func TestAConversionStopsFusing(t *testing.T) {
	r := newRig(t)
	x := upload(r, []float32{1 + 0x1p-13, 1 - 0x1p-13, -1, 7})
	require.NoError(t, r.Rounded(r.s, core.Linear(1, 1), x))
	assert.Zero(t, download(r, x)[3])
}

func TestPrintf(t *testing.T) {
	if os.Getenv("SAY") != "" {
		r := newRig(t)
		require.NoError(t, errors.Join(r.Say(r.s, core.Linear(1, 1), -255, 1.5), r.device.Sync(t.Context())))
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^TestPrintf$")
	cmd.Env = append(os.Environ(), "SAY=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "-255     1|-ff true 1.50 text 100%\n")
}

func TestSubmittingAllocatesNothing(t *testing.T) {
	coretest.Load(t)
	device, err := core.OpenDevice(0)
	r := &rig{T: t, device: own(t, device, err)}
	kernels, err := Load(device)
	r.Kernels, r.s = own(t, kernels, err), r.stream()
	c := columnsArg{out: upload(r, make([]float32, 4))}
	c.in.x = c.out
	nothing := core.LaunchConfig{Block: core.Dim3{X: 1}} // or the CPU would run it, and allocate
	if !coretest.Simulated() {
		nothing.Grid.X = 1
	}
	assert.Zero(t, testing.AllocsPerRun(100, func() { err = errors.Join(err, r.Rotate(r.s, nothing, c)) }))
	require.NoError(t, errors.Join(err, r.s.Sync(t.Context())))
}
