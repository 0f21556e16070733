//go:build linux || windows

package suite

import (
	"errors"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

var poolKindSince = map[core.MemoryKind]cuda.Version{core.PinnedMemory: 12020, core.ManagedMemory: 13000}

// forEachPool runs a test with a new pool of each kind that the driver has.
func forEachPool(t *testing.T, test func(*testing.T, *rig, *core.Pool)) {
	t.Helper()
	for _, kind := range everyMemoryKind {
		t.Run(kind.String()+" pool", func(t *testing.T) {
			needVersion(t, poolKindSince[kind])
			r := newRig(t)
			test(t, r, keep(r.device.NewPool(capped(kind, 256<<20)))(t))
		})
	}
}

// cycleMebibyte allocates, frees and waits, which leaves a pool with memory that it does not use.
func cycleMebibyte(tb testing.TB, pool *core.Pool, s *core.Stream) {
	tb.Helper()
	require.NoError(tb, must(core.Alloc[byte](pool, s, 1<<20))(tb).Close())
	wait(tb, s)
}

func TestPoolCountsUseAndResetsPeaks(t *testing.T) {
	forEachPool(t, func(t *testing.T, r *rig, pool *core.Pool) {
		assert.Zero(t, must(pool.Stats())(t))
		keep(core.Alloc[byte](pool, r.stream, 2<<20))(t)
		cycleMebibyte(t, pool, r.stream)
		stats := must(pool.Stats())(t)
		assert.Equal(t, core.PoolStats{Reserved: stats.Reserved, ReservedPeak: stats.Reserved, Used: 2 << 20, UsedPeak: 3 << 20}, stats)
		assert.GreaterOrEqual(t, stats.Reserved, stats.UsedPeak)

		require.NoError(t, pool.ResetPeaks())
		stats.UsedPeak = stats.Used
		assert.Equal(t, stats, must(pool.Stats())(t))
	})
}

func TestPoolKeepsItsMemoryUntilItIsTrimmed(t *testing.T) {
	forEachPool(t, func(t *testing.T, r *rig, pool *core.Pool) {
		cycleMebibyte(t, pool, r.stream)
		before := must(pool.Stats())(t)
		require.Positive(t, before.Reserved)
		require.NoError(t, errors.Join(pool.Trim(before.Reserved), pool.Trim(math.MaxUint64)))
		assert.Equal(t, before, must(pool.Stats())(t))

		b := upload(t, pool, r.stream, sequence(1, 64))
		require.NoError(t, pool.Trim(0))
		assert.Equal(t, sequence(1, 64), download(t, r.stream, b))
		require.NoError(t, errors.Join(b.Close(), r.stream.Sync(t.Context()), pool.Trim(0)))
		assert.Equal(t, core.PoolStats{ReservedPeak: before.Reserved, UsedPeak: 1 << 20}, must(pool.Stats())(t))
		require.NoError(t, pool.ResetPeaks())
		assert.Zero(t, must(pool.Stats())(t))
	})
}

func TestPoolSettingsReachTheDriver(t *testing.T) {
	forEachPool(t, func(t *testing.T, r *rig, pool *core.Pool) {
		assert.Equal(t, uint64(math.MaxUint64), must(pool.Settings())(t).ReleaseThreshold)
		for attribute, want := range map[cuda.MemPoolAttribute]core.PoolSettings{
			cuda.MemPoolAttrReleaseThreshold:               {ReleaseThreshold: 1 << 40},
			cuda.MemPoolAttrReuseFollowEventDependencies:   {ReuseAfterEvent: true},
			cuda.MemPoolAttrReuseAllowOpportunistic:        {ReuseWhenDone: true},
			cuda.MemPoolAttrReuseAllowInternalDependencies: {ReuseByWaiting: true},
		} {
			require.NoError(t, pool.Configure(func(s *core.PoolSettings) { *s = want }))
			assert.Equal(t, want, must(pool.Settings())(t))
			assert.NotZero(t, must(cuda.MemPoolGetAttribute(pool.Handle(), attribute))(t), attribute)
		}
		require.NoError(t, pool.Configure(func(s *core.PoolSettings) { s.ReleaseThreshold = 0 }))
		cycleMebibyte(t, pool, r.stream)
		assert.Zero(t, must(pool.Stats())(t).Reserved)
	})
}

func TestPoolThatIsBorrowedIsLeftAsItWasFound(t *testing.T) {
	forEachPool(t, func(t *testing.T, r *rig, owned *core.Pool) {
		for name, borrow := range map[string]func() (*core.Pool, error){
			"default": func() (*core.Pool, error) { return r.device.DefaultPool(owned.Kind()) },
			"wrapped": func() (*core.Pool, error) { return r.device.WrapPool(owned.Handle(), owned.Kind()) },
		} {
			t.Run(name, func(t *testing.T) {
				if name == "default" && owned.Kind() != core.DeviceMemory {
					needVersion(t, 13000)
				}
				first := keep(borrow())(t)
				found := must(first.Settings())(t)
				assert.Equal(t, name == "default", found.ReleaseThreshold == 0)

				// Two borrowers overlap, and the one that came first leaves first.
				second := keep(borrow())(t)
				require.NoError(t, first.Configure(func(s *core.PoolSettings) { *s = core.PoolSettings{ReleaseThreshold: 1} }))
				require.NoError(t, second.Configure(func(s *core.PoolSettings) { s.ReleaseThreshold = 2 }))
				require.NoError(t, first.Close())
				b := upload(t, second, r.stream, sequence(0, 64))
				require.NoError(t, newAdder(t, r.device).add(r.stream, b, 1))
				assert.Equal(t, sequence(1, 64), download(t, r.stream, b))
				require.NoError(t, errors.Join(b.Close(), r.stream.Sync(t.Context()), second.Close()))
				assert.Equal(t, found, must(keep(borrow())(t).Settings())(t))
			})
		}
	})
}

func TestPoolThatIsFullSaysSoAndRecovers(t *testing.T) {
	needVersion(t, 12020)
	r := newRig(t)
	pool := keep(r.device.NewPool(&core.PoolOptions{MaxSize: 64 << 20}))(t)
	err := errOf(core.Alloc[byte](pool, r.stream, 1<<30))
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	require.ErrorContains(t, err, "1073741824 bytes")
	cycleMebibyte(t, pool, r.stream)
}

func TestPoolThatTheDriverOrDeviceLacksNamesTheAlternative(t *testing.T) {
	for name, test := range map[string]struct {
		options   core.PoolOptions
		since     cuda.Version
		attribute cuda.DeviceAttribute
		instead   string
	}{
		"device":             {core.PoolOptions{}, 0, cuda.DeviceAttributeMemoryPoolsSupported, "PlainResource(DeviceMemory)"},
		"capped":             {core.PoolOptions{MaxSize: 64 << 20}, 12020, 0, "NewLimitResource"},
		"pinned on a node":   {core.PoolOptions{Kind: core.PinnedMemory, Location: core.OnNUMANode(0)}, 12020, cuda.DeviceAttributeMemoryPoolsSupported, "PlainResource(PinnedMemory)"},
		"pinned on any node": {core.PoolOptions{Kind: core.PinnedMemory, Location: core.OnHost()}, 13000, cuda.DeviceAttributeHostMemoryPoolsSupported, "PlainResource(PinnedMemory)"},
		"managed":            {core.PoolOptions{Kind: core.ManagedMemory}, 13000, cuda.DeviceAttributeConcurrentManagedAccess, "PlainResource(ManagedMemory)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if version >= test.since {
				assert.Equal(t, test.options.Kind, keep(r.device.NewPool(&test.options))(t).Kind())
				if sim == nil || test.attribute == 0 {
					return
				}
				require.NoError(t, sim.OverrideAttribute(0, int(test.attribute), 0))
			}
			err := errOf(r.device.NewPool(&test.options))
			require.ErrorIs(t, err, errors.ErrUnsupported)
			require.ErrorContains(t, err, test.instead)
		})
	}
}

func TestPoolsGiveTheirAddressSpaceBack(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this reads /proc")
	}
	virtualSize := func() int {
		pages, _, _ := strings.Cut(string(must(os.ReadFile("/proc/self/statm"))(t)), " ")
		return must(strconv.Atoi(pages))(t) * os.Getpagesize()
	}
	r := newRig(t)
	cycleMebibyte(t, r.pool, r.stream)
	before := virtualSize()
	for range 1000 {
		pool := must(r.device.NewPool(capped(core.DeviceMemory, 64<<20)))(t)
		cycleMebibyte(t, pool, r.stream)
		require.NoError(t, pool.Close())
	}
	assert.Less(t, virtualSize()-before, 8<<30, "each pool has taken at least 32 MiB")
}

func TestPoolAttributesAndTrimLeaveAnyCaptureIntact(t *testing.T) {
	for name, test := range map[string]struct {
		mode cuda.StreamCaptureMode
		run  func(func())
	}{
		"global on this thread":       {cuda.StreamCaptureModeGlobal, func(f func()) { f() }},
		"global on another thread":    {cuda.StreamCaptureModeGlobal, onOwnThread},
		"thread-local on this thread": {cuda.StreamCaptureModeThreadLocal, func(f func()) { f() }},
	} {
		t.Run(name, func(t *testing.T) {
			forEachPool(t, func(t *testing.T, r *rig, pool *core.Pool) {
				cycleMebibyte(t, pool, r.stream)
				b := upload(t, r.pool, r.stream, []uint32{0})
				replayRawCapture(t, r.stream, test.mode, func() {
					test.run(func() {
						assert.NoError(t, errors.Join(
							errOf(pool.Stats()), errOf(pool.Settings()), pool.Trim(0), pool.ResetPeaks(),
							pool.Configure(func(s *core.PoolSettings) { s.ReleaseThreshold = 5 }),
						))
						mode := cuda.StreamCaptureModeGlobal
						assert.NoError(t, cuda.ThreadExchangeStreamCaptureMode(&mode))
						assert.Equal(t, cuda.StreamCaptureModeGlobal, mode, "the thread's mode is restored")
					})
					assert.NoError(t, b.Fill(r.stream, 7))
				})
				assert.Equal(t, []uint32{7}, download(t, r.stream, b))
				assert.Equal(t, uint64(5), must(pool.Settings())(t).ReleaseThreshold)
				assert.Zero(t, must(pool.Stats())(t).Reserved)
			})
		})
	}
}

func TestAPoolIsNotWrappedAsAnotherKind(t *testing.T) {
	needVersion(t, 13020)
	forEachPool(t, func(t *testing.T, r *rig, owned *core.Pool) {
		_, err := r.device.WrapPool(owned.Handle(), (owned.Kind()+1)%3)
		require.ErrorIs(t, err, core.ErrMismatch)
		assert.ErrorContains(t, err, "has "+owned.Kind().String()+" memory")
	})
}
