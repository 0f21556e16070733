//go:build linux && amd64

package compiler_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/tests/fixture"
)

const releaseEnv = "CUDAGEN_TEST_NVRTC"

// release is that of the NVRTC that this process tests.
var release = cmp.Or(os.Getenv(releaseEnv), "13.2")

func libraryIn(toolkit string) string {
	return filepath.Join(toolkit, "lib", "libnvrtc.so."+release[:2])
}

// useNVRTC loads the compiler, and keeps the test from the user's cache.
func useNVRTC(t *testing.T) {
	t.Helper()
	t.Setenv("CUDAGEN_CACHE", "off")
	require.NoError(t, nvrtc.Load(libraryIn(fixture.Toolkit(t, release))))
}

// rerun runs tests in a new process.
func rerun(t *testing.T, tests string, env ...string) {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^("+tests+")$")
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for name := range strings.SplitSeq(tests, "|") {
		require.Contains(t, string(out), "--- PASS: "+name)
	}
}

func TestOlderReleases(t *testing.T) {
	const common = "TestSignalsAreLeftAlone|TestDeepAndLongSource|TestEachKindOfImage|TestAnImageTellsWhatItIsFor|" +
		"TestACancelledCompileReturnsAtOnce|TestStandardHeaders"
	for release, more := range map[string]string{"12.0": "|TestIncludesFromAnFS|TestAnIncludeThatAMacroNamesIsFoundAsAnyOther|TestTheOldestLinkerLetsNoDuplicatePass|TestAMissingPackageIsNamed", "12.9": "|TestToolkitHeaders"} {
		t.Run(release, func(t *testing.T) {
			fixture.Toolkit(t, release)
			t.Parallel()
			rerun(t, common+more, releaseEnv+"="+release)
		})
	}
}

func compile(t *testing.T, source string, o *compiler.Options) *compiler.Image {
	t.Helper()
	image, err := compiler.Compile(t.Context(), source, "compute_80", o)
	require.NoError(t, err)
	return image
}

// write makes files, with times old enough to be trusted.
func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path, old := filepath.Join(dir, name), time.Now().Add(-time.Minute).Truncate(time.Hour)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		require.NoError(t, os.Chtimes(path, old, old))
	}
}

// store is a kernel whose PTX shows the value of the macro VALUE.
const store = "\n" + `extern "C" __global__ void store(int *x) { *x = VALUE; }` + "\n"
