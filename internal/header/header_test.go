package header

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
)

// prelude is the least that makes a cuda.h. It takes one line for each of its three parts.
const prelude = "#include <stdint.h>\n#define CUDA_VERSION 13030\nint cuInit(unsigned flags);\n"

// input returns a cuda.h, and other files as pairs of name and text.
func input(text string, others ...string) Input {
	folder := fstest.MapFS{"cuda.h": {Data: []byte(text)}}
	for i := 0; i < len(others); i += 2 {
		folder[others[i]] = &fstest.MapFile{Data: []byte(others[i+1])}
	}
	return Input{FS: folder, File: "cuda.h"}
}

func mustParse(t *testing.T, text string, others ...string) *model.Release {
	t.Helper()
	release, err := Parse(input(text, others...))
	require.NoError(t, err)
	return release
}

func field(name string, t model.Type, offset, size int64) model.Field {
	return model.Field{Name: name, Type: t, Offset: offset, Size: size}
}

func shared(f model.Field) model.Field {
	f.Shared = true
	return f
}

func TestTypesHaveTheLayoutThatCGivesThem(t *testing.T) {
	type fields = []model.Field
	for _, c := range []struct {
		name, text string
		want       []model.Decl
	}{
		{"bit-fields", "typedef struct { char c; unsigned a:3, :2, b:9; } T;", []model.Decl{
			{Name: "T", Kind: model.Struct, Size: 4, Align: 4, Fields: fields{
				field("c", "char", 0, 1),
				{Name: "a", Type: "unsigned int", Offset: 1, Size: 1, Bits: 3},
				{Name: "b", Type: "unsigned int", Size: 4, Bits: 9, Shift: 13}}}}},
		{"doubles and arrays", "typedef struct { float f; double d[2][3]; } T;", []model.Decl{
			{Name: "T", Kind: model.Struct, Size: 56, Align: 8, Fields: fields{field("f", "float", 0, 4), field("d", "double[2][3]", 8, 48)}}}},
		{"packed", "#pragma pack(push, 1)\ntypedef struct { char c; int i; } T;\n#pragma pack(pop)", []model.Decl{
			{Name: "T", Kind: model.Struct, Size: 5, Align: 1, Fields: fields{field("c", "char", 0, 1), field("i", "int", 1, 4)}}}},
		{"over-aligned", "typedef struct { _Alignas(64) char c; } T;", []model.Decl{
			{Name: "T", Kind: model.Struct, Size: 64, Align: 64, Fields: fields{field("c", "char", 0, 1)}}}},
		{"64-bit enum", "typedef enum { A = 1, B = 0xffffffffffffffffULL } T;", []model.Decl{
			{Name: "T", Kind: model.Enum, Size: 8, Values: []model.Constant{{Name: "A", Value: "1"}, {Name: "B", Value: "18446744073709551615"}}}}},
		{"anonymous union", "typedef struct { int k; union { int i; struct { short x, y; }; }; } T;", []model.Decl{
			{Name: "T", Kind: model.Struct, Size: 8, Align: 4, Fields: fields{
				field("k", "int", 0, 4), shared(field("i", "int", 4, 4)), shared(field("x", "short", 4, 2)), shared(field("y", "short", 6, 2))}}}},
		{"nested record", "typedef struct T_st { union { int i; } u; } T;", []model.Decl{
			{Name: "T.u", Tag: "T_st.u", Kind: model.Union, Size: 4, Align: 4, Fields: fields{shared(field("i", "int", 0, 4))}},
			{Name: "T", Tag: "T_st", Kind: model.Struct, Size: 4, Align: 4, Fields: fields{field("u", "T.u", 0, 4)}}}},
		{"inline function pointer", "int cuOn(void (*done)(double));", []model.Decl{
			{Name: "cuOn.done", Kind: model.Callback, Size: 8, Signature: model.Signature{Result: "void", Params: []model.Param{{Name: "arg0", Type: "double"}}}}}},
		{"struct completed later", "typedef struct T_st T; typedef T *P; struct T_st { T *next; };", []model.Decl{
			{Name: "T", Tag: "T_st", Kind: model.Struct, Size: 8, Align: 8, Fields: fields{field("next", "T *", 0, 8)}},
			{Name: "P", Kind: model.Typedef, Size: 8, Target: "T *"}}},
		{"handle", "typedef struct H_st *H;", []model.Decl{{Name: "H", Kind: model.Handle, Size: 8}}},
		{"revisions", "typedef uint64_t D_v2; typedef D_v2 D;", []model.Decl{
			{Name: "D", Aliases: []string{"D_v2"}, Kind: model.Typedef, Size: 8, Target: "uint64_t"}}},
		{"flexible array", "struct T { int n; int v[]; };", []model.Decl{
			{Name: "T", Tag: "T", Kind: model.Struct, Size: 4, Align: 4, Fields: fields{field("n", "int", 0, 4), field("v", "int[0]", 4, 0)}}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := func(types []model.Decl) string { return string(model.Encode(&model.Release{Types: types})) }
			assert.Equal(t, spec(c.want), spec(mustParse(t, prelude+c.text).Types))
		})
	}
}

func TestPrototypesKeepTheirSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"double cuF(const char *const *names, size_t n);":        "double cuF(const char *const *names, size_t n)",
		"void cuF(const int dims[3], float);":                    "void cuF(const int *dims, float arg1)",
		"int cuF(int *const p, void *const *, char **const *q);": "int cuF(int *p, void *const *arg1, char **const *q)",
		"int cuF(const char *const names[]);":                    "int cuF(const char *const *names)",
		"int cuF(const char *format, ...);":                      "int cuF(const char *format, ...)",
		"long double cuF(void);":                                 "__unsupported cuF(void)",
		"#line 7 \"other.c\"\nint cuF(void);":                    "int cuF(void)",
	} {
		functions := mustParse(t, prelude+text).Functions
		require.Len(t, functions, 2, text)
		assert.Equal(t, want, functions[1].Prototype("cuF"))
	}
}

func TestMacrosBecomeConstants(t *testing.T) {
	release := mustParse(t, prelude+`typedef struct S_st *S; typedef enum { RED = 4 } Colour;
#define FLAG (1u << 31)
#define LEGACY ((S)0x1)
#define CRIMSON RED
#define HALF 0.5
#define TEXT "no number"
#define _PRIVATE 1
#define CALL(x) x
#define NEVER_USED CALL(1, 2)`)
	assert.Equal(t, []model.Constant{
		{Name: "CUDA_VERSION", Value: "13030"}, {Name: "FLAG", Value: "2147483648"}, {Name: "LEGACY", Type: "S", Value: "1"},
		{Name: "CRIMSON", Type: "Colour", Value: "4"}, {Name: "HALF", Value: "5e-01"},
	}, release.Constants)
}

// oldHeader is arranged as the headers of 10.x and 11.x are.
const oldHeader = `#ifndef GUARD
#define GUARD
#include <stdlib.h>
#ifdef CUDA_FORCE_API_VERSION
#error "not this one"
#else
#define __CUDA_API_VERSION 11040
#endif
#define CUDA_VERSION 11040
#define __CUDA_API_PTDS(api) api
#if defined(__CUDA_API_VERSION_INTERNAL) || __CUDA_API_VERSION >= 3020
#define cuGrab cuGrab_v2
#define cuMove __CUDA_API_PTDS(cuMove_v2)
#endif
#if __CUDA_API_VERSION >= 3020
int cuGrab(size_t n);
int cuMove(size_t n);
#endif
__attribute__((deprecated)) int cuPoke(void);
#if defined(__CUDA_API_VERSION_INTERNAL)
#undef cuGrab
#endif
#if defined(__CUDA_API_VERSION_INTERNAL) || __CUDA_API_VERSION < 3020
int cuGrab(unsigned n);
#endif
#undef __CUDA_API_VERSION
#endif
`

const oldTypedefs = `#include <cuda.h>
#define PFN_cuGrab PFN_cuGrab_v3020
typedef int (*PFN_cuGrab_v3020)(size_t n);
typedef int (*PFN_cuMove_v3020)(size_t n);
typedef int (*PFN_cuMove_v7000_ptds)(size_t n);
typedef int (*PFN_cuPoke_v10010)(void);
#if defined(__CUDA_API_VERSION_INTERNAL)
typedef int (*PFN_cuGrab_v2000)(unsigned n);
typedef int (*PFN_cuMove_v2000)(unsigned n);
#endif
`

func TestOldStyleHeadersGiveTheirPublicSymbols(t *testing.T) {
	for name, c := range map[string]struct {
		others []string
		pfn    [3]model.Version
	}{
		"alone":         {},
		"with typedefs": {[]string{"cudaTypedefs.h", oldTypedefs}, [3]model.Version{3020, 3020, 10010}},
	} {
		t.Run(name, func(t *testing.T) {
			release := mustParse(t, oldHeader, c.others...)
			sized := model.Signature{Result: "int", Params: []model.Param{{Name: "n", Type: "size_t"}}}
			assert.Equal(t, model.Version(11040), release.Version)
			assert.Equal(t, []model.Function{
				{Symbol: "cuGrab_v2", Macros: []string{"cuGrab"}, Signature: sized, PFN: c.pfn[0], Position: "cuda.h:16"},
				{Symbol: "cuMove_v2", Macros: []string{"cuMove"}, Signature: sized, PFN: c.pfn[1], Position: "cuda.h:17"},
				{Symbol: "cuPoke", Signature: model.Signature{Result: "int"}, Deprecated: true, PFN: c.pfn[2], Position: "cuda.h:19"},
			}, release.Functions)
		})
	}
}

const documented = prelude + `/** \defgroup CUDA_TOYS Toys */
#define GLOB "lib/*.so"
// neither does /* start a comment here
/**
 * Spins.
 * \return ::CUDA_ERROR_DIZZY, ::CUDA_ERROR_BORED
 * \sa ::CUDA_ERROR_ELSEWHERE
 */
int cuSpin(void);
typedef enum {
	SLOW, /**< Gently. */
	/** Wildly. */
	FAST
} Pace;
`

func TestCommentsReachTheirDeclarations(t *testing.T) {
	release := mustParse(t, documented)
	spin := release.Functions[1]
	assert.Equal(t, "CUDA_TOYS", spin.Group)
	assert.Equal(t, []string{"CUDA_ERROR_BORED", "CUDA_ERROR_DIZZY"}, spin.Errors)
	assert.Regexp(t, `^Spins\.`, spin.Doc)
	assert.Equal(t, []model.Constant{{Name: "SLOW", Value: "0", Doc: "Gently."}, {Name: "FAST", Value: "1", Doc: "Wildly."}}, release.Types[0].Values)
}

func TestHowAHeaderWasSavedChangesNothing(t *testing.T) {
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(documented, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(documented, "\n", "\r"),
		"byte-order mark":  "\ufeff" + documented,
		"Latin-1":          "/* \xa9 caf\xe9 */" + documented,
		"no final newline": strings.TrimSpace(documented),
	} {
		assert.Equal(t, mustParse(t, documented), mustParse(t, text), name)
	}
}

func TestIncludedFilesAreRead(t *testing.T) {
	release := mustParse(t, "#define CUDA_VERSION 13030\n#include \"sub/a.h\"\n#include <sub/a.h>\n",
		"sub/a.h", "#pragma once\n#include \"b.h\"\nstruct S { int a; };", "sub/b.h", "\nint cuB(void);")
	require.Len(t, release.Functions, 1)
	assert.Regexp(t, `^sub.b\.h:2$`, release.Functions[0].Position)
	assert.Len(t, release.Types, 1)
}

func TestConditionsSeeA64BitLittleEndianLinux(t *testing.T) {
	for _, condition := range []string{
		"defined(__linux__)", "defined(__unix__)", "__BYTE_ORDER__ != __ORDER_BIG_ENDIAN__", "__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__",
		"__SIZEOF_POINTER__ == 8", "__SIZEOF_LONG__ == 8", "__WORDSIZE == 64", "defined(_LP64)",
		"UINTPTR_MAX == 0xffffffffffffffff", "INTPTR_MAX > INT32_MAX", "ULONG_MAX > 0xffffffffUL", "LONG_MAX > INT_MAX", "PTRDIFF_MAX > INT_MAX",
		"UCHAR_MAX == 255 && USHRT_MAX == 65535 && SHRT_MIN == -32768 && CHAR_MIN == -128", "LLONG_MIN < LONG_MIN + 1",
	} {
		release := mustParse(t, prelude+"#include <limits.h>\n#if "+condition+"\ntypedef long long T;\n#else\ntypedef int T;\n#endif\n")
		assert.EqualValues(t, 8, release.Types[0].Size, condition)
	}
}

func TestALabelIsTheSymbolOfItsFunction(t *testing.T) {
	functions := mustParse(t, prelude+`int cuF(int); int cuF(int) __asm__("" "cuF_v2");`).Functions
	require.Len(t, functions, 2)
	assert.Equal(t, "cuF_v2", functions[1].Symbol)
	assert.Equal(t, []string{"cuF"}, functions[1].Macros)
}

func TestBadHeadersGetFileLineAndCause(t *testing.T) {
	const isCPP = " is C++, and a header is read as C; put what C lacks under #ifdef __cplusplus"
	for _, c := range []struct {
		name string
		in   Input
		want string
	}{
		{"missing", Input{FS: fstest.MapFS{}, File: "cuda.h"}, "cuda.h: file does not exist"},
		{"empty", input(" \n"), "cuda.h: the header is empty"},
		{"binary", input("\x7fELF\x00"), "cuda.h: this is binary data or UTF-16, not a C header in UTF-8"},
		{"unrelated", input("int puts(const char *);"), "cuda.h: this is not cuda.h: it does not define CUDA_VERSION as a number such as 13020"},
		{"unrelated with includes", input("#include <zlib.h>"), "cuda.h:1: include file not found: <zlib.h>; this does not look like cuda.h"},
		{"no functions", input("#define CUDA_VERSION 13030"), "cuda.h: this is not cuda.h, or it is truncated: it declares no functions"},
		{"static functions", input("#define CUDA_VERSION 13030\nstatic inline void cuF(void);"),
			"cuda.h: its functions, such as cuF, are static, so no library exports them; a header often has a macro that makes it just declare them"},
		{"cut in a comment", input(prelude + "/** Spi"), "cuda.h:4: the header is truncated: the comment that starts here never ends"},
		{"cut in a guard", input("#ifndef G\n" + prelude), "cuda.h:4: the header is truncated: the #if on line 1 has no #endif"},
		{"cut in a prototype", input(prelude + "int cuF(int a,"), "cuda.h:4: the header is truncated: it ends inside a declaration"},
		{"cut in a struct", input(prelude + "struct S {\nint a;"), "cuda.h:5: the header is truncated: it ends inside a declaration"},
		{"cut before a semicolon", input(prelude + "int cuF(void)"), "cuda.h:4: the header is truncated: it ends inside a declaration"},
		{"cut after enum", input(prelude + "typedef enum"), "cuda.h:4: the header is truncated: it ends inside a declaration"},
		{"#error", input(prelude + "#error too \x1b[1mnew"), "cuda.h:4: #error too ?[1mnew"},
		{"include outside the folder", input(prelude + `#include "../x.h"`), `cuda.h:4: include file not found: "../x.h"`},
		{"unknown type", input(prelude + "int cuF(CUmystery m);"),
			`cuda.h:4: unexpected identifier, expected ')'; is a type or macro undefined, or a semicolon missing, at "int cuF(CUmystery m);"?`},
		{"huge array", input(prelude + "struct S { char a[1ULL << 40]; };"), "cuda.h:4: an array is longer than the limit of 999999999 elements"},
		{"packed enum", input(prelude + "typedef enum { A } __attribute__((packed)) E;"), "cuda.h:4: packed enums are not supported"},
		{"packed enum with a tag", input(prelude + "enum E { A } __attribute__((packed));"), "cuda.h:4: packed enums are not supported"},
		{"mode", input(prelude + "typedef int W __attribute__((__mode__(DI)));"), "cuda.h:4: the attribute mode is not supported"},
		{"ms_abi", input(prelude + "__attribute__((ms_abi)) int cuF(int);"), "cuda.h:4: the attribute ms_abi is not supported"},
		{"ms_abi after", input(prelude + "int cuF(int) __attribute__((ms_abi));"), "cuda.h:4: the attribute ms_abi is not supported"},
		{"ms_struct", input(prelude + "struct __attribute__((ms_struct)) S { char a:1; int b:1; };"), "cuda.h:4: the attribute ms_struct is not supported"},
		{"aligned", input(prelude + "struct __attribute__((aligned)) S { char c; };"), "cuda.h:4: the attribute aligned is supported only with a number"},
		{"vector", input(prelude + "typedef float V __attribute__((vector_size(16)));\nstruct S { char c; V v; };"), "cuda.h:5: the member v is a vector, which is not supported"},
		{"mode of a member", input(prelude + "struct S { int v __attribute__((unused, mode(DI))); };"), "cuda.h:4: the attribute mode is not supported"},
		{"vector in place", input(prelude + "struct S { int v __attribute__((vector_size(16))); };"), "cuda.h:4: the attribute vector_size is not supported"},
		{"aligned member", input(prelude + "typedef struct { int v __attribute__((__aligned__)); } S;"), "cuda.h:4: the attribute aligned is supported only with a number"},
		{"aligned after a star", input(prelude + "typedef int * __attribute__((aligned(16))) P;"), "cuda.h:4: the attribute aligned is supported for a pointer only after its name"},
		{"aligned before a star", input(prelude + "struct S { __attribute__((aligned(16))) int *v; };"), "cuda.h:4: the attribute aligned is supported for a pointer only after its name"},
		{"pragma", input(prelude + "#pragma redefine_extname cuInit cuStart\n"), "cuda.h:4: #pragma redefine_extname is not supported"},
		{"C++ linkage", input(prelude + "extern \"C\" {\n}"), `cuda.h:4: "extern \"C\" {"` + isCPP},
		{"C++ reference", input(prelude + "int cuF(int &n);"), `cuda.h:4: "int cuF(int &n);"` + isCPP},
		{"C++ default", input(prelude + "int cuF(int a, int n = 3);"), `cuda.h:4: "int cuF(int a, int n = 3);"` + isCPP},
		{"C++ namespace", input(prelude + "namespace a {}"), `cuda.h:4: "namespace a {}"` + isCPP},
		{"invalid model", input(prelude + "int cuF(int a$);"), `cuda.h:4: "cuF": "a$" is not a plain C identifier`},
		{"truncated typedefs", input(prelude, "cudaTypedefs.h", "#ifndef G\n"), "cudaTypedefs.h:1: the header is truncated: the #if on line 1 has no #endif"},
		{"unrelated typedefs", input(prelude, "cudaTypedefs.h", "int x;"), "cudaTypedefs.h: this is not cudaTypedefs.h: it has no PFN typedefs"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse(c.in)
			assert.EqualError(t, err, c.want)
		})
	}
}

func FuzzHeaderToModel(f *testing.F) {
	for _, seed := range []string{documented, oldHeader,
		prelude + "typedef struct T_st T; typedef T *P; struct T_st { P p; unsigned a:3; union { double d[2]; void (*f)(T *); }; }; T cuF(T t, ...);",
		prelude + "enum E { A = -1, B = 1ULL << 40 }; typedef enum E F_v2; typedef F_v2 F;\n#define C ((F)A)\n#define D(x) x##1\nint D(cu)(F f[]);",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		release, err := Parse(input(text))
		if err != nil {
			require.Regexp(t, `^cuda\.h(:\d+)?: [^\n]+$`, err.Error())
			require.NotContains(t, err.Error(), "parsing takes", "only the watchdog stopped it")
			if !strings.Contains(text, "TODO") && !strings.Contains(text, ".go") {
				require.NotRegexp(t, `TODO|\.go:\d|internal error`, err.Error())
			}
			return
		}
		spec := model.Encode(release)
		again, err := model.Decode("spec", spec)
		require.NoError(t, err)
		require.Equal(t, string(spec), string(model.Encode(again)))
		model.Merge([]*model.Release{release, again})
	})
}

func TestAFunctionIsInTheInnermostGroupThatIsOpen(t *testing.T) {
	release := mustParse(t, prelude+`/** @defgroup outer Outer
 * @{ */
int cuA(void);
/** @defgroup inner Inner
 * @ingroup outer
 * @{ */
int cuB(void);
/** @} */
int cuC(void);
/** @name Some members
 * @{ */
int cuD(void);
/** @} */
int cuE(void);
/**
 * @} // @defgroup outer Outer
 */
int cuF(void);
/** @ingroup other */
int cuG(void);
`)
	var groups []string
	for _, f := range release.Functions[1:] {
		groups = append(groups, f.Group)
	}
	assert.Equal(t, []string{"outer", "inner", "outer", "outer", "outer", "", "other"}, groups)
}
