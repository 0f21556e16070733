//go:build linux && amd64

package kernels

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

// `make generate` leaves these packages alone on a machine without NVRTC, so a diff would not show that they are stale.
func TestTheRepositorysOwnPackagesAreCurrent(t *testing.T) {
	t.Parallel()
	p, root := newProject(t, "12.9", nil), fixture.Root(t)
	examples, err := filepath.Glob(filepath.Join(root, "examples/*/*.go"))
	require.NoError(t, err)
	directive, checked := regexp.MustCompile(`(?m)^//go:generate go tool cudagen (kernels .*)`), 0
	for _, path := range append(examples, filepath.Join(root, "tests/bench/doc.go")) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, match := range directive.FindAllStringSubmatch(string(text), -1) {
			p.dir, checked = filepath.Dir(path), checked+1
			said, code := p.try("cudagen", strings.Fields(match[1]+" --check")...)
			assert.Zero(t, code, "run make generate for %s: %s", path, said)
		}
	}
	assert.GreaterOrEqual(t, checked, 2)
}
