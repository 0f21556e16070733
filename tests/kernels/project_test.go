//go:build linux && amd64

package kernels

import (
	"bytes"
	"flag"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "cudagen-test"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // a temporary folder
	m.Run()
}

var prebuilt = flag.String("cudagen", "", "the absolute path of the command, for a machine without Go")

var buildCudagen = sync.OnceValues(func() (string, error) {
	if *prebuilt != "" {
		return *prebuilt, nil
	}
	path := filepath.Join(scratch, "cudagen")
	if out, err := exec.Command("go", "build", "-o", path, "../../cmd/cudagen").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// project is a user's folder of sources.
type project struct {
	tb  testing.TB
	dir string
	env []string
}

func newProject(tb testing.TB, release string, files map[string]string) project {
	p := project{tb, tb.TempDir(), []string{
		"CUDAGEN_NVRTC=" + filepath.Join(fixture.Toolkit(tb, release), "lib", "libnvrtc.so."+release[:2]),
		"CUDAGEN_CACHE=" + filepath.Join(scratch, "cache"),
		fixture.GoFlags(), "GOWORK=off", "GOPROXY=off",
	}}
	for name, text := range files {
		p.write(name, text)
	}
	return p
}

func (p project) with(env ...string) project {
	p.env = slices.Concat(p.env, env)
	return p
}

func (p project) write(name, text string) {
	path := filepath.Join(p.dir, name)
	require.NoError(p.tb, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(p.tb, os.WriteFile(path, []byte(text), 0o644))
}

// folder returns the files of a folder, by name.
func (p project) folder(name string) map[string]string {
	entries, err := os.ReadDir(filepath.Join(p.dir, name))
	require.NoError(p.tb, err)
	files := map[string]string{}
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			text, err := os.ReadFile(filepath.Join(p.dir, name, entry.Name()))
			require.NoError(p.tb, err)
			files[entry.Name()] = string(text)
		}
	}
	return files
}

// try runs a program, or cudagen, and returns what it printed and its exit code.
func (p project) try(program string, args ...string) (string, int) {
	if program == "cudagen" {
		var err error
		program, err = buildCudagen()
		require.NoError(p.tb, err)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), p.env...)
	out, err := cmd.CombinedOutput()
	require.NotNil(p.tb, cmd.ProcessState, "%v", err)
	return string(out), cmd.ProcessState.ExitCode()
}

func (p project) run(program string, args ...string) string {
	p.tb.Helper()
	out, code := p.try(program, args...)
	require.Zero(p.tb, code, out)
	return out
}

// generate writes the package out, for one architecture, and returns what the command said.
func (p project) generate(args ...string) string {
	p.tb.Helper()
	return p.run("cudagen", append([]string{"kernels", "-o", "out", "--arch", "sm_75"}, args...)...)
}

// methods returns the signature of each of the package's own methods, without what every launch has.
func (p project) methods() (signatures []string) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", p.folder("out")["kernels.gen.go"], 0)
	require.NoError(p.tb, err)
	common := strings.NewReplacer("( stream *core.Stream, config core.LaunchConfig, ", "(", "(stream *core.Stream, config core.LaunchConfig, ", "(",
		"(stream *core.Stream, config core.LaunchConfig", "(", ", ) error", ")", ") error", ")", "core.", "")
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && !slices.Contains([]string{"Load", "Preload", "Kernel", "With", "Close"}, f.Name.Name) {
			var text bytes.Buffer
			require.NoError(p.tb, format.Node(&text, files, f.Type))
			signatures = append(signatures, f.Name.Name+common.Replace(strings.Join(strings.Fields(text.String()[len("func"):]), " ")))
		}
	}
	return signatures
}
