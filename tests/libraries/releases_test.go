//go:build linux && amd64

package libraries

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/generated/nvml"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestAFunctionThatTheReleasePromisesAndTheFileLacksIsAVersionError(t *testing.T) {
	path := program(t, map[string]string{"main.go": `package main
import ("errors"; "fmt"; "os"; "` + generated + `nccl")
func main() {
	fmt.Println(nccl.Load(os.Args[1]), nccl.AlltoAll(0, 0, 0, 0, 0, 0))
	err := nccl.CommRevoke(0, 0)
	refusal, _ := errors.AsType[*nccl.VersionError](err)
	fmt.Println(refusal != nil && refusal.Need == refusal.Have, errors.Is(nccl.Require("ncclCommRevoke"), errors.ErrUnsupported), err)
}`})
	for patch, want := range map[string]string{
		"3": "<nil> <nil>\ntrue true nccl: the library of NCCL 2.28 does not export ncclCommRevoke\n",
		"9": "<nil> <nil>\nfalse false <nil>\n",
	} {
		source := filepath.Join(t.TempDir(), "nccl.c")
		require.NoError(t, os.WriteFile(source, []byte(`int ncclGetVersion(int *v) { *v = 22800 + PATCH; return 0; }
int ncclAlltoAll(void) { return 0; }
#if PATCH > 3
int ncclCommRevoke(void) { return 0; }
#endif
`), 0o666))
		out, err := exec.Command(fixture.Tool(t, "gcc"), "-shared", "-fPIC", "-DPATCH="+patch, "-o", source+".so", source).CombinedOutput()
		require.NoError(t, err, "%s", out)
		out, err = exec.Command(path, source+".so").CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, want, string(out))
	}
}

func TestNoGuardRefusesWhatTheInstalledLibraryHas(t *testing.T) {
	needGPU(t)
	check := func(api, path string, release int, guard func(string) error) {
		l, err := library.Open(api)
		require.NoError(t, err)
		spec, err := l.Release(model.Version(release))
		if err != nil {
			t.Logf("%s: %v", api, err)
			return
		}
		file, err := elf.Open(path)
		require.NoError(t, err)
		defer file.Close()
		symbols, err := file.DynamicSymbols()
		require.NoError(t, err)
		exported := map[string]bool{}
		for _, s := range symbols {
			exported[s.Name] = s.Section != elf.SHN_UNDEF
		}
		var absent []string
		for _, f := range spec.Functions {
			if assert.Equal(t, exported[f.Symbol], guard(f.Symbol) == nil, f.Symbol); !exported[f.Symbol] {
				absent = append(absent, f.Symbol)
			}
		}
		t.Logf("%s, of release %v, has %d functions and lacks %v", path, spec.Version, len(spec.Functions)-len(absent), absent)
	}
	path, ofNCCL, err := nccl.Loaded()
	require.NoError(t, err)
	check("nccl", path, int(ofNCCL), nccl.Require)
	path, ofNVML, err := nvml.Loaded()
	require.NoError(t, err)
	check("nvml", path, int(ofNVML), nvml.Require)
}
