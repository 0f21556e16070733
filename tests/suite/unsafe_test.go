//go:build linux || windows

package suite

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

// accumulatePTX has one kernel, add(uint64 *sum, uint64 n), which has one thread.
const accumulatePTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry add(.param .u64 sum, .param .u64 n) {
	.reg .b64 %sum, %n, %x;
	ld.param.u64 %sum, [sum]; ld.param.u64 %n, [n]; ld.u64 %x, [%sum]; add.u64 %x, %x, %n; st.u64 [%sum], %x;
	ret;
}`

func TestManyGoroutinesLaunchOnOneUnsafeStream(t *testing.T) {
	r := newRig(t)
	module := keep(r.device.LoadModule([]byte(accumulatePTX)))(t)
	add, sums := must(module.Kernel("add"))(t), upload(t, r.pool, r.stream, make([]uint64, 8))
	handle, address := r.stream.Handle(), sums.Ptr()
	var group sync.WaitGroup
	for i := range uint64(8) {
		group.Go(func() {
			for range 50 {
				assert.NoError(t, add.Launch(core.UnsafeStream(handle), core.Linear(1, 1), must(core.UnsafeBuffer[uint64](address, 8).Slice(int(i), int(i)+1))(t), i))
			}
		})
	}
	group.Wait()
	got := make([]uint64, 8)
	require.NoError(t, sums.Download(r.stream, got))
	assert.Equal(t, []uint64{0, 50, 100, 150, 200, 250, 300, 350}, got)

	s, code := core.UnsafeStream(handle), core.UnsafeBuffer[uint64](address, 1)
	require.ErrorContains(t, newFailer(t, r.device).launch(s, code), "use Device.WrapStream")
	require.ErrorContains(t, add.Launch(s, core.Linear(4096, 4096), code, uint64(1)), "a block of 4096 threads")
	require.NoError(t, add.Launch(s, core.Linear(0, 1), code, uint64(1)))
	require.ErrorContains(t, s.Sync(t.Context()), "use Device.WrapStream")
	for _, wrong := range []core.Buffer[uint64]{core.UnsafeBuffer[uint64](address, 1<<61+1), core.UnsafeBuffer[uint64](0, 8)} {
		require.ErrorIs(t, add.Launch(s, core.Linear(1, 1), wrong, uint64(1)), core.ErrArgument)
	}
	require.NoError(t, module.Close())
	require.ErrorIs(t, add.Launch(s, core.Linear(1, 1), code, uint64(1)), core.ErrClosed)
}
