package gokernels

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWithoutACompilerTheLaunchersAreWrittenAlone(t *testing.T) {
	defer func(has bool) { hasCompiler = has }(hasCompiler)
	hasCompiler = false
	translation, err := Translate(t.Context(), "../../examples/vectoradd", ".")
	require.NoError(t, err)
	var notes strings.Builder
	_, err = translation.Plan(t.Context(), Options{Check: true, Notes: &notes})
	require.ErrorContains(t, err, "generate and check on Linux or Windows")

	output, err := translation.Plan(t.Context(), Options{Notes: &notes})
	require.NoError(t, err)
	stale, err := output.Stale()
	require.NoError(t, err)
	assert.Empty(t, stale, "code that is current stays")

	dir := t.TempDir()
	translation.program.Root.Dir = dir
	output, err = translation.Plan(t.Context(), Options{Notes: &notes})
	require.NoError(t, err)
	require.NoError(t, output.Write())
	assert.Contains(t, notes.String(), "checked and not compiled")
	source, err := os.ReadFile(filepath.Join(dir, "kernels.gen.go"))
	require.NoError(t, err)
	assert.Contains(t, string(source), "func (ks *Kernels) Add(")
	assert.NotContains(t, string(source), "embed")
	assert.NoFileExists(t, filepath.Join(dir, "images.gen.bin"))
}
