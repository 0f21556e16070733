// Package simdriver is a simulated CUDA driver for machines without a GPU. [Build] turns the C
// sources in c/ into a library that loads in place of libcuda, and [Open] gives a test the means
// to count its calls, make them fail, and look for leaks and misuse. Users have it through core/coretest.
//
// The library starts with two devices of 8 GiB backed by host memory, runs stream work later on threads of
// its own, and interprets a subset of PTX. It refuses what the real driver refuses, and takes the
// stricter reading where the driver's documentation leaves room.
package simdriver

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cudagen/cudagen/internal/skip"
)

const (
	// VersionEnv names the variable that holds the simulated CUDA version, such as 12080. The
	// library reads it once, as it is loaded, and defaults to 13030.
	VersionEnv = "CUDAGEN_SIM_VERSION"
	// LibraryEnv names the variable that holds the path of a library built beforehand.
	LibraryEnv = "CUDAGEN_SIM_LIBRARY"

	native = runtime.GOOS + "/" + runtime.GOARCH
)

//go:embed c
var sources embed.FS

type toolchain struct {
	cross, library string // cross is the compiler on another platform
	link           []string
}

var toolchains = map[string]toolchain{
	"linux/amd64":   {"x86_64-linux-gnu-gcc", "libcuda.so.1", []string{"-Wl,-z,defs,-z,nodelete", "-lm"}},
	"linux/arm64":   {"aarch64-linux-gnu-gcc", "libcuda.so.1", []string{"-Wl,-z,defs,-z,nodelete", "-lm"}},
	"windows/amd64": {"x86_64-w64-mingw32-gcc", "nvcuda.dll", []string{"-static"}},
}

// Warnings are left to a test, so that a user's newer compiler cannot fail the build.
var compileFlags = []string{"-std=gnu11", "-O2", "-g1", "-shared", "-fPIC", "-pthread", "-fvisibility=hidden", "-fno-strict-aliasing", "-I."}

// unavailable is a reason why this machine cannot have the library.
type unavailable struct{ error }

var buildNative = sync.OnceValues(func() (string, error) { return build(native) })

// Build returns the path of the library for this machine, or the value of [LibraryEnv] if it is set.
func Build(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv(LibraryEnv); path != "" {
		return path
	}
	path, err := buildNative()
	check(tb, err)
	return path
}

// BuildFor returns the path of the library for linux/amd64, linux/arm64 or windows/amd64. It is
// compiled once for each state of the sources, and kept in the user's cache folder.
func BuildFor(tb testing.TB, platform string) string {
	tb.Helper()
	path, err := build(platform)
	check(tb, err)
	return path
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if why, ok := errors.AsType[unavailable](err); ok {
		skip.Because(tb, "the simulated GPU "+why.Error())
	} else if err != nil {
		tb.Fatalf("building the simulated GPU: %v", err)
	}
}

func build(platform string) (library string, err error) {
	tools, ok := toolchains[platform]
	if !ok {
		return "", unavailable{fmt.Errorf("runs on linux/amd64, linux/arm64 and windows/amd64, not on %s", platform)}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", unavailable{fmt.Errorf("needs a cache folder: %w", err)}
	}
	declarations, err := header()
	if err != nil {
		return "", err
	}
	compiler := tools.compiler(platform) // part of the key, or one run with a cross-compiler in CC would spoil all later ones
	key, err := fingerprint(fmt.Appendln(slices.Clip(declarations), compiler, tools, compileFlags))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "cudagen-test", "simdriver", key)
	library = filepath.Join(dir, tools.library)
	if _, err := os.Stat(library); err == nil {
		return library, nil
	}
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return "", unavailable{fmt.Errorf("needs a C compiler, and %s is not installed; install gcc or clang, or name one in CC", compiler[0])}
	}

	// Test binaries run side by side: each compiles in a folder of its own and renames the result.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", unavailable{fmt.Errorf("needs a cache folder: %w", err)}
	}
	scratch, err := os.MkdirTemp(dir, "build")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	files, err := fs.Glob(sources, "c/*.c")
	if err = errors.Join(err, os.CopyFS(scratch, sources), os.WriteFile(filepath.Join(scratch, "cuda.h"), declarations, 0o644)); err != nil {
		return "", err
	}
	cmd := exec.Command(compiler[0], slices.Concat(compiler[1:], compileFlags, files, []string{"-o", tools.library}, tools.link)...)
	cmd.Dir = scratch
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", compiler[0], err, out)
	}
	err = os.Rename(filepath.Join(scratch, tools.library), library)
	if _, missing := os.Stat(library); missing == nil { // Windows does not replace the one that another process has loaded
		return library, nil
	}
	return "", err
}

// compiler returns the command that compiles for a platform. For this one, it is the one that cgo would take.
func (t toolchain) compiler(platform string) []string {
	if platform != native {
		return []string{t.cross}
	}
	usual := "cc"
	if runtime.GOOS == "windows" {
		usual = "gcc"
	}
	return strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), usual))
}

func fingerprint(all []byte) (string, error) {
	files, err := fs.Glob(sources, "c/*")
	for _, name := range files {
		text, unread := sources.ReadFile(name)
		all, err = fmt.Appendf(all, "\x00%s\x00%s", name, text), errors.Join(err, unread)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(all)), err
}
