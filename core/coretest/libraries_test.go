package coretest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/metrics"
)

func TestTheLibrariesServeEveryTestsDevice(t *testing.T) {
	for i := range 8 {
		t.Run("", func(t *testing.T) {
			r := newRig(t)
			t.Parallel()
			matrix := func(values ...float32) blas.Matrix[float32] {
				return blas.Matrix[float32]{Rows: 2, Cols: 2, Data: upload(r, values...)}
			}
			a, c := matrix(1, 2, 3, 4), matrix(0, 0, 0, float32(i))
			require.NoError(t, blas.Gemm(keep(blas.New(r.stream))(t), 1, a, a, 1, c))
			assert.Equal(t, []float32{7, 10, 15, float32(22 + i)}, download(r, c.Data))
			keep(core.Alloc[byte](r.device.PlainResource(core.DeviceMemory), r.stream, 1<<20))(t)
			assert.GreaterOrEqual(t, must(metrics.Read(r.device))(t).MemoryUsed, uint64(1<<20))
		})
	}
}

func TestALeakedHandleHasTheUsersLine(t *testing.T) {
	var m made
	said := failure(t, func(tb testing.TB) { m = here(blas.New(newRig(tb).stream)) })
	assert.Contains(t, said, m.where)
	require.NoError(t, m.object.Close())
}
