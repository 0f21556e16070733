// Package simdriver is a simulated CUDA driver for machines without a GPU. [Build] turns the C
// sources in c/ into a library that loads in place of libcuda, and [Open] gives a test the means
// to count its calls, make them fail, and look for leaks and misuse.
//
// The library has two devices of 8 GiB backed by host memory, runs stream work later on threads of
// its own, and interprets a subset of PTX. It refuses what the real driver refuses, and takes the
// stricter reading where the driver's documentation leaves room.
package simdriver

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

const (
	// VersionEnv names the variable that holds the simulated CUDA version, such as 12080. The
	// library reads it once, as it is loaded, and defaults to 13020.
	VersionEnv = "CUDAGEN_SIM_VERSION"
	// LibraryEnv names the variable that holds the path of a library built beforehand.
	LibraryEnv = "CUDAGEN_SIM_LIBRARY"
)

//go:embed c
var sources embed.FS

type toolchain struct {
	compiler, library string
	link              []string
}

var toolchains = map[string]toolchain{
	"linux/amd64":   {"gcc", "libcuda.so.1", []string{"-Wl,-z,defs,-z,nodelete", "-lm"}},
	"linux/arm64":   {"aarch64-linux-gnu-gcc", "libcuda.so.1", []string{"-Wl,-z,defs,-z,nodelete", "-lm"}},
	"windows/amd64": {"x86_64-w64-mingw32-gcc", "nvcuda.dll", []string{"-static"}},
}

var compileFlags = []string{
	"-std=gnu11", "-O2", "-g", "-shared", "-fPIC", "-pthread", "-fvisibility=hidden", "-fno-strict-aliasing",
	"-Wall", "-Wextra", "-Wmissing-prototypes", "-Werror",
}

// Build returns the path of the library for this machine, or the value of [LibraryEnv] if it is set.
func Build(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv(LibraryEnv); path != "" {
		return path
	}
	return BuildFor(tb, runtime.GOOS+"/"+runtime.GOARCH)
}

// BuildFor returns the path of the library for linux/amd64, linux/arm64 or windows/amd64. It is
// compiled once for each state of the sources, and kept in the user's cache folder.
func BuildFor(tb testing.TB, platform string) string {
	tb.Helper()
	tools, ok := toolchains[platform]
	if !ok {
		fixture.Missing(tb, "the simulated driver does not build for "+platform)
	}
	flags := slices.Concat(compileFlags, []string{"-isystem", fixture.Include(tb, "13.2")})
	cache, err := os.UserCacheDir()
	require.NoError(tb, err)
	dir := filepath.Join(cache, "cudagen-test", "simdriver", fingerprint(tb, fmt.Sprint(tools, flags)))
	library := filepath.Join(dir, tools.library)
	if _, err := os.Stat(library); err == nil {
		return library
	}

	// Test binaries run side by side: each compiles in a folder of its own and renames the result.
	compiler := fixture.Tool(tb, tools.compiler)
	require.NoError(tb, os.MkdirAll(dir, 0o755))
	scratch, err := os.MkdirTemp(dir, "build")
	require.NoError(tb, err)
	defer func() { require.NoError(tb, os.RemoveAll(scratch)) }()
	require.NoError(tb, os.CopyFS(scratch, sources))
	files, err := fs.Glob(sources, "c/*.c")
	require.NoError(tb, err)
	cmd := exec.Command(compiler, slices.Concat(flags, files, []string{"-o", tools.library}, tools.link)...)
	cmd.Dir = scratch
	out, err := cmd.CombinedOutput()
	require.NoError(tb, err, "%s", out)
	require.NoError(tb, os.Rename(filepath.Join(scratch, tools.library), library))
	return library
}

func fingerprint(tb testing.TB, command string) string {
	tb.Helper()
	files, err := fs.Glob(sources, "c/*")
	require.NoError(tb, err)
	all := []byte(command)
	for _, name := range files {
		text, err := sources.ReadFile(name)
		require.NoError(tb, err)
		all = fmt.Appendf(all, "\x00%s\x00%s", name, text)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(all))
}
