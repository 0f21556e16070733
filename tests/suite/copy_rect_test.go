//go:build linux || windows

package suite

import (
	"cmp"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// copyRectOnHost does what CopyRectFrom should.
func copyRectOnHost(dst, src []uint32, rect core.Rect) {
	for y := range rect.Height {
		copy(dst[y*cmp.Or(rect.DstPitch, rect.Width):][:rect.Width], src[y*cmp.Or(rect.SrcPitch, rect.Width):])
	}
}

func TestARectangleIsCopiedBetweenEveryKindOfMemory(t *testing.T) {
	r := newRig(t)
	resources := []core.MemoryResource{r.pool, r.device.PlainResource(core.PinnedMemory), r.device.PlainResource(core.ManagedMemory)}
	for _, to := range resources {
		for _, from := range resources {
			dst, src := keep(core.Alloc[uint32](to, r.stream, 40))(t), upload(t, from, r.stream, sequence(100, 40))
			for _, rect := range []core.Rect{
				{Width: 3, Height: 4, DstPitch: 5, SrcPitch: 7},
				{Width: 3, Height: 4, SrcPitch: 7},
				{Width: 3, Height: 4, DstPitch: 12}, // which ends with the buffer, in the middle of a pitch
				{Width: 1, Height: 19, DstPitch: 2},
				{Width: 5, Height: 1, DstPitch: math.MaxInt},
				{Width: 5}, {Height: 5, SrcPitch: 2}, {},
			} {
				want := sequence(0, 40)
				require.NoError(t, dst.Upload(r.stream, want))
				require.NoError(t, must(dst.Slice(1, 40))(t).CopyRectFrom(r.stream, must(src.Slice(2, 40))(t), rect), "%+v", rect)
				copyRectOnHost(want[1:], sequence(102, 38), rect)
				assert.Equal(t, want, download(t, r.stream, dst), "%+v from %v to %v", rect, src.Kind(), dst.Kind())
			}
		}
	}
}

func TestARectangleMovesWithinABufferInAGraph(t *testing.T) {
	r := newRig(t)
	want, rect := sequence(0, 12), core.Rect{Width: 2, Height: 3, DstPitch: 4, SrcPitch: 4}
	b := upload(t, r.pool, r.stream, want)
	g := keep(r.stream.Capture(func() error { return must(b.Slice(2, 12))(t).CopyRectFrom(r.stream, b, rect) }))(t)
	assert.Equal(t, want, download(t, r.stream, b))
	require.NoError(t, g.Launch(r.stream))
	copyRectOnHost(want[2:], want, rect)
	assert.Equal(t, want, download(t, r.stream, b))
}

func TestRectangleMisuse(t *testing.T) {
	r := newRig(t)
	dst, src, closed := upload(t, r.pool, r.stream, sequence(0, 12)), upload(t, r.pool, r.stream, sequence(50, 20)), upload(t, r.pool, r.stream, []uint32{1})
	empty := upload(t, r.pool, r.stream, []uint32{})
	require.NoError(t, errors.Join(closed.Close(), empty.CopyRectFrom(r.stream, empty, core.Rect{})))
	try := func(rect core.Rect) error { return dst.CopyRectFrom(r.stream, src, rect) }
	checkRefusals(t, []refusal{
		{"past the destination", try(core.Rect{Width: 3, Height: 3, DstPitch: 5}), core.ErrRange, "3 rows of 3 elements, 5 apart, in a buffer of length 12"},
		{"past the source", try(core.Rect{Width: 3, Height: 3, SrcPitch: 9}), core.ErrRange, "length 20"},
		{"too wide", try(core.Rect{Width: 13, Height: 1}), core.ErrRange, "13 elements"},
		{"a pitch below the width", try(core.Rect{Width: 3, Height: 2, SrcPitch: 2}), core.ErrRange, "2 apart"},
		{"a negative width", try(core.Rect{Width: -1, Height: 1}), core.ErrRange, "-1"},
		{"a negative height", try(core.Rect{Width: 1, Height: -1}), core.ErrRange, "-1"},
		{"a negative pitch", try(core.Rect{Width: 1, Height: 2, DstPitch: -1}), core.ErrRange, "-1"},
		{"an extent that overflows", try(core.Rect{Width: 1, Height: 5, DstPitch: 1 << 62}), core.ErrRange, "5 rows"},
		{"rows that overlap", must(dst.Slice(3, 12))(t).CopyRectFrom(r.stream, dst, core.Rect{Width: 2, Height: 2, DstPitch: 4, SrcPitch: 4}), core.ErrArgument, "overlap"},
		{"a closed source", dst.CopyRectFrom(r.stream, closed, core.Rect{}), core.ErrClosed, "buffer"},
		{"the zero destination", core.Buffer[uint32]{}.CopyRectFrom(r.stream, src, core.Rect{}), core.ErrArgument, "buffer"},
		{"a nil stream", dst.CopyRectFrom(nil, src, core.Rect{}), core.ErrArgument, "stream"},
	})
	assert.Equal(t, sequence(0, 12), download(t, r.stream, dst))
}

func TestAPitchAboveTheDevicesLimitNamesTheAlternative(t *testing.T) {
	needSim(t)
	r := newRig(t)
	dst, src := upload(t, r.pool, r.stream, sequence(0, 20)), upload(t, r.pool, r.stream, sequence(50, 20))
	require.NoError(t, sim.OverrideAttribute(0, int(cuda.DeviceAttributeMaxPitch), 32))
	require.NoError(t, dst.CopyRectFrom(r.stream, src, core.Rect{Width: 1, Height: 2, SrcPitch: 8}))
	err := dst.CopyRectFrom(r.stream, src, core.Rect{Width: 1, Height: 2, SrcPitch: 9})
	checkRefusals(t, []refusal{{"pitch", err, core.ErrRange, "CopyBatch"}})
}
