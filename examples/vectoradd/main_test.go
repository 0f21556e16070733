package main

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/gpu"
)

// This needs only Go.
func TestTheKernel(t *testing.T) {
	x := []float32{1, 2, 3}
	require.NoError(t, gpu.Run(gpu.Dim3{X: 2}, gpu.Dim3{X: 2}, func(t gpu.Thread) { add(t, x, []float32{10, 20, 30}) }))
	assert.Equal(t, []float32{11, 22, 33}, x)
}

// On a simulated GPU, whose launches call the Go function.
func TestTheProgram(t *testing.T) {
	coretest.Load(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = w
	main()
	require.NoError(t, w.Close())
	printed, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Equal(t, "[11 12 13 14]\n", string(printed))
}
