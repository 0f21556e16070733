//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// refusal is an error that a call gave, with what it should match and say.
type refusal struct {
	name      string
	err, want error
	says      string
}

func checkRefusals(t *testing.T, cases []refusal) {
	t.Helper()
	for _, c := range cases {
		if assert.ErrorIs(t, c.err, c.want, c.name) {
			assert.ErrorContains(t, c.err, c.says, c.name)
		}
	}
}

func withoutAttribute(t *testing.T, device int, attribute cuda.DeviceAttribute) {
	t.Helper()
	require.NoError(t, sim.OverrideAttribute(device, int(attribute), 0))
}

// failEachCallOf fails the first driver call of step, then the second, and so on until step gets through.
// Each failure must be reported, and leave the driver as it was.
func failEachCallOf(t *testing.T, step func() error, afterFailure func()) {
	t.Helper()
	for nth := 1; ; nth++ {
		before := sim.Live()
		sim.Fail(simdriver.Fault{Nth: nth, Code: int(cuda.ErrOutOfMemory), SpareThreadState: true, After: simdriver.Releases})
		err := step()
		symbol, fired := sim.Disarm()
		if !fired {
			require.NoError(t, err)
			require.Greater(t, nth, 1)
			return
		}
		require.ErrorIs(t, err, cuda.ErrOutOfMemory, symbol)
		require.Equal(t, before, sim.Live(), symbol)
		afterFailure()
	}
}

// guardedFeature is a use of something that a driver or a device may lack.
type guardedFeature struct {
	name      string
	since     cuda.Version
	attribute cuda.DeviceAttribute
	instead   string
	use       func(*testing.T, *rig) error
}

func guardedFeatures() []guardedFeature {
	opened := func(c io.Closer, err error) error { return errors.Join(err, c.Close()) }
	pool := func(options core.PoolOptions) func(*testing.T, *rig) error {
		return func(_ *testing.T, r *rig) error { return opened(r.device.NewPool(&options)) }
	}
	const concurrent, pools = cuda.DeviceAttributeConcurrentManagedAccess, cuda.DeviceAttributeMemoryPoolsSupported
	features := []guardedFeature{
		{"managed memory", 0, cuda.DeviceAttributeManagedMemory, "use pinned memory", func(_ *testing.T, r *rig) error {
			return opened(core.Alloc[byte](r.device.PlainResource(core.ManagedMemory), r.stream, 1))
		}},
		{"managed pool", 13000, concurrent, "PlainResource(ManagedMemory)", pool(core.PoolOptions{Kind: core.ManagedMemory})},
		{"advice", 0, concurrent, "use device memory", func(t *testing.T, r *rig) error {
			return plainManaged(t, r).Advise(cuda.MemAdviseSetReadMostly, cuda.MemLocation{})
		}},
		{"read-back", 0, concurrent, "use device memory", func(t *testing.T, r *rig) error { return errOf(plainManaged(t, r).Advice()) }},
		{"advice of a node", 12020, concurrent, "use ", func(t *testing.T, r *rig) error {
			return plainManaged(t, r).Advise(cuda.MemAdviseSetPreferredLocation, nearestNode(t, r))
		}},
		{"prefetch", 0, concurrent, "use device memory", func(t *testing.T, r *rig) error {
			return core.Prefetch(r.stream, core.OnHost(), plainManaged(t, r))
		}},
		{"prefetch to a node", 12020, concurrent, "use ", func(t *testing.T, r *rig) error {
			return core.Prefetch(r.stream, nearestNode(t, r), plainManaged(t, r))
		}},
		{"discard", 13000, concurrent, "use Prefetch", func(t *testing.T, r *rig) error { return core.Discard(r.stream, plainManaged(t, r)) }},
		{"discard and prefetch", 13000, concurrent, "use Prefetch", func(t *testing.T, r *rig) error {
			return core.DiscardAndPrefetch(r.stream, core.OnDevice(0), plainManaged(t, r))
		}},
		{"virtual memory", 0, cuda.DeviceAttributeVirtualMemoryManagementSupported, "larger buffer", func(_ *testing.T, r *rig) error {
			return opened(core.Reserve[byte](r.stream, 1))
		}},
		{"graph statistics", 0, pools, "before the capture", func(_ *testing.T, r *rig) error { return errOf(r.device.GraphMemoryStats()) }},
		{"graph peaks", 0, pools, "before the capture", func(_ *testing.T, r *rig) error { return r.device.ResetGraphMemoryPeaks() }},
		{"graph trim", 0, pools, "before the capture", func(_ *testing.T, r *rig) error { return r.device.TrimGraphMemory() }},
		{"registering", 0, cuda.DeviceAttributeHostRegisterSupported, "allocate pinned memory", func(_ *testing.T, r *rig) error {
			return opened(core.Register(r.stream, make([]byte, 1<<16)))
		}},
	}
	if runtime.GOOS != "linux" {
		return features
	}
	return append(features,
		guardedFeature{"shared pool", 0, cuda.DeviceAttributeMemPoolSupportedHandleTypes, "download the data", func(_ *testing.T, r *rig) error {
			options := capped(core.DeviceMemory, 32<<20)
			options.Shared = true
			return opened(r.device.NewPool(options))
		}},
		guardedFeature{"shared event", 0, cuda.DeviceAttributeIPCEventSupported, "Stream.Sync", func(_ *testing.T, r *rig) error {
			return opened(r.device.NewEvent(&core.EventOptions{Shared: true}))
		}},
	)
}

func TestMemoryFeaturesWorkOrNameTheVersionThatTheyNeed(t *testing.T) {
	for _, f := range guardedFeatures() {
		t.Run(f.name, func(t *testing.T) {
			err := f.use(t, newRig(t))
			if version >= f.since {
				require.NoError(t, err)
				return
			}
			checkRefusals(t, []refusal{
				{"the versions", err, errors.ErrUnsupported, fmt.Sprintf("needs CUDA %v, and the driver provides %v", f.since, version)},
				{"the alternative", err, errors.ErrUnsupported, f.instead},
			})
		})
	}
}

func TestMemoryFeaturesNameTheAttributeThatTheyNeed(t *testing.T) {
	needSim(t)
	for _, f := range guardedFeatures() {
		t.Run(f.name, func(t *testing.T) {
			needVersion(t, f.since)
			r := newRig(t)
			withoutAttribute(t, 0, f.attribute)
			err := f.use(t, r)
			checkRefusals(t, []refusal{
				{"the attribute", err, errors.ErrUnsupported, f.attribute.String()},
				{"the alternative", err, errors.ErrUnsupported, f.instead},
			})
		})
	}
}

func TestSharingNeedsLinux(t *testing.T) {
	if runtime.GOOS == "linux" {
		t.Skip("this is Linux")
	}
	err := errOf(newRig(t).device.NewPool(&core.PoolOptions{Shared: true}))
	checkRefusals(t, []refusal{{"pool", err, errors.ErrUnsupported, "needs Linux; download the data"}})
}

func TestSharingNeedsFileDescriptorsAmongTheHandleTypes(t *testing.T) {
	needSim(t)
	r := newRig(t)
	require.NoError(t, sim.OverrideAttribute(0, int(cuda.DeviceAttributeMemPoolSupportedHandleTypes), int(cuda.MemHandleTypeFabric)))
	pool, err := r.device.NewPool(&core.PoolOptions{Shared: true})
	checkRefusals(t, []refusal{{"pool", errors.Join(err, pool.Close()), errors.ErrUnsupported, "download the data"}})
}

func TestAManagedPoolNeedsConcurrentAccessOnEveryDevice(t *testing.T) {
	needSim(t)
	needVersion(t, 13000)
	r := newRig(t)
	withoutAttribute(t, 1, cuda.DeviceAttributeConcurrentManagedAccess)
	pool, err := r.device.NewPool(&core.PoolOptions{Kind: core.ManagedMemory})
	checkRefusals(t, []refusal{{"pool", errors.Join(err, pool.Close()), errors.ErrUnsupported, "PlainResource(ManagedMemory)"}})
}
