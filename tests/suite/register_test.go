//go:build linux || windows

package suite

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// registeredLen gives a slice pages of its own, since the driver pins whole pages.
const registeredLen = 1 << 14

func TestARegisteredSliceIsTheBuffersMemory(t *testing.T) {
	r := newRig(t)
	host := sequence(0, registeredLen)
	b := keep(core.Register(r.stream, host[3:]))(t) // which starts in the middle of a page
	assert.Equal(t, core.PinnedMemory, b.Kind())
	view := must(b.Slice(2, 6))(t)
	require.NoError(t, newAdder(t, r.device).add(r.stream, view, 100))
	require.NoError(t, view.WithHost(func(seen []uint32) error {
		assert.Same(t, &host[5], &seen[0])
		return nil
	}))
	assert.Equal(t, []uint32{4, 105, 106, 107, 108, 9}, host[4:10])
}

func TestCopiesWithARegisteredSliceAreAsynchronousUntilClose(t *testing.T) {
	r := newRig(t)
	other, host := keep(r.device.NewStream(nil))(t), make([]uint32, registeredLen)
	src, b := upload(t, r.pool, r.stream, sequence(1, registeredLen)), keep(core.Register(r.stream, host))(t)
	resume := stall(t, other)
	require.NoError(t, b.CopyFrom(other, src, nil))
	assert.Zero(t, host[0])
	whenBlocked(resume)
	require.NoError(t, b.Close())
	assert.Equal(t, sequence(1, registeredLen), host)
	keep(core.Register(r.stream, host))(t) // which the driver refuses unless Close has unpinned it
}

func TestARegisteredSliceIsKeptAliveUntilClose(t *testing.T) {
	r := newRig(t)
	host := sequence(1, registeredLen)
	watch, b := weak.Make(&host[0]), keep(core.Register(r.stream, host))(t)
	runtime.GC()
	require.NotNil(t, watch.Value())
	assert.Equal(t, sequence(1, registeredLen), download(t, r.stream, b))
	require.NoError(t, b.Close())
	assert.Eventually(t, func() bool {
		runtime.GC()
		return watch.Value() == nil
	}, 5*time.Second, time.Millisecond)
}

func TestAFailedRegistrationLeavesNothingPinned(t *testing.T) {
	needSim(t)
	r, host := newRig(t), make([]byte, registeredLen)
	var b core.Buffer[byte]
	failEachCallOf(t, func() (err error) {
		b, err = core.Register(r.stream, host)
		return err
	}, func() { assert.Zero(t, b.Len()) })
	require.NoError(t, b.Close())
}

func TestRegisterMisuseAndLengthZero(t *testing.T) {
	r := newRig(t)
	host, gone := sequence(0, registeredLen), must(r.device.NewStream(nil))(t)
	require.NoError(t, gone.Close())
	b := keep(core.Register(r.stream, host))(t)
	for _, empty := range [][]uint32{nil, host[:0]} {
		assert.Empty(t, download(t, r.stream, keep(core.Register(r.stream, empty))(t)))
	}
	checkRefusals(t, []refusal{
		{"twice", errOf(core.Register(r.stream, host)), cuda.ErrHostMemoryAlreadyRegistered, "cuMemHostRegister"},
		{"pointers", errOf(core.Register(r.stream, []string{"a"})), core.ErrArgument, "pointers"},
		{"a nil stream", errOf(core.Register(nil, host)), core.ErrArgument, "stream"},
		{"a closed stream", errOf(core.Register(gone, host)), core.ErrClosed, "stream"},
	})
	assert.Equal(t, sequence(0, registeredLen), download(t, r.stream, b))
}
