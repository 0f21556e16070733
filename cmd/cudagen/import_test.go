package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const tinyHeader = `#define CUDA_VERSION 13030
typedef enum { CUDA_SUCCESS } CUresult;
CUresult cuInit(unsigned flags);
`

// invocation is how one run of the command ended.
type invocation struct {
	code           int
	stdout, stderr string
}

func invoke(args ...string) invocation {
	var stdout, stderr strings.Builder
	code := run(args, &stdout, &stderr)
	return invocation{code, stdout.String(), stderr.String()}
}

func TestImportWritesASpecAndKeepsItOnAnyError(t *testing.T) {
	t.Chdir(t.TempDir())
	name := filepath.Join("spec", "cuda", "13.3.json")
	require.NoError(t, os.WriteFile("cuda.h", []byte(tinyHeader), 0o644))
	got := invoke("import", "cuda.h")
	require.Equal(t, 0, got.code, got.stderr)
	assert.Equal(t, name+"\n", got.stdout)
	assert.Contains(t, got.stderr, "versions come from the history")
	written, err := os.ReadFile(name)
	require.NoError(t, err)
	assert.Contains(t, string(written), `{"symbol":"cuInit"`)

	for text, wants := range map[string][]string{
		"":                           {"cuda.h: the header is empty"},
		tinyHeader + "CUresult cuF(": {"cuda.h:4: the header is truncated"},
		tinyHeader + "CUresult cuPrint(const char *format, ...);\nCUresult cuWide(long double x);": {"cannot be bound", "cuPrint", "cuWide"},
	} {
		require.NoError(t, os.WriteFile("cuda.h", []byte(text), 0o644))
		got := invoke("import", "cuda.h")
		assert.Equal(t, 2, got.code)
		assert.Empty(t, got.stdout)
		for _, want := range wants {
			assert.Contains(t, got.stderr, want)
		}
		kept, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.Equal(t, written, kept)
	}
	entries, err := os.ReadDir(filepath.Dir(name))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestImportOfNVRTCNeedsARelease(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("nvrtc.h", []byte("typedef enum { NVRTC_SUCCESS } nvrtcResult; nvrtcResult nvrtcReset(void);"), 0o644))
	assert.Contains(t, invoke("import", ".", "--api", "nvrtc").stderr, "--release")
	assert.Equal(t, invocation{stdout: filepath.Join("out", "nvrtc", "13.3.json") + "\n"},
		invoke("import", ".", "--api", "nvrtc", "--release", "13.3", "--spec", "out"))
}
