package gokernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/gokernels"
	"github.com/cudagen/cudagen/tests/fixture"
)

// module is a user's, called user, that has this repository as a dependency.
type module struct {
	tb  testing.TB
	dir string
	env []string
}

// newModule starts with a folder of testdata, unless that is "".
func newModule(tb testing.TB, from string) module {
	m, root := module{tb: tb, dir: tb.TempDir()}, fixture.Root(tb)
	if from != "" {
		require.NoError(tb, os.CopyFS(m.dir, os.DirFS(filepath.Join("testdata", from))))
	}
	const ours = "github.com/cudagen/cudagen"
	own := module{tb: tb, dir: root}
	m.write("go.sum", own.read("go.sum"))
	m.write("go.mod", strings.Replace(own.read("go.mod"), ours, "user", 1)+"require "+ours+" v0.0.0\nreplace "+ours+" => "+root+"\n")
	return m
}

func (m module) read(name string) string {
	m.tb.Helper()
	text, err := os.ReadFile(filepath.Join(m.dir, name))
	require.NoError(m.tb, err)
	return string(text)
}

func (m module) write(name, text string) {
	m.tb.Helper()
	require.NoError(m.tb, os.MkdirAll(filepath.Dir(filepath.Join(m.dir, name)), 0o755))
	require.NoError(m.tb, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o644))
}

func (m module) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = m.dir, append(os.Environ(), m.env...)
	return cmd
}

func (m module) try(program string, args ...string) (string, error) {
	out, err := m.command(program, args...).CombinedOutput()
	return string(out), err
}

func (m module) run(program string, args ...string) string {
	m.tb.Helper()
	out, err := m.try(program, args...)
	require.NoError(m.tb, err, out)
	return out
}

func (m module) translate() (*gokernels.Translation, error) {
	return gokernels.Translate(m.tb.Context(), m.dir, ".")
}
