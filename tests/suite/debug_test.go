//go:build linux || windows

package suite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// newCheckedRig is a rig as CUDAGEN_DEBUG=1 and coretest give it.
func newCheckedRig(t *testing.T) *rig {
	t.Helper()
	t.Setenv("CUDAGEN_DEBUG", "1")
	return newRig(t)
}

func here() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line)
}

// pokePTX has one kernel, ns::poke(uint8 *x, int64 offset), which sets that byte to 1.
const pokePTX, poke = `.version 7.0
.target sm_75
.address_size 64
.visible .entry _ZN2ns4pokeEPhl(.param .u64 x, .param .u64 offset) {
	.reg .b32 %one; .reg .b64 %at, %offset;
	ld.param.u64 %at, [x]; ld.param.u64 %offset, [offset]; add.u64 %at, %at, %offset; mov.u32 %one, 1; st.u8 [%at], %one;
	ret;
}`, "_ZN2ns4pokeEPhl"

func pokeKernel(t *testing.T, d *core.Device) *core.Kernel {
	return must(keep(d.LoadModule([]byte(pokePTX)))(t).Kernel(poke))(t)
}

func TestAWriteBesideABufferIsReportedFromEveryResource(t *testing.T) {
	r := newCheckedRig(t)
	k, stats := pokeKernel(t, r.device), core.NewStatsResource(r.pool)
	for name, resource := range map[string]core.MemoryResource{
		"pool": r.pool, "cache": keep(core.NewCache(r.pool, nil))(t), "a wrapper": stats, "a user's": rawResource{r.device},
		"plain": r.device.PlainResource(core.DeviceMemory), "pinned": r.device.PlainResource(core.PinnedMemory),
	} {
		t.Run(name, func(t *testing.T) {
			s := keep(r.device.NewStream(nil))(t)
			b, allocated := keep(core.Alloc[byte](resource, s, 101))(t), here()
			assert.Zero(t, b.Ptr()%256)
			assert.Equal(t, bytes.Repeat([]byte{0xFF}, 101), download(t, s, b))
			for _, offset := range []int64{0, 100, 101, 103, 104, 615, -1, -512} {
				err, launched := k.Launch(s, core.Linear(1, 1), b, offset), here()
				require.NoError(t, err)
				if err = s.Sync(t.Context()); offset == 0 || offset == 100 {
					require.NoError(t, err)
					continue
				}
				require.ErrorIs(t, err, core.ErrRange)
				require.ErrorContains(t, err, fmt.Sprintf("ns::poke, launched at %s, wrote at byte %d of a buffer of 101 bytes, which was allocated at %s", launched, offset, allocated))
				require.NoError(t, s.ClearFailure())
			}
		})
	}
	assert.EqualValues(t, 101, stats.Stats().Total, "which leaves out the guards")
}

func TestACopyThatGoesTooFarInBothBuffersIsReported(t *testing.T) {
	r := newCheckedRig(t)
	for size := range 40 {
		x, y := keep(core.Alloc[byte](r.pool, r.stream, size+1))(t), keep(core.Alloc[byte](r.pool, r.stream, size+1))(t)
		require.NoError(t, r.stream.Do(func(w core.Work) error { return cuda.MemcpyAsync(x.Ptr(), y.Ptr(), uint64(size+2), w.Handle()) }, x, y))
		require.ErrorContains(t, r.stream.Sync(t.Context()), fmt.Sprintf("wrote at byte %d of a buffer of %[1]d bytes", size+1))
		require.NoError(t, r.stream.ClearFailure())
	}
}

func TestGuardsAreCheckedAfterGraphsLibrariesAndUnseenWork(t *testing.T) {
	r := newCheckedRig(t)
	k, b := pokeKernel(t, r.device), keep(core.Alloc[byte](r.pool, r.stream, 8))(t)
	g := keep(r.stream.Capture(func() error {
		scratch := must(core.Alloc[byte](r.pool, r.stream, 4))(t)
		return errors.Join(k.Launch(r.stream, core.Linear(1, 1), scratch, int64(4)), scratch.Close())
	}))(t)
	for want, submit := range map[string]func() error{
		"poke, launched at .* byte 4 of a buffer of 4": func() error { return g.Launch(r.stream) },
		"another library's work, launched at .*debug_test.go.* byte 8 of": func() error {
			return r.stream.Do(func(w core.Work) error { return cuda.MemsetD8Async(b.Ptr()+8, 0, 1, w.Handle()) }, b.Bytes())
		},
		"work that was not given the buffer wrote at byte 9 of": func() error {
			doomed := must(core.Alloc[byte](r.pool, r.stream, 8))(t)
			return errors.Join(k.Launch(r.stream, core.Linear(1, 1), doomed.Ptr(), int64(9)), doomed.Close())
		},
	} {
		require.NoError(t, submit())
		err := r.stream.Sync(t.Context())
		require.ErrorIs(t, err, core.ErrRange, want)
		assert.Regexp(t, want, err.Error())
		require.NoError(t, r.stream.ClearFailure())
	}
}

func TestFreedMemoryIsFilled(t *testing.T) {
	r := newCheckedRig(t)
	b, out := upload(t, keep(core.NewCache(r.pool, nil))(t), r.stream, []byte{1}), upload(t, r.pool, r.stream, []byte{0})
	stale := b.Ptr() // which the cache keeps mapped
	require.NoError(t, errors.Join(b.Close(), r.stream.Do(func(w core.Work) error { return cuda.MemcpyAsync(out.Ptr(), stale, 1, w.Handle()) })))
	assert.Equal(t, []byte{0xDD}, download(t, r.stream, out))
}

// A fault ruins the context for good, so it happens in a process of its own.
func TestAFaultNamesItsKernel(t *testing.T) {
	const inChild = "CUDAGEN_FAULT_CHILD"
	if loadDriver(t); os.Getenv(inChild) == "" {
		for debug, want := range map[string]string{
			"0": `ILLEGAL_ADDRESS.*: it may come from add, (another library's work, )?ns::poke; to find .* CUDAGEN_DEBUG=1`, // a stall is such work on a GPU
			"1": `ILLEGAL_ADDRESS.*: running at the time: ns::poke, launched at \S+debug_test.go:\d+\n`,
		} {
			cmd := self(t, "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
			cmd.Env = append(cmd.Env, inChild+"="+debug)
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Regexp(t, want, string(out))
		}
		return
	}
	t.Setenv("CUDAGEN_DEBUG", os.Getenv(inChild))
	d := must(core.OpenDevice(0))(t)
	s, load := must(d.NewStream(nil))(t), func(ptx, name string) *core.Kernel { return must(must(d.LoadModule([]byte(ptx)))(t).Kernel(name))(t) }
	b := must(core.Alloc[uint32](d.PlainResource(core.DeviceMemory), s, 4))(t)
	a, bad, earlier := adder{load(addPTX, "add")}, load(pokePTX, poke), load(structPTX, "fetch")
	require.NoError(t, errors.Join(earlier.Launch(s, core.Linear(1, 1), [3]cuda.DevicePtr{0, b.Ptr(), b.Ptr()}), s.Sync(t.Context())))
	resume := stall(t, s)
	require.NoError(t, errors.Join(a.add(s, b, 1), bad.Launch(s, core.Linear(1, 1), cuda.DevicePtr(8), int64(0)), a.add(s, b, 1)))
	resume()
	fmt.Println(s.Sync(t.Context()))
}

func TestFindingAKernelsParametersMakesNoCallThatFails(t *testing.T) {
	needSim(t)
	r := newRig(t)
	m, before := keep(r.device.LoadModule([]byte(addPTX)))(t), sim.Calls("cuFuncGetParamInfo")
	must(m.Kernel("add"))(t)
	assert.LessOrEqual(t, sim.Calls("cuFuncGetParamInfo")-before, 3)
}

func TestOutOfMemorySaysWhereItHasGone(t *testing.T) {
	needVersion(t, 12020)
	r := newRig(t)
	pool := keep(r.device.NewPool(capped(core.DeviceMemory, 64<<20)))(t)
	startTracer(t, nil)
	keep(core.Alloc[byte](r.device.PlainResource(core.PinnedMemory), r.stream, 1<<20))(t) // which is no part of the shortage
	_, line := keep(core.Alloc[byte](pool, r.stream, 48<<20))(t), here()
	err := errOf(core.Alloc[byte](keep(core.NewCache(pool, nil))(t), r.stream, 32<<20))
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	assert.Regexp(t, `allocating 33554432 bytes .* holds 67108864 bytes, of which 50331648 are in use, and may hold 67108864; `+
		`the device has \d+ of \d+ bytes free; of 50331648 traced bytes from all resources, most is held by `+regexp.QuoteMeta(line)+` \(50331648 bytes\)`, err.Error())
}

func TestAReclaimResourceAsksUntilThereIsRoom(t *testing.T) {
	r := newRig(t)
	other := keep(r.device.NewStream(nil))(t)
	var spare []core.Buffer[byte]
	var asked []uint64
	resource := core.NewReclaimResource(core.NewLimitResource(r.pool, 100), func(size uint64) bool {
		if asked = append(asked, size); len(spare) == 0 {
			return false
		}
		assert.NoError(t, spare[0].Close())
		spare = spare[1:]
		return true
	})
	for range 4 {
		b := must(core.Alloc[byte](resource, r.stream, 25))(t)
		spare = append(spare, b)
		require.NoError(t, b.Fill(other, 1)) // so that its free is put off
	}
	keep(core.Alloc[byte](resource, r.stream, 50))(t)
	assert.Equal(t, []uint64{50, 50}, asked)
	require.ErrorIs(t, errOf(core.Alloc[byte](resource, r.stream, 51)), cuda.ErrOutOfMemory)
	assert.Empty(t, spare)
	require.ErrorIs(t, errOf(core.Alloc[byte](core.NewReclaimResource(r.pool, nil), r.stream, 1)), core.ErrArgument)
}

func TestReclaimingWaitsForNoFreeOfAStalledRequest(t *testing.T) {
	r := newRig(t)
	slow := keep(r.device.NewStream(nil))(t)
	limit := core.NewLimitResource(r.pool, 100)
	var spare []core.Buffer[byte]
	for range 20 {
		spare = append(spare, keep(core.Alloc[byte](limit, r.stream, 4))(t))
	}
	stuck := must(core.Alloc[byte](limit, r.stream, 20))(t)
	wait(t, r.stream)
	resume := stall(t, slow)
	defer resume()
	require.NoError(t, errors.Join(stuck.Fill(slow, 1), stuck.Close()))
	resource := core.NewReclaimResource(limit, func(uint64) bool {
		if len(spare) == 0 {
			resume()
			return false
		}
		assert.NoError(t, spare[0].Close())
		spare = spare[1:]
		return true
	})
	start := time.Now()
	keep(core.Alloc[byte](resource, r.stream, 80))(t)
	assert.Less(t, time.Since(start), 15*time.Second, "a wait for the stalled free takes a second each time")
	keep(core.Alloc[byte](resource, r.stream, 20))(t) // with nothing left to reclaim, it does wait
}

func TestAGuardedBufferClosesOnAStreamOfAnotherDevice(t *testing.T) {
	t.Setenv("CUDAGEN_DEBUG", "1")
	near, far := peerRigs(t)
	b, copied := upload(t, near.pool, near.stream, sequence(1, 4)), upload(t, far.pool, far.stream, make([]uint32, 4))
	wait(t, near.stream)
	require.NoError(t, errors.Join(copied.CopyFrom(far.stream, b, nil), b.CloseOn(far.stream)))
	assert.Equal(t, sequence(1, 4), download(t, far.stream, copied))
}
