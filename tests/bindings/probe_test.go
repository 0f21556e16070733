//go:build linux

package bindings

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/tests/bindings/mirror"
	"github.com/cudagen/cudagen/tests/fixture"
)

var host = mirror.Platform{OS: runtime.GOOS, Arch: runtime.GOARCH, Compiler: "gcc"}

// ownOptions returns how this test binary was built.
func ownOptions(t *testing.T) (o mirror.Options) {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	require.True(t, ok)
	require.NotEmpty(t, info.Settings)
	for _, s := range info.Settings {
		switch s.Key {
		case "-race", "-tags":
			o.Flags = append(o.Flags, s.Key+"="+s.Value)
		case "CGO_ENABLED":
			o.Cgo = s.Value == "1"
		}
	}
	return o
}

func TestBindings(t *testing.T) {
	options := ownOptions(t)
	t.Logf("%+v", options)
	if !options.Cgo || len(options.Flags) > 0 { // only the call path differs from the plain build's
		mirror.New(t, t.TempDir(), host, mirror.Sample).Build(t, "probe", options).Prove(t)
		return
	}
	m := mirror.New(t, t.TempDir(), host, library.Shipped())
	probe := m.Build(t, "probe", options)
	probe.Prove(t)
	t.Run("RealLibraries", func(t *testing.T) { realLibraries(t, probe) })
	t.Run("Search", func(t *testing.T) { search(t, probe) })
	t.Run("FaultsAreNoticed", func(t *testing.T) { faultsAreNoticed(t, m) })
}

func realLibraries(t *testing.T, probe mirror.Probe) {
	newest := func(api string) func(testing.TB, string) string {
		return func(tb testing.TB, _ string) string { return fixture.Library(tb, api) }
	}
	for _, test := range []struct {
		api, release, version, available string
		find                             func(testing.TB, string) string
	}{
		{"cuda", "12.9", "12090", "452", fixture.Driver},
		{"cuda", "13.1", "13010", "474", fixture.Driver},
		{"cuda", "13.2", "13020", "486", fixture.Driver},
		{"nvrtc", "12.9", "12090", "26", fixture.NVRTC},
		{"nvrtc", "13.2", "13020", "26", fixture.NVRTC},
		{"nvjitlink", "13.2", "13020", "14", newest("nvjitlink")},
		{"curand", "10.4", "10040", "27", newest("curand")},
	} {
		t.Run(test.api+test.release, func(t *testing.T) {
			out := probe.Pass(t, "TestRealLibraryGuardsWhatItLacks", "PROBE_API="+test.api, "PROBE_LIBRARY="+test.find(t, test.release), "PROBE_VERSION="+test.version)
			assert.Contains(t, out, " "+test.available+" symbols are available")
		})
	}
}

func search(t *testing.T, probe mirror.Probe) {
	t.Run("importing does no work", func(t *testing.T) {
		out := probe.Pass(t, "TestSearchFindsADriver", "GODEBUG=inittrace=1", "LD_LIBRARY_PATH="+filepath.Dir(fixture.Driver(t, "13.2")))
		assert.Contains(t, out, "init os @")
		assert.NotContains(t, out, "init github.com/cudagen/cudagen/generated/")
	})
	for _, path := range []string{"libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"} {
		if _, err := purego.Dlopen(path, purego.RTLD_LAZY); err == nil {
			t.Skip("this machine has a driver")
		}
	}
	t.Run("no driver", func(t *testing.T) { probe.Pass(t, "TestEveryFunctionReportsNoDriver", "PROBE_CAUSE=libcuda.so.1") })
	t.Run("link stub", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.Symlink(fixture.LinkStub(t), filepath.Join(dir, "libcuda.so.1")))
		probe.Pass(t, "TestEveryFunctionReportsNoDriver", "PROBE_CAUSE=STUB_LIBRARY", "LD_LIBRARY_PATH="+dir)
	})
}

// faultsAreNoticed shows that the proofs can fail, and that they blame nothing else.
func faultsAreNoticed(t *testing.T, m *mirror.Mirror) {
	options := ownOptions(t)
	options.Only = []string{"cuda"}
	options.Replace = map[string]string{}
	for _, fault := range []struct{ file, pattern, replacement string }{
		{"memory", `(?s)(func MemcpyDtoD\(.*?)word\(dstDevice\)(,\s+)word\(srcDevice\)`, "${1}word(srcDevice)${2}word(dstDevice)"},
		{"context", `frame\.leastPriority, frame\.greatestPriority`, "frame.greatestPriority, frame.leastPriority"},
		{"structs", `(?s)(type Offset3D struct.*?)\tX (.*?)\tY `, "${1}\tY ${2}\tX "},
		{"constants", `(IPCHandleSize\s+= )64`, "${1}65"},
	} {
		path := filepath.Join(fixture.Root(t), "generated/cuda", fault.file+".gen.go")
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		options.Replace[path] = regexp.MustCompile(fault.pattern).ReplaceAllString(string(text), fault.replacement)
		require.NotEqual(t, string(text), options.Replace[path], fault.pattern)
	}
	out, err := m.Build(t, "faulty", options).Run("^(TestEveryFunctionPassesItsArguments|TestLayoutsAndConstantsMatchC)$")
	require.Error(t, err)
	found := func(pattern string) (names []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(out, -1) {
			names = append(names, match[1])
		}
		return names
	}
	assert.ElementsMatch(t, []string{"MemcpyDtoD", "CtxGetStreamPriorityRange"}, found(`--- FAIL: \w+/cuda/(\w+)`))
	assert.Contains(t, out, "dstDevice has the wrong value; srcDevice has the wrong value")
	assert.ElementsMatch(t, []string{"offset of Offset3D X", "offset of Offset3D Y", "value of IPCHandleSize"}, found(`: the (\w+ of .*?) +is \d+, and`))
}

func TestRunTimeCodeDoesNotImportTheGenerator(t *testing.T) {
	for pattern, allowed := range map[string]string{
		"./generated/...": "ebitengine/purego|cudagen/cudagen/generated",
		"./core/...":      "ebitengine/purego|cudagen/cudagen/(generated|core|internal/kernelpack|internal/diskcache)|x448/float16|ianlancetaylor/demangle|google/pprof|pierrec/lz4",
	} {
		// Package coretest is for tests, and builds the simulated driver from the specs.
		out, err := host.Go(t, false, "list", "-f", `{{if ne .Name "coretest"}}{{join .Deps " "}}{{end}}`, pattern).Output()
		require.NoError(t, err, pattern)
		assert.Contains(t, string(out), "/generated/internal/ffi ")
		for path := range strings.FieldsSeq(string(out)) {
			if host, _, _ := strings.Cut(path, "/"); strings.Contains(host, ".") {
				assert.Regexp(t, `^github.com/(`+allowed+`)(/|$)`, path, pattern)
			}
		}
	}
}
