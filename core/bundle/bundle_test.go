//go:build linux || windows

package bundle_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/bundle"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// simulated returns a device of compute capability 9.0, with a CUDA 13.3 driver.
func simulated(t *testing.T) (*core.Device, *simdriver.Control) {
	path := simdriver.Build(t)
	sim, err := simdriver.Open(path)
	require.NoError(t, err)
	require.NoError(t, cuda.Load(path))
	device, err := core.OpenDevice(0)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, device.Close()) })
	return device, sim
}

// archive has three files with a kernel each, which stores 10 times the index of its file plus that of its target.
// Every image is PTX, whatever its target is called.
func archive(t *testing.T, compiler int, targets string) string {
	m := &kernelpack.Manifest{Format: 1, ID: "id", Compiler: compiler, Driver: compiler / 1000 * 1000, Sources: []string{"a.cu", "b.cu", "c.cu"}}
	for name := range strings.FieldsSeq(targets) {
		target, err := kernelpack.ParseTarget(name)
		require.NoError(t, err)
		m.Targets = append(m.Targets, target)
	}
	images := make([][][]byte, len(m.Sources))
	for i := range images {
		m.Kernels = append(m.Kernels, kernelpack.Symbol{Method: fmt.Sprint("Store", i), Source: i, Symbol: "store"})
		for j := range m.Targets {
			images[i] = append(images[i], fmt.Appendf(nil, `.version 7.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 x) { .reg .b64 %%p; .reg .b32 %%v; ld.param.u64 %%p, [x]; mov.u32 %%v, %d; st.global.u32 [%%p], %%v; ret; }
`, 10*i+j))
		}
	}
	content, err := kernelpack.Write("// a line", m, images)
	require.NoError(t, err)
	return string(content)
}

func stored(t *testing.T, device *core.Device, b *bundle.Bundle, kernel int) int32 {
	stream, err := device.NewStream(nil)
	require.NoError(t, err)
	defer stream.Close()
	resource, err := device.DefaultResource()
	require.NoError(t, err)
	x, err := core.Alloc[int32](resource, stream, 1)
	require.NoError(t, err)
	defer x.Close()
	require.NoError(t, b.Launch(kernel, stream, core.Linear(1, 1), core.BufferArg(&x, 4)))
	value := []int32{-1}
	require.NoError(t, x.Download(stream, value))
	return value[0]
}

func TestAFileIsLoadedOnceItIsNeeded(t *testing.T) {
	device, sim := simulated(t)
	before := sim.Calls("cuModuleLoadDataEx")
	loads := func() int { return sim.Calls("cuModuleLoadDataEx") - before }
	b, err := bundle.Open(device, archive(t, 13020, "sm_90"), "id")
	require.NoError(t, err)
	assert.Zero(t, loads())
	assert.Equal(t, []int32{10, 10}, []int32{stored(t, device, b, 1), stored(t, device, b.With(core.LaunchOptions{}), 1)})
	assert.Equal(t, 1, loads())
	require.NoError(t, b.Preload())
	assert.Equal(t, 3, loads())
	_, err = b.Kernel("Store3")
	require.ErrorIs(t, err, core.ErrArgument)

	live := sim.Live()
	require.NoError(t, b.Close())
	assert.Equal(t, live.Modules-3, sim.Live().Modules)
	require.ErrorIs(t, b.Preload(), core.ErrClosed)
	require.NoError(t, b.Close())
}

func TestTheBestImageIsTaken(t *testing.T) {
	device, _ := simulated(t)
	for targets, want := range map[string]int32{
		"sm_75 compute_75 sm_80 sm_90 sm_100": 3,
		"sm_80 compute_80 sm_100":             1,
		"compute_75 compute_80 compute_100":   1,
		"sm_90 compute_90 sm_90a":             2,
		"compute_75 compute_80a":              0,
	} {
		b, err := bundle.Open(device, archive(t, 13020, targets), "id")
		require.NoError(t, err)
		assert.Equal(t, want, stored(t, device, b, 0), targets)
		require.NoError(t, b.Close())
	}
}

func TestAFailedLoadIsTriedAgainAndRefusedMachineCodeGivesWayToPTX(t *testing.T) {
	device, sim := simulated(t)
	b, err := bundle.Open(device, archive(t, 13020, "compute_75 sm_90"), "id")
	require.NoError(t, err)
	defer b.Close()
	sim.Fail(simdriver.Fault{Nth: 1, Symbol: "cuModuleLoadDataEx", Code: int(cuda.ErrOutOfMemory)})
	require.ErrorIs(t, b.Preload(), cuda.ErrOutOfMemory)
	sim.Fail(simdriver.Fault{Nth: 1, Symbol: "cuModuleLoadDataEx", Code: int(cuda.ErrNoBinaryForGPU)})
	assert.Equal(t, int32(0), stored(t, device, b, 0))
	assert.Equal(t, int32(11), stored(t, device, b, 1))
}

func TestOpenSaysWhatItHasAndWhatIsNeeded(t *testing.T) {
	device, _ := simulated(t)
	for want, content := range map[string]string{
		"the package has machine code for compute capability 8.x, 10.x (CUDA 13.0 drivers and later); generate it with sm_90 in --arch": archive(t, 13020, "sm_80 sm_100"),
		"this GPU needs a CUDA 13.4 driver, or the package generated with NVRTC 13.3 or older":                                          archive(t, 13040, "sm_80 compute_80"),
		"this GPU needs a CUDA 14.0 driver": archive(t, 14010, "compute_80 sm_90"),
	} {
		_, err := bundle.Open(device, content, "id")
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "has compute capability 9.0 and a CUDA 13.3 driver")
		require.ErrorContains(t, err, want)
	}
}

func TestWhatIsNoMatchingArchiveIsRefused(t *testing.T) {
	device, _ := simulated(t)
	good := archive(t, 13020, "sm_90")
	future, err := kernelpack.Write("", &kernelpack.Manifest{Format: 2}, nil)
	require.NoError(t, err)
	for want, args := range map[string][2]string{"different runs": {good, "other"}, "damaged": {good[:len(good)/2], "id"}, "format 2": {string(future), "id"}} {
		_, err := bundle.Open(device, args[0], args[1])
		require.ErrorContains(t, err, want)
	}
	_, err = bundle.Open(nil, good, "id")
	require.ErrorIs(t, err, core.ErrClosed)
	require.ErrorIs(t, (*bundle.Bundle)(nil).Launch(0, nil, core.LaunchConfig{}), core.ErrArgument)
}

func TestFormat1Opens(t *testing.T) {
	device, _ := simulated(t)
	content, err := os.ReadFile("testdata/format1.bin")
	require.NoError(t, err)
	b, err := bundle.Open(device, string(content), "id")
	require.NoError(t, err)
	defer b.Close()
	assert.Equal(t, int32(20), stored(t, device, b, 2))
}
