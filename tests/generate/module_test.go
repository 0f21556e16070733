package generate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "cudagen-test"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries) //nolint:errcheck // a temporary folder
	m.Run()
}

var buildCudagen = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaries, "cudagen")
	if out, err := exec.Command("go", "build", "-o", path, "../../cmd/cudagen").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// module is a user's Go module in a temporary folder.
type module struct {
	t   *testing.T
	dir string
	env []string
}

// emptyModule needs nothing.
func emptyModule(t *testing.T) module {
	m := module{t, t.TempDir(), []string{fixture.GoFlags(), "GOWORK=off", "GOPROXY=off", "CGO_ENABLED=0"}}
	m.write("go.mod", "module example.com/user\n\ngo 1.26.0\n")
	return m
}

// newModule needs purego and nothing else, so a package that builds in it is self-contained.
func newModule(t *testing.T) module {
	m, checkout := emptyModule(t), module{t: t, dir: fixture.Root(t)}
	m.write("go.mod", m.read("go.mod")+"\nrequire "+checkout.run("go", "list", "-m", "github.com/ebitengine/purego"))
	m.write("go.sum", checkout.read("go.sum"))
	return m
}

func (m module) with(env ...string) module {
	m.env = slices.Concat(m.env, env)
	return m
}

func (m module) write(name, text string) {
	m.t.Helper()
	path := filepath.Join(m.dir, name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(m.t, os.WriteFile(path, []byte(text), 0o666))
}

func (m module) read(name string) string { return read(m.t, filepath.Join(m.dir, name)) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func (m module) try(name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.dir, append(os.Environ(), m.env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (m module) run(name string, args ...string) string {
	m.t.Helper()
	out, err := m.try(name, args...)
	require.NoError(m.t, err, "%s %v:\n%s", name, args, out)
	return out
}

// generate writes the package cuda, and returns what the run printed.
func (m module) generate(args ...string) string {
	m.t.Helper()
	cudagen, err := buildCudagen()
	require.NoError(m.t, err)
	return m.run(cudagen, append([]string{"generate", "-o", "cuda"}, args...)...)
}
