//go:build linux && cgo

package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/internal/simdriver"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestMain(m *testing.M) {
	serveStart()
	serveLoad()
	// The simulator runs simple PTX alone.
	startSource, startForm = `extern "C" __global__ void sum(unsigned *x) { if (threadIdx.x == 0) *x = 256; }`, "compute_"
	plans = slices.DeleteFunc(plans, func(p plan) bool { return strings.HasPrefix(p.name, "go-") })
	m.Run()
}

func trial(t *testing.T, groups string) (options, *simdriver.Control) {
	t.Helper()
	dir := t.TempDir()
	o := options{
		run: groups, driver: simdriver.Build(t), python: filepath.Join(dir, "no-python"), rounds: 1, shrink: 256,
		json: filepath.Join(dir, "results.json"),
	}
	require.NoError(t, nccl.Load(o.driver))
	require.NoError(t, cublas.Load(o.driver))
	require.NoError(t, cublaslt.Load(o.driver))
	return o, must(simdriver.Open(o.driver))
}

func TestEveryGroupRunsAndIsReportedAgainFromJSON(t *testing.T) {
	o, sim := trial(t, "")
	t.Setenv("CUDA_HOME", fixture.Toolkit(t, "13.2"))
	before := sim.Live()
	var first, again strings.Builder
	require.NoError(t, run(o, &first, io.Discard))
	assert.Empty(t, sim.Violations())
	assert.Equal(t, before, sim.Live())

	r := must(readResults(o.json))
	require.Len(t, r.Groups, len(plans))
	for i, g := range r.Groups {
		var names []string
		missing := 0
		for _, c := range g.Cases {
			if names = append(names, c.Name); c.Missing != "" {
				missing++
			} else if assert.Len(t, c.Samples, 1, c.Name) {
				assert.Positive(t, c.Samples[0], c.Name)
			}
		}
		assert.Len(t, plans[i].peers, missing, g.Name)
		assert.NotEmpty(t, g.Targets, g.Name)
		for _, target := range g.Targets {
			assert.Subset(t, names, []string{target.Of, target.To}, g.Name)
		}
	}

	svg := filepath.Join(t.TempDir(), "chart.svg")
	require.NoError(t, run(options{from: o.json, svg: svg}, &again, io.Discard))
	assert.Equal(t, first.String(), again.String())
	var drawn struct {
		Text []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(must(os.ReadFile(svg)), &drawn))
	assert.Contains(t, drawn.Text, "floor: runtime.cgocall")
}

func TestAGroupThatFailsDoesNotStopTheNext(t *testing.T) {
	o, sim := trial(t, "copy|launch")
	sim.Fail(simdriver.Fault{Nth: 1, Symbol: "cuMemcpyAsync", Code: 2}) // out of memory, which core does not try again
	var out strings.Builder
	require.ErrorContains(t, run(o, &out, io.Discard), "copy: core: ")
	assert.Regexp(t, `(?s)Failed: core: .*### Launch.*\| core ÷ C \|`, out.String())
}

func TestAPeerThatFailsDoesNotStopTheOthers(t *testing.T) {
	o, _ := trial(t, "cached")
	o.python = fixture.Tool(t, "python3")
	modules := t.TempDir()
	t.Setenv("PYTHONPATH", modules)
	for name, text := range map[string]string{
		"cupy.py":  `raise ImportError("no\nCuPy")`,
		"torch.py": "print('noise')\n__version__ = '9.9'\nuint8 = 0\nempty = device = lambda *a, **k: 0\nclass cuda: synchronize = int\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(modules, name), []byte(text), 0o644))
	}
	var out strings.Builder
	require.NoError(t, run(o, &out, io.Discard))
	assert.Contains(t, out.String(), "Peers: CuPy missing, PyTorch 9.9\n")
	assert.Contains(t, out.String(), "| cupy.cuda.alloc | missing: ImportError: no CuPy |")
	assert.Regexp(t, `\| torch.empty, with its tensor \| \d`, out.String())
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]options{
		"at least 1":        {shrink: 1},
		"-run: ":            {rounds: 1, shrink: 1, run: "("},
		"no group matches":  {rounds: 1, shrink: 1, run: "nothing"},
		"invalid character": {from: "peers.py"},
	} {
		assert.ErrorContains(t, run(o, io.Discard, io.Discard), want)
	}
}

func TestQuantilesInterpolate(t *testing.T) {
	for _, c := range []struct{ values, want []float64 }{
		{[]float64{7}, []float64{7, 7, 7}},
		{[]float64{4, 1, 3, 2}, []float64{1.75, 2.5, 3.25}},
		{[]float64{900, 2, 1, 4, 3}, []float64{2, 3, 4}},
	} {
		assert.Equal(t, c.want, []float64{quantile(c.values, 0.25), median(c.values), quantile(c.values, 0.75)})
	}
}

func TestTurnsRotateAndThenReverse(t *testing.T) {
	for round, want := range [][]int{{0, 1, 2}, {1, 2, 0}, {2, 0, 1}, {0, 2, 1}, {1, 0, 2}, {2, 1, 0}} {
		assert.Equal(t, want, []int{inTurn(round, 0, 3), inTurn(round, 1, 3), inTurn(round, 2, 3)})
	}
}

func TestTargetsAreJudgedByTheRatiosOfEachRound(t *testing.T) {
	var out strings.Builder
	writeTables(&out, &results{Groups: []group{{
		Cases: []series{
			{Name: "a", Samples: []float64{1000, 2000, 9000}, Bytes: 4000, Allocs: new(2.0), MaxAllocs: new(1.0)},
			{Name: "b", Samples: []float64{500, 4000, 3000}},
			{Name: "c", Missing: "x|y"},
		},
		Targets: []target{{Of: "a", To: "b", AtMost: 1}, {Of: "a", To: "b", AtLeast: 2}, {Of: "b", To: "a", AtLeast: 1}, {Of: "c", To: "a", AtMost: 6}},
	}}})
	assert.Subset(t, strings.Split(out.String(), "\n"), []string{
		"| a | 2.00 µs (2.00 GB/s) | 1.50 µs to 5.50 µs | 2 (≤ 1: **missed**) |",
		`| c | missing: x\|y |  |  |`,
		"| a ÷ b | 2.00 µs ÷ 3.00 µs | 2.000 | 1.25 to 2.50 | ≤ 1: **missed** |",
		"| a ÷ b | 2.00 µs ÷ 3.00 µs | 2.000 | 1.25 to 2.50 | ≥ 2: met |",
		"| b ÷ a | 3.00 µs ÷ 2.00 µs | 0.500 | 0.42 to 1.25 | ≥ 1: **missed** |",
		"| c ÷ a |  |  |  | ≤ 6: not measured |",
	})
}
