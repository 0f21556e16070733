//go:build linux || windows

package suite

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// The 13.0 driver crashes in a wait for an event that follows a free, once the pool and the stream are destroyed.
func TestAWrappedStreamMayBeDestroyedWithItsPoolBeforeItsFreesHaveRun(t *testing.T) {
	r := newRig(t)
	g, pool := newGate(t, r), must(r.device.NewPool(nil))(t)
	var handle cuda.Stream
	require.NoError(t, r.device.Do(func() (err error) {
		handle, err = cuda.StreamCreate(cuda.StreamNonBlocking)
		return err
	}))
	s := must(r.device.WrapStream(handle))(t)
	b := must(core.Alloc[byte](pool, s, 1<<16))(t)
	g.hold(t, s)
	require.NoError(t, errors.Join(b.Close(), pool.Close(), s.Close(), r.device.Do(func() error { return cuda.StreamDestroy(handle) })))
	g.open()
	require.NoError(t, r.device.Sync(t.Context()))
}

// It also crashes in such a wait while another thread destroys any pool.
func TestPoolsComeAndGoBesideWaitsForFrees(t *testing.T) {
	r := newRig(t)
	var waiters sync.WaitGroup
	var done atomic.Bool
	for range 4 {
		s := keep(r.device.NewStream(nil))(t)
		waiters.Go(func() {
			for !done.Load() {
				b, err := core.Alloc[byte](r.pool, s, 1)
				assert.NoError(t, errors.Join(err, b.Close(), s.Sync(t.Context())))
			}
		})
	}
	defer waiters.Wait()
	defer done.Store(true)
	for range 300 {
		require.NoError(t, errors.Join(must(r.device.NewPool(capped(core.DeviceMemory, 32<<20)))(t).Close(), r.stream.HostFunc(func() {})))
		wait(t, r.stream)
	}
}
