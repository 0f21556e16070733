//go:build linux

package api

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Go links only what a program imports. coretest is for tests, and gives them the simulated NVML.
func TestOnlyAProgramThatAsksLinksNVMLOrPprof(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join .Deps \" \"}} ", module+"core/...").Output()
	require.NoError(t, err)
	for dependency, want := range map[string][]string{
		module + "generated/nvml":         {"core/coretest", "core/metrics"},
		"github.com/google/pprof/profile": {"core/memprofile"},
	} {
		var importers []string
		for line := range strings.Lines(string(out)) {
			if name, _, _ := strings.Cut(line, " "); strings.Contains(line, " "+dependency+" ") {
				importers = append(importers, strings.TrimPrefix(name, module))
			}
		}
		assert.Equal(t, want, importers, dependency)
	}
}
