package bind

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

const baseOverrides = `format = 1
[library]
header = "cuda.h"
product = "CUDA"
prefixes = ["CUDA_", "CU_", "CU", "cu"]
result = "CUresult"
error_prefix = "CUDA_ERROR_"
invalid = "CUDA_ERROR_INVALID_VALUE"
version = "cuDriverGetVersion"
missing = "ErrNoDriver"
reviewed = "12.0"
linux = ["libcuda.so.1"]
[func.cuDriverGetVersion]
out = ["version"]
`

// input is invented headers of 12.0, 12.1 and so on, with overrides for them.
type input struct {
	headers       []string
	builtin, user string
	ledger        Ledger
	Options
}

func (in input) bind(t *testing.T) (*Package, error) {
	t.Helper()
	var releases []*model.Release
	for i, text := range in.headers {
		text = fmt.Sprintf("#include <stddef.h>\n#define CUDA_VERSION %d\n"+
			"typedef enum { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE } CUresult; CUresult cuDriverGetVersion(int *version);\n%s\n", 12000+10*i, text)
		release, err := header.Parse(header.Input{FS: fstest.MapFS{"cuda.h": {Data: []byte(text)}}, File: "cuda.h"})
		require.NoError(t, err)
		releases = append(releases, release)
	}
	overrides, err := ParseOverrides("builtin.toml", []byte(baseOverrides+in.builtin))
	require.NoError(t, err)
	if in.user != "" {
		if err := overrides.Add("user.toml", []byte("format = 1\n"+in.user)); err != nil {
			return nil, err
		}
	}
	return Bind(model.Merge(releases), overrides, in.ledger, in.Options)
}

// names returns the Go names of a package, without those of the declarations that every input has.
func (in input) names(t *testing.T) string {
	t.Helper()
	p, err := in.bind(t)
	require.NoError(t, err)
	var names []string
	for _, f := range p.Funcs[1:] {
		names = append(names, f.Name)
	}
	for _, d := range p.Types[1:] {
		names = append(names, strings.TrimSpace(d.Name+" "+d.RawName))
	}
	for _, c := range p.Consts {
		if c.Type != "Result" && c.Name != "VersionConst" && c.Name != "HeaderVersion" {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, " ")
}

func one(header string) []string { return []string{header} }

func TestNames(t *testing.T) {
	const words = "[words]\nmempool = \"MemPool\"\nid = \"ID\"\n"
	for _, test := range []struct {
		name string
		input
		want string
	}{
		{"prefixes go and words are respelled", input{headers: one("CUresult cuGetId(void); typedef int CUmem_kind; \n#define CU_MEMPOOL_ATTR_2D 1"), builtin: words},
			"GetID MemKind MemPoolAttr2D"},
		{"numbers stay apart", input{headers: one("#define CU_SM_9_0 1\n#define CU_SM_90 2\n#define CU_3D 3")}, "Sm9_0 Sm90 X3D"},
		{"the bare name is what the C name first meant", input{headers: []string{
			"#define cuA cuA_v2\nCUresult cuA(int x); CUresult cuB(void);",
			"#define cuA cuA_v3\n#define cuB cuB_v2\n#define cuC cuC_v2\nCUresult cuA(void); CUresult cuB(int x); CUresult cuC(void);",
		}}, "A B AV3 BV2 C"},
		{"a symbol whose name is taken is V1", input{headers: []string{"#define cuA cuA_v2\nCUresult cuA(int x);", "CUresult cuA(void);"}}, "A AV1"},
		{"so is one that is declared before the macro", input{headers: one("CUresult cuA(void);\n#define cuA cuA_v2\nCUresult cuA(void);")}, "AV1 A"},
		{"a macro of another name gives a second function", input{headers: one("#define cuMake cuMakeWithFlags\nCUresult cuMake(int x);")}, "MakeWithFlags Make"},
		{"another signature is named after its release", input{headers: []string{"CUresult cuA(int x);", "CUresult cuA(double x);"}}, "A ACUDA12_1"},
		{"the older declaration wins a collision", input{headers: []string{"typedef int CUa;", "CUresult cuA(void);\n#define CU_A 1"}}, "AFunc A AConst"},
		{"the ledger wins over age", input{headers: []string{"typedef int CUa;", "CUresult cuA(void);"}, ledger: Ledger{"A": {"cuA", "A", "func() error"}}}, "A AType"},
		{"many collisions are numbered", input{headers: one("#define CU_A 1\n#define CU_A_ 1\n#define CU__A 1\n#define CU_A__ 1")}, "A AConst AConst2 AConst3"},
		{"the loader keeps its names", input{headers: one("CUresult cuLoad(void); typedef int CUerror;")}, "LoadFunc ErrorType"},
		{"a name does not depend on MaxVersion", input{
			headers: []string{"typedef int CUa;", "CUresult cuA(void);"}, ledger: Ledger{"A": {C: "cuA"}}, Options: Options{MaxVersion: 12000},
		}, "AType"},
		{"an undescribed pointer makes a function Raw", input{headers: []string{"", "CUresult cuA(int *x);"}}, "ARaw"},
		{"a library's own review leaves no Raw form", input{headers: []string{"", "CUresult cuA(int *x);"}, builtin: "[func.cuA]\nout = [\"x\"]"}, "A"},
		{"a function that was never Raw does not become so", input{headers: one("CUresult cuA(int *x);"), builtin: "[func.cuA]\nout = [\"x\"]"}, "A"},
		{"a user's review keeps Raw in any release", input{headers: one("CUresult cuA(int *x);"), user: "[func.cuA]\nout = [\"x\"]"}, "A ARaw"},
		{"an undescribed callback is Raw", input{headers: []string{"", "typedef void (*CUfn)(void *p);"}}, "FnRaw"},
		{"and stays so beside one that a user describes", input{headers: []string{"", "typedef void (*CUfn)(void *p);"}, user: "[type.CUfn]\ndata = \"p\""}, "Fn FnRaw"},
		{"an entry may name any release of a second signature", input{
			headers: []string{"CUresult cuA(int x);", "CUresult cuA(double x);", "CUresult cuA(double x);"}, user: `func."cuA@12.2".name = "B"`,
		}, "A B"},
		{"overrides rename", input{headers: one("CUresult cuA(void); typedef int CUb;\n#define CU_C 1"), user: "func.cuA.name = \"X\"\ntype.CUb.name = \"Y\"\nconst.CU_C.name = \"Z\""}, "X Y Z"},
	} {
		t.Run(test.name, func(t *testing.T) { assert.Equal(t, test.want, test.names(t)) })
	}
}

func TestParametersGetNamesThatCompile(t *testing.T) {
	p, err := input{headers: one("CUresult cuA(int phGraph_out, int type, int range, int err, int string, int ByteCount, int byteCount, int LTOIRSize, int _1);")}.bind(t)
	require.NoError(t, err)
	var names []string
	for _, param := range p.Funcs[1].Params {
		names = append(names, param.Name)
	}
	assert.Equal(t, "graph typ rangeArg errArg stringArg byteCount byteCountArg ltoirSize x1", strings.Join(names, " "))
}

func TestStrictModeReportsEverythingInOneRun(t *testing.T) {
	in := input{
		headers: one("typedef int CUa; CUresult cuA(void); CUresult cuB(void);\n#define CU_B 1\nCUresult cuC(int *x); CUresult cuD(const char *s); int cuE(int n, ...);"),
		builtin: "[func.cuGone]\n[const]\nCUDA_VERSION.name = \"HeaderVersion\"\nCU_GONE.name = \"X\"\n",
		Options: Options{Strict: true},
	}
	_, err := in.bind(t)
	require.Error(t, err)
	assert.Equal(t, []string{
		`builtin.toml: cuC: parameter "x" is unreviewed; read its documentation, keep one choice of each <...>, join the lists of one role, and add:`,
		`    [func.cuC]`,
		`    <slice.x = "COUNT" | out = ["x"] | inout = ["x"] | out = ["x"] with type.x = "int[N] *" | keep = ["x"] | address = ["x"]>`,
		`builtin.toml: cuD: parameter "s" is unreviewed; add:`,
		`    [func.cuD]`,
		`    string = ["s"]`,
		`builtin.toml: cuA and CUa are both A in Go; choose a name with name = "..." under [type.CUa]`,
		`builtin.toml: cuB and CU_B are both B in Go; choose a name with name = "..." under [const.CU_B]`,
		`builtin.toml:18: CU_GONE: this entry of [const] matches nothing in any release; correct its C name or remove it`,
		`builtin.toml:15: cuGone: this entry of [func] matches nothing in any release; correct its C name or remove it`,
		`cuda.h:6: cuE cannot be bound: it takes a variable number of arguments`,
	}, strings.Split(err.Error(), "\n"))

	in.builtin, in.Strict = "[const]\nCUDA_VERSION.name = \"HeaderVersion\"", false
	p, err := in.bind(t)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 2, 1}, []int{len(p.Unreviewed), len(p.Warnings), len(p.LeftOut)})
}

func TestAdviceStatesOnlyWhatTheDeclarationProves(t *testing.T) {
	for declaration, want := range map[string]string{
		"CUresult cuA(const char *a, const char *b, CUresult c);": `string = ["a", "b"]`,
		"CUresult cuA(const char *a, size_t n);":                  `<string = ["a"] | slice.a = "n">`,
		"const char *cuA(int n);":                                 `text = ["return"]`,
		"int *cuA(void);":                                         `address = ["return"]`,
		"CUresult cuA(void (*a)(void));":                          `address = ["a"]`,
		"CUresult cuA(int n, void *a);":                           `<slice.a = "n" | keep = ["a"] | address = ["a"]>`,
		"CUresult cuA(int nr, void *a, int flags);":               `<slice.a = "nr" | keep = ["a"] | address = ["a"]>`,
		"CUresult cuA(int gpuIndex, void *a);":                    `<slice.a = "COUNT" | keep = ["a"] | address = ["a"]>`,
		"CUresult cuA(const float *a);":                           `<slice.a = "COUNT" | in = ["a"] | in = ["a"] with type.a = "const float[N] *" | keep = ["a"] | address = ["a"]>`,
	} {
		p, err := input{headers: one(declaration)}.bind(t)
		require.NoError(t, err)
		_, entry, _ := strings.Cut(p.Unreviewed[0], "add:\n")
		assert.Equal(t, "    [func.cuA]\n    "+want, entry)
		_, err = input{headers: one(declaration), user: entry}.bind(t)
		assert.Equal(t, want[0] == '<', err != nil, "%s: %v", entry, err)
	}
}

func TestAReleasedEnumKeepsItsSignWhenAValueNeedsTheTopBit(t *testing.T) {
	in := input{headers: []string{"typedef enum { CU_LOW } CUe;", "typedef enum { CU_LOW, CU_TOP = 0x80000000 } CUe;"}}
	for want, ledger := range map[string]Ledger{"uint32 2147483648": nil, "int32 -2147483648": {"E": {"CUe", "E", "type int32"}}} {
		in.ledger = ledger
		p, err := in.bind(t)
		require.NoError(t, err)
		assert.Equal(t, want, string(p.Types[1].Underlying)+" "+p.Types[1].Values[1].Value)
	}
}

func TestAReleasedFieldStaysOneWhenAnOlderSpecNamesItOtherwise(t *testing.T) {
	in := input{headers: []string{"typedef struct { int old; } CUs;", "typedef struct { int renamed; } CUs;"}}
	for want, ledger := range map[string]Ledger{"Old": nil, "Renamed": {"S.Renamed": {"CUs.renamed", "S.Renamed", "field int32"}}} {
		in.ledger = ledger
		p, err := in.bind(t)
		require.NoError(t, err)
		assert.Equal(t, want, p.Types[1].Slots[0].Name)
	}
}

func TestAnOutputHasTheWidthThatCWrites(t *testing.T) {
	p, err := input{
		headers: one("typedef enum { CU_X } CUe; CUresult cuA(unsigned long long *flags);"),
		builtin: "[func.cuA]\nout = [\"flags\"]\ntype = { flags = \"CUe *\" }",
	}.bind(t)
	require.NoError(t, err)
	flags := p.Funcs[1].Params[0]
	assert.Equal(t, []GoType{"uint64", "E"}, []GoType{flags.Slot, flags.Type})
}

func TestWhatWindowsLaysOutOtherwiseIsMarked(t *testing.T) {
	for fields, want := range map[string]bool{
		"long long a;":                    false,
		"long a;":                         true,
		"struct { long a; } *p;":          true,
		"void (*f)(unsigned long);":       true,
		"int a : 3; unsigned b : 30;":     false,
		"int n; int a : 3; int after;":    false,
		"int a : 3; char after;":          true,
		"char before; int a : 3;":         true,
		"char a : 3; long long b : 3;":    true,
		"char before; char a : 3; int b;": false,
	} {
		p, err := input{headers: one("typedef struct {" + fields + "} CUs; CUresult cuA(CUs *s);")}.bind(t)
		require.NoError(t, err)
		assert.Equal(t, want, p.Funcs[1].Long, fields)
	}
}

func TestEveryMaxVersionOfTheBuiltInReleasesBinds(t *testing.T) {
	for _, api := range []string{"cuda", "nvrtc"} {
		l, err := library.Open(api)
		require.NoError(t, err)
		releases, err := l.Releases()
		require.NoError(t, err)
		history := model.Merge(releases)
		overrides, ledger, err := Defaults(l)
		require.NoError(t, err)
		for _, r := range releases {
			p, err := Bind(history, overrides, ledger, Options{MaxVersion: r.Version, Strict: true})
			require.NoError(t, err, "%s %v", api, r.Version)
			bound := map[string]bool{}
			for _, f := range p.Funcs {
				bound[f.C.Symbol] = true
				assert.LessOrEqual(t, f.C.Since, r.Version, f.Name)
			}
			for _, f := range r.Functions {
				assert.True(t, bound[f.Symbol], "%s in %v", f.Symbol, r.Version)
			}
		}
	}
}
