package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

const (
	cudaH     = "#define CUDA_VERSION 13030\nint cuInit(unsigned flags);\n"
	typedefsH = "#include <cuda.h>\ntypedef int (*PFN_cuInit_v2000)(unsigned flags);\n"
	nvrtcH    = "int nvrtcVersion(int *major);\n"
	spec      = `{"format":1,"api":"cuda","version":"13.3","functions":[{"symbol":"cuInit","result":"int","pfn":"2.0"}]}`
)

// tree maps file names to their text.
type tree map[string]string

func headersIn(dir string) tree {
	return tree{dir + "cuda.h": cudaH, dir + "cudaTypedefs.h": typedefsH}
}

func (files tree) and(name, text string) tree {
	files[name] = text
	return files
}

// enter writes the files to a new working directory.
func (files tree) enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

func (files tree) zip(t *testing.T) string {
	t.Helper()
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, text := range files {
		entry, err := w.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(entry, text)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.String()
}

// tarXZ packs the files, and then entries that have no content whatever size they claim.
func (files tree) tarXZ(t *testing.T, bare ...*tar.Header) string {
	t.Helper()
	var out bytes.Buffer
	compressor, err := xz.NewWriter(&out)
	require.NoError(t, err)
	w := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
		_, err = io.WriteString(w, files[name])
		require.NoError(t, err)
	}
	require.NoError(t, w.Flush())
	for _, entry := range bare {
		require.NoError(t, w.WriteHeader(entry))
	}
	require.NoError(t, compressor.Close())
	return out.String()
}

func TestEveryKindOfSourceGivesTheRelease(t *testing.T) {
	for _, c := range []struct {
		name, arg string
		files     tree
	}{
		{"spec", "next.json", tree{"next.json": spec}},
		{"header", "cuda.h", headersIn("")},
		{"renamed header", "new.txt", tree{"new.txt": cudaH, "cuda.h": "#error not this one", "cudaTypedefs.h": typedefsH}},
		{"include folder", "mes données [1]/", headersIn("mes données [1]/")},
		{"toolkit", "kit", headersIn("kit/include/")},
		{"conda on Linux", "env", headersIn("env/targets/sbsa-linux/include/")},
		{"conda on Windows", "env", headersIn("env/Library/include/")},
		{"folder named as a release", "13.9", headersIn("13.9/")},
		{"tar.xz", "a.tar.xz", tree{"a.tar.xz": headersIn("./x-archive/include/").tarXZ(t)}},
		{"zip from Windows", "A.ZIP", tree{"A.ZIP": headersIn(`x\include\`).zip(t)}},
		{"wheel with another cuda.h", "a.whl", tree{"a.whl": headersIn("nvidia/cu13/include/").and("a/cuda.h", "other").zip(t)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.files.enter(t)
			var notes strings.Builder
			release, err := Load(c.arg, Options{Notes: &notes})
			require.NoError(t, err)
			assert.Equal(t, model.Version(13030), release.Version)
			assert.Equal(t, model.Version(2000), release.Functions[0].PFN)
			assert.Empty(t, notes.String())
		})
	}
}

func TestABuiltInReleaseWinsOverAFolderOfItsName(t *testing.T) {
	headersIn("13.2/").enter(t)
	for arg, functions := range map[string]int{"13.2": 470, "./13.2": 1} {
		release, err := Load(arg, Options{})
		require.NoError(t, err)
		assert.Len(t, release.Functions, functions)
	}
}

func TestAHeaderWithoutTypedefsGetsANote(t *testing.T) {
	tree{"cuda.h": cudaH}.enter(t)
	var notes strings.Builder
	_, err := Load("cuda.h", Options{Notes: &notes})
	require.NoError(t, err)
	assert.Contains(t, notes.String(), "versions come from the history")
}

func TestNVRTCTakesItsReleaseFromTheOptionOrFromCudaH(t *testing.T) {
	tree{"kit/nvrtc.h": nvrtcH, "kit/cuda.h": cudaH, "alone/nvrtc.h": nvrtcH}.enter(t)
	release, err := Load("kit", Options{Library: nvrtc(t)})
	require.NoError(t, err)
	assert.Equal(t, model.Version(13030), release.Version)
	release, err = Load("alone", Options{Library: nvrtc(t), Release: 12050})
	require.NoError(t, err)
	assert.Equal(t, model.Version(12050), release.Version)
	_, err = Load("alone", Options{Library: nvrtc(t)})
	assert.ErrorContains(t, err, "--release")
}

func TestBadSourcesGetTheirCause(t *testing.T) {
	good := headersIn("").tarXZ(t)
	large := strings.Repeat(" ", header.MaxSize)
	tree{
		"cuda.h": cudaH, "s.json": spec, "empty/readme": "", "a.tar.gz": "", "text.zip": "text", "text.tar.xz": "this is only some text",
		"cut.tar.xz": good[:len(good)/2], "none.zip": tree{"a.h": ""}.zip(t), "broken.zip": tree{"inc/cuda.h": cudaH + "int cuF("}.zip(t),
		"two.zip":     tree{"a/cuda.h": cudaH, "b/cuda.h": cudaH + "\n"}.zip(t),
		"up.zip":      headersIn("../").zip(t),
		"root.tar.xz": headersIn("/").tarXZ(t),
		"link.tar.xz": tree{}.tarXZ(t, &tar.Header{Name: "cuda.h", Typeflag: tar.TypeSymlink, Linkname: "../cuda.h"}),
		"big.zip":     tree{"cuda.h": large + " "}.zip(t),
		"big.tar.xz":  headersIn("").tarXZ(t, &tar.Header{Name: "lib.a", Size: 1 << 40}),
	}.enter(t)
	for _, c := range []struct {
		arg, want string
		options   Options
	}{
		{arg: "", want: "empty string"},
		{arg: "12.3", want: "release 12.3 is not built in"},
		{arg: "gone.h", want: "gone.h: no such file or folder"},
		{arg: "empty", want: "empty: no cuda.h in this folder, nor under include"},
		{"s.json", "s.json: this is a spec of the cuda API, not of nvrtc", Options{Library: nvrtc(t)}},
		{"cuda.h", "cuda.h: this is not nvrtc.h", Options{Library: nvrtc(t)}},
		{"cuda.h", "this is release 13.3, but --release says 12.0", Options{Release: 12000}},
		{arg: "a.tar.gz", want: "unpack this one"},
		{arg: "text.zip", want: "text.zip: this is not a zip archive"},
		{arg: "text.tar.xz", want: "text.tar.xz: this is not an xz archive"},
		{arg: "cut.tar.xz", want: "cut.tar.xz: the archive is truncated"},
		{arg: "none.zip", want: "the archive has no cuda.h"},
		{arg: "broken.zip", want: filepath.FromSlash("broken.zip/inc/cuda.h:3: ")},
		{arg: "two.zip", want: `both "a/cuda.h" and "b/cuda.h"`},
		{arg: "up.zip", want: "lies outside the archive"},
		{arg: "root.tar.xz", want: "lies outside the archive"},
		{arg: "link.tar.xz", want: "the archive has no cuda.h"},
		{arg: "big.zip", want: `entry "cuda.h" unpacks to more than the limit of 32 MiB`},
		{arg: "big.tar.xz", want: `entry "lib.a" unpacks to more than the limit of 32 MiB`},
	} {
		_, err := Load(c.arg, c.options)
		assert.ErrorContains(t, err, c.want, c.arg)
	}
}

func TestAnArchiveIsLimitedAsAWhole(t *testing.T) {
	_, err := (&unpacked{size: maxUnpacked}).count("a.h", 1)
	require.ErrorContains(t, err, "limit of 128 MiB")
	_, err = (&unpacked{entries: maxEntries}).count("a.h", 0)
	assert.ErrorContains(t, err, "limit of 100000 entries")
}

func TestUnpackingCountsAgainstTheLimitOnTime(t *testing.T) {
	tree{"a.tar.xz": headersIn("").and("lib.a", strings.Repeat("slow", 1<<20)).tarXZ(t)}.enter(t)
	_, err := Load("a.tar.xz", Options{})
	require.NoError(t, err)
	_, err = Load("a.tar.xz", Options{budget: &header.Budget{Time: time.Nanosecond}})
	require.ErrorContains(t, err, "reading and parsing take longer than the limit")
}

func TestInstalledSaysWhereItLooked(t *testing.T) {
	usual := usualPlaces
	t.Cleanup(func() { usualPlaces = usual })
	for _, c := range []struct{ name, home, conda, places, want string }{
		{"CUDA_HOME first", "kit", "env", "cuda-*", "using kit/include/cuda.h, found through CUDA_HOME\n"},
		{"then conda", "wrong", "env", "cuda-*", "using env/include/cuda.h, found through CONDA_PREFIX, after looking in CUDA_HOME (wrong), CUDA_PATH (not set)"},
		{"then the newest in a usual place", "", "", "cuda-*", "using cuda-12.10/include/cuda.h"},
		{"nowhere", "wrong", "", "opt", "no installed cuda.h was found; looked in CUDA_HOME (wrong), CUDA_PATH (not set), CONDA_PREFIX (not set), VIRTUAL_ENV (not set), opt."},
	} {
		t.Run(c.name, func(t *testing.T) {
			tree{"kit/include/cuda.h": cudaH, "env/include/cuda.h": cudaH, "cuda-12.9/include/cuda.h": cudaH,
				"cuda-12.10/include/cuda.h": cudaH, "cuda-11.8/include/cuda.h": cudaH}.enter(t)
			t.Setenv("CUDA_HOME", c.home)
			t.Setenv("CUDA_PATH", "")
			t.Setenv("VIRTUAL_ENV", "")
			t.Setenv("CONDA_PREFIX", c.conda)
			usualPlaces = func() []string { return []string{c.places} }
			var said strings.Builder
			if _, err := Load(Installed, Options{Notes: &said}); err != nil {
				said.Reset()
				said.WriteString(err.Error())
			}
			assert.Contains(t, filepath.ToSlash(said.String()), c.want)
		})
	}
}

func nvrtc(t *testing.T) *library.Library {
	t.Helper()
	l, err := library.Open("nvrtc")
	require.NoError(t, err)
	return l
}
