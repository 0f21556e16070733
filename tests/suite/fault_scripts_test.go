//go:build linux || windows

package suite

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// scripts uses every operation of core that reaches the driver, apart from ImportEvent, which needs a second process.
var scripts = []script{
	{"device", 0, func(x *trial) {
		assert.Len(x.t, get(x, core.Devices), 2)
		d := get(x, func() (*core.Device, error) { return core.OpenDevice(1) })
		x.do(
			func() error { return errOf(d.Attribute(cuda.DeviceAttributeWarpSize)) },
			func() error { return errOf(d.CanAccess(x.device)) },
			func() error { _, _, err := d.MemoryInfo(); return err },
			func() error { _, _, err := d.StreamPriorityRange(); return err },
			func() error { return d.Do(cuda.CtxSynchronize) },
		)
		x.expect(x.stream, x.filled(get(x, x.device.DefaultResource), 10), 0)
	}},
	{"streams and events", 0, func(x *trial) {
		s := x.newStream()
		e := get(x, func() (*core.Event, error) { return x.device.NewEvent(&core.EventOptions{Timing: true}) })
		x.do(
			func() error { return errOf(s.Priority()) },
			func() error { return s.HostFunc(func() {}) },
			func() error { return e.Record(s) },
			func() error { return x.stream.WaitEvent(e) },
			func() error { return x.device.DefaultStream().WaitStream(s) },
			func() error { return e.Sync(context.Background()) },
			func() error { return s.Sync(context.Background()) },
			func() error { return s.Sync(x.t.Context()) },
			func() error { return x.device.Sync(x.t.Context()) },
			x.device.Err,
			func() error { return errOf(e.Done()) },
			func() error { return errOf(e.Since(e)) },
		)
	}},
	{"other libraries' work", 0, func(x *trial) {
		b, d := x.filled(x.pool, 10), core.NewDependency(&core.DependencyOptions{Track: true})
		s := x.newStream()
		x.opened = append(x.opened, d)
		x.do(func() error { return s.Do(func(w core.Work) error { return w.DependOn(d) }, b.Bytes()) })
		x.expect(s, b, 0)
	}},
	{"foreign objects", 0, func(x *trial) {
		foreign := get(x, func() (*core.Stream, error) { return x.device.WrapStream(x.stream.Handle()) })
		original := x.filled(x.pool, 10)
		x.opened = x.opened[:len(x.opened)-1] // it is closed after what wraps it
		freed := 0
		b := get(x, func() (core.Buffer[uint32], error) {
			return core.Wrap[uint32](foreign, original.Ptr(), 10, func() error { freed++; return nil })
		})
		x.expect(foreign, b, 0)
		x.do(foreign.Close, b.Close, original.Close)
		assert.Equal(x.t, 1, freed)
		x.expect(x.stream, get(x, func() (core.Buffer[uint32], error) { return core.Register(x.stream, sequence(4, 2000)) }), 4)
	}},
	{"buffers on several streams", 0, func(x *trial) {
		b, c, s, third := x.filled(x.pool, 10), x.alloc(x.pool, 10), x.newStream(), x.newStream()
		x.do(
			func() error { return must(core.Reinterpret[[2]uint32](c))(x.t).Fill(s, [2]uint32{1, 2}) },
			func() error { return b.CopyTo(s, c, nil) },
			func() error { return b.UseOn(third) },
		)
		x.expect(s, c, 0)
		x.do(func() error { return c.CloseOn(third) })
	}},
	{"copies", 0, func(x *trial) {
		b, c, d := x.filled(x.pool, 8), x.alloc(x.pool, 8), x.alloc(x.pool, 8)
		during := &core.CopyOptions{SrcAccess: core.AccessDuringCall}
		x.do(
			func() error { return x.stream.Sync(context.Background()) },
			func() error { return c.CopyFrom(x.stream, b, during) },
			func() error { return core.CopyBatch(x.stream, []core.Copy[uint32]{{Dst: c, Src: b}, {Dst: d, Src: b}}) },
			func() error { return b.CopyRectFrom(x.stream, d, core.Rect{Width: 4, Height: 2}) },
		)
		x.expect(x.stream, b, 0)
	}},
	{"plain resources", 0, func(x *trial) {
		for _, kind := range []core.MemoryKind{core.DeviceMemory, core.PinnedMemory, core.ManagedMemory} {
			b := x.filled(core.NewStatsResource(core.NewLimitResource(x.device.PlainResource(kind), 40)), 10)
			if x.expect(x.stream, b, 0); kind != core.DeviceMemory {
				x.do(func() error { return b.WithHost(func([]uint32) error { return nil }) })
			}
		}
	}},
	{"pool attributes", 0, func(x *trial) {
		borrowed := get(x, func() (*core.Pool, error) { return x.device.DefaultPool(core.DeviceMemory) })
		found := get(x, borrowed.Settings)
		x.do(
			func() error {
				return borrowed.Configure(func(s *core.PoolSettings) { *s = core.PoolSettings{ReleaseThreshold: 1} })
			},
			func() error { return errOf(x.pool.Stats()) },
			func() error { return x.pool.Trim(0) },
			x.pool.ResetPeaks, borrowed.Close,
		)
		assert.Equal(x.t, found, get(x, get(x, func() (*core.Pool, error) { return x.device.DefaultPool(core.DeviceMemory) }).Settings))
	}},
	{"pinned pool", 12020, func(x *trial) { x.expect(x.stream, x.filled(x.newPool(capped(core.PinnedMemory, 32<<20)), 10), 0) }},
	{"managed pool", 13000, func(x *trial) {
		b := x.alloc(x.newPool(capped(core.ManagedMemory, 0)), 1024)
		x.do(func() error { return core.Discard(x.stream, b) }, func() error { return core.DiscardAndPrefetch(x.stream, core.OnDevice(0), b) })
	}},
	{"managed memory", 0, func(x *trial) {
		b := x.filled(x.device.PlainResource(core.ManagedMemory), 1024)
		x.do(
			func() error { return b.Advise(cuda.MemAdviseSetPreferredLocation, core.OnHost()) },
			func() error { return core.Prefetch(x.stream, core.OnDevice(0), b) },
		)
		assert.Equal(x.t, core.OnHost(), get(x, b.Advice).PreferredLocation)
	}},
	{"peers", 0, func(x *trial) {
		peer := get(x, func() (*core.Device, error) { return core.OpenDevice(1) })
		s := get(x, func() (*core.Stream, error) { return peer.NewStream(nil) })
		far := get(x, func() (core.Buffer[uint32], error) {
			return core.Alloc[uint32](peer.PlainResource(core.DeviceMemory), s, 10)
		})
		near := x.filled(x.pool, 10)
		x.do(func() error { return far.CopyFrom(s, near, nil) }, func() error { return x.pool.SetPeerAccess(peer, true) })
		x.expect(s, far, 0)
		x.expect(s, near, 0)
	}},
	{"reused blocks", 0, func(x *trial) {
		for range 3 {
			x.do(x.alloc(x.pool, 10).Close)
		}
	}},
	{"cache", 0, func(x *trial) {
		cache := get(x, func() (*core.Cache, error) { return core.NewCache(x.pool, nil) })
		x.do(x.alloc(cache, 10).Close, x.alloc(cache, 1000).Close, cache.Flush, x.alloc(cache, 10).Close, x.alloc(cache, 1000).Close)
		x.expect(x.stream, x.filled(cache, 10), 0)
	}},
	{"small transfers", 0, func(x *trial) {
		x.expect(x.stream, x.filled(x.pool, 10), 0)
		x.expect(x.stream, x.filled(x.pool, 70_000), 0)
	}},
	{"staged transfers", 0, func(x *trial) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
		x.expect(x.stream, x.filled(x.pool, 1<<19+1), 0)
	}},
	{"streamed transfers", 0, func(x *trial) {
		b, data := x.alloc(x.pool, 300_000), noise(1, 1_200_000)
		var out bytes.Buffer
		x.do(
			func() error { return errOf(b.UploadFrom(x.stream, bytes.NewReader(data))) },
			func() error { out.Reset(); return errOf(b.DownloadTo(x.stream, &out)) },
		)
		sameBytes(x.t, data, out.Bytes())
	}},
	{"kernels", 0, func(x *trial) {
		adder, b := x.adder(), x.filled(x.pool, 10)
		x.do(
			func() error { return errOf(adder.kernel.Attribute(cuda.FuncAttributeNumRegs)) },
			func() error { return errOf(adder.kernel.Occupancy(64, 64<<10)) },
			func() error { _, _, err := adder.kernel.BestBlockSize(0); return err },
			func() error { return adder.add(x.stream, b, 2) },
			func() error { return adder.add(x.stream, b, 3) }, // which finds the kernel ready
		)
		x.expect(x.stream, b, 5)
	}},
	{"capture", 0, func(x *trial) {
		adder, b, doomed, s, side := x.adder(), x.filled(x.pool, 10), x.alloc(x.pool, 10), x.stream, x.newStream()
		graph := get(x, func() (*core.Graph, error) {
			return s.Capture(func() error {
				scratch, err := core.Alloc[uint32](x.pool, s, 10)
				if err != nil {
					return err
				}
				if err = errors.Join(scratch.CopyFrom(s, b, nil), side.WaitStream(s)); err == nil {
					err = errors.Join(adder.add(side, scratch, 1), b.CopyFrom(side, scratch, nil))
				}
				return errors.Join(err, scratch.Close(), doomed.Close())
			})
		})
		x.do(func() error { return graph.Launch(side) })
		x.expect(side, b, 1)
		x.do(func() error { return errOf(x.device.GraphMemoryStats()) }, x.device.ResetGraphMemoryPeaks, x.device.TrimGraphMemory)
	}},
	{"graph memory that outlives its capture", 0, func(x *trial) {
		var b core.Buffer[uint32]
		graph := get(x, func() (*core.Graph, error) {
			return x.stream.Capture(func() (err error) {
				b, err = core.Alloc[uint32](x.pool, x.stream, 1)
				x.opened = append(x.opened, b)
				if err != nil {
					return err
				}
				return b.Fill(x.stream, 9)
			})
		})
		x.do(func() error { return graph.Launch(x.stream) })
		x.expect(x.stream, b, 9)
	}},
	{"virtual memory", 0, func(x *trial) {
		v := get(x, func() (*core.VirtualBuffer[uint32], error) { return core.Reserve[uint32](x.stream, 4<<20) })
		b := get(x, func() (core.Buffer[uint32], error) { return v.GrowTo(1001) })
		x.do(func() error { return b.Upload(x.stream, sequence(0, 1001)) }, func() error { return errOf(v.GrowTo(3<<20 + 1)) })
		x.expect(x.stream, b, 0)
	}},
	{"sharing", 0, func(x *trial) {
		if runtime.GOOS != "linux" {
			x.t.Skip("sharing needs Linux")
		}
		pool := x.newPool(&core.PoolOptions{Shared: true})
		e := get(x, func() (*core.Event, error) { return x.device.NewEvent(&core.EventOptions{Shared: true}) })
		var ofPool core.Descriptor
		file := get(x, func() (file *os.File, err error) { ofPool, file, err = pool.Export(); return file, err })
		original := x.filled(pool, 10)
		ofBuffer := get(x, original.Export)
		require.Equal(x.t, get(x, e.Export).Device(), ofBuffer.Device())
		imported := get(x, func() (*core.Pool, error) { return x.device.ImportPool(ofPool, file) })
		b := get(x, func() (core.Buffer[uint32], error) { return core.Import[uint32](imported, x.stream, ofBuffer) })
		x.expect(x.stream, b, 0)
		x.do(b.Close) // before the original
	}},
}
