package coverage

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/tests/fixture"
)

func buildLibrary(t *testing.T, compiler, text string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "library.c"), []byte(text), 0o644))
	cmd := exec.Command(fixture.Tool(t, compiler), "-shared", "-fPIC", "-o", "library.bin", "library.c")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return filepath.Join(dir, "library.bin")
}

const exports = `static int cuHidden(void) { return 0; } int cuInit(void) { return cuHidden(); } void cuExtra_ptsz(void) {} void cudbgAttach(void) {}`

func TestExportsAreReadForEveryPlatform(t *testing.T) {
	for compiler, imports := range map[string]string{
		"gcc":                    "int cuImported(void); int other(void) { return cuImported(); } int cuVariable = 1;",
		"aarch64-linux-gnu-gcc":  "",
		"x86_64-w64-mingw32-gcc": "",
	} {
		t.Run(compiler, func(t *testing.T) {
			path := buildLibrary(t, compiler, exports+imports)
			file, err := ReadLibrary(library.Default(), path)
			require.NoError(t, err)
			assert.Equal(t, []string{"cuExtra_ptsz", "cuInit"}, file.Exports)

			whole, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, whole[:2000], 0o644))
			_, err = ReadLibrary(library.Default(), path)
			assert.ErrorContains(t, err, "is not a Linux or Windows shared library")
		})
	}
}

func TestARealDriverExportsWhatNmLists(t *testing.T) {
	path := fixture.Driver(t, "13.1")
	out, err := exec.Command(fixture.Tool(t, "nm"), "-D", "--defined-only", path).Output()
	require.NoError(t, err)
	var want []string
	for _, m := range regexp.MustCompile(` T (cu[A-Z]\w*)`).FindAllStringSubmatch(string(out), -1) {
		want = append(want, m[1])
	}
	file, err := ReadLibrary(library.Default(), path)
	require.NoError(t, err)
	assert.ElementsMatch(t, want, file.Exports)
}

func TestWhatIsNoDriverIsRefused(t *testing.T) {
	for path, want := range map[string]string{
		"driver.go": "driver.go is not a Linux or Windows shared library",
		"absent.so": "absent.so",
		buildLibrary(t, "gcc", "void other(void) {}"): "exports no function of cuda.h",
	} {
		_, err := ReadLibrary(library.Default(), path)
		assert.ErrorContains(t, err, want)
	}
}
