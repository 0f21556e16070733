package mirror

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

//go:embed c
var shared embed.FS

// Platform is where a program runs, and the tools that it takes.
type Platform struct {
	OS, Arch string
	Compiler string
	Runner   []string // the emulator, if there is one
}

// Mirror is a folder with the libraries and plans of shipped packages for one platform.
type Mirror struct {
	Platform
	Dir     string
	APIs    []string
	overlay map[string]string
}

// Sample is the packages that a second way of building has to be tried on. The wrappers are the same in every build,
// and these few have each kind of argument: callbacks, floats, and a large struct by value.
var Sample = []string{"cuda", "curand", "nccl", "nvrtc"}

// New writes and compiles in dir the libraries of some shipped packages.
func New(tb testing.TB, dir string, p Platform, apis []string) *Mirror {
	tb.Helper()
	compiler := fixture.Tool(tb, p.Compiler)
	if len(p.Runner) > 0 {
		fixture.Tool(tb, p.Runner[0])
	}
	m := &Mirror{Platform: p, Dir: dir, overlay: map[string]string{}}
	sources, err := fs.Sub(shared, "c")
	require.NoError(tb, err)
	require.NoError(tb, os.CopyFS(dir, sources))
	root := fixture.Root(tb)
	for _, name := range apis {
		if p.OS == "windows" && name == "nccl" {
			continue
		}
		a := readAPI(tb, name, p)
		m.APIs = append(m.APIs, name)
		m.compile(a, compiler)
		text, err := json.Marshal(a.plan)
		require.NoError(tb, err)
		m.write(tb, name+".json", string(text))
		m.overlay[filepath.Join(root, "tests/bindings/testdata/probe", name+"_table_test.go")] = m.write(tb, name+"_table.go", a.table())
	}

	// The go command repeats a cached result unless the test has read something that has changed.
	for _, folder := range append([]string{"../tests/bindings/testdata/probe", "internal/ffi"}, m.APIs...) {
		_, err := os.ReadDir(filepath.Join(root, "generated", folder))
		require.NoError(tb, err)
	}
	return m
}

func (m *Mirror) write(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(m.Dir, name)
	require.NoError(tb, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// compile builds each unit against its own header. A definition that the header does not declare alike is an error.
func (m *Mirror) compile(a *api, compiler string) {
	gcc := func(args ...string) {
		cmd := exec.Command(compiler, slices.Concat([]string{"-fPIC", "-Wall", "-Wmissing-declarations", "-Werror", "-fmax-errors=5", "-Wno-deprecated-declarations"}, args)...)
		cmd.Dir = m.Dir
		out, err := cmd.CombinedOutput()
		require.NoError(a.tb, err, "%s", out)
	}
	var objects []string
	var all strings.Builder
	for _, r := range a.history {
		if u := a.units[r]; u != nil {
			if folder := "spec-" + a.name + r.Version.String(); !a.hasHeader(r) {
				require.NoError(a.tb, os.Mkdir(filepath.Join(m.Dir, folder), 0o777))
				m.write(a.tb, filepath.Join(folder, a.library.Header), string(r.Header()))
			}
			name := fmt.Sprint(a.name, int(r.Version))
			includes := "#include <" + a.library.Header + ">\n"
			for _, own := range slices.DeleteFunc(slices.Clone(a.library.Own), func(own string) bool { return own == "*" }) {
				includes += "#include <" + own + ">\n"
			}
			m.write(a.tb, name+".c", fmt.Sprintf("#include \"mirror.h\"\n%s\nvoid %s(uint64_t *);\nvoid %[2]s(uint64_t *out) {\n%s}\n\n%s",
				includes, name, &u.facts, &u.funcs))
			gcc(append(a.compilerFlags(r), "-c", name+".c")...)
			objects = append(objects, name+".o")
			line(&all, "void %s(uint64_t *); %[1]s(out);", name)
		}
	}
	m.write(a.tb, a.name+".c", fmt.Sprintf("#include <stdint.h>\nvoid mirror_facts(uint64_t *);\nvoid mirror_facts(uint64_t *out) {\n%s}\n", &all))
	gcc(slices.Concat([]string{"-shared", "-o", a.name + ".mirror", "mirror.c", a.name + ".c"}, objects)...)
}

// Options says how to build the probe.
type Options struct {
	Cgo   bool
	Flags []string // for the go command
	Only  []string // the packages to take, if not all
	// Replace holds the text to compile in place of files of the checkout, by their absolute paths.
	Replace map[string]string
}

// Probe is a built probe: a test binary.
type Probe struct {
	*Mirror
	Path string
	Has  []string // its packages
}

// Build compiles the probe under a name of its own.
func (m *Mirror) Build(tb testing.TB, name string, o Options) Probe {
	tb.Helper()
	replace := maps.Clone(m.overlay)
	maps.DeleteFunc(replace, func(path, _ string) bool {
		return o.Only != nil && !slices.Contains(o.Only, strings.TrimSuffix(filepath.Base(path), "_table_test.go"))
	})
	for path, text := range o.Replace {
		replace[path] = m.write(tb, name+"-"+filepath.Base(path), text)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	require.NoError(tb, err)
	p := Probe{m, filepath.Join(m.Dir, name+".exe"), slices.Clone(m.APIs)}
	p.Has = slices.DeleteFunc(p.Has, func(api string) bool { return o.Only != nil && !slices.Contains(o.Only, api) })
	cmd := m.Go(tb, o.Cgo, slices.Concat(
		[]string{"test", "-c", "-vet=off", "-ldflags=-w", "-o", p.Path, "-overlay", m.write(tb, name+"-overlay.json", string(overlay))},
		o.Flags, []string{"./tests/bindings/testdata/probe"})...)
	out, err := cmd.CombinedOutput()
	require.NoError(tb, err, "%s", out)
	return p
}

// Go returns a go command that builds for the platform, in the root of the checkout.
func (p Platform) Go(tb testing.TB, cgo bool, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = fixture.Root(tb)
	cmd.Env = append(os.Environ(), "GOOS="+p.OS, "GOARCH="+p.Arch, "CGO_ENABLED="+map[bool]string{false: "0", true: "1"}[cgo])
	return cmd
}

// Run runs the probe's tests that match a pattern, in a new process with some more environment variables.
func (p Probe) Run(pattern string, env ...string) (output string, err error) {
	args := slices.Concat(p.Runner, []string{p.Path, "-test.v", "-test.timeout=8m", "-test.run=" + pattern})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = p.Dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Pass fails the test unless the probe has a test of that name, and it passes. It returns what that printed.
func (p Probe) Pass(tb testing.TB, test string, env ...string) string {
	tb.Helper()
	out, err := p.Run("^"+test+"$", env...)
	var report strings.Builder
	for text := range strings.Lines(out) {
		if !strings.HasPrefix(text, "=== ") && !strings.Contains(text, "--- PASS") {
			report.WriteString(text)
		}
	}
	require.NoError(tb, err, "%s", &report)
	if strings.Contains(out, "\n--- SKIP: "+test) {
		tb.Skip(&report)
	}
	require.Contains(tb, out, "\n--- PASS: "+test)
	tb.Log(&report)
	return out
}
