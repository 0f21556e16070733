//go:build linux || windows

package suite

import (
	"context"
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// An illegal address ruins the context for good, so it happens in a process of its own, whose time limit catches a hang.
func TestIllegalAddressIsReportedAndCloseReturns(t *testing.T) {
	const inChild = "CUDAGEN_STICKY_CHILD"
	if loadDriver(t); os.Getenv(inChild) == "" {
		cmd := self(t, "-test.v", "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(cmd.Env, inChild+"=1")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "--- PASS")
		return
	}

	d := must(core.OpenDevice(0))(t)
	s, side, pool := must(d.NewStream(nil))(t), must(d.NewStream(nil))(t), must(d.NewPool(capped(core.DeviceMemory, 64<<20)))(t)
	cache, event, module := must(core.NewCache(pool, nil))(t), must(d.NewEvent(nil))(t), must(d.LoadModule([]byte(addPTX)))(t)
	adder := adder{must(module.Kernel("add"))(t)}
	small, large := must(core.Alloc[uint32](cache, s, 10))(t), must(core.Alloc[byte](pool, s, stagedSize))(t)
	pinned := must(core.Alloc[uint32](d.PlainResource(core.PinnedMemory), s, 10))(t)
	virtual := must(core.Reserve[byte](s, 1<<20))(t)
	graph := must(s.Capture(func() error { return adder.add(s, small, 1) }))(t)
	must(virtual.GrowTo(1))(t)
	require.NoError(t, large.Upload(side, make([]byte, stagedSize)))

	require.NoError(t, d.Err())
	resume, held, released := stall(t, s), new([64]byte), make(chan struct{})
	runtime.AddCleanup(held, func(released chan struct{}) { close(released) }, released)
	require.NoError(t, adder.kernel.Launch(s, core.Linear(1, 1), cuda.DevicePtr(8), uint32(1), uint32(1)))
	require.NoError(t, s.HostFunc(func() { t.Error("a host function ran after the fault", held[0]) }))
	resume()
	require.Eventually(t, func() bool {
		runtime.GC()
		select {
		case <-released:
			return true
		default:
			return false
		}
	}, 20*time.Second, 10*time.Millisecond, "the host function is let go of")
	require.ErrorIs(t, s.Sync(context.Background()), cuda.ErrIllegalAddress)
	for name, err := range map[string]error{
		"Sync":        side.Sync(t.Context()),
		"Err":         d.Err(),
		"Device.Sync": d.Sync(t.Context()),
		"Launch":      adder.add(s, small, 1),
		"Graph":       graph.Launch(s),
		"Fill":        small.Fill(s, 1),
		"Download":    small.Download(s, make([]uint32, 10)),
		"Upload":      large.Upload(s, make([]byte, stagedSize)),
		"DownloadTo":  errOf(large.DownloadTo(s, io.Discard)),
		"WithHost":    pinned.WithHost(func([]uint32) error { return nil }),
		"Alloc":       errOf(core.Alloc[byte](d.PlainResource(core.DeviceMemory), s, 1)),
		"Record":      event.Record(s),
		"Capture":     errOf(s.Capture(func() error { return nil })),
	} {
		assert.ErrorIs(t, err, cuda.ErrIllegalAddress, name) //nolint:testifylint // each is worth knowing
	}
	for _, closer := range []io.Closer{graph, small, large, pinned, virtual, module, event, cache, pool, side, s, d} {
		if err := closer.Close(); err != nil {
			require.ErrorIs(t, err, cuda.ErrIllegalAddress, "%T", closer)
		}
		require.NoError(t, closer.Close(), "%T is closed all the same", closer)
	}
}
