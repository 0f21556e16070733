package coverage

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
	"github.com/cudagen/cudagen/templates/report"
)

func TestTheCommittedPageIsCurrent(t *testing.T) {
	measured, err := Measure(library.Default(), nil, nil)
	require.NoError(t, err)
	var want bytes.Buffer
	require.NoError(t, report.Write(&want, "coverage", report.Markdown, measured))
	got, err := os.ReadFile("../../docs/coverage.md")
	require.NoError(t, err)
	assert.Equal(t, want.String(), string(got), "run `make generate`")
}

func TestEveryBuiltInReleaseIsBound(t *testing.T) {
	measured, err := Measure(library.Default(), nil, nil)
	require.NoError(t, err)
	declared := map[string]int{}
	for _, r := range measured.Releases {
		declared[r.Version.String()] = r.Declared
		assert.Equal(t, r.Declared, r.Bound)
		assert.Empty(t, r.Missing)
		inGroups, inBar := 0, 0
		for _, counts := range r.Groups {
			inGroups += counts.Declared
		}
		for _, segment := range measured.Bar(r) {
			inBar += segment.Count
		}
		assert.Equal(t, r.Declared, inGroups)
		assert.Equal(t, r.Declared, inBar)
	}
	assert.Subset(t, declared, map[string]int{"12.0": 380, "12.9": 452, "13.0": 449, "13.2": 470})
}

func TestASourceShowsTheGap(t *testing.T) {
	for _, version := range []model.Version{13030, 99000} {
		t.Run(version.String(), func(t *testing.T) {
			r, err := source.Load("13.3", source.Options{})
			require.NoError(t, err)
			r.Version = version
			initialize := &r.Functions[slices.IndexFunc(r.Functions, func(f model.Function) bool { return f.Symbol == "cuInit" })]
			initialize.Params = nil
			r.Functions = append(r.Functions, model.Function{Symbol: "cuNew", Signature: initialize.Signature, Group: "CUDA_NEW"})
			r.Constants = append(r.Constants, model.Constant{Name: "CU_NEW", Value: "1"})
			props := &r.Types[slices.IndexFunc(r.Types, func(d model.Decl) bool { return d.Name == "CUmemPoolProps" })]
			props.Fields[len(props.Fields)-1].Name = "fresh"
			r.Types = append(r.Types, model.Decl{Name: "CUnew", Kind: model.Handle, Size: 8})

			measured, err := Measure(library.Default(), []Source{{"given", r}}, nil)
			require.NoError(t, err)
			for _, got := range measured.Releases {
				if got.Version != version {
					assert.Empty(t, got.Missing, got.Version)
					continue
				}
				assert.Equal(t, "given", got.Source)
				assert.Equal(t, []string{"cuInit", "cuNew", "CUmemPoolProps.fresh", "CUnew", "CU_NEW"}, got.Missing)
				assert.Equal(t, [2]int{484, 482}, [2]int{got.Declared, got.Bound})
				assert.Equal(t, &Counts{Declared: 1}, got.Groups["CUDA_NEW"])
			}
			assert.Contains(t, measured.Gaps()[0].Names, Entry{"cuNew", "in " + version.String()})
		})
	}
}

func TestCoreAndALibraryAreCounted(t *testing.T) {
	defer func(list string) { usedByCore = list }(usedByCore)
	usedByCore = "cuda.Init\ncuda.CtxCreateV4\nother.MemFree\n"
	exported := &Library{Exports: []string{"cuCtxCreate_v2", "cuInit", "cuMemcpy_ptds", "cuPrivate"}}
	measured, err := Measure(library.Default(), nil, exported)
	require.NoError(t, err)
	got := map[string][2]int{}
	for _, r := range measured.Releases {
		got[r.Version.String()] = [2]int{r.Core, *r.Exported}
	}
	assert.Subset(t, got, map[string][2]int{"12.0": {1, 2}, "12.9": {2, 2}, "13.2": {2, 1}})
	assert.Equal(t, &Driver{Exported: 4, PerThread: 1, Undeclared: []string{"cuPrivate"}}, measured.Driver)
	assert.Contains(t, measured.Gaps()[2].Names, Entry{"cuCtxCreate_v3", "in 12.0 to 12.9"})
}
