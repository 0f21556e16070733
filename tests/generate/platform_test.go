package generate

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/cudagen/cudagen/tests/fixture"
)

// platform is a target that this machine can compile for and run.
type platform struct {
	goos, goarch, tags, cc string
	runner                 []string
}

func (p platform) String() string { return p.goos + "-" + p.goarch + "-" + cmp.Or(p.tags, "tuned") }

var native = platform{runtime.GOOS, runtime.GOARCH, "", "gcc", nil}

func platforms() (all []platform) {
	targets := []platform{native}
	if os.Getenv("CUDAGEN_CROSS") == "1" {
		targets = append(targets,
			platform{"linux", "arm64", "", "aarch64-linux-gnu-gcc", []string{"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"}},
			platform{"windows", "amd64", "", "x86_64-w64-mingw32-gcc", []string{"wine"}})
	}
	for _, p := range targets {
		all = append(all, p)
		p.tags = "purego"
		all = append(all, p)
	}
	return all
}

// build vets and builds the module's program, and compiles its C library. The function that it returns runs the one
// against the other, with a library that reports a release such as "13040".
func (p platform) build(m module, library string) func(release string) string {
	t := m.t
	if runtime.GOOS != "linux" {
		t.Skip("the C libraries of these tests are built on Linux")
	}
	if p.runner != nil {
		fixture.Tool(t, p.runner[0])
	}
	out := t.TempDir()
	program, shared := filepath.Join(out, "program.exe"), filepath.Join(out, "library.dll")
	m.run(fixture.Tool(t, p.cc), "-shared", "-fPIC", "-O1", "-Wno-psabi", "-o", shared, library)
	target := m.with("GOOS="+p.goos, "GOARCH="+p.goarch)
	if p.tags == "" { // vet checks the assembly against its declarations, and the other path has none
		target.run("go", "vet", "./...")
	}
	target.run("go", "build", "-tags="+p.tags, "-o", program, ".")
	if p.goos == "windows" {
		shared = "Z:" + shared
	}
	return func(release string) string {
		command := slices.Concat(p.runner, []string{program, shared})
		return m.with("RELEASE="+release).run(command[0], command[1:]...)
	}
}

func onEachPlatform(m module, test func(m module, p platform)) {
	for _, p := range platforms() {
		m.t.Run(p.String(), func(t *testing.T) { test(module{t, m.dir, m.env}, p) })
	}
}
