package dlpack

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
)

// rig has a stream of ours, and one that stands for another library's.
type rig struct {
	*testing.T
	device       *core.Device
	ours, theirs *core.Stream
	tracer       *core.LeakTracer
}

func newRig(t *testing.T) rig {
	t.Helper()
	d := coretest.Device(t)
	r := rig{t, d, keep(d.NewStream(nil))(t), keep(d.NewStream(nil))(t), core.NewLeakTracer(&core.TraceOptions{Device: d})}
	t.Cleanup(r.tracer.Stop)
	return r
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

func keep[T io.Closer](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		tb.Cleanup(func() { assert.NoError(tb, value.Close()) })
		return value
	}
}

func (r rig) upload(values ...int32) core.Buffer[int32] {
	r.Helper()
	b := keep(core.Alloc[int32](must(r.device.DefaultResource())(r), r.ours, len(values)))(r)
	require.NoError(r, b.Upload(r.ours, values))
	return b
}

func (r rig) download(s *core.Stream, b core.Buffer[int32]) []int32 {
	r.Helper()
	values := make([]int32, b.Len())
	require.NoError(r, b.Download(s, values))
	return values
}

// end deletes a tensor, and waits for its release.
func (r rig) end(tensor *Tensor) {
	r.Helper()
	tensor.Delete()
	require.NoError(r, Flush(r.Context()))
}
