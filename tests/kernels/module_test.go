//go:build linux && amd64

package kernels

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/simdriver"
	"github.com/cudagen/cudagen/tests/fixture"
)

var (
	keepIn  = flag.String("keep", "", "write the user's tests to this folder, as a program for each release of NVRTC, and do not run them")
	arch    = flag.String("arch", "compute_75", "what to compile the user's packages for; \"\" is every GPU")
	structs = flag.Int("structs", 20, "how many random structs to lay out")
	seed    = flag.Uint64("seed", 1, "of the random structs")
)

// userModule is testdata/user, with its packages generated.
func userModule(t *testing.T, release string) project {
	p := newProject(t, release, nil).with("CGO_ENABLED=0")
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/user")))
	const ours = "github.com/cudagen/cudagen"
	root := project{tb: t, dir: fixture.Root(t)}.folder(".")
	p.write("go.sum", root["go.sum"])
	p.write("go.mod", strings.Replace(root["go.mod"], ours, "user", 1)+"require "+ours+" v0.0.0\nreplace "+ours+" => "+fixture.Root(t)+"\n")
	l := randomLayouts(*seed, *structs)
	p.write("cuda/layouts.cuh", l.types.String())
	p.write("cuda/layouts.cu", l.kernels.String())
	p.write("random_test.go", l.g.String())

	for _, args := range []string{
		"basic cuda/basic.cu", "gains cuda/left.cu cuda/right.cu cuda/basic.cu", "gpu cuda/device.cu", "layouts cuda/layouts.cu",
		"jit cuda/basic.cu --arch compute_75",
	} {
		if !strings.Contains(args, "--arch") {
			args += " --arch=" + *arch
		}
		assert.NotContains(t, p.run("cudagen", strings.Fields("kernels -o "+args)...), "left out")
	}

	// The driver of a GPU may not read nvcc's PTX, so that gets machine code too.
	archs := "--arch=" + *arch
	if *arch == "compute_75" && (os.Getenv("CUDAGEN_GPU") == "1" || *keepIn != "") {
		archs = "--arch="
	}
	require.NoError(t, os.CopyFS(filepath.Join(p.dir, "existing"), os.DirFS("testdata/existing")))
	linker := "--nvcc=" + strconv.FormatBool(release != "13.2") // there is no nvJitLink among the fixtures for the others
	for _, args := range []string{
		"filter --nvcc existing/filter.cu -I existing/common", "members --nvcc cuda/members.cu", "textures cuda/textures.cu",
		"linked cuda/caller.cu cuda/callee.cu " + linker,
	} {
		p.withNVCC().with("LD_LIBRARY_PATH="+filepath.Dir(fixture.Library(t, "nvjitlink"))).run("cudagen", strings.Fields("kernels "+archs+" -o "+args)...)
	}
	p.write("empty.cu", "int main() {}")
	p.write("names.cu", "__global__ void read_byte(int fmt) {}\n__global__ void scan() {}\n__global__ void marshal_JSON() {}")
	p.withNVCC().run("cudagen", "kernels", "--nvcc", "empty.cu", "-o", "empty", "--arch=compute_75")
	p.run("cudagen", "kernels", "names.cu", "-o", "names", "--arch=compute_75")
	return p
}

func TestGeneratedPackagesInAModuleOfTheirOwn(t *testing.T) {
	onGPU := os.Getenv("CUDAGEN_GPU") == "1"
	for _, release := range []string{"12.9", "13.2"} {
		t.Run(release, func(t *testing.T) {
			if release != "13.2" && !onGPU && *keepIn == "" {
				t.Skip("only a GPU tells the releases' code apart")
			}
			t.Parallel()
			p := userModule(t, release)
			program := filepath.Join(cmp.Or(*keepIn, p.dir), "kernels-"+release+".test")
			if p.run("go", "test", "-c", "-ldflags=-s -w", "-o", program); *keepIn != "" {
				return
			}
			driver := os.Getenv("LD_LIBRARY_PATH")
			if !onGPU {
				driver = filepath.Dir(simdriver.Build(t))
			}
			printed := p.with("LD_LIBRARY_PATH="+driver).run(program, "-test.v")

			offsets := regexp.MustCompile(`static_assert.*`).FindAllString(printed, -1)
			require.Greater(t, len(offsets), 2**structs)
			p.write("cuda/offsets.cu", "#include \"layouts.cuh\"\n"+strings.Join(offsets, "\n")+"\n__global__ void k() {}")
			p.generate("cuda/offsets.cu")
			if release == "13.2" {
				p.run("go", "vet", "./basic", "./gains", "./gpu", "./layouts", "./filter", "./members", "./textures", "./linked", "./empty", "./names")
				p.write("app/main.go", "package main\n\nimport \"user/basic\"\n\nfunc main() { basic.Load(nil) }\n")
				assert.Regexp(t, `function basic\.Load needs CUDA 13\.2`, p.run("cudagen", "requires", "./app"))
			}
		})
	}
}
