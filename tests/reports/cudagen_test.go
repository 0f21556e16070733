package reports

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cudagen-reports")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "cudagen.exe")
	if out, err := exec.Command("go", "build", "-o", binary, "../../cmd/cudagen").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// output runs a program that must succeed.
func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s %v\n%s", program, args, &stderr)
	return string(out)
}

// report runs cudagen away from the checkout and decodes its JSON.
func report[T any](t *testing.T, args ...string) (decoded T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(output(t, t.TempDir(), binary, append(args, "--format", "json")...)), &decoded))
	return decoded
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// futureHeader writes the real cuda.h of 13.2 as that of 13.4, with more declarations, and returns its path.
func futureHeader(t *testing.T, dir, declarations string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(fixture.Include(t, "13.2"), "cuda.h"))
	require.NoError(t, err)
	return write(t, dir, "cuda.h", strings.Replace(string(text), "CUDA_VERSION 13020", "CUDA_VERSION 13040", 1)+declarations)
}
