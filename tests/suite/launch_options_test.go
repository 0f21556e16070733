//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func needHopper(t *testing.T, d *core.Device) {
	if d.Info().Major < 9 {
		t.Skip("this needs compute capability 9.0")
	}
}

func TestLaunchOptionsRunAndAreCaptured(t *testing.T) {
	for _, options := range []core.LaunchOptions{{}, {Cooperative: true}, {Cluster: core.Dim3{X: 2}}, {Programmatic: true}} {
		r := newRig(t)
		needHopper(t, r.device)
		a := adder{must(newAdder(t, r.device).kernel.With(options))(t)}
		b := upload(t, r.pool, r.stream, sequence(0, 128))
		require.NoError(t, a.add(r.stream, b, 1))
		assert.Equal(t, sequence(1, 128), download(t, r.stream, b))
		g, err := r.stream.Capture(func() error { return a.add(r.stream, b, 1) })
		if options.Programmatic && version < 12030 {
			checkRefusals(t, []refusal{{"an old driver", err, errors.ErrUnsupported, "12.3"}})
			continue
		}
		require.NoError(t, keep(g, err)(t).Launch(r.stream))
		assert.Equal(t, sequence(2, 128), download(t, r.stream, b))
	}
}

func TestLaunchOptionsAreGuardedByTheDevice(t *testing.T) {
	needSim(t)
	watchLeaks(t)
	withoutAttribute(t, 0, cuda.DeviceAttributeCooperativeLaunch)
	withoutAttribute(t, 0, cuda.DeviceAttributeClusterLaunch)
	require.NoError(t, sim.OverrideAttribute(0, int(cuda.DeviceAttributeComputeCapabilityMajor), 8))
	k := newAdder(t, keep(core.OpenDevice(0))(t)).kernel
	checkRefusals(t, []refusal{
		{"cooperative", errOf(k.With(core.LaunchOptions{Cooperative: true})), errors.ErrUnsupported, "COOPERATIVE_LAUNCH"},
		{"a cluster", errOf(k.With(core.LaunchOptions{Cluster: core.Dim3{X: 2}})), errors.ErrUnsupported, "CLUSTER_LAUNCH"},
		{"programmatic", errOf(k.With(core.LaunchOptions{Programmatic: true})), errors.ErrUnsupported, "has 8.0"},
		{"a negative cluster", errOf(k.With(core.LaunchOptions{Cluster: core.Dim3{X: -2}})), core.ErrRange, "-2"},
		{"a nil kernel", errOf((*core.Kernel)(nil).With(core.LaunchOptions{})), core.ErrArgument, "kernel"},
	})
}

func TestALaunchPastALimitGivesTheFigureAndTheLimit(t *testing.T) {
	r := newRig(t)
	needHopper(t, r.device)
	k := kernelOf(t, r.device, ptxHeader+`.visible .entry bounded() .maxntid 256, 1, 1 {
		.shared .align 4 .b8 own[1000]; .reg .b32 %r; mov.u32 %r, %tid.x; st.volatile.shared.u32 [own], %r; ret; }`, "bounded")
	shared := must(r.device.Attribute(cuda.DeviceAttributeMaxSharedMemoryPerBlockOptin))(t)
	fit := must(k.Occupancy(256, 0))(t) * must(r.device.Attribute(cuda.DeviceAttributeMultiprocessorCount))(t)
	launch := func(o core.LaunchOptions, grid, block core.Dim3, shared int) error {
		return must(k.With(o))(t).Launch(r.stream, core.LaunchConfig{Grid: grid, Block: block, SharedMemory: shared})
	}
	x := func(n int) core.Dim3 { return core.Dim3{X: n} }
	none, cooperative := core.LaunchOptions{}, core.LaunchOptions{Cooperative: true}
	checkRefusals(t, []refusal{
		{"threads", launch(none, x(1), core.Dim3{X: 32, Y: 9}, 0), cuda.ErrInvalidValue, "288 threads, where the device, the kernel's registers and its launch bounds allow 256"},
		{"depth", launch(none, x(1), core.Dim3{X: 1, Z: 65}, 0), cuda.ErrInvalidValue, "Block.Z is 65, where the device allows 64"},
		{"height", launch(none, core.Dim3{X: 1, Y: 70000}, x(1), 0), cuda.ErrInvalidValue, "Grid.Y is 70000, where the device allows 65535"},
		{"shared memory", launch(cooperative, x(1), x(1), shared), cuda.ErrInvalidValue, fmt.Sprintf("%d bytes of shared memory, where a block can have %[1]d, of which bounded takes 100", shared)},
		{"cooperative", launch(cooperative, x(fit+1), x(256), 0), cuda.ErrCooperativeLaunchTooLarge, fmt.Sprintf("%d cooperative blocks, where %d fit", fit+1, fit)},
		{"an odd grid", launch(core.LaunchOptions{Cluster: x(2)}, x(3), x(1), 0), cuda.ErrInvalidClusterSize, "no multiple of the cluster"},
		{"a large cluster", launch(core.LaunchOptions{Cluster: x(32)}, x(32), x(1), 0), cuda.ErrInvalidClusterSize, "32 blocks, where 16 fit"},
	})
	require.NoError(t, launch(cooperative, x(1), x(1), 100<<10))
	require.NoError(t, launch(none, x(1), x(1), 60<<10))
	require.NoError(t, launch(cooperative, x(1), x(1), 100<<10), "one limit serves the kernel with any options")
	wait(t, r.stream)
}

func TestAnImageThatDoesNotFitNamesBothSides(t *testing.T) {
	r := newRig(t)
	info := r.device.Info()
	ours := fmt.Sprintf("%s is sm_%d%d, and its driver provides CUDA %v", info.Name, info.Major, info.Minor, version)
	load := func(old, with string) error {
		return errOf(r.device.LoadModule([]byte(strings.Replace(addPTX, old, with, 1))))
	}
	checkRefusals(t, []refusal{{"too new", load("7.0", "12.1"), cuda.ErrUnsupportedPTXVersion, "PTX 12.1 for sm_75, which needs CUDA 16.1; " + ours}})
	if version >= 12080 && info.Major < 12 {
		require.ErrorContains(t, load("7.0\n.target sm_75", "8.7\n.target sm_120"), "PTX 8.7 for sm_120, which needs CUDA 12.8; "+ours)
	}
}
