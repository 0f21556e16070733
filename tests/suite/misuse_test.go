//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// misuseKit has one object of each type, for a test to spoil one of.
type misuseKit struct {
	device *core.Device
	stream *core.Stream
	event  *core.Event
	pool   *core.Pool
	module *core.Module
	kernel *core.Kernel
	graph  *core.Graph
	buffer core.Buffer[uint32]
}

func newMisuseKit(t *testing.T, ordinal int) misuseKit {
	t.Helper()
	k := misuseKit{device: keep(core.OpenDevice(ordinal))(t)}
	k.stream, k.event = keep(k.device.NewStream(nil))(t), keep(k.device.NewEvent(&core.EventOptions{Timing: true}))(t)
	k.pool, k.module = keep(k.device.NewPool(capped(core.DeviceMemory, 64<<20)))(t), keep(k.device.LoadModule([]byte(addPTX)))(t)
	k.kernel, k.buffer = must(k.module.Kernel("add"))(t), upload(t, k.pool, k.stream, sequence(0, 10))
	k.graph = keep(k.stream.Capture(func() error { return k.stream.HostFunc(func() {}) }))(t)
	return k
}

// misuseEach calls every method that takes one of bad's objects, with good's for the other arguments.
func misuseEach(ctx context.Context, bad, good misuseKit) map[string]error {
	d, s, e, p, k, b := bad.device, bad.stream, bad.event, bad.pool, bad.kernel, bad.buffer
	nothing, one := func() error { return nil }, core.Linear(1, 1)
	empty, _ := good.buffer.Slice(0, 0)
	third := func(_, _ any, err error) error { return err }
	return map[string]error{
		"Alloc":                      errOf(core.Alloc[byte](p, s, 1)),
		"Device.Attribute":           errOf(d.Attribute(cuda.DeviceAttributeWarpSize)),
		"Device.DefaultPool":         errOf(d.DefaultPool(core.DeviceMemory)),
		"Device.DefaultResource":     errOf(d.DefaultResource()),
		"Device.DefaultStream":       d.DefaultStream().Sync(ctx),
		"Device.Do":                  d.Do(nothing),
		"Device.LoadModule":          errOf(d.LoadModule([]byte(addPTX))),
		"Device.MemoryInfo":          third(d.MemoryInfo()),
		"Device.NewEvent":            errOf(d.NewEvent(nil)),
		"Device.NewPool":             errOf(d.NewPool(nil)),
		"Device.NewStream":           errOf(d.NewStream(nil)),
		"Device.PlainResource":       errOf(core.Alloc[byte](d.PlainResource(core.DeviceMemory), good.stream, 1)),
		"Device.StreamPriorityRange": third(d.StreamPriorityRange()),
		"Device.WrapPool":            errOf(d.WrapPool(good.pool.Handle(), core.DeviceMemory)),
		"Device.WrapStream":          errOf(d.WrapStream(cuda.StreamLegacy)),

		"Stream.Capture":       errOf(s.Capture(nothing)),
		"Stream.HostFunc":      s.HostFunc(func() {}),
		"Stream.Priority":      errOf(s.Priority()),
		"Stream.Sync":          s.Sync(ctx),
		"Stream.WaitEvent":     s.WaitEvent(good.event),
		"Stream.WaitStream":    s.WaitStream(good.stream),
		"stream to wait for":   good.stream.WaitStream(s),
		"stream of Alloc":      errOf(core.Alloc[byte](good.pool, s, 1)),
		"stream of a pool":     errOf(good.pool.Allocate(s, 1)),
		"stream of a resource": errOf(good.device.PlainResource(core.PinnedMemory).Allocate(s, 1)),
		"stream of CloseOn":    good.buffer.CloseOn(s),
		"stream of CopyFrom":   empty.CopyFrom(s, empty, nil),
		"stream of Download":   good.buffer.Download(s, make([]uint32, 10)),
		"stream of Fill":       good.buffer.Fill(s, 1),
		"stream of a graph":    good.graph.Launch(s),
		"stream of Launch":     adder{good.kernel}.add(s, good.buffer, 1),
		"stream of Record":     good.event.Record(s),
		"stream of Upload":     good.buffer.Upload(s, make([]uint32, 10)),
		"stream of UseOn":      good.buffer.UseOn(s),
		"stream of Wrap":       errOf(core.Wrap[byte](s, good.buffer.Ptr(), 1, nil)),

		"Event.Done":        errOf(e.Done()),
		"Event.Record":      e.Record(good.stream),
		"Event.Since":       errOf(e.Since(good.event)),
		"Event.Sync":        e.Sync(ctx),
		"event to start at": errOf(good.event.Since(e)),
		"event to wait for": good.stream.WaitEvent(e),

		"Pool.Allocate":   errOf(core.Alloc[byte](p, good.stream, 0)),
		"Pool.Configure":  p.Configure(func(*core.PoolSettings) {}),
		"Pool.ResetPeaks": p.ResetPeaks(),
		"Pool.Settings":   errOf(p.Settings()),
		"Pool.Stats":      errOf(p.Stats()),
		"Pool.Trim":       p.Trim(0),

		"Module.Kernel":        errOf(bad.module.Kernel("add")),
		"Kernel.Attribute":     errOf(k.Attribute(cuda.FuncAttributeNumRegs)),
		"Kernel.BestBlockSize": third(k.BestBlockSize(0)),
		"Kernel.Launch":        adder{k}.add(good.stream, good.buffer, 1),
		"Kernel.Occupancy":     errOf(k.Occupancy(32, 0)),
		"Graph.Launch":         bad.graph.Launch(good.stream),

		"Buffer.Bytes":      b.Bytes().Fill(good.stream, 1),
		"Buffer.CopyFrom":   b.CopyFrom(good.stream, good.buffer, nil),
		"Buffer.CopyTo":     b.CopyTo(good.stream, good.buffer, nil),
		"Buffer.Download":   b.Download(good.stream, make([]uint32, 10)),
		"Buffer.Fill":       b.Fill(good.stream, 1),
		"Buffer.Slice":      errOf(b.Slice(0, 0)),
		"Buffer.UnsafeHost": errOf(b.UnsafeHost()),
		"Buffer.Upload":     b.Upload(good.stream, make([]uint32, 10)),
		"Buffer.UseOn":      b.UseOn(good.stream),
		"Buffer.WithHost":   b.WithHost(func([]uint32) error { return nil }),
		"buffer of Launch":  good.kernel.Launch(good.stream, one, b, uint32(1), uint32(1)),
		"Reinterpret":       errOf(core.Reinterpret[byte](b)),
	}
}

func (k misuseKit) close() error {
	return errors.Join(k.device.Close(), k.stream.Close(), k.event.Close(), k.pool.Close(), k.module.Close(), k.graph.Close(), k.buffer.Close())
}

func TestMisuseOfNilZeroAndClosedObjects(t *testing.T) {
	watchLeaks(t)
	good, closed := newMisuseKit(t, 0), newMisuseKit(t, 0)
	require.NoError(t, errors.Join(closed.device.Sync(t.Context()), closed.close()))
	awaitQuiet(t)
	zero := misuseKit{
		device: new(core.Device), stream: new(core.Stream), event: new(core.Event), pool: new(core.Pool),
		module: new(core.Module), kernel: new(core.Kernel), graph: new(core.Graph),
	}
	for name, test := range map[string]struct {
		bad  misuseKit
		want error
	}{"nil": {misuseKit{}, core.ErrArgument}, "zero": {zero, core.ErrArgument}, "closed": {closed, core.ErrClosed}} {
		t.Run(name, func(t *testing.T) {
			bad := test.bad
			if sim != nil {
				sim.StartTrace()
				defer func() { assert.Empty(t, sim.StopTrace(), "what reached the driver") }()
			}
			require.NoError(t, errors.Join(bad.close(), bad.buffer.CloseOn(good.stream)))
			for i, handle := range []any{
				bad.device.Context(), bad.event.Handle(), bad.pool.Handle(), bad.module.Handle(),
				bad.kernel.Handle(), bad.graph.Handle(), bad.buffer.Ptr(), bad.pool.Kind(), bad.device.Info().Ordinal,
			} {
				assert.Zero(t, handle, i)
			}
			assert.Equal(t, name == "closed", bad.device.Handle() != cuda.DeviceInvalid)
			require.ErrorIs(t, errOf(good.device.WrapStream(bad.stream.Handle())), core.ErrClosed)
			assert.Equal(t, name == "closed", bad.stream.Device() != nil)
			for call, err := range misuseEach(t.Context(), bad, good) {
				assert.ErrorIs(t, err, test.want, call)
			}
		})
	}
	assert.Equal(t, sequence(0, 10), download(t, good.stream, good.buffer))
}

type misuseRow struct {
	err     error
	want    error
	figures string
}

func checkMisuse(t *testing.T, rows []misuseRow) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.figures, func(t *testing.T) {
			require.ErrorIs(t, row.err, row.want)
			require.ErrorContains(t, row.err, row.figures)
		})
	}
}

func TestMisuseOfArgumentsGivesTheFigures(t *testing.T) {
	watchLeaks(t)
	k := newMisuseKit(t, 0)
	d, s, b := k.device, k.stream, k.buffer
	part := func(from, to int) core.Buffer[uint32] { return must(b.Slice(from, to))(t) }
	launch := func(config core.LaunchConfig, first any) error {
		return k.kernel.Launch(s, config, first, uint32(1), uint32(1))
	}
	var noContext context.Context
	one := core.Linear(1, 1)
	checkMisuse(t, []misuseRow{
		{errOf(core.OpenDevice(-1)), core.ErrRange, "device -1"},
		{errOf(core.OpenDevice(1 << 32)), core.ErrRange, "device 4294967296"},
		{d.Do(nil), core.ErrArgument, "function"},
		{errOf(d.Attribute(1 << 20)), cuda.ErrInvalidValue, "cuDeviceGetAttribute"},
		{errOf(d.WrapStream(cuda.StreamPerThread)), core.ErrArgument, "per-thread"},
		{s.Sync(noContext), core.ErrArgument, "context"},
		{k.event.Sync(noContext), core.ErrArgument, "context"},
		{s.HostFunc(nil), core.ErrArgument, "function"},
		{errOf(s.Capture(nil)), core.ErrArgument, "function"},
		{errOf(d.DefaultStream().Capture(func() error { return nil })), core.ErrArgument, "default stream"},
		{errOf(d.NewEvent(&core.EventOptions{Timing: true, Shared: true})), core.ErrArgument, "timed"},
		{errOf(k.event.Since(keep(d.NewEvent(nil))(t))), core.ErrArgument, "Timing"},

		{errOf(core.Alloc[byte](nil, s, 1)), core.ErrArgument, "resource"},
		{errOf(core.Alloc[byte](k.pool, s, -1)), core.ErrRange, "length of -1"},
		{errOf(core.Alloc[uint64](k.pool, s, 1<<61)), core.ErrRange, "2305843009213693952, with elements of 8 bytes"},
		{errOf(core.Alloc[uint16](k.pool, s, 1<<62)), core.ErrRange, "4611686018427387904"},
		{errOf(core.Alloc[*int](k.pool, s, 1)), core.ErrArgument, "*int"},
		{errOf(core.Alloc[struct{ Names [2]string }](k.pool, s, 1)), core.ErrArgument, "[2]string"},
		{errOf(core.Alloc[struct{}](k.pool, s, 1)), core.ErrArgument, "struct {}"},
		{errOf(core.Alloc[byte](d.PlainResource(9), s, 1)), core.ErrArgument, "MemoryKind(9)"},
		{errOf(b.Slice(-1, 2)), core.ErrRange, "[-1:2] of a buffer of length 10"},
		{errOf(b.Slice(3, 2)), core.ErrRange, "[3:2]"},
		{errOf(part(0, 4).Slice(0, 5)), core.ErrRange, "[0:5] of a buffer of length 4"},
		{errOf(core.Reinterpret[uint64](part(0, 3))), core.ErrMismatch, "12 bytes"},
		{errOf(core.Reinterpret[uint64](part(1, 3))), core.ErrMismatch, "alignment 8"},
		{errOf(core.Reinterpret[any](b)), core.ErrArgument, "pointers"},
		{b.WithHost(nil), core.ErrArgument, "function"},
		{errOf(core.Wrap[byte](s, 0x1000, 1, nil)), core.ErrArgument, "0x1000"},
		{errOf(core.Wrap[byte](s, b.Ptr(), -2, nil)), core.ErrRange, "-2"},
		{errOf(core.Wrap[uint32](s, b.Ptr()+1, 1, nil)), core.ErrMismatch, "alignment 4"},
		{b.Upload(s, make([]uint32, 9)), core.ErrMismatch, "length 9 and the buffer 10"},
		{b.Download(s, make([]uint32, 11)), core.ErrMismatch, "length 11 and the buffer 10"},
		{part(0, 2).CopyFrom(s, part(5, 8), nil), core.ErrMismatch, "3 elements to a buffer of 2"},
		{part(0, 3).CopyTo(s, part(2, 5), nil), core.ErrArgument, "overlap"},
		{part(0, 3).CopyTo(s, part(3, 6), &core.CopyOptions{SrcAccess: 7}), core.ErrArgument, "7 is no AccessOrder"},

		{errOf(d.NewPool(&core.PoolOptions{Kind: 9})), core.ErrArgument, "MemoryKind(9)"},
		{errOf(d.NewPool(&core.PoolOptions{Location: core.OnDevice(5)})), core.ErrArgument, " 5"},
		{errOf(d.NewPool(&core.PoolOptions{Kind: core.ManagedMemory, MaxSize: 1})), core.ErrArgument, "NewLimitResource"},
		{errOf(d.NewPool(&core.PoolOptions{Location: core.OnDevice(1 << 32)})), core.ErrArgument, " 2147483647"},
		{errOf(d.DefaultPool(9)), core.ErrArgument, "MemoryKind(9)"},
		{errOf(d.WrapPool(0, core.DeviceMemory)), core.ErrArgument, "pool 0x0"},
		{k.pool.Configure(nil), core.ErrArgument, "function"},

		{errOf(d.LoadModule(nil)), core.ErrArgument, "0 bytes"},
		{errOf(d.LoadModule([]byte("\x7fELF"))), core.ErrArgument, "4 bytes, and needs 64"},
		{errOf(d.LoadModule([]byte("\x50\xed\x55\xba\x01\x00\x10\x00\x00\x01\x00\x00\x00\x00\x00\x00"))), core.ErrArgument, "16 bytes, and needs 272"},
		{errOf(k.module.Kernel("absent")), cuda.ErrNotFound, `"absent"`},
		{errOf(k.kernel.Occupancy(-1, 0)), core.ErrRange, "-1"},
		{errOf(k.kernel.Occupancy(0, 0)), core.ErrRange, "is 0"},
		{errOf(k.kernel.Occupancy(32, -4)), core.ErrRange, "-4 bytes"},
		{launch(core.Linear(-3, 32), b), core.ErrRange, "-3"},
		{launch(core.Linear(1, 0), b), core.ErrRange, "{0 0 0}"},
		{launch(core.Linear(1<<32+1, 1), b), core.ErrRange, "4294967297"},
		{launch(core.Linear(1, 2048), b), cuda.ErrInvalidValue, "2048"},
		{launch(one, nil), core.ErrArgument, "argument 0 of add is nil"},
		{launch(one, &b), core.ErrArgument, "*core.Buffer[uint32]"},
		{launch(one, []uint32{1}), core.ErrArgument, "[]uint32"},
		{launch(one, struct{ core.Buffer[uint32] }{b}), core.ErrArgument, "holds Go pointers"},
	})
	assert.Equal(t, sequence(0, 10), download(t, s, b))
}

func TestMisuseAcrossDevicesNamesBoth(t *testing.T) {
	needSim(t)
	watchLeaks(t)
	k, far := newMisuseKit(t, 0), newMisuseKit(t, 1)
	const both = "device 0 and the stream on device 1"
	const owner = "belongs to device 0 and the stream to device 1"
	checkMisuse(t, []misuseRow{
		{errOf(core.Alloc[byte](k.pool, far.stream, 1)), core.ErrMismatch, both},
		{errOf(core.Alloc[byte](k.device.PlainResource(core.DeviceMemory), far.stream, 1)), core.ErrMismatch, both},
		{errOf(core.Wrap[byte](far.stream, k.buffer.Ptr(), 1, nil)), core.ErrMismatch, both},
		{k.event.Record(far.stream), core.ErrMismatch, both},
		{k.graph.Launch(far.stream), core.ErrMismatch, both},
		{adder{k.kernel}.add(far.stream, far.buffer, 1), core.ErrMismatch, both},
		{adder{far.kernel}.add(far.stream, k.buffer, 1), core.ErrMismatch, owner},
		{k.buffer.Fill(far.stream, 1), core.ErrMismatch, owner},
		{k.buffer.Upload(far.stream, make([]uint32, 10)), core.ErrMismatch, owner},
		{errOf(far.event.Since(k.event)), core.ErrMismatch, "devices 0 and 1"},
		{errOf(far.device.WrapStream(k.stream.Handle())), core.ErrMismatch, "device 1"},
	})
}
