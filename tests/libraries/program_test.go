//go:build linux && amd64

package libraries

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/generate"
	"github.com/cudagen/cudagen/tests/fixture"
)

// program builds a main package inside this module, from files that are not on disk there, and returns its path.
func program(t *testing.T, files map[string]string) string {
	if onGPU {
		t.Skip("this needs the checkout")
	}
	dir, root := t.TempDir(), fixture.Root(t)
	var overlay []string
	for name, text := range files {
		path := filepath.Join(dir, strings.ReplaceAll(name, "/", "-"))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
		overlay = append(overlay, `"`+filepath.ToSlash(filepath.Join(root, "tests/libraries/program", name))+`": "`+filepath.ToSlash(path)+`"`)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay"), []byte(`{"Replace": {`+strings.Join(overlay, ",")+`}}`), 0o666))
	path := filepath.Join(dir, "program.exe")
	cmd := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay"), "-o", path, "./tests/libraries/program")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return path
}

const generated = "github.com/cudagen/cudagen/generated/"

func TestOneCallAddsLittleToAProgram(t *testing.T) {
	size := func(imports, calls string) int64 {
		info, err := os.Stat(program(t, map[string]string{"main.go": `package main; import ("fmt"; ` + imports + `); func main() { fmt.Println(` + calls + `) }`}))
		require.NoError(t, err)
		return info.Size()
	}
	plain, driver := size("", ""), size(`"`+generated+`cuda"`, "cuda.Init(0)")
	alone, both := size(`"`+generated+`cublas"`, "cublas.Destroy(0)"), size(`"`+generated+`cuda"; "`+generated+`cublas"`, "cuda.Init(0), cublas.Destroy(0)")
	t.Logf("a cuBLAS call adds %d KiB to a program that prints, and %d KiB to one that calls the driver", (alone-plain)>>10, (both-driver)>>10)
	assert.Less(t, both-driver, int64(300<<10))
}

func TestTheSearchPassesOverAReleaseThatTheDriverIsTooOldFor(t *testing.T) {
	path := program(t, map[string]string{"main.go": `package main
import ("fmt"; "` + generated + `nvrtc")
func main() {
	fmt.Println(nvrtc.Loaded())
	p, _ := nvrtc.CreateProgram("__global__ void k() {}", "k.cu", nil, nil)
	fmt.Println(nvrtc.CompileProgram(p, nil))
}`})
	onPath, inEnvironment := fixture.NVRTC(t, "13.2"), fixture.NVRTC(t, "12.9")
	for driver, want := range map[string]string{"12.9": inEnvironment + " 12.9", "13.1": inEnvironment + " 12.9", "13.2": onPath + " 13.2"} {
		cmd := exec.Command(path)
		cmd.Env = []string{
			"LD_LIBRARY_PATH=" + filepath.Dir(fixture.Driver(t, driver)) + ":" + filepath.Dir(onPath), "CUDA_HOME=" + filepath.Dir(filepath.Dir(inEnvironment)),
		}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, want+" <nil>\n<nil>\n", string(out), "with the driver of %s", driver)
	}
}

func TestErrorsMatchAcrossPackagesOfOneLibrary(t *testing.T) {
	if onGPU {
		t.Skip("this needs the checkout")
	}
	dir := t.TempDir()
	output, err := generate.Plan(generate.Options{API: "cuda", Dir: filepath.Join(dir, "own"), Notes: io.Discard})
	require.NoError(t, err)
	require.NoError(t, output.Write())
	root := fixture.Root(t)
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"go.sum": string(sums),
		"go.mod": "module example.com/user\ngo 1.26.0\nrequire github.com/cudagen/cudagen v0.0.0\nreplace github.com/cudagen/cudagen => " + strconv.Quote(root),
		"main.go": `package main
import ("errors"; "fmt"; "example.com/user/own"; "` + generated + `cuda"; "` + generated + `nvrtc")
func main() {
	mine, ours := error(&own.Error{Result: own.ErrInvalidValue}), error(&cuda.Error{Result: cuda.ErrInvalidValue})
	fmt.Println(errors.Is(mine, cuda.ErrInvalidValue), errors.Is(ours, own.ErrInvalidValue), errors.Is(own.ErrInvalidValue, cuda.ErrInvalidValue))
	fmt.Println(errors.Is(own.Load("./absent"), cuda.ErrNoDriver), errors.Is(cuda.Load("./absent"), own.ErrNoDriver))
	fmt.Println(errors.Is(mine, cuda.ErrOutOfMemory), errors.Is(mine, nvrtc.Result(own.ErrInvalidValue)), errors.As(mine, new(*cuda.Error)))
	fmt.Println(errors.Is(own.Load("./absent"), nvrtc.ErrNoLibrary), errors.Is(mine, cuda.ErrNoDriver))
}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	cmd := exec.Command("go", "run", "-mod=mod", ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", fixture.GoFlags())
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	assert.Equal(t, "true true true\ntrue true\nfalse false false\nfalse false\n", string(out))
}
