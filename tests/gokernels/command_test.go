//go:build linux && amd64

package gokernels

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/tests/fixture"
)

// withCommand gives a module the variables that `go tool cudagen kernels` needs.
func (m module) withCommand() module {
	m.env = []string{"CUDAGEN_NVRTC=" + fixture.NVRTC(m.tb, "12.9"), "CUDAGEN_CACHE=" + filepath.Join(m.tb.TempDir(), "cache"), "CUDAGEN_GPU="}
	return m
}

func (m module) kernels(args ...string) (string, error) {
	return m.try("go", append([]string{"tool", "cudagen", "kernels"}, args...)...)
}

func (m module) generate(args ...string) string {
	m.tb.Helper()
	out, err := m.kernels(append([]string{".", "--arch=compute_75"}, args...)...)
	require.NoError(m.tb, err, out)
	return out
}

// edited runs f while a file is changed.
func (m module) edited(name, old, text string, f func()) {
	m.tb.Helper()
	before := m.read(name)
	require.Contains(m.tb, before, old)
	m.write(name, strings.ReplaceAll(before, old, text))
	defer m.write(name, before)
	f()
}

func TestAUsersPackage(t *testing.T) {
	t.Parallel()
	m := newModule(t, "user").withCommand()
	out, err := m.kernels(".", "--arch=compute_75", "--check")
	require.Error(t, err)
	assert.Contains(t, out, "out of date")
	assert.Contains(t, m.generate(), "package main has 5 kernels")
	m.generate("--check")
	m.run("go", "vet", ".")
	assert.Empty(t, m.run("gofmt", "-l", "kernels.gen.go"))
	m.run("go", "test", "-c", "-o", "user.test")
	test := func() (string, error) { return m.try(filepath.Join(m.dir, "user.test")) }
	m.run(filepath.Join(m.dir, "user.test"))

	t.Run("a test fails once what the kernels reach has changed", func(t *testing.T) {
		for _, change := range [][3]string{
			{"kernels.go", "+ config", "- config"},
			{"kernels.go", "threads=32", "threads=64"},
			{"shapes/shapes.go", "Sides = 4", "Sides = 5"},
			{"shapes/shapes.go", "Sides * s", "Sides + s"},
			{"main.go", "func main() {", "func main() {\n\tmargin.Grow()"},
			{"main.go", "func main() {", "func main() {\n\trow()[0] = 1"},
			{"main.go", "func main() {", "type int32 = int\n\nfunc main() {"},
		} {
			m.edited(change[0], change[1], change[2], func() {
				out, err := test()
				require.Error(t, err, change)
				assert.Contains(t, out, "have changed since go generate", change)
			})
		}
	})
	t.Run("and not for other changes", func(t *testing.T) {
		for _, change := range [][3]string{{"shapes/shapes.go", "Unused() {}", "Unused() { println() }"}, {"kernels.go", "+ config", "+ /* more */ config"}} {
			m.edited(change[0], change[1], change[2], func() {
				out, err := test()
				assert.NoError(t, err, out)
			})
		}
	})
	t.Run("line ends and a byte-order mark change nothing", func(*testing.T) {
		m.edited("kernels.go", "\n", "\r\n", func() {
			m.edited("kernels.go", "package main", "\ufeffpackage main", func() { m.generate("--check") })
		})
	})
	t.Run("the C++ names Go's files, and no path of the machine", func(t *testing.T) {
		text := m.generate("--print-cpp")
		assert.Regexp(t, `#line 24 "kernels.go"\n(.|\n)*#line 7 "user/shapes/shapes.go"`, text)
		assert.NotContains(t, text, m.dir)
	})
	t.Run("and so does the code that is compiled with its lines", func(t *testing.T) {
		m.generate("--lineinfo", "--arch=sm_75")
		archive, err := kernelpack.Open(m.read("images.gen.bin"))
		require.NoError(t, err)
		for target := range archive.Targets {
			image, err := archive.Image(0, target)
			require.NoError(t, err)
			assert.True(t, strings.Contains(string(image), "shapes.go") && !strings.Contains(string(image), m.dir), archive.Targets[target])
		}
	})
	t.Run("the launchers are built where the kernels are", func(t *testing.T) {
		m.edited("kernels.go", "package main", "//go:build linux || windows\n\npackage main", func() {
			m.write("big_sum_amd64.go", strings.Replace(header, "user", "main", 1)+"//cudagen:kernel\nfunc other(gpu.Thread) {}")
			t.Cleanup(func() { require.NoError(t, os.Remove(filepath.Join(m.dir, "big_sum_amd64.go"))) })
			m.generate()
			assert.Contains(t, m.read("kernels.gen.go"), "\n//go:build (linux || windows) && amd64\n\npackage main")
		})
	})
	t.Run("flags for C++ are refused", func(t *testing.T) {
		out, err := m.kernels(".", "-D", "N=1")
		require.Error(t, err)
		assert.Contains(t, out, "--define is not for a Go package")
	})
}

func TestTheManualsWalkThrough(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(fixture.Root(t), "docs/go-kernels.md"))
	require.NoError(t, err)
	files := regexp.MustCompile("(?s)```go\n(package scale\n.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, files, 3)
	m := newModule(t, "").withCommand()
	for i, name := range []string{"scale.go", "run_test.go", "launch_test.go"} {
		m.write(name, files[i][1])
	}
	m.run("go", "generate")
	assert.Regexp(t, `(?s)PASS: TestLaunch.*PASS: TestSaxpy`, m.run("go", "test", "-v"))
}
