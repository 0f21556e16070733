//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/bundle"
	"github.com/cudagen/cudagen/generated/cuda"
)

// failPTX has one kernel, fail(uint64 *code, report), which reports *code unless that is 0, and has one thread.
const failPTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry fail(.param .u64 code, .param .align 8 .b8 report[32]) {
	.reg .pred %skip; .reg .b64 %code, %flag, %record, %ticket, %x;
	ld.param.u64 %x, [code]; ld.u64 %code, [%x]; setp.eq.u64 %skip, %code, 0;
	@%skip ret;
	ld.param.u64 %flag, [report]; ld.param.u64 %record, [report+8]; ld.param.u64 %ticket, [report+16];
	atom.exch.b64 %x, [%flag], %ticket; setp.eq.u64 %skip, %x, %ticket;
	@%skip ret;
	ld.volatile.u64 %x, [%record]; setp.ne.u64 %skip, %x, 0;
	@%skip ret;
	ld.param.u64 %x, [report+24]; st.volatile.u64 [%record+8], %x; st.volatile.u64 [%record+56], %code;
	membar.sys;
	st.volatile.u64 [%record], %ticket;
	ret;
}`

type failureCode uint64

func (c failureCode) Error() string { return fmt.Sprint("code ", uint64(c)) }

var codeReport = bundle.ReportArg(func(words [6]uint64) error { return failureCode(words[5]) })

// failer launches the kernel of failPTX.
type failer struct{ kernel *core.Kernel }

func newFailer(tb testing.TB, d *core.Device) failer {
	tb.Helper()
	return failer{must(keep(d.LoadModule([]byte(failPTX)))(tb).Kernel("fail"))(tb)}
}

func (f failer) launch(s *core.Stream, code core.Buffer[uint64]) error {
	return f.kernel.LaunchArgs(s, core.Linear(1, 1), core.BufferArg(&code, 8), codeReport)
}

func TestAKernelsReportReachesTheWaitsAfterItsLaunchAndNoOther(t *testing.T) {
	for _, asGraph := range []bool{false, true} {
		r := newRig(t)
		f, code := newFailer(t, r.device), upload(t, r.pool, r.stream, []uint64{0})
		before, after, other := keep(r.device.NewEvent(nil))(t), keep(r.device.NewEvent(nil))(t), keep(r.device.NewStream(nil))(t)
		launch := func(s *core.Stream) error { return f.launch(s, code) }
		if asGraph {
			launch = keep(r.stream.Capture(func() error { return errors.Join(f.launch(r.stream, code), f.launch(r.stream, code)) }))(t).Launch
		}
		with := func(s *core.Stream, value uint64) error {
			return errors.Join(code.Upload(s, []uint64{value}), launch(s))
		}
		require.NoError(t, errors.Join(with(r.stream, 0), r.stream.Sync(t.Context())))
		resume := stall(t, r.stream)
		require.NoError(t, errors.Join(with(r.stream, 0), before.Record(r.stream), with(r.stream, 7), after.Record(r.stream), with(r.stream, 8)))
		resume()
		for _, err := range []error{r.stream.Sync(t.Context()), after.Sync(t.Context()), code.Download(r.stream, []uint64{0}), r.device.Sync(t.Context())} {
			require.Equal(t, failureCode(7), err)
		}
		require.NoError(t, errors.Join(before.Sync(t.Context()), with(other, 0), other.Sync(t.Context()), with(other, 9)))
		require.Equal(t, failureCode(9), other.Sync(t.Context()))

		require.NoError(t, errors.Join(r.stream.ClearFailure(), with(r.stream, 0), r.stream.Sync(t.Context()), with(r.stream, 10)))
		require.Equal(t, failureCode(10), r.stream.Sync(t.Context()))
		require.Equal(t, failureCode(7), after.Sync(t.Context()))
		require.NoError(t, other.Close())
		next := keep(r.device.NewStream(nil))(t) // which gets what the other had
		require.NoError(t, errors.Join(with(next, 0), next.Sync(t.Context())))
	}
}

func TestAGraphsReportFindsItsLaunchAmongMany(t *testing.T) {
	r := newRig(t)
	f, code, other := newFailer(t, r.device), upload(t, r.pool, r.stream, []uint64{0}), keep(r.device.NewStream(nil))(t)
	g := keep(r.stream.Capture(func() error { return f.launch(r.stream, code) }))(t)
	for range 1100 {
		require.NoError(t, g.Launch(r.stream))
	}
	require.NoError(t, errors.Join(other.WaitStream(r.stream), code.Upload(other, []uint64{3}), g.Launch(other)))
	require.Equal(t, failureCode(3), other.Sync(t.Context()))
	wait(t, r.stream)
}

func TestAKernelThatReportsCostsNoFurtherCall(t *testing.T) {
	needSim(t)
	r := newRig(t)
	f, code := newFailer(t, r.device), upload(t, r.pool, r.stream, []uint64{0})
	require.NoError(t, f.launch(r.stream, code))
	sim.StartTrace()
	require.NoError(t, f.launch(r.stream, code))
	assert.Equal(t, []string{"cuLaunchKernel"}, sim.StopTrace())
	replayRawCapture(t, r.stream, cuda.StreamCaptureModeRelaxed, func() { require.ErrorIs(t, f.launch(r.stream, code), core.ErrCapturing) })
}
