//go:build linux || windows

package suite

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func TestABatchCopiesEachItemWithItsOptions(t *testing.T) {
	for _, on := range []string{"a stream", "the default stream", "a capture"} {
		t.Run(on, func(t *testing.T) {
			r, logged := newRig(t), captureLogs(t)
			s := r.stream
			if on == "the default stream" {
				s = r.device.DefaultStream()
			}
			dst := upload(t, r.pool, s, make([]uint32, 20))
			want := make([]uint32, 20)
			var batch []core.Copy[uint32]
			for i, item := range []struct {
				kind    core.MemoryKind
				length  int
				options *core.CopyOptions
			}{
				{core.DeviceMemory, 3, nil},
				{core.DeviceMemory, 0, nil},
				{core.PinnedMemory, 2, &core.CopyOptions{SrcAccess: core.AccessAnyTime}},
				{core.PinnedMemory, 1, &core.CopyOptions{SrcAccess: core.AccessAnyTime}},
				{core.ManagedMemory, 3, &core.CopyOptions{SrcHint: core.OnHost(), PreferOverlap: true}},
			} {
				values := sequence(uint32(100*i+1), item.length)
				copy(want[4*i:], values)
				src := upload(t, r.device.PlainResource(item.kind), s, values)
				batch = append(batch, core.Copy[uint32]{Dst: must(dst.Slice(4*i, 4*i+item.length))(t), Src: src, Options: item.options})
			}
			wait(t, s)
			if submit := func() error { return core.CopyBatch(s, batch) }; on == "a capture" {
				require.NoError(t, keep(s.Capture(submit))(t).Launch(s))
			} else {
				require.NoError(t, errors.Join(submit(), submit()))
			}
			assert.Equal(t, want, download(t, s, dst))
			warnings := 1
			if on == "a stream" && version >= 12080 {
				warnings = 0
			}
			assert.Equal(t, warnings, strings.Count(logged.String(), "copy options are ignored"))
		})
	}
}

func TestABatchIsOneCallWhereTheDriverHasOne(t *testing.T) {
	needSim(t)
	r, logged := newRig(t), captureLogs(t)
	b := upload(t, r.pool, r.stream, []byte{1, 0, 0})
	at := func(i int) core.Buffer[byte] { return must(b.Slice(i, i+1))(t) }
	sim.StartTrace()
	require.NoError(t, core.CopyBatch(r.stream, []core.Copy[byte]{{Dst: at(1), Src: at(0)}, {Dst: at(2), Src: at(0)}}))
	want := []string{"cuMemcpyBatchAsync_v2"}
	if version < 12080 {
		want = []string{"cuMemcpyAsync", "cuMemcpyAsync"}
	} else if version < 13000 {
		want = []string{"cuMemcpyBatchAsync"}
	}
	assert.Equal(t, want, slices.DeleteFunc(sim.StopTrace(), func(call string) bool { return strings.HasPrefix(call, "cuCtx") }))
	assert.Equal(t, []byte{1, 1, 1}, download(t, r.stream, b))
	assert.Empty(t, logged.String())
}

func TestABatchReadsDuringTheCallWhereAnItemAsks(t *testing.T) {
	r := newRig(t)
	captureLogs(t)
	src, dst := upload(t, r.device.PlainResource(core.PinnedMemory), r.stream, []byte{1, 2}), upload(t, r.pool, r.stream, []byte{0, 0})
	batch := []core.Copy[byte]{
		{Dst: must(dst.Slice(0, 1))(t), Src: must(src.Slice(0, 1))(t)},
		{Dst: must(dst.Slice(1, 2))(t), Src: must(src.Slice(1, 2))(t), Options: &core.CopyOptions{SrcAccess: core.AccessDuringCall}},
	}
	whenBlocked(stall(t, r.stream))
	require.NoError(t, core.CopyBatch(r.stream, batch))
	must(src.UnsafeHost())(t)[1] = 9
	assert.Equal(t, []byte{1, 2}, download(t, r.stream, dst))
	require.ErrorIs(t, errOf(r.stream.Capture(func() error { return core.CopyBatch(r.stream, batch) })), core.ErrCapturing)
}

func TestABatchIsRefusedExactlyWhenItsItemsOverlap(t *testing.T) {
	const length = 48
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	b := keep(core.Alloc[uint32](r.pool, r.stream, length))(t)
	refused := map[bool]int{}
	for range 300 {
		want := sequence(0, length)
		require.NoError(t, b.Upload(r.stream, want))
		var reads, writes [length]int
		batch := make([]core.Copy[uint32], 1+random.IntN(4))
		for i := range batch {
			n := random.IntN(8)
			to, from := random.IntN(length-n), random.IntN(length-n)
			batch[i] = core.Copy[uint32]{Dst: must(b.Slice(to, to+n))(t), Src: must(b.Slice(from, from+n))(t)}
			for j := range n {
				want[to+j] = uint32(from + j)
				writes[to+j]++
				reads[from+j]++
			}
		}
		overlaps := false
		for i := range length {
			overlaps = overlaps || writes[i] > 0 && writes[i]+reads[i] > 1
		}
		refused[overlaps]++
		if err := core.CopyBatch(r.stream, batch); overlaps {
			require.ErrorContains(t, err, "overlap")
			want = sequence(0, length)
		} else {
			require.NoError(t, err)
		}
		require.Equal(t, want, download(t, r.stream, b))
	}
	assert.Len(t, refused, 2)
}

func TestABatchChecksEveryItemFirst(t *testing.T) {
	r := newRig(t)
	buffer := func(values ...byte) core.Buffer[byte] { return upload(t, r.pool, r.stream, values) }
	dst, src, other, empty, closed, gone := buffer(0), buffer(1), buffer(2), buffer(), buffer(3), must(r.device.NewStream(nil))(t)
	require.NoError(t, errors.Join(closed.Close(), gone.Close()))
	first := core.Copy[byte]{Dst: dst, Src: src}
	second := func(c core.Copy[byte]) error { return core.CopyBatch(r.stream, []core.Copy[byte]{first, c}) }
	checkRefusals(t, []refusal{
		{"unequal lengths", second(core.Copy[byte]{Dst: other, Src: empty}), core.ErrMismatch, "item 1"},
		{"a closed source", second(core.Copy[byte]{Dst: other, Src: closed}), core.ErrClosed, "item 1"},
		{"the zero item", second(core.Copy[byte]{}), core.ErrArgument, "item 1"},
		{"an unknown order", second(core.Copy[byte]{Dst: other, Src: src, Options: &core.CopyOptions{SrcAccess: 9}}), core.ErrArgument, "item 1"},
		{"one destination twice", second(first), core.ErrArgument, "items 0 and 1"},
		{"a nil stream", core.CopyBatch[byte](nil, nil), core.ErrArgument, "stream"},
		{"a closed stream", core.CopyBatch(gone, []core.Copy[byte]{first}), core.ErrClosed, "stream"},
	})
	require.NoError(t, errors.Join(core.CopyBatch[byte](r.stream, nil), core.CopyBatch(r.stream, []core.Copy[byte]{{Dst: empty, Src: empty}})))
	assert.Equal(t, []byte{0}, download(t, r.stream, dst))
}
