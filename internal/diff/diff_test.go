package diff

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

func parse(t *testing.T, version model.Version, text string) *model.Release {
	t.Helper()
	data := fmt.Appendf(nil, "#include <stdlib.h>\n#define CUDA_VERSION %d\nint cuAlways(void);\n%s\n", version, text)
	files := fstest.MapFS{"cuda.h": {Data: data}}
	r, err := header.Parse(header.Input{FS: files, File: "cuda.h"})
	require.NoError(t, err)
	return r
}

func release(t *testing.T, version string) *model.Release {
	t.Helper()
	releases, err := library.Default().Releases()
	require.NoError(t, err)
	return releases[slices.IndexFunc(releases, func(r *model.Release) bool { return r.Version.String() == version })]
}

// outline gives one line a change, starting with ! if it is breaking.
func outline(changes []Change) (lines []string) {
	for _, c := range changes {
		line := fmt.Sprintf("%s %s %s", c.Kind, c.Change, c.Name)
		if c.Breaking {
			line = "!" + line
		}
		lines = append(lines, line)
	}
	return lines
}

func TestChangesAreClassedForACCaller(t *testing.T) {
	record := func(fields string) string { return "typedef struct S_st {" + fields + "} S;" }
	for _, test := range []struct {
		name, before, after string
		want                []string
	}{
		{"nothing", "int cuF(int a);", "int cuF(int a);", nil},
		{"a symbol for another", "int cuG(void);", "int cuF(void);", []string{"!function removed cuG", "function added cuF"}},
		{"a parameter renamed", "int cuF(int a);", "int cuF(int b);", []string{"function changed cuF"}},
		{"a parameter added", "int cuF(int a);", "int cuF(int a, int b);", []string{"!function changed cuF"}},
		{"a parameter widened", "int cuF(int a);", "int cuF(long long a);", []string{"!function changed cuF"}},
		{"a result changed", "int cuF(void);", "void cuF(void);", []string{"!function changed cuF"}},
		{"const added", "int cuF(int *a);", "int cuF(const int *a);", []string{"function changed cuF"}},
		{"const removed", "int cuF(const int *a);", "int cuF(int *a);", []string{"!function changed cuF"}},
		{"const added two deep", "int cuF(int **a);", "int cuF(const int **a);", []string{"!function changed cuF"}},
		{"const added to a result", "char *cuF(void);", "const char *cuF(void);", []string{"!function changed cuF"}},
		{"a typedef for the same type", "typedef int N; int cuF(int a);", "typedef int N; int cuF(N a);", []string{"function changed cuF"}},
		{"a typedef widened", "typedef int N; int cuF(N a);", "typedef long long N; int cuF(N a);", []string{"!function changed cuF", "!type changed N"}},
		{"deprecated", "int cuF(void);", "__attribute__((deprecated)) int cuF(void);", []string{"function deprecated cuF"}},
		{"undeprecated", "__attribute__((deprecated)) int cuF(void);", "int cuF(void);", []string{"function undeprecated cuF"}},
		{
			"repointed to the same signature", "#define cuF cuF_v2\nint cuF(int a); int cuF_v3(int a);", "#define cuF cuF_v3\nint cuF_v2(int a); int cuF(int a);",
			[]string{"function repointed cuF"},
		},
		{
			"repointed to another signature", "int cuF(int a);", "#define cuF cuF_v2\nint cuF(int a, int b);",
			[]string{"!function removed cuF", "!function repointed cuF", "function added cuF_v2"},
		},
		{"a macro dropped", "#define cuF cuF_v2\nint cuF(void);", "int cuF_v2(void);", []string{"!alias removed cuF"}},
		{"a macro added", "int cuF_v2(void);", "#define cuF cuF_v2\nint cuF(void);", []string{"alias added cuF"}},
		{"constants", "#define CU_A 1\n#define CU_B 2", "#define CU_B 3\n#define CU_C 4", []string{"!constant removed CU_A", "!constant changed CU_B", "constant added CU_C"}},
		{"an end marker grows", "typedef enum {A, E_MAX} E;", "typedef enum {A, B, E_MAX} E;", []string{"constant changed E_MAX", "constant added B"}},
		{"a MAX that is no end marker", "typedef enum {A, OP_MAX=1, Z=9} E;", "typedef enum {A, OP_MAX=2, Z=9} E;", []string{"!constant changed OP_MAX"}},
		{"a mask gains bits", "#define CU_MASK 3", "#define CU_MASK 7", []string{"constant changed CU_MASK"}},
		{"a mask loses bits", "#define CU_MASK 3", "#define CU_MASK 6", []string{"!constant changed CU_MASK"}},
		{"an enum renamed", "typedef enum {A} E;", "typedef enum {A} F;", []string{"!type removed E", "type added F"}},
		{"a struct grows", record("int a;"), record("int a, b;"), []string{"!type changed S", "field added S.b"}},
		{"an alignment grows", record("int a, b;"), record("_Alignas(8) int a; int b;"), []string{"!type changed S"}},
		{"reserved bytes taken", record("int a, reserved[3];"), record("int a, b, reserved[2];"), []string{"field changed S.reserved", "field added S.b"}},
		{"fields swapped", record("int a, b;"), record("int b, a;"), []string{"!field changed S.a", "!field changed S.b"}},
		{"a field renamed", record("int a;"), record("int b;"), []string{"!field removed S.a", "field added S.b"}},
		{"a field retyped", record("int a;"), record("float a;"), []string{"!field changed S.a"}},
		{"a bit-field widened", record("unsigned a:1;"), record("unsigned a:2;"), []string{"!field changed S.a"}},
		{"a field moves into a union", record("int a;"), record("union {int a; float b;};"), []string{"field added S.b"}},
		{"a tag changed", record("int a;"), "typedef struct T_st {int a;} S;", []string{"!type changed S"}},
		{"a callback changed", "typedef void (*F)(int *a);", "typedef void (*F)(const int *a);", []string{"!type changed F"}},
		{
			"a plain name moves to the next revision",
			"typedef struct P_st {int a;} P_v1; typedef P_v1 P; int cuF(P *p);",
			"typedef struct P_st {int a;} P_v1; typedef struct P_v2_st {int a, b;} P_v2; typedef P_v2 P; int cuF(P *p);",
			[]string{"!function changed cuF", "!type repointed P", "type added P_v2"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, outline(Compare(parse(t, 13020, test.before), parse(t, 13020, test.after)).Changes))
		})
	}
}

func TestSymbolsBetweenBuiltInReleases(t *testing.T) {
	for _, test := range []struct {
		before, after                              string
		added, removed, repointed, breakingRepoint int
	}{
		{"13.1", "13.2", 12, 0, 0, 0},
		{"13.2", "13.1", 0, 12, 0, 0},
		{"12.9", "13.0", 13, 16, 15, 13},
		{"13.2", "13.2", 0, 0, 0, 0},
	} {
		t.Run(test.before+" to "+test.after, func(t *testing.T) {
			report := Compare(release(t, test.before), release(t, test.after))
			count := func(changes []Change, action Action) int {
				return len(slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Kind != Function || c.Change != action }))
			}
			assert.Equal(t, test.added, count(report.Changes, Added))
			assert.Equal(t, test.removed, count(report.Breaking(), Removed))
			assert.Equal(t, test.repointed, count(report.Changes, Repointed))
			assert.Equal(t, test.breakingRepoint, count(report.Breaking(), Repointed))
		})
	}
}
