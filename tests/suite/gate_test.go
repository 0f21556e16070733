//go:build linux || windows

package suite

import (
	"context"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// gatePTX has one kernel, gate(uint32 *flag), which sets flag[1] and runs until flag[0] is set, or for 20 seconds.
const gatePTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry gate(.param .u64 flag) {
	.reg .pred %more; .reg .b32 %open; .reg .b64 %at, %now, %end;
	ld.param.u64 %at, [flag]; mov.u64 %end, %globaltimer; add.u64 %end, %end, 20000000000;
	mov.u32 %open, 1; st.volatile.u32 [%at+4], %open; membar.sys;
again:
	ld.volatile.u32 %open, [%at]; setp.ne.u32 %more, %open, 0;
	@%more ret;
	nanosleep.u32 10000; mov.u64 %now, %globaltimer; setp.lt.u64 %more, %now, %end;
	@%more bra again;
	ret;
}`

// gate is a slow kernel. Unlike a stall, it is what the driver lets hold up other streams.
type gate struct {
	kernel *core.Kernel
	ptr    cuda.DevicePtr
	flags  *[2]atomic.Uint32
}

func newGate(t *testing.T, r *rig) *gate {
	t.Helper()
	flags := upload(t, r.device.PlainResource(core.PinnedMemory), r.stream, []uint32{0, 0})
	g := &gate{must(keep(r.device.LoadModule([]byte(gatePTX)))(t).Kernel("gate"))(t), flags.Ptr(), (*[2]atomic.Uint32)(unsafe.Pointer(&must(flags.UnsafeHost())(t)[0]))}
	t.Cleanup(func() {
		g.open()
		_ = r.device.Sync(context.Background()) // before the flags go; a test's failures are its own to check
	})
	return g
}

// hold returns once the kernel is running on a stream.
func (g *gate) hold(t *testing.T, s *core.Stream) {
	t.Helper()
	g.flags[1].Store(0)
	require.NoError(t, g.kernel.Launch(s, core.Linear(1, 1), g.ptr))
	require.Eventually(t, func() bool { return g.flags[1].Load() == 1 }, time.Minute, 100*time.Microsecond)
}

func (g *gate) open() { g.flags[0].Store(1) }

// promptly returns a context that ends a wait which something has held up, long before a gate or a stall would.
func promptly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	t.Cleanup(cancel)
	return ctx
}
