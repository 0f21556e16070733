//go:build linux || windows

package suite

import (
	"errors"
	"testing"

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
