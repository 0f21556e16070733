//go:build linux

package usertests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/tests/fixture"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// A vendored copy has no file that a package does not compile or embed.
func TestAVendoredModuleWithoutCgoOrNetwork(t *testing.T) {
	coretest.Load(t)
	const path = "github.com/cudagen/cudagen"
	dir, root := t.TempDir(), fixture.Root(t)
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/user")))
	requirements, _, _ := strings.Cut(strings.TrimPrefix(read(t, root, "go.mod"), "module "+path), "\ntool ")
	for name, text := range map[string]string{
		"go.mod": fmt.Sprintf("module example.com/user%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, path, root),
		"go.sum": read(t, root, "go.sum"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	run := func(env string, line ...string) (string, error) {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), fixture.GoFlags(), "GOWORK=off", "GOPROXY=off", "CGO_ENABLED=0", "CUDAGEN_GPU=", env)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for _, line := range []string{"go mod vendor", "go test -c -vet=off -gcflags=github.com/cudagen/...=-N"} {
		out, err := run("LD_LIBRARY_PATH=", strings.Fields(line)...)
		require.NoError(t, err, out)
	}

	for _, c := range []struct{ driver, tests, want string }{
		{"13020", "Add|Many|Without", `^PASS\n$`},
		{"12000", "Add|Many", `^PASS\n$`}, // the package's PTX is too new for this one, which leaves its machine code
		{"12000", "Without", `(?s)--- FAIL: TestWithoutAStandIn .*coretest: kernel add \(_Z3addPfPKfi\) has no stand-in`},
		{"13020", "Leak", `(?s)--- FAIL: TestLeak .*/leak_test.go:12: the stream that .*: the module that .*called from \S*/leak_test.go:13\n`},
	} {
		out, _ := run("CUDAGEN_SIM_VERSION="+c.driver, "./user.test", "-test.parallel=1000", "-test.run="+c.tests)
		assert.Regexp(t, c.want, out)
	}
}

func TestTheManualQuotesATestThatRuns(t *testing.T) {
	_, quoted, found := strings.Cut(read(t, "../../docs/testing.md"), "```go\n")
	require.True(t, found)
	quoted, _, _ = strings.Cut(quoted, "```")
	assert.Contains(t, read(t, "testdata/user/add_test.go"), quoted)
}
