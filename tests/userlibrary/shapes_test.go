//go:build linux && amd64

package userlibrary

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

var shapesProgram = flag.String("shapes", "", "keep the program that uses cuFile and NVTX at this absolute `path`, for a GPU host")

func TestCuFileAndNVTXAreDescribedFromOutside(t *testing.T) {
	m := newModule(t, "shapes")
	for _, library := range []struct {
		name, release string
		functions     int
	}{{"cufile", "1.17", 48}, {"nvtx", "3.0", 38}} {
		api := library.name + ".toml"
		assert.LessOrEqual(t, strings.Count(m.read(api), "\n"), 60)
		assert.NotContains(t, m.read(api), "stand_ins")
		m.run("cudagen", "import", "--api", api, "--release", library.release, fixture.LibraryInclude(t, library.name, fixture.LibraryVersions(library.name)[0]))
		assert.Empty(t, m.run("cudagen", "generate", "--api", api, "-o", library.name), "nothing is left out or unreviewed")
		assert.Equal(t, library.functions, strings.Count(m.read(filepath.Join(library.name, library.release+".json")), `{"symbol"`))
		assert.Contains(t, m.run("cudagen", "coverage", "--api", api), "Not bound: 0\n")
	}

	path := cmp.Or(*shapesProgram, filepath.Join(m.dir, "program"))
	m.run("go", "build", "-ldflags=-s -w", "-o", path, ".")
	for _, name := range []string{"cufile", "nvtx", "nvjpeg"} {
		file := fixture.Library(t, name)
		require.NoError(t, os.Symlink(file, filepath.Join(m.dir, filepath.Base(file))))
	}
	assert.Equal(t, `nvtx 0.0 <nil>
push without a profiler true <nil>
mark true <nil> <nil>
true nvtx: nvtxMarkA: message holds a NUL: invalid argument
nvjpeg true <nil>
cufile true <nil>
set <nil>
get 3 <nil>
true CU_FILE_INVALID_VALUE cufile: cuFileSetParameterSizeT: CU_FILE_INVALID_VALUE
`, m.run(path))
}

func TestTheExampleOfNvJPEGComesFromItsHeaders(t *testing.T) {
	example, specs := module{t, filepath.Join(fixture.Root(t), "examples/jpeg")}, module{t, t.TempDir()}
	assert.LessOrEqual(t, strings.Count(example.read("nvjpeg.toml"), "\n"), 60)
	for _, version := range fixture.LibraryVersions("nvjpeg") {
		example.run("cudagen", "import", "--api", "nvjpeg.toml", "--spec", specs.dir, fixture.LibraryInclude(t, "nvjpeg", version))
		assert.Equal(t, example.read("nvjpeg/"+version+".json"), specs.read("nvjpeg/"+version+".json"))
	}
	assert.Empty(t, example.run("cudagen", "generate", "--api", "nvjpeg.toml", "-o", "nvjpeg", "--check"))
	if os.Getenv("CUDAGEN_GPU") == "1" {
		assert.Contains(t, example.run("go", "run", "."), "ok: ")
	}
}

func TestTheAdviceForNvJPEGCannotBePastedAsItIs(t *testing.T) {
	m, include := module{t, t.TempDir()}, fixture.LibraryInclude(t, "nvjpeg", "13.0")
	_, description, _ := strings.Cut(module{t, fixture.Root(t)}.read("examples/jpeg/nvjpeg.toml"), "[library]")
	description = "format = 1\nrule = [{ func = 'nvjpeg([^G].*|Get[^I].*)', role = 'raw' }]\n[library]" + description
	m.write("nvjpeg.toml", description)
	_, advice, _ := strings.Cut(m.run("cudagen", "generate", "--api", "nvjpeg.toml", include, "-o", "out"), "add:\n")
	assert.Contains(t, advice, `<slice.data = "length" | in = ["data"] | `)
	assert.Contains(t, advice, `| out = ["widths"] with type.widths = "int[N] *" |`)

	m.write("nvjpeg.toml", description+advice)
	out, err := m.try("cudagen", "generate", "--api", "nvjpeg.toml", include, "-o", "out")
	require.Error(t, err)
	assert.Regexp(t, `nvjpeg.toml:\d+: this line still has its choices`, out)

	m.write("nvjpeg.toml", description+`[func.nvjpegGetImageInfo]
slice.data = "length"
out = ["nComponents", "subsampling", "widths", "heights"]
type.widths = "int[4] *"
type.heights = "int[4] *"
`)
	assert.Empty(t, m.run("cudagen", "generate", "--api", "nvjpeg.toml", include, "-o", "out"))
	assert.Contains(t, m.read("out/functions.gen.go"), "data []uint8) (nComponents int32, subsampling ChromaSubsampling, widths [4]int32, heights [4]int32, err error)")
}
