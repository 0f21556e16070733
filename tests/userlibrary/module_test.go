package userlibrary

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// module is a user's module, which requires this checkout.
type module struct {
	*testing.T
	dir string
}

// newModule copies a folder of testdata.
func newModule(t *testing.T, folder string) module {
	m, root := module{t, t.TempDir()}, module{t, fixture.Root(t)}
	require.NoError(t, os.CopyFS(m.dir, os.DirFS(filepath.Join("testdata", folder))))
	const path = "github.com/cudagen/cudagen"
	m.write("go.mod", strings.Replace(root.read("go.mod"), "module "+path, "module example.com/user", 1)+
		fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", path, root.dir))
	m.write("go.sum", root.read("go.sum"))
	return m
}

func (m module) write(name, text string) {
	require.NoError(m, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o666))
}

func (m module) read(name string) string {
	text, err := os.ReadFile(filepath.Join(m.dir, name))
	require.NoError(m, err)
	return string(text)
}

func (m module) try(name string, args ...string) (string, error) {
	if name == "cudagen" {
		var err error
		name, err = buildCudagen()
		require.NoError(m, err)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.dir, append(os.Environ(), fixture.GoFlags(), "GOWORK=off", "GOPROXY=off", "CGO_ENABLED=0",
		"LD_LIBRARY_PATH="+strings.TrimSuffix(m.dir+":"+os.Getenv("LD_LIBRARY_PATH"), ":"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (m module) run(name string, args ...string) string {
	m.Helper()
	out, err := m.try(name, args...)
	require.NoError(m, err, "%s %v:\n%s", name, args, out)
	return out
}
