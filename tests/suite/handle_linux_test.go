package suite

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func TestAClassicHandleSharesAViewBetweenProcesses(t *testing.T) {
	contents := func(p party, b core.Buffer[int32]) []int32 {
		values := make([]int32, b.Len())
		require.NoError(p.t, b.Download(p.stream, values))
		return values
	}
	betweenProcesses(t, func(t *testing.T, p party) {
		b := keep(core.Alloc[int32](p.device.PlainResource(core.DeviceMemory), p.stream, 5))(t)
		require.NoError(t, b.Upload(p.stream, []int32{1, 2, 3, 4, 5}))
		h := must(must(b.Slice(1, 4))(t).ExportIPC())(t)
		assert.Equal(t, []uint64{4, 12}, []uint64{h.Offset, h.Size})
		require.ErrorContains(t, errOf(core.ImportIPC[int32](p.stream, h)), "another process")
		require.NoError(t, binary.Write(p.conn, binary.LittleEndian, h))
		must(p.conn.Read(make([]byte, 1)))(t)
		assert.Equal(t, []int32{1, 7, 7, 7, 5}, contents(p, b))
	}, func(t *testing.T, p party) {
		var h core.IPCHandle
		require.NoError(t, binary.Read(p.conn, binary.LittleEndian, &h))
		first, second := must(core.ImportIPC[int32](p.stream, h))(t), must(core.ImportIPC[int32](p.stream, h))(t)
		require.NoError(t, first.Close())
		for _, wrong := range [][2]uint64{{0, 1 << 30}, {1 << 30, 4}, {1<<64 - 4, 8}} {
			require.ErrorIs(t, errOf(core.ImportIPC[int32](p.stream, core.IPCHandle{Handle: h.Handle, Offset: wrong[0], Size: wrong[1]})), core.ErrRange)
		}
		require.Error(t, errOf(core.ImportIPC[int64](p.stream, h)))
		assert.Equal(t, []int32{2, 3, 4}, contents(p, second))
		require.NoError(t, second.Fill(p.stream, 7))
		require.NoError(t, second.Close())
		must(p.conn.Write([]byte{0}))(t)
	})
}

func TestOnlyPlainDeviceMemoryHasAClassicHandle(t *testing.T) {
	r := newRig(t)
	for name, b := range map[string]core.Buffer[byte]{
		"pool":    keep(core.Alloc[byte](r.pool, r.stream, 1))(t),
		"cache":   keep(core.Alloc[byte](keep(core.NewCache(r.pool, nil))(t), r.stream, 1))(t),
		"pinned":  keep(core.Alloc[byte](r.device.PlainResource(core.PinnedMemory), r.stream, 1))(t),
		"virtual": must(keep(core.Reserve[byte](r.stream, 1<<22))(t).GrowTo(1))(t),
	} {
		_, err := b.ExportIPC()
		require.ErrorIs(t, err, core.ErrArgument, name)
		require.ErrorContains(t, err, "PlainResource", name)
	}
	empty := must(keep(core.Alloc[byte](r.device.PlainResource(core.DeviceMemory), r.stream, 0))(t).ExportIPC())(t)
	assert.Zero(t, keep(core.ImportIPC[byte](r.stream, empty))(t).Len())
	require.ErrorContains(t, errOf(core.ImportIPC[byte](r.stream, core.IPCHandle{Size: 1})), "opening an IPC handle")
}
