//go:build linux || windows

package suite

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func TestLeakTracerNamesTheLineOfEachOpenBuffer(t *testing.T) {
	r := newRig(t)
	keep(core.Alloc[byte](r.pool, r.stream, 1))(t) // before the recording
	tracer := core.NewLeakTracer(nil)
	_, file, line, _ := runtime.Caller(0)
	first := keep(core.Alloc[uint32](r.pool, r.stream, 10))(t)
	second := keep(core.Wrap[byte](r.stream, first.Ptr(), 7, nil))(t)
	require.NoError(t, must(core.Alloc[byte](r.pool, r.stream, 2))(t).Close())
	must(first.Slice(0, 1))(t)
	tracer.Stop()
	keep(core.Alloc[byte](r.pool, r.stream, 3))(t)

	leaks := tracer.Objects()
	require.Len(t, leaks, 2)
	for i, size := range []int{40, 7} {
		assert.Equal(t, fmt.Sprintf("%s:%d: %d", file, line+1+i, size), fmt.Sprintf("%s:%d: %d", leaks[i].File, leaks[i].Line, leaks[i].Size))
		assert.Contains(t, leaks[i].Frames[0].Function, t.Name())
	}
	require.NoError(t, second.Close())
	require.Len(t, tracer.Objects(), 1)
	assert.Equal(t, leaks[0].Line, tracer.Objects()[0].Line)
}
