package bind

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachBadOverrideGivesFileLineAndCause(t *testing.T) {
	const text = `typedef struct { int a; } CUs; typedef struct { CUs s; void *p; } CUt; typedef enum { CU_X } CUe;
		typedef void (*CUfn)(void *data, const char *text); typedef void (*CUreal)(double x);
		CUresult cuOne(int *p, int n); CUresult cuTwo(int *p, size_t *n); CUresult cuVoid(void *p);
		CUresult cuCall(CUfn fn, void *data); CUresult cuPlain(int n);
		typedef struct { int n; int items[]; } CUlist; CUresult cuList(const CUlist *p);
		typedef struct CUh_st *CUh; CUresult cuOf(const CUh h, int *p);`
	for _, test := range []struct{ overrides, want string }{
		{"[func.cuOne\n", "user.toml:2: "},
		{"[func.cuOne]\n\noutt = []", `user.toml:4: unknown key "func.cuOne.outt"`},
		{"[func.cuOne]\nout = \"p\"", `user.toml:3: expected a list such as ["name"] here, and found a TOML string`},
		{"[func.cuOne]\nslice = [\"p\"]", "user.toml:3: expected a table such as"},
		{"[func.cuOne]\nout = []\nout = []", "user.toml:4: "},
		{"[library]\nheader = \"x\"", "user.toml:2: [library] belongs to a description"},
		{"[func.cuOn]", "user.toml:2: cuOn: this entry of [func] matches nothing"},
		{"[type]\nCUs.name = \"S\"\n[const]\n'CUs'.name = \"S\"", "user.toml:5: CUs: this entry of [const] matches nothing"},
		{"[func]\n\"\\u001b[1m\".name = \"X\"", `user.toml:3: "\x1b[1m": this entry`},
		{"[words]\nnowhere = \"X\"", "user.toml:3: nowhere: this entry of [words] matches nothing"},
		{"[words]\none = \"o n e\"", `user.toml:3: one: "o n e" cannot be part of a Go name`},
		{"[flags]\nCUe = \"CU_\"", "user.toml:3: CUe: a flags type needs a new name"},
		{"[func.cuPlain]\nname = \"plain\"", `user.toml:2: cuPlain: "plain" is not an exported Go name`},
		{"[func.cuOne]\nout = [\"q\"]", `user.toml:2: cuOne: it has no parameter "q"; it is CUresult cuOne(int *p, int n)`},
		{"[func.cuOne]\ntype = { n = \"CUe\" }", `user.toml:2: cuOne: parameter "p" is unreviewed`},
		{"[func.cuTwo]\nout = [\"p\"]", `user.toml:2: cuTwo: parameter "n" is unreviewed`},
		{"[func.cuOne]\nout = [\"p\", \"n\"]", `user.toml:2: cuOne: parameter "n" has type int, which is not a pointer`},
		{"[func.cuOne]\nout = [\"p\"]\nin = [\"p\"]", `user.toml:2: cuOne: parameter "p" is described twice`},
		{"[func.cuOne]\nstring = [\"p\"]", `user.toml:2: cuOne: parameter "p" has type int *, which is not a string`},
		{"[func.cuOne]\nout = [\"p\"]\noptional = [\"p\"]", `user.toml:2: cuOne: optional does not apply to parameter "p"`},
		{"[func.cuOne]\nout = [\"p\"]\ntext = [\"return\"]", "user.toml:2: cuOne: it returns CUresult, which is not a string"},
		{"[func.cuOne]\nout = [\"p\"]\ntype = { n = \"double\" }", "user.toml:2: cuOne: double cannot stand in for int"},
		{"[func.cuOne]\nout = [\"p\"]\ntype = { n = \"CUwhat\" }", `user.toml:2: cuOne: "CUwhat" is not a known C type`},
		{"[func.cuOne]\nslice = { p = \"n\" }\ntype = { p = \"char *\" }", "user.toml:2: cuOne: char has another size than int"},
		{"[func.cuOne]\nslice = { p = \"n-x\" }", `user.toml:2: cuOne: "n-x" is not a count`},
		{"[func.cuOf]\nslice.p = \"h\"", `user.toml:2: cuOf: "h", of type CUh, cannot be the count of "p"`},
		{"[func.cuOne]\nfill = { p = \"n\" }", `user.toml:2: cuOne: the length of "p" must come from exactly one of`},
		{"[func.cuOne]\nfill = { p = \"n\" }\ncount_from = \"cuPlain\"", "user.toml:2: cuOne: count_from must name a function"},
		{"[func.cuTwo]\nborrowed = { p = \"n\" }", `user.toml:2: cuTwo: parameter "p" is not a pointer to a pointer`},
		{"[func.cuList]\nin = [\"p\"]", `user.toml:2: cuList: parameter "p" points to const CUlist, which cannot be copied`},
		{"[func.cuVoid]\nout = [\"p\"]", `user.toml:2: cuVoid: parameter "p" points to void, which cannot be copied`},
		{"[func.cuCall]\ncallback = { fn = { data = \"data\", until = \"run\" } }", "user.toml:2: cuCall: say which parameter of CUfn is its user data"},
		{"type.CUfn.data = \"data\"\n[func.cuCall]\ncallback = { fn = { data = \"data\", until = \"ever\" } }", `user.toml:3: cuCall: callback "fn" needs until`},
		{"type.CUfn.data = \"text\"", "user.toml:2: CUfn: data must name a parameter of type void *"},
		{"type.CUreal.data = \"\"", "user.toml:2: CUreal: a Go callback takes and returns only integers and pointers"},
		{"type.CUs.data = \"a\"", "user.toml:2: CUs: data is for a callback type"},
		{"type.CUresult.name = \"Code\"", "user.toml:2: CUresult: its Go name has to be Result"},
		{"[field]\n\"CUt.p\".type = \"int\"", `user.toml:3: CUt.p: "int" is not a C type, other than a struct, with the size`},
		{"[field]\n\"CUs.a\".type = \"CUs\"", `user.toml:3: CUs.a: "CUs" is not a C type, other than a struct,`},
	} {
		_, err := input{headers: one(text), user: test.overrides}.bind(t)
		assert.ErrorContains(t, err, test.want, test.overrides)
	}
}

func TestAFileOfAnotherKindIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "x.toml:1: an overrides file starts with the line format = 1",
		"format = 2\nnew = 1":      "x.toml: the file has format 2 and this cudagen reads format 1; upgrade cudagen",
		"\xff\xfef\x00o\x00":       "x.toml:1: the file is not UTF-8 text",
		strings.Repeat("#", 2<<20): "x.toml: the file is larger than the limit of 1 MiB",
		"format = 1\nx = " + strings.Repeat("[", 1_000_000): "x.toml:2: ",
	} {
		_, err := ParseOverrides("x.toml", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileSavedOnWindowsReadsTheSame(t *testing.T) {
	plain, err := ParseOverrides("x.toml", []byte(baseOverrides))
	require.NoError(t, err)
	saved, err := ParseOverrides("x.toml", []byte("\ufeff"+strings.ReplaceAll(baseOverrides, "\n", "\r\n")))
	require.NoError(t, err)
	saved.library.Source.Text = plain.library.Source.Text
	assert.Equal(t, plain, saved)
}

func TestAGroupCannotNameAFileOutsideThePackage(t *testing.T) {
	p, err := input{headers: one("/** \\defgroup CUDA_MEM Memory */\nCUresult cuA(void);"), user: `groups.CUDA_MEM = "../../Else where_test.go"`}.bind(t)
	require.NoError(t, err)
	assert.Equal(t, "elsewheretestgo", p.Funcs[1].File)
}
