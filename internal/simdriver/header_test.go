//go:build linux && amd64

package simdriver

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

// The real header declares older revisions too, so every entry point has a prototype there to be checked against.
func TestCompilesAgainstTheRealHeaderWithoutWarnings(t *testing.T) {
	files, err := filepath.Glob("c/*.c")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	flags := []string{"-std=gnu11", "-fsyntax-only", "-Wall", "-Wextra", "-Wmissing-prototypes", "-Werror", "-isystem", fixture.Include(t, "13.2")}
	out, err := exec.Command(fixture.Tool(t, "gcc"), append(flags, files...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
