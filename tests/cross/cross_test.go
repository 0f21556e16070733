//go:build linux && amd64

package cross

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/simdriver"
	"github.com/cudagen/cudagen/tests/bindings/mirror"
	"github.com/cudagen/cudagen/tests/fixture"
)

var platforms = []mirror.Platform{
	{OS: "linux", Arch: "arm64", Compiler: "aarch64-linux-gnu-gcc", Runner: []string{"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"}},
	{OS: "windows", Arch: "amd64", Compiler: "x86_64-w64-mingw32-gcc", Runner: []string{"wine"}},
}

func fromScript(t *testing.T) {
	t.Helper()
	if os.Getenv("CUDAGEN_CROSS") == "" {
		t.Skip("tests/cross/run.sh runs this")
	}
}

func eachPlatform(t *testing.T, test func(*testing.T, mirror.Platform)) {
	fromScript(t)
	for _, p := range platforms {
		t.Run(p.OS+"-"+p.Arch, func(t *testing.T) {
			t.Parallel()
			fixture.Tool(t, p.Runner[0])
			test(t, p)
		})
	}
}

func TestBindings(t *testing.T) {
	eachPlatform(t, func(t *testing.T, p mirror.Platform) {
		m := mirror.New(t, t.TempDir(), p, library.Shipped())
		for path, options := range map[string]mirror.Options{"tuned": {}, "purego": {Flags: []string{"-tags=purego"}, Only: mirror.Sample}} {
			t.Run(path, func(t *testing.T) {
				probe := m.Build(t, path, options)
				probe.Prove(t)
				if p.OS == "windows" {
					t.Run("SystemFolderOnly", func(t *testing.T) { systemFolderOnly(t, probe) })
				}
			})
		}
	})
}

func systemFolderOnly(t *testing.T, probe mirror.Probe) {
	require.NotEmpty(t, os.Getenv("WINEPREFIX"))
	library, err := os.ReadFile(filepath.Join(probe.Dir, "cuda.mirror"))
	require.NoError(t, err)
	system := filepath.Join(os.Getenv("WINEPREFIX"), "drive_c/windows/system32/nvcuda.dll")
	require.NoError(t, os.RemoveAll(system))

	// This is the working folder, the program's folder, and on the path.
	require.NoError(t, os.WriteFile(filepath.Join(probe.Dir, "nvcuda.dll"), library, 0o644))
	probe.Pass(t, "TestEveryFunctionReportsNoDriver", "PROBE_CAUSE=nvcuda.dll", "WINEPATH=Z:"+probe.Dir)

	require.NoError(t, os.WriteFile(system, library, 0o644))
	defer func() { require.NoError(t, os.Remove(system)) }()
	probe.Pass(t, "TestSearchFindsADriver")
}

func TestSearch(t *testing.T) {
	eachPlatform(t, func(t *testing.T, p mirror.Platform) {
		mock := filepath.Join(t.TempDir(), "mock.dll")
		out, err := exec.Command(fixture.Tool(t, p.Compiler), "-shared", "-fPIC", "-Wl,-soname,SELF@@@@.so", "-o", mock, "../bindings/search/testdata/mock.c").CombinedOutput()
		require.NoError(t, err, "%s", out)
		cmd := p.Go(t, false, "test", "-count=1", "-vet=off", "-exec", strings.Join(p.Runner, " "), "./tests/bindings/search/")
		cmd.Env = append(cmd.Env, "CUDAGEN_MOCK="+mock)
		out, err = cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	})
}

func TestOnTheSimulatedDriver(t *testing.T) {
	const skipped = "OlderDrivers|FailsInTurn|ManyGoroutinesTransfer" // these are long, and repeat the calls of the rest
	eachPlatform(t, func(t *testing.T, p mirror.Platform) {
		library := simdriver.BuildFor(t, p.OS+"/"+p.Arch)
		for _, pkg := range []string{"tests/bindings/lifetime", "tests/suite"} {
			t.Run(filepath.Base(pkg), func(t *testing.T) {
				cmd := p.Go(t, false, "test", "-count=1", "-vet=off", "-skip", skipped, "-exec", strings.Join(p.Runner, " "), "./"+pkg+"/")
				cmd.Env = append(cmd.Env, simdriver.LibraryEnv+"="+library)
				if p.OS == "linux" { // wine starts its own kind by itself
					cmd.Env = append(cmd.Env, "CUDAGEN_EXEC="+strings.Join(p.Runner, " "))
				}
				out, err := cmd.CombinedOutput()
				require.NoError(t, err, "%s", out)
				assert.Regexp(t, `(?m)^ok .*s$`, string(out))
			})
		}
	})
}

func TestPlatformsWithoutADriver(t *testing.T) {
	fromScript(t)
	for _, p := range []mirror.Platform{{OS: "darwin", Arch: "arm64"}, {OS: "freebsd", Arch: "amd64"}, {OS: "linux", Arch: "386"}} {
		t.Run(p.OS+"-"+p.Arch, func(t *testing.T) {
			example := filepath.Join(t.TempDir(), "raw")
			build := []string{"build", "-gcflags=all=-N -l -dwarf=false"} // a third quicker, and finds the same errors
			for _, args := range [][]string{{"./generated/...", "./core/...", "./examples/cpp/vector"}, {"-o", example, "./examples/raw"}} {
				out, err := p.Go(t, false, slices.Concat(build, args)...).CombinedOutput()
				require.NoError(t, err, "%s", out)
			}
			if p.OS == "linux" {
				out, err := exec.Command(example).CombinedOutput()
				require.EqualError(t, err, "exit status 1")
				assert.Equal(t, "cuda: no usable CUDA driver: there is none for linux/386\n", string(out))
			}
		})
	}
}
