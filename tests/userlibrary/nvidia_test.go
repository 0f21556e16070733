package userlibrary

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cudagen/cudagen/tests/fixture"
)

var program = flag.String("program", "", "keep the program that uses cuSOLVER and cuSPARSE at this absolute `path`, for a GPU host")

func TestCuSOLVERAndCuSPARSEAreDescribedFromOutside(t *testing.T) {
	m := newModule(t, "module")
	for name, want := range map[string]struct{ change, role string }{
		"cusolver": {"cusolverDnGetrf", `cusolverDnDpotrf +int \*devInfo +device +cusolver.toml:7\n`},
		"cusparse": {"cusparse", `cusparseSpMV +const void \*alpha +scalar +cusparse.toml:9\n`},
	} {
		api, versions := name+".toml", fixture.LibraryVersions(name)
		assert.LessOrEqual(t, strings.Count(m.read(api), "\n"), 60)
		for _, version := range versions {
			assert.Equal(t, filepath.Join(name, version+".json")+"\n", m.run("cudagen", "import", "--api", api, fixture.LibraryInclude(t, name, version)))
		}
		assert.Empty(t, m.run("cudagen", "generate", "--api", api, "-o", name), "nothing is unreviewed, and nothing collides")
		m.run("cudagen", "generate", "--api", api, "-o", name, "--check")
		assert.Contains(t, m.run("cudagen", "diff", "--api", api, versions[0], versions[1]), want.change)
		assert.Contains(t, m.run("cudagen", "coverage", "--api", api), versions[1])
		assert.Regexp(t, want.role, m.run("cudagen", "roles", "--api", api))
	}

	path := cmp.Or(*program, filepath.Join(m.dir, "program"))
	m.run("go", "build", "-ldflags=-s -w", "-o", path, ".")
	if os.Getenv("CUDAGEN_GPU") == "1" {
		assert.Equal(t, 3, strings.Count(m.run(path), " is right\n"))
	}
}
