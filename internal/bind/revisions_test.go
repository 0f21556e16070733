package bind

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

func TestANewRevisionTakesTheRolesOfOneWithTheSameParameters(t *testing.T) {
	const old, entry = "typedef struct { int a; } CUs; CUresult cuA(CUs *s, int *x, int n);", "[func.cuA]\nname = 'First'\nin = ['s']\nslice.x = 'n'"
	for _, test := range []struct{ name, added, builtin, user, want string }{
		{"from an entry", "CUresult cuA_v2(CUs *s, int *x, int n);", entry, "", "First AV2 S"},
		{"from a rule", "CUresult cuA_v2(CUs *s, int *x, int n);", rules("role = 'out'"), "", "A AV2 S"},
		{"with a revised struct", "typedef struct { double b; } CUs_v2; CUresult cuA_v2(CUs_v2 *s, int *x, int n);", entry, "", "First AV2 S SV2"},
		{"past one that differs", "CUresult cuA_v2(int *y); CUresult cuA_v3(CUs *s, int *x, int n);", entry, "", "First AV2Raw AV3 S"},
		{"not with another name", "CUresult cuA_v2(CUs *s, int *y, int n);", entry, "", "First AV2Raw S"},
		{"not with another type", "CUresult cuA_v2(CUs *s, short *x, int n);", entry, "", "First AV2Raw S"},
		{"not with one more", "CUresult cuA_v2(CUs *s, int *x, int n, int flags);", entry, "", "First AV2Raw S"},
		{"not from an unreviewed one", "CUresult cuA_v2(CUs *s, int *x, int n);", "", "", "ARaw AV2Raw S"},
		{"not against its own entry", "CUresult cuA_v2(CUs *s, int *x, int n);", entry, "func.cuA_v2.raw = ['s']", "First AV2Raw S"},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, input{headers: []string{old, old + test.added}, builtin: test.builtin, user: test.user}.names(t))
		})
	}
}

func TestTheNextGraphAddNodeIsBoundAsTheLast(t *testing.T) {
	l := library.Default()
	next, err := l.Release(l.Reviewed)
	require.NoError(t, err)
	next.Version = next.Version.Next()
	for i, f := range next.Functions {
		if f.Symbol == "cuGraphAddNode_v2" {
			next.Functions[i] = model.Function{Symbol: "cuGraphAddNode_v3", Macros: f.Macros, Signature: f.Signature}
		}
	}
	p, err := Builtin(l, next)
	require.NoError(t, err)
	roles := map[string][]Role{}
	for _, f := range p.Funcs {
		for _, param := range f.Params {
			roles[f.Name] = append(roles[f.Name], param.Role)
		}
	}
	assert.Equal(t, []Role{Out, ByValue, Slice, Slice, Count, InOut}, roles["GraphAddNodeV3"])
	assert.Equal(t, []string{"cuGraphAddNode_v3, from cuGraphAddNode_v2"}, p.Inherited)
	assert.Empty(t, p.Unreviewed)
}
