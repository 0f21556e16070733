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

const ptxHeader = ".version 7.0\n.target sm_75\n.address_size 64\n"

func kernelOf(t *testing.T, d *core.Device, ptx, name string) *core.Kernel {
	t.Helper()
	return must(keep(d.LoadModule([]byte(ptx)))(t).Kernel(name))(t)
}

// echoPTX has echo(uint64 *out, uint8 small, struct { uint64 words[3]; } large, void *p0, ... void *p39), which stores
// small, the last word of large and each pointer.
func echoPTX() string {
	var parameters, body strings.Builder
	for i := range 40 {
		fmt.Fprintf(&parameters, ", .param .u64 p%d", i)
		fmt.Fprintf(&body, "ld.param.u64 %%d1, [p%d]; st.u64 [%%d0+%d], %%d1;\n", i, 16+8*i)
	}
	return ptxHeader + `.visible .entry echo(.param .u64 out, .param .u8 small, .param .align 8 .b8 large[24]` + parameters.String() + `) {
		.reg .b64 %d<2>; ld.param.u64 %d0, [out];
		ld.param.u8 %d1, [small]; st.u64 [%d0], %d1; ld.param.u64 %d1, [large+16]; st.u64 [%d0+8], %d1;` + body.String() + "ret; }"
}

func TestLaunchArgsPassesValuesBuffersAndNull(t *testing.T) {
	r := newRig(t)
	echo, out := kernelOf(t, r.device, echoPTX(), "echo"), upload(t, r.pool, r.stream, make([]uint64, 42))
	null := core.Null[float32]()
	for round, buffers := range []int{3, 3, 40, 40} { // a first launch takes the general path, as do those with many buffers
		small, large := uint8(round), [3]uint64{2: 1<<63 + uint64(round)}
		args, want := []core.Arg{core.BufferArg(&out, 8), core.ValueArg(&small), core.ValueArg(&large)}, []uint64{uint64(small), large[2]}
		for i := range 40 {
			view := must(out.Slice(i, i+1))(t)
			switch want = append(want, uint64(view.Ptr())); {
			case i >= buffers:
				want[2+i], args = 0, append(args, core.ValueArg(new(cuda.DevicePtr)))
			case i%3 == 0:
				args = append(args, core.BufferArg(&view, 8))
			case i%3 == 1:
				args = append(args, core.AnyBufferArg(new(core.AnyBuffer(view))))
			default:
				want[2+i], args = 0, append(args, core.BufferArg(&null, 4))
			}
		}
		require.NoError(t, echo.LaunchArgs(r.stream, core.Linear(1, 1), args...))
		assert.Equal(t, want, download(t, r.stream, out), round)
	}
}

func TestLaunchArgsRefusesWhatTheKernelWouldMisread(t *testing.T) {
	r := newRig(t)
	add, b, n := newAdder(t, r.device).kernel, upload(t, r.pool, r.stream, sequence(0, 8)), uint32(4)
	closed := must(core.Alloc[uint32](r.pool, r.stream, 4))(t)
	require.NoError(t, closed.Close())
	with := func(first core.Arg) error { // after a launch that works, so that the quick path must refuse too
		require.NoError(t, add.LaunchArgs(r.stream, core.Linear(4, 4), core.BufferArg(&b, 16), core.ValueArg(&n), core.ValueArg(new(uint32))))
		return add.LaunchArgs(r.stream, core.Linear(4, 4), first, core.ValueArg(&n), core.ValueArg(&n))
	}
	checkRefusals(t, []refusal{
		{"misaligned", with(core.BufferArg(new(must(b.Slice(1, 5))(t)), 16)), core.ErrMismatch, "aligned to 16 bytes"},
		{"the zero buffer", with(core.BufferArg(new(core.Buffer[uint32]), 16)), core.ErrArgument, "argument 0"},
		{"a view of the zero buffer", with(core.BufferArg(new(core.Buffer[uint32]{}.Bytes()), 16)), core.ErrArgument, "argument 0"},
		{"a closed buffer", with(core.BufferArg(&closed, 16)), core.ErrClosed, "argument 0"},
		{"no variable", with(core.BufferArg[uint32](nil, 16)), core.ErrArgument, "nil"},
		{"no buffer in the interface", with(core.AnyBufferArg(new(core.AnyBuffer))), core.ErrArgument, "argument 0"},
		{"the zero Arg", with(core.Arg{}), core.ErrArgument, "nil"},
		{"an alignment of 3", with(core.BufferArg(&b, 3)), core.ErrArgument, "power of two"},
		{"null for anything else", core.Null[uint32]().Fill(r.stream, 0), core.ErrArgument, "buffer"},
		{"a small value", with(core.ValueArg(&n)), core.ErrMismatch, "of 4 bytes, and the parameter has 8"},
	})
	assert.Equal(t, sequence(0, 8), download(t, r.stream, b))
}

func TestTypedLaunchesDoNotAllocate(t *testing.T) {
	r := newRig(t)
	if raceDetector || testing.AllocsPerRun(100, func() { _, _ = cuda.DriverGetVersion() }) > 0 {
		t.Skip("the race detector, or this build's call path, allocates by itself")
	}
	add, b := newAdder(t, r.device).kernel, upload(t, r.pool, r.stream, []uint32{0})
	typed := func(k *core.Kernel, x core.AnyBuffer, n uint32) error {
		return k.LaunchArgs(r.stream, core.Linear(1, 1), core.AnyBufferArg(&x), core.ValueArg(&n), core.ValueArg(&n))
	}
	var err error
	var launches uint32
	assert.Zero(t, allocsPerRun(99, func() {
		launches += 2
		cooperative, failed := add.With(core.LaunchOptions{Cooperative: true})
		err = errors.Join(err, failed, typed(add, b, 1), typed(cooperative, b, 1))
	}))
	require.NoError(t, err)
	assert.Equal(t, []uint32{launches}, download(t, r.stream, b))
}
