package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// requireResolved checks that every type in a history is one that it knows, and that its typedefs end.
func requireResolved(t *testing.T, h *model.History) {
	t.Helper()
	var used []model.Type
	signature := func(s model.Signature) {
		used = append(used, s.Result)
		for _, p := range s.Params {
			used = append(used, p.Type)
		}
	}
	for _, f := range h.Functions {
		signature(f.Signature)
		require.LessOrEqual(t, f.Since, f.In.First(), f.Symbol)
	}
	for _, d := range h.Types {
		signature(d.Signature)
		used = append(used, d.Target)
		for _, f := range d.Fields {
			used = append(used, f.Type)
		}
	}
	for _, c := range h.Constants {
		used = append(used, c.Type)
	}
	for _, spelled := range used {
		base := h.Underlying(spelled).Base()
		if _, primitive := model.Primitives[base]; !primitive && !slices.Contains([]string{"", "void", model.Unsupported}, base) {
			require.NotNil(t, h.Type(base), base)
		}
	}
}

func merge(t *testing.T, specs ...string) *model.History {
	t.Helper()
	releases := make([]*model.Release, len(specs))
	for i, text := range specs {
		releases[i] = decode(t, text)
	}
	h := model.Merge(releases)
	requireResolved(t, h)
	return h
}

func TestBuiltInHistoryBelievesAPFNUnlessAReleaseContradictsIt(t *testing.T) {
	releases, err := library.Default().Releases()
	require.NoError(t, err)
	h := model.Merge(releases)
	requireResolved(t, h)
	assert.Len(t, h.Functions, 499)

	raised := map[string]model.Version{}
	for _, f := range h.Functions {
		assert.Empty(t, f.Refused, f.Symbol)
		if f.PFN != 0 && f.Since != f.PFN {
			raised[f.Symbol] = f.Since
		}
	}
	assert.Equal(t, map[string]model.Version{
		"cuMemBatchDecompressAsync": 12080, "cuGreenCtxGetId": 13000,
		"cuLaunchHostFunc_v2": 13020, "cuStreamBeginCaptureToCig": 13020, "cuStreamEndCaptureToCig": 13020,
	}, raised)
	for symbol, want := range map[string]model.Version{
		"cuInit": 2000, "cuMemAlloc_v2": 3020, "cuGraphAddNode_v2": 12030, "cuCtxCreate_v4": 12050, "cuMemcpyWithAttributesAsync": 13020,
		"cuLogicalEndpointCreate": 13030,
	} {
		assert.Equal(t, want, h.Symbol(symbol)[0].Since, symbol)
	}
	for _, d := range h.Types {
		assert.NotContains(t, d.Name, "@")
	}
}

func TestWithoutAPFNTheHistoryGivesTheVersion(t *testing.T) {
	const pfn = `"pfn":"13.1",`
	h := merge(t, edited(pfn, ""), edited(pfn, "", "13.3", "13.5", "cuSpin", "cuRoll"))
	assert.Equal(t, model.Version(13000), h.Symbol("cuSpin_v2")[0].Since)
	assert.Equal(t, model.Version(13050), h.Symbol("cuRoll_v2")[0].Since)
}

func TestAChangedSignatureIsNeverCalledOnTheWrongDriver(t *testing.T) {
	type facts struct {
		since, variant model.Version
		refused        []model.Span
	}
	changed := func(version string) string { return edited("13.3", version, "const Top *", "double") }
	for name, c := range map[string]struct {
		specs []string
		want  []facts
	}{
		"later":   {[]string{sample, changed("13.6")}, []facts{{13010, 0, []model.Span{{From: 13040}}}, {13060, 13060, nil}}},
		"earlier": {[]string{sample, changed("13.1")}, []facts{{13030, 0, nil}, {13010, 13010, []model.Span{{From: 13020}}}}},
		"and back": {[]string{sample, changed("13.5"), edited("13.3", "13.8")},
			[]facts{{13010, 0, []model.Span{{From: 13040, To: 13080}}}, {13050, 13050, []model.Span{{From: 13060}}}}},
		"only const and names": {[]string{sample, edited("13.3", "13.6", "const Top *", "Top *", `"top"`, `"toy"`)}, []facts{{13010, 0, nil}}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []facts
			for _, f := range merge(t, c.specs...).Symbol("cuSpin_v2") {
				got = append(got, facts{f.Since, f.Variant, f.Refused})
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestMovedFieldsMakeANewTypeAndANewSignature(t *testing.T) {
	h := merge(t, sample, edited("13.3", "13.4", `"offset":0`, `"offset":4`, `"offset":4`, `"offset":0`))
	require.NotNil(t, h.Type("Top@13.4"))
	assert.Equal(t, int64(0), h.Type("Top").Fields[0].Offset)
	assert.Equal(t, int64(4), h.Type("Top@13.4").Fields[0].Offset)
	variants := h.Symbol("cuSpin_v2")
	require.Len(t, variants, 2)
	assert.Equal(t, model.Type("const Top@13.4 *"), variants[1].Params[0].Type)
}

func TestAChangeReachesEveryTypeThatPointsToIt(t *testing.T) {
	for _, length := range []int{5, 1000} { // the second is past the budget for comparing types
		chain := `"types": [{"name":"S0","kind":"typedef","size":4,"target":"unsigned int"},`
		for i := range length {
			chain += fmt.Sprintf(`{"name":"S%d","kind":"struct","size":8,"align":8,"fields":[{"name":"p","type":"S%d *","offset":0,"size":8}]},`, i+1, i)
		}
		h := merge(t, edited(`"types": [`, chain), edited("13.3", "13.4", `"types": [`, strings.Replace(chain, "unsigned int", "float", 1)))
		assert.NotNil(t, h.Type(fmt.Sprintf("S%d@13.4", length)))
	}
}

func TestAFieldInFreeBytesKeepsTheType(t *testing.T) {
	h := merge(t, sample, edited("13.3", "13.4", `{"name":"next"`, `{"name":"hue","type":"short","offset":6,"size":2},{"name":"next"`))
	assert.Len(t, h.Symbol("cuSpin_v2"), 1)
	assert.Equal(t, model.Presence{13040}, h.Type("Top").FieldIn["hue"])
	assert.Equal(t, model.Presence{13030, 13040}, h.Type("Top").FieldIn["next"])
}

func TestARepointedTypedefNameKeepsItsFirstMeaning(t *testing.T) {
	h := merge(t, sample, edited("13.3", "14.0", "cuSpin_v2", "cuSpin_v3",
		`{"name":"Top",`, `{"name":"Top","kind":"struct","tag":"Top_v2_st","aliases":["Top_v2"],"size":32,"align":8},{"name":"Top_v1",`,
		`"aliases":["Top_v1"],`, "", `"type":"Top *"`, `"type":"Top_v1 *"`))
	assert.Equal(t, model.Presence{13030, 14000}, h.Type("Top").In)
	assert.Equal(t, int64(16), h.Type("Top").Size)
	assert.Equal(t, model.Type("const Top_v2 *"), h.Symbol("cuSpin_v3")[0].Params[0].Type)
	assert.Contains(t, h.Symbol("cuSpin_v2")[0].Selected, model.Meaning{Name: "cuSpin", Release: 13030})
	assert.Equal(t, []model.Meaning{{Name: "cuSpin_v3", Release: 14000}}, h.Symbol("cuSpin_v3")[0].Selected)
}

func TestAConstantRemembersEachValue(t *testing.T) {
	slow := merge(t, sample, edited("13.3", "13.5", `"value":-1`, `"value":7`)).Constant("SLOW")
	for version, want := range map[model.Version]string{12000: "-1", 13040: "-1", 13050: "7", 14000: "7"} {
		assert.Equal(t, want, slow.ValueAt(version).String(), version)
	}
}
