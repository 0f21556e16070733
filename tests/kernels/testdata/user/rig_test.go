// Package user stands for a user's module. The test one folder up generates the packages that it imports, and runs it.
package user

import (
	"io"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

// The context takes a third of a second to make, so it is kept.
var device = sync.OnceValues(func() (*core.Device, error) { return core.OpenDevice(0) })

type rig struct {
	testing.TB
	device *core.Device
	stream *core.Stream
	pool   *core.Pool
}

func newRig(tb testing.TB) rig {
	d, err := device()
	require.NoError(tb, err)
	return rig{tb, d, keep(d.NewStream(nil))(tb), keep(d.NewPool(nil))(tb)}
}

func needGPU(tb testing.TB) {
	if os.Getenv("CUDAGEN_GPU") != "1" {
		tb.Skip("this needs a GPU")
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

func upload[T any](r rig, values ...T) core.Buffer[T] {
	r.Helper()
	b := keep(core.Alloc[T](r.pool, r.stream, len(values)))(r)
	require.NoError(r, b.Upload(r.stream, values))
	return b
}

func download[T any](r rig, b core.Buffer[T]) []T {
	r.Helper()
	values := make([]T, b.Len())
	require.NoError(r, b.Download(r.stream, values))
	return values
}

var one = core.Linear(1, 1)
