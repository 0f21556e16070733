package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheEmbeddedListIsCurrent(t *testing.T) {
	want, err := scan("../../../core")
	require.NoError(t, err)
	got, err := os.ReadFile("../core.txt")
	require.NoError(t, err)
	assert.Equal(t, want, string(got), "run `make generate`")
}

func TestScanListsFunctionsOfTheBindingsOnly(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.go":          `package p; import "` + bindingsPath + `cuda"; var f, _, _ = cuda.MemFree, cuda.Init(0), cuda.Stream(0) // cuda.MemAlloc`,
		"b_windows.go":  `package p; import driver "` + bindingsPath + `cuda"; var _, _ = driver.DeviceGet, driver.Init`,
		"sub/d.go":      `package q; import "` + bindingsPath + `cublas"; var _, _ = cublas.Sgemm, cublas.Loaded`,
		"testdata/e.go": `package r; import "` + bindingsPath + `cublas"; var _ = cublas.Dgemm`,
		"c.go":          `package p; import "example.com/cuda"; var _ = cuda.StreamQuery`,
		"a_test.go":     `package p; import "` + bindingsPath + `cuda"; var _ = cuda.EventQuery`,
	} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	got, err := scan(dir)
	require.NoError(t, err)
	assert.Equal(t, "cublas.Sgemm\ncuda.DeviceGet\ncuda.Init\ncuda.MemFree\n", got)
}
