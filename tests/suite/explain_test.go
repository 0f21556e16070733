//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

func explainErrors(t *testing.T) (stop func() error) {
	needVersion(t, 12090)
	stop = must(core.ExplainErrors())(t)
	t.Cleanup(func() { assert.NoError(t, stop()) })
	return stop
}

// explicableFailure returns a call that fails, and the first line that the driver logs for it.
// Drivers differ in which failures they give a reason for.
func explicableFailure(t *testing.T, r *rig) (call func() error, reason string) {
	needVersion(t, 12090)
	var lines []string
	handle := must(cuda.LogsRegisterCallback(func(_ cuda.LogLevel, line string) { lines = append(lines, strings.TrimSpace(line)) }))(t)
	defer func() { assert.NoError(t, cuda.LogsUnregisterCallback(handle)) }()
	for _, call := range []func() error{
		func() error { return cuda.Init(5) },
		func() error { return errOf(cuda.GraphClone(0)) },
		func() error { return errOf(cuda.DeviceGet(99)) },
		func() error { return errOf(cuda.StreamCreate(99)) },
		func() error { return cuda.MemsetD8Async(0, 0, 1, 0) },
	} {
		lines = nil
		if r.device.Do(call) != nil && len(lines) > 1 {
			return call, lines[0]
		}
	}
	require.FailNow(t, "the driver gave no reason for any failure")
	return nil, ""
}

func failForNoSize() error { return errOf(cuda.MemAlloc(0)) }

// reasonFor returns what Do adds to the error of f.
func reasonFor(d *core.Device, f func() error) string {
	var bare error
	err := d.Do(func() error {
		bare = f()
		return bare
	})
	return strings.TrimPrefix(fmt.Sprint(err), fmt.Sprint(bare))
}

func TestErrorsAreExplainedUntilEveryListenerStops(t *testing.T) {
	r := newRig(t)
	fail, logged := explicableFailure(t, r)
	assert.Empty(t, reasonFor(r.device, fail))
	first := explainErrors(t)
	reason := reasonFor(r.device, fail)
	assert.Contains(t, reason, logged)
	assert.NotContains(t, reason, "Returning")
	require.ErrorAs(t, r.device.Do(fail), new(*cuda.Error))

	second := explainErrors(t)
	assert.Equal(t, reason, reasonFor(r.device, fail))
	require.NoError(t, errors.Join(first(), first()))
	assert.Equal(t, reason, reasonFor(r.device, fail))
	require.NoError(t, second())
	assert.Empty(t, reasonFor(r.device, fail))
}

func TestAnErrorGetsNoOtherCallsReason(t *testing.T) {
	r := newRig(t)
	fail, _ := explicableFailure(t, r)
	explainErrors(t)
	calls := []func() error{fail, failForNoSize}
	reasons := []string{reasonFor(r.device, calls[0]), reasonFor(r.device, calls[1])}
	require.NotEqual(t, reasons[0], reasons[1])

	require.Error(t, fail()) // of which package core never hears
	assert.Equal(t, reasons[1], reasonFor(r.device, calls[1]))
	require.Error(t, fail())
	assert.Empty(t, reasonFor(r.device, func() error { return &cuda.Error{Func: "cuMemFree_v2", Result: cuda.ErrInvalidValue} }))

	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			for range 20 {
				assert.Equal(t, reasons[i%2], reasonFor(r.device, calls[i%2]))
			}
		})
	}
	group.Wait()
}

func TestCoresOwnCallsAreExplained(t *testing.T) {
	needSim(t)
	r := newRig(t)
	explainErrors(t)
	b, v := upload(t, r.pool, r.stream, []byte{1}), keep(core.Reserve[byte](r.stream, 1))(t)
	for symbol, call := range map[string]func() error{
		"cuMemAllocFromPoolAsync": func() error { return errOf(core.Alloc[byte](r.pool, r.stream, 1)) },
		"cuMemsetD8Async":         func() error { return b.Fill(r.stream, 1) },
		"cuMemMap":                func() error { return errOf(v.GrowTo(1)) },
		"cuEventQuery":            func() error { return r.stream.Sync(context.Background()) },
		"cuDeviceGetAttribute":    func() error { return errOf(r.device.Attribute(cuda.DeviceAttributeWarpSize)) },
	} {
		sim.Fail(simdriver.Fault{Nth: 1, Symbol: symbol, Code: int(cuda.ErrUnknown)})
		checkRefusals(t, []refusal{{symbol, call(), cuda.ErrUnknown, symbol + ": injected fault"}})
	}
}

func TestExplainingCostsASuccessNoCall(t *testing.T) {
	needSim(t)
	r := newRig(t)
	trace := func() []string {
		sim.StartTrace()
		b := must(core.Alloc[byte](r.pool, r.stream, 1))(t)
		require.NoError(t, errors.Join(b.Fill(r.stream, 1), b.Close()))
		return sim.StopTrace()
	}
	before := trace()
	explainErrors(t)
	assert.Equal(t, before, trace())
}

func TestExplainingNamesTheAlternativeOnAnOldDriver(t *testing.T) {
	if loadDriver(t); version >= 12090 {
		t.Skip("this driver has a log")
	}
	err := errOf(core.ExplainErrors())
	checkRefusals(t, []refusal{{"the version", err, errors.ErrUnsupported, "12.9"}, {"the alternative", err, errors.ErrUnsupported, "compute-sanitizer"}})
}
