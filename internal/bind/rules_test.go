package bind

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// roles returns each pointer with its role and where that is from, without the version function's.
func (in input) roles(t *testing.T) (roles []string) {
	t.Helper()
	p, err := in.bind(t)
	require.NoError(t, err)
	for _, r := range p.Pointers[1:] {
		roles = append(roles, strings.Join(strings.Fields(fmt.Sprint(r.Symbol, " ", r.Param, " ", r.Role, " ", r.Count, " ", r.From)), " "))
	}
	return roles
}

func rules(entries ...string) string {
	return "[[rule]]\n" + strings.Join(entries, "\n[[rule]]\n") + "\n"
}

func TestRulesGiveRoles(t *testing.T) {
	const in, out = `role = "in"`, `role = "out"`
	for _, test := range []struct {
		name string
		input
		roles []string
		names string
	}{
		{"the first that matches wins", input{headers: one("CUresult cuA(const int *x, int *y);"), builtin: rules("type = 'const .*'\n"+in, out)},
			[]string{"cuA x in builtin.toml:15", "cuA y out builtin.toml:18"}, "A"},
		{"an entry wins for its parameters", input{headers: one("CUresult cuA(int *x, int *y);"), builtin: rules(out) + "[func.cuA]\ninout = [\"x\"]"},
			[]string{"cuA x inout builtin.toml:17", "cuA y out builtin.toml:15"}, "A"},
		{"an array takes its count from later rules", input{headers: one("CUresult cuA(int *n, int *x, int *y);"), builtin: rules("param = 'x'\nrole = 'slice'\ncount = 'n|size'", out)},
			[]string{"cuA n count builtin.toml:15", "cuA x slice n builtin.toml:15", "cuA y out builtin.toml:19"}, "A"},
		{"one pointer that is left makes the function Raw", input{headers: one("CUresult cuA(int *x, int *y);"), builtin: rules("param = 'x'\n" + out)},
			[]string{"cuA x out builtin.toml:15", "cuA y unreviewed"}, "ARaw"},
		{"so does doubt, even in a strict run", input{headers: one("CUresult cuA(int *x);"), builtin: rules("role = 'raw'"), Options: Options{Strict: true}},
			[]string{"cuA x raw builtin.toml:15"}, "ARaw"},
		{"a function after the reviewed release is never guessed", input{headers: []string{"CUresult cuA(int *x);", "CUresult cuA(int *x); CUresult cuB(int *x);"}, builtin: rules(out)},
			[]string{"cuA x out builtin.toml:15", "cuB x unreviewed"}, "A BRaw"},
		{"nor is a later signature", input{headers: []string{"CUresult cuA(int *x);", "CUresult cuA(int *x, int n);"}, builtin: rules(out)},
			[]string{"cuA x out builtin.toml:15", "cuA@12.1 x unreviewed"}, "A ACUDA12_1Raw"},
		{"a user's rule covers it, and Raw stays", input{headers: []string{"", "CUresult cuB(int *x);"}, user: rules(out)},
			[]string{"cuB x out user.toml:2"}, "B BRaw"},
		{"Raw can be kept", input{headers: one("CUresult cuA(int *x);"), builtin: rules(out + "\nkeep_raw = true")},
			[]string{"cuA x out builtin.toml:15"}, "A ARaw"},
		{"only text is for a result", input{headers: one("const char *cuA(const char *x);"), builtin: rules("role = 'string'", "role = 'text'")},
			[]string{"cuA x string builtin.toml:15", "cuA return text builtin.toml:17"}, "A"},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.roles, test.input.roles(t))
			assert.Equal(t, test.names, test.input.names(t))
		})
	}
}

func TestARuleMatchesAStructInEachOfItsLayouts(t *testing.T) {
	in := input{
		headers: []string{"typedef struct { int a[1]; } CUs; CUresult cuA(CUs *s);", "typedef struct { int a[2]; } CUs; CUresult cuA(CUs *s);"},
		user:    rules(`type = 'CUs \*'` + "\nrole = 'inout'"),
	}
	assert.Equal(t, []string{"cuA s inout user.toml:2", "cuA@12.1 s inout user.toml:2"}, in.roles(t))
}

func TestABadRuleGetsItsLine(t *testing.T) {
	for text, want := range map[string]string{
		rules("role = 'out'", "role = 'in'"):          "user.toml:4: this rule matches no pointer",
		rules("role = 'out'\ncount = 'n'"):            "user.toml:2: count is for a slice",
		rules("role = 'string'"):                      `user.toml:2: cuA: parameter "x" has type int *, which is not a string; narrow this rule`,
		rules("role = 'device'"):                      `user.toml:2: cuA: "x" needs a type for addresses on the device`,
		rules("role = 'out'\nroom = 1_000_000_000_0"): `user.toml:2: cuA: parameter "x" points to int[16385], which cannot be copied`,
		strings.Repeat(rules("role = 'out'"), 501):    "user.toml:1002: the file has more than the limit of 500 rules",
	} {
		_, err := input{headers: one("CUresult cuA(int *x, int n);"), user: text}.bind(t)
		assert.ErrorContains(t, err, want)
	}
}
