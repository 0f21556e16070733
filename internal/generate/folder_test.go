package generate

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFolderWithAnotherPackageIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	options := Options{API: "nvrtc", Dir: ".", Package: "gpu", Notes: io.Discard}
	for name, text := range map[string]string{"own.go": "package gpu", "own_test.go": "package gpu_test", "tool.go": "//go:build ignore\n\npackage main"} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	}
	output, err := Plan(options)
	require.NoError(t, err)
	require.NoError(t, output.Write())

	_, err = Plan(Options{API: "cuda", Dir: ".", Package: "gpu", Notes: io.Discard})
	require.ErrorContains(t, err, "holds the bindings of nvrtc.h, and not of cuda.h")

	require.NoError(t, os.WriteFile("main.go", []byte("package main"), 0o666))
	_, err = Plan(options)
	require.ErrorContains(t, err, "main.go is in package main, so package gpu cannot")
}
