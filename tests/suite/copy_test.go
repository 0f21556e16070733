//go:build linux || windows

package suite

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func TestCopyOfAPartStaysBetweenItsGuards(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		for _, kind := range everyMemoryKind {
			a, b := upload(t, resource, r.stream, []byte("0123456789")), upload(t, r.device.PlainResource(kind), r.stream, []byte("abcdefghij"))
			part := func(b core.Buffer[byte], from int) core.Buffer[byte] { return must(b.Slice(from, from+3))(t) }
			require.NoError(t, errors.Join(
				part(a, 1).CopyTo(r.stream, part(b, 2), nil), part(a, 3).CopyFrom(r.stream, part(b, 7), nil), part(a, 6).CopyFrom(r.stream, part(a, 3), nil),
			))
			assert.Equal(t, "012hijhij9", string(download(t, r.stream, a)), kind)
			assert.Equal(t, "ab123fghij", string(download(t, r.stream, b)), kind)
		}
	})
}

// optionsRoute returns the call that copies with options on a kind of stream, and the reason if the options are dropped.
func optionsRoute(stream string) (symbol, reason string) {
	switch {
	case stream == "capturing":
		return "cuMemcpyAsync", "being captured"
	case version < 12080:
		return "cuMemcpyAsync", "older than CUDA 12.8"
	case stream == "default":
		return "cuMemcpyAsync", "default stream"
	case version < 13000:
		return "cuMemcpyBatchAsync", ""
	case version < 13020:
		return "cuMemcpyBatchAsync_v2", ""
	}
	return "cuMemcpyWithAttributesAsync", ""
}

func TestCopyOptionsTakeTheBestCallAndWarnOnce(t *testing.T) {
	for _, stream := range []string{"created", "default", "capturing"} {
		for name, options := range map[string]*core.CopyOptions{
			"nil": nil, "zero": {}, "overlap": {PreferOverlap: true}, "any time": {SrcAccess: core.AccessAnyTime},
			"during the call": {SrcAccess: core.AccessDuringCall}, "hints": {SrcHint: core.OnHost(), DstHint: core.OnDevice(0)},
		} {
			t.Run(stream+"/"+name, func(t *testing.T) {
				r, logged := newRig(t), captureLogs(t)
				s, from, to := r.stream, r.device.PlainResource(core.PinnedMemory), core.MemoryResource(r.pool)
				if stream == "default" {
					s = r.device.DefaultStream()
				}
				if name == "hints" {
					from, to = r.device.PlainResource(core.ManagedMemory), r.device.PlainResource(core.ManagedMemory)
				}
				src, dst := upload(t, from, s, sequence(1, 256)), upload(t, to, s, make([]uint32, 256))
				symbol, reason := optionsRoute(stream)
				if options == nil || *options == (core.CopyOptions{}) {
					symbol, reason = "cuMemcpyAsync", ""
				}
				var calls []string
				copyTwice := func() error {
					if sim != nil {
						sim.StartTrace()
						defer func() { calls = sim.StopTrace() }()
					}
					return errors.Join(dst.CopyFrom(s, src, options), src.CopyTo(s, dst, options))
				}
				switch {
				case stream != "capturing":
					require.NoError(t, copyTwice())
				case name == "during the call":
					require.ErrorIs(t, errOf(s.Capture(copyTwice)), core.ErrCapturing)
					assert.Empty(t, logged.String())
					return
				default:
					require.NoError(t, keep(s.Capture(copyTwice))(t).Launch(s))
				}

				assert.Equal(t, sequence(1, 256), download(t, s, dst))
				if sim != nil {
					assert.Equal(t, []string{symbol, symbol}, slices.DeleteFunc(calls, func(call string) bool { return !strings.HasPrefix(call, "cuMemcpy") }))
				}
				if reason == "" {
					assert.Empty(t, logged.String())
				} else {
					assert.Regexp(t, `^.*level=WARN .*`+reason+`.*\n$`, logged.String())
				}
			})
		}
	}
}

func TestCopyOptionsWarnForEachReason(t *testing.T) {
	r, logged := newRig(t), captureLogs(t)
	src, dst := upload(t, r.pool, r.stream, sequence(0, 4)), upload(t, r.pool, r.stream, sequence(0, 4))
	options := &core.CopyOptions{PreferOverlap: true}
	require.NoError(t, dst.CopyFrom(r.device.DefaultStream(), src, options))
	keep(r.stream.Capture(func() error { return dst.CopyFrom(r.stream, src, options) }))(t)
	assert.Equal(t, 2, strings.Count(logged.String(), "level=WARN"), logged.String())
}

func TestCopyDuringTheCallLetsTheSourceChangeAtOnce(t *testing.T) {
	r := newRig(t)
	captureLogs(t)
	for _, s := range []*core.Stream{r.stream, r.device.DefaultStream()} {
		src, dst := upload(t, r.device.PlainResource(core.PinnedMemory), s, sequence(1, 256)), keep(core.Alloc[uint32](r.pool, s, 256))(t)
		stallBriefly(t, s)
		require.NoError(t, dst.CopyFrom(s, src, &core.CopyOptions{SrcAccess: core.AccessDuringCall}))
		clear(must(src.UnsafeHost())(t))
		assert.Equal(t, sequence(1, 256), download(t, s, dst))
	}
}
