package generate

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

func TestOlderHeadersChangeNothingThatIsBuiltIn(t *testing.T) {
	t.Parallel()
	m, header := newModule(t), read(t, "testdata/old/cuda.h")
	m.write("10/cuda.h", header)
	m.write("11/cuda.h", strings.Replace(header, "CUDA_VERSION 10020", "CUDA_VERSION 11010", 1))
	m.write("c/library.c", read(t, "testdata/old/library.c"))
	m.write("main.go", read(t, "testdata/old/main.go"))
	m.write("api.txt", read(t, filepath.Join(fixture.Root(t), "spec/cuda/api.txt")))

	m.write("overrides.toml", read(t, "testdata/old/overrides.toml"))
	m.generate("10", "11", "--overrides", "overrides.toml", "--ledger", "api.txt") // which fails if a released line changes
	printed := m.generate("10", "11")
	assert.Contains(t, printed, "GraphInstantiateV1Raw (cuGraphInstantiate)")
	assert.Contains(t, printed, "(cuMemCreate, with another signature)")

	run := native.build(m, "c/library.c")
	for release, want := range map[string]string{
		"10020": "alloc=called create=refused oldCreate=called instantiate=refused oldInstantiate=called\n",
		"11010": "alloc=called create=refused oldCreate=called instantiate=refused oldInstantiate=called\n",
		"11080": "alloc=called create=refused oldCreate=refused instantiate=called oldInstantiate=called\n",
		"12000": "alloc=called create=called oldCreate=refused instantiate=called oldInstantiate=called\n",
		"13020": "alloc=called create=called oldCreate=refused instantiate=called oldInstantiate=called\n",
	} {
		assert.Equal(t, want, run(release), "release %s", release)
	}
}

func TestARealHeaderWithoutItsTypedefsGivesTheBuiltInPackage(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.generate()
	for _, release := range []string{"12.0", "12.9", "13.2"} {
		m.write(release+"/cuda.h", read(t, filepath.Join(fixture.Include(t, release), "cuda.h")))
		assert.Contains(t, m.generate(release+"/cuda.h", "--check"), "versions come from the history")
	}
}

func TestMaxVersionMakesANewerCallACompileError(t *testing.T) {
	t.Parallel()
	uses := []string{"MemAlloc", "GraphAddNode", "GraphGetEdgesV2", "GreenCtxCreate", "CtxCreateV4", "MemcpyAttributes{}", "ErrContained", "MemcpyWithAttributesAsync"}
	for release, has := range map[string]int{"12.3": 3, "12.4": 4} { // no header of 12.3 is built in
		t.Run(release, func(t *testing.T) {
			m := newModule(t)
			m.generate("--max-version", release)
			m.write("main.go", "package main\nimport \"example.com/user/cuda\"\nfunc main() {\n_ = cuda."+strings.Join(uses, "\n_ = cuda.")+"\n}\n")
			out, err := m.try("go", "build", ".")
			require.Error(t, err)
			for _, name := range uses[has:] {
				assert.Contains(t, out, "undefined: cuda."+strings.TrimSuffix(name, "{}")+"\n")
			}
			assert.Equal(t, len(uses)-has, strings.Count(out, ".go:"), out)
		})
	}
}
