package kernels

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestPackCompilesTextForEachArchitecture(t *testing.T) {
	t.Setenv("CUDAGEN_CACHE", t.TempDir())
	o := PackOptions{Dir: t.TempDir(), NVRTC: fixture.NVRTC(t, "12.9"), Archs: []string{"sm_80", "sm_90"}}
	modules := []Module{
		{Name: "a.cu", Text: `extern "C" __global__ void a() {}`, Kernels: []kernelpack.Symbol{{Method: "A", Symbol: "a"}}},
		{Name: "b.cu", Text: `extern "C" __global__ void b() {}`, Kernels: []kernelpack.Symbol{{Method: "B", Symbol: "b"}}},
	}
	packed, err := Pack(t.Context(), modules, o)
	require.NoError(t, err)
	a, err := kernelpack.Open(string(packed.Content))
	require.NoError(t, err)
	assert.Equal(t, []kernelpack.Symbol{{Method: "A", Symbol: "a"}, {Method: "B", Source: 1, Symbol: "b"}}, a.Kernels)
	require.Len(t, a.Targets, 3)
	for i, target := range a.Targets {
		image, err := a.Image(1, i)
		require.NoError(t, err)
		defined, err := definedSymbols(image, target.PTX)
		require.NoError(t, err)
		assert.True(t, defined["b"], target)
	}

	require.NoError(t, os.WriteFile(filepath.Join(o.Dir, emit.KernelArchive), packed.Content, 0o644))
	modules[1].Text = `extern "C" __global__ void b(int *p) { *p = 1; }`
	changed, err := Pack(t.Context(), modules, o)
	require.NoError(t, err)
	assert.NotEqual(t, packed.ID, changed.ID)

	modules[1].Text = "nonsense"
	_, err = Pack(t.Context(), modules, o)
	assert.ErrorAs(t, err, new(*compiler.Error))
}
