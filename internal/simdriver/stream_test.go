package simdriver

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStalledStreamHoldsOnlyItsDependents(t *testing.T) {
	d := start(t)
	stalled, waiting, free, event, memory := d.stream(), d.stream(), d.stream(), d.event(), d.memory(4)
	resume := d.stall(stalled)
	source := []byte{1, 2, 3, 4}
	d.ok("cuMemcpyHtoDAsync_v2", memory, source, 4, stalled)
	clear(source)
	d.ok("cuEventRecord", event, stalled)
	d.ok("cuStreamWaitEvent", waiting, event, 0)
	assert.Equal(t, []byte{0xCD, 0xCD, 0xCD, 0xCD}, d.read(free, memory, 4))
	d.want(notReady, "cuStreamQuery", waiting)
	resume()
	assert.Equal(t, []byte{1, 2, 3, 4}, d.read(waiting, memory, 4))
}

func TestLegacyStreamWaitsForBlockingStreams(t *testing.T) {
	d := start(t)
	blocking := d.own("cuStreamDestroy_v2", d.get("cuStreamCreate", 0))
	resumeOther := d.stall(d.stream())
	defer resumeOther()
	d.ok("cuStreamQuery", 0)
	resume := d.stall(blocking)
	d.want(notReady, "cuStreamQuery", 0)
	resume()
	d.ok("cuStreamSynchronize", 0)
}

func TestStreamHandleIsRecycledWithWorkPending(t *testing.T) {
	d := start(t)
	first := d.get("cuStreamCreate", 1)
	defer d.stall(first)()
	d.ok("cuStreamDestroy_v2", first)
	for range 10_000 {
		next := d.get("cuStreamCreate", 1)
		require.Equal(t, first, next)
		d.ok("cuStreamQuery", next)
		d.ok("cuStreamDestroy_v2", next)
	}
}

func TestContextRules(t *testing.T) {
	d := start(t)
	stream := d.stream()
	elsewhere(func() {
		assert.Equal(t, invalidContext, d.call("cuStreamCreate", new(uint64), 0))
		assert.Equal(t, invalidContext, d.call("cuStreamQuery", 0))
		assert.Zero(t, d.call("cuStreamQuery", stream))
		d.SetStrict(true)
		defer d.SetStrict(false)
		assert.Equal(t, invalidContext, d.call("cuStreamQuery", stream))
	})
	d.ok("cuCtxPushCurrent_v2", d.get("cuDevicePrimaryCtxRetain", 1))
	d.own("cuDevicePrimaryCtxRelease_v2", 1)
	foreign := d.event()
	assert.EqualValues(t, 2, d.Thread().ContextDepth)
	d.ok("cuCtxPopCurrent_v2", 0)
	d.want(invalidHandle, "cuEventRecord", foreign, stream)
}

func TestUnsafeCallEndsCaptureByMode(t *testing.T) {
	for name, c := range map[string]struct {
		capture, thread   int32
		otherThread, dies bool
	}{
		"global, same thread":        {globalMode, globalMode, false, true},
		"global, other thread":       {globalMode, globalMode, true, true},
		"global, other local thread": {globalMode, threadLocalMode, true, false},
		"global, relaxed thread":     {globalMode, relaxedMode, false, false},
		"local, same thread":         {threadLocalMode, globalMode, false, true},
		"local, other thread":        {threadLocalMode, globalMode, true, false},
		"relaxed":                    {relaxedMode, globalMode, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			stream, pool := d.stream(), d.get("cuDeviceGetDefaultMemPool", 0)
			d.ok("cuStreamBeginCapture_v2", stream, c.capture)
			var code int
			read := func() {
				d.call("cuThreadExchangeStreamCaptureMode", &c.thread)
				code = d.call("cuMemPoolGetAttribute", pool, usedNow, new(uint64))
				d.call("cuThreadExchangeStreamCaptureMode", &c.thread)
			}
			if c.otherThread {
				elsewhere(read)
			} else {
				read()
			}
			if c.dies {
				assert.Equal(t, captureUnsupported, code)
				d.want(captureInvalidated, "cuStreamEndCapture", stream, new(uint64))
			} else {
				assert.Zero(t, code)
				d.ok("cuGraphDestroy", d.endCapture(stream))
			}
		})
	}
}

func TestForkedStreamMustBeJoined(t *testing.T) {
	d := start(t)
	origin, fork, event, memory := d.stream(), d.stream(), d.event(), d.memory(1)
	begin := func() {
		d.ok("cuStreamBeginCapture_v2", origin, globalMode)
		d.ok("cuEventRecord", event, origin)
		d.ok("cuStreamWaitEvent", fork, event, 0)
		d.ok("cuMemsetD8Async", memory, 9, 1, fork)
	}
	begin()
	d.want(904, "cuStreamEndCapture", origin, new(uint64))
	begin()
	d.want(invalidValue, "cuMemFreeAsync", memory, origin)
	d.ok("cuEventRecord", event, fork)
	d.ok("cuStreamWaitEvent", origin, event, 0)
	graph := d.own("cuGraphDestroy", d.endCapture(origin))
	assert.Equal(t, []byte{0xCD}, d.read(fork, memory, 1))
	d.ok("cuGraphLaunch", d.own("cuGraphExecDestroy", d.get("cuGraphInstantiateWithFlags", graph, 0)), origin)
	assert.Equal(t, []byte{9}, d.read(origin, memory, 1))
}

func TestGraphReplaysAndKeepsWhatItOwns(t *testing.T) {
	d := start(t)
	stream := d.stream()
	var runs atomic.Int32
	destroyed := make(chan struct{})
	d.ok("cuStreamBeginCapture_v2", stream, globalMode)
	memory := d.get("cuMemAllocAsync", 100, stream)
	d.ok("cuMemsetD8Async", memory, 5, 100, stream)
	d.ok("cuLaunchHostFunc", stream, hostFunction(func() { runs.Add(1) }), 0)
	graph := d.endCapture(stream)
	d.ok("cuGraphRetainUserObject", graph, d.get("cuUserObjectCreate", 0, hostFunction(func() { close(destroyed) }), 1, 1), 1, 1)
	exec := d.get("cuGraphInstantiateWithFlags", graph, 0)
	d.ok("cuGraphDestroy", graph)
	for range 2 {
		d.ok("cuGraphLaunch", exec, stream)
		d.want(invalidValue, "cuGraphLaunch", exec, stream)
		assert.Equal(t, []byte{5}, d.read(stream, memory, 1))
		d.ok("cuMemFreeAsync", memory, stream)
	}
	d.ok("cuStreamSynchronize", stream)
	assert.EqualValues(t, 2, runs.Load())
	assert.EqualValues(t, 1, d.Live().UserObjects)
	d.ok("cuGraphExecDestroy", exec)
	<-destroyed

	const graphReserved = 2
	var reserved uint64
	d.ok("cuDeviceGetGraphMemAttribute", 0, graphReserved, &reserved)
	assert.EqualValues(t, 32*mib, reserved)
	d.ok("cuDeviceGraphMemTrim", 0)
	d.ok("cuDeviceGetGraphMemAttribute", 0, graphReserved, &reserved)
	assert.Zero(t, reserved)
}
