//go:build linux || windows

package suite

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
)

// rig is what most tests start from. All of it is closed when the test ends.
type rig struct {
	device *core.Device
	stream *core.Stream
	pool   *core.Pool // capped at 1 GiB
}

func newRig(tb testing.TB) *rig {
	tb.Helper()
	watchDriver(tb)
	return rigOn(tb, coretest.Device(tb))
}

// newUntracedRig is for a test that the search for leaks would disturb.
func newUntracedRig(tb testing.TB) *rig {
	tb.Helper()
	watchDriver(tb)
	return rigOn(tb, keep(core.OpenDevice(0))(tb))
}

func rigOn(tb testing.TB, device *core.Device) *rig {
	tb.Helper()
	return &rig{device, keep(device.NewStream(nil))(tb), keep(device.NewPool(capped(core.DeviceMemory, 1<<30)))(tb)}
}

// capped returns the options of a pool that is capped where the driver can do that.
func capped(kind core.MemoryKind, size uint64) *core.PoolOptions {
	if version < 12020 || kind == core.ManagedMemory {
		size = 0
	}
	return &core.PoolOptions{Kind: kind, MaxSize: size}
}

// watchLeaks gives the checks of a rig to a test that opens its own devices.
func watchLeaks(tb testing.TB) {
	tb.Helper()
	watchDriver(tb)
	require.NoError(tb, coretest.Device(tb).Close())
}

// watchDriver fails the test if it leaves anything in the simulated driver, which core may have lost track of, or has misused that.
func watchDriver(tb testing.TB) {
	tb.Helper()
	loadDriver(tb)
	if sim == nil {
		return
	}
	before := sim.Live()
	tb.Cleanup(func() {
		sim.Disarm()
		sim.ClearOverrides()
		sim.SetStrict(false)
		// The driver destroys some things only once their work has run.
		for start := time.Now(); sim.Live() != before && time.Since(start) < 20*time.Second; {
			time.Sleep(time.Millisecond)
		}
		assert.Equal(tb, before, sim.Live(), "what is left in the driver")
		assert.Empty(tb, sim.Violations())
	})
}

// must is for a call with a result: x := must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

// keep is must for a result that is closed when the test ends.
func keep[T io.Closer](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		tb.Cleanup(func() { assert.NoError(tb, value.Close()) })
		return value
	}
}

// errOf drops the result of a call that is expected to fail.
func errOf[T any](_ T, err error) error { return err }

// sequence returns first, first+1, and so on.
func sequence(first uint32, n int) []uint32 {
	values := make([]uint32, n)
	for i := range values {
		values[i] = first + uint32(i)
	}
	return values
}

// upload returns a buffer that holds values, and is closed when the test ends.
func upload[T any](tb testing.TB, resource core.MemoryResource, s *core.Stream, values []T) core.Buffer[T] {
	tb.Helper()
	b := keep(core.Alloc[T](resource, s, len(values)))(tb)
	require.NoError(tb, b.Upload(s, values))
	return b
}

func download[T any](tb testing.TB, s *core.Stream, b core.Buffer[T]) []T {
	tb.Helper()
	values := make([]T, b.Len())
	require.NoError(tb, b.Download(s, values))
	return values
}

func wait(tb testing.TB, streams ...*core.Stream) {
	tb.Helper()
	for _, s := range streams {
		require.NoError(tb, s.Sync(context.Background()))
	}
}

// stall's resume must be called, or deferred, before anything that waits for the whole device.
var stall = coretest.Stall

// untilBlocked returns a function that returns once the calling goroutine is parked, is staying in a call of the driver, or has ended.
// The real driver spins where the simulator sleeps, so on a GPU it may not be seen to, and the function gives up.
func untilBlocked() func() {
	var own [32]byte
	id, _, _ := bytes.Cut(own[:runtime.Stack(own[:], false)], []byte("["))
	return func() {
		var last []byte
		for stacks, same, start := make([]byte, 1<<20), 0, time.Now(); same < 3 && (!onGPU || time.Since(start) < 20*time.Millisecond); {
			_, stack, _ := bytes.Cut(stacks[:runtime.Stack(stacks, true)], id)
			stack, _, _ = bytes.Cut(stack, []byte("\n\n"))
			if same++; bytes.HasPrefix(stack, []byte("[runn")) || !bytes.Equal(stack, last) {
				same = 0
			}
			last = append(last[:0], stack...)
			time.Sleep(200 * time.Microsecond)
		}
	}
}

// whenBlocked calls resume once the test has got as far as it can without that.
func whenBlocked(resume func()) {
	wait := untilBlocked()
	go func() {
		wait()
		resume()
	}()
}

// dawdle holds a stream up until then, so that work which fails to wait for it runs first. Unlike stall, it allows calls that wait
// for the whole device.
func dawdle(s *core.Stream) error { return s.HostFunc(untilBlocked()) }

func stallBriefly(tb testing.TB, s *core.Stream) {
	tb.Helper()
	require.NoError(tb, dawdle(s))
}

// allocsPerRun is the least of a few counts, since each includes what other goroutines allocate meanwhile.
func allocsPerRun(runs int, f func()) float64 {
	least := testing.AllocsPerRun(runs, f)
	for i := 0; i < 4 && least > 0; i++ {
		least = min(least, testing.AllocsPerRun(runs, f))
	}
	return least
}

// goroutinesIn returns how many goroutines are blocked in a function, or in what that calls.
func goroutinesIn(function string) (n int) {
	stacks := make([]byte, 8<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if state, _, _ := strings.Cut(stack, "\n"); !strings.Contains(state, "[runn") && !strings.Contains(stack, "(*waiter).look") && strings.Contains(stack, function) {
			n++
		}
	}
	return n
}

// awaitParked returns once n goroutines are parked in a wait for the device.
func awaitParked(t *testing.T, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return goroutinesIn("poll.(*Poller).Wait") >= n }, 20*time.Second, 5*time.Millisecond)
}

// awaitQuiet returns once nothing that was put off is left, on any device.
func awaitQuiet(t *testing.T) {
	t.Helper()
	stacks := make([]byte, 8<<20)
	require.Eventually(t, func() bool {
		return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("core/internal/"))
	}, 20*time.Second, time.Millisecond)
}

// logs collects what is logged until the test ends.
type logs struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func captureLogs(tb testing.TB) *logs {
	l, before := new(logs), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(l, nil)))
	tb.Cleanup(func() { slog.SetDefault(before) })
	return l
}

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logs) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// addPTX has one kernel, add(uint32 *x, uint32 n, uint32 delta).
const addPTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry add(.param .u64 x, .param .u32 n, .param .u32 delta) {
	.reg .pred %past; .reg .b32 %r<5>; .reg .b64 %d<2>;
	mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
	mad.lo.u32 %r0, %r0, %r1, %r2;
	ld.param.u32 %r1, [n];
	setp.ge.u32 %past, %r0, %r1;
	@%past ret;
	ld.param.u64 %d0, [x]; mul.wide.u32 %d1, %r0, 4; add.u64 %d0, %d0, %d1;
	ld.param.u32 %r3, [delta]; ld.u32 %r4, [%d0]; add.u32 %r4, %r4, %r3; st.u32 [%d0], %r4;
	ret;
}`

// adder launches the kernel of addPTX.
type adder struct{ kernel *core.Kernel }

func newAdder(tb testing.TB, d *core.Device) adder {
	tb.Helper()
	return adder{must(keep(d.LoadModule([]byte(addPTX)))(tb).Kernel("add"))(tb)}
}

func (a adder) add(s *core.Stream, b core.Buffer[uint32], delta uint32) error {
	return a.kernel.Launch(s, core.Linear(b.Len(), 64), b, uint32(b.Len()), delta)
}
