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
		"a.go":         `package p; import "` + bindingsPath + `"; var f, _, _ = cuda.MemFree, cuda.Init(0), cuda.Stream(0) // cuda.MemAlloc`,
		"b_windows.go": `package p; import driver "` + bindingsPath + `"; var _, _ = driver.DeviceGet, driver.Init`,
		"c.go":         `package p; import "example.com/cuda"; var _ = cuda.StreamQuery`,
		"a_test.go":    `package p; import "` + bindingsPath + `"; var _ = cuda.EventQuery`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	got, err := scan(dir)
	require.NoError(t, err)
	assert.Equal(t, "DeviceGet\nInit\nMemFree\n", got)
}
