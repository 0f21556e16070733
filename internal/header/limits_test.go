package header

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// chain repeats a format in which %[1]d counts up from 0 and %[2]d is one more.
func chain(format string, n int) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format+"\n", i, i+1)
	}
	return out.String()
}

func TestHeadersPastALimitAreRefused(t *testing.T) {
	times := strings.Repeat
	spread := func(tokens string) string {
		return "#define A " + times(tokens, 100) + "\n#define B " + times("A ", 100) + "\n"
	}
	for _, c := range []struct{ name, text, want string }{
		{"size", times(" ", MaxSize), "cuda.h: the header is larger than the limit of 32 MiB"},
		{"lines", "/*" + times("\n", maxLines) + "*/", "more than the limit of 1000000 lines"},
		{"dense", times(";", maxTokens), "cuda.h:4: the header, with all that it includes, has more than the limit of 1000000 tokens"},
		{"long name", times("a", 5000), "cuda.h:4: a name or literal is longer"},
		{"parentheses", "int a[" + times("(", 1e5), "cuda.h:4: brackets are nested deeper"},
		{"braces", times("struct {", 1e5), "cuda.h:4: brackets are nested deeper"},
		{"#if", times("#if 1\n", 1e5), "cuda.h:204: #if is nested deeper"},
		{"expression of an #if", "#if " + times("!", 1e5) + "1\n#endif", "cuda.h:4: a directive is longer"},
		{"unary operators", "int a[" + times("!", 1e5) + "1];", "cuda.h:4: an expression or declarator is longer"},
		{"binary operators", "int a[" + times("(1)+", 1e5) + "1];", "cuda.h:4: an expression or declarator is longer"},
		{"declarator", "int f" + times("(int, int)", 1e4) + ";", "cuda.h:4: an expression or declarator is longer"},
		{"pointers", "int cuF(int " + times("*", 100) + "p);", "32 levels of pointers"},
		{"typedef chain", "typedef int T0;" + chain("typedef T%d T%d;", 1000), `cuda.h:203: "T200": its typedefs and records are nested deeper`},
		{"pointer chain", chain("struct S%d { struct S%d *p; };", 1000), "cuda.h:4: types refer to one another deeper"},
		{"doubling unions", "union U0 { int i; };" + chain("union U%[2]d { union U%[1]d a, b; };", 16), "20000 members"},
		{"braces from macros", spread("struct {") + "B", "once macros are expanded, brackets are nested deeper"},
		{"operators from macros", spread("! ") + "int a[B 1];", "once macros are expanded, an expression"},
		{"parentheses from macros", spread("(") + "#if B\n#endif", "cuda.h:4: this macro leaves a parenthesis open"},
		{"doubling name", "#define P(x) x##x\n#define Q(x) P(x)\nint " + times("Q(", 14) + "a" + times(")", 14) + ";", "a name or literal is longer"},
		{"doubling macro", "#define M0\n" + chain("#define M%[2]d M%[1]d M%[1]d", 60) + "M60", "cuda.h:65: expanding macros takes more"},
		{"doubling macro that is never used", "#define M0\n" + chain("#define M%[2]d M%[1]d M%[1]d", 60), "expanding macros takes more"},
		{"includes itself", `#include "cuda.h"`, "cuda.h: files are included more than the limit of 1000 times"},
		{"large and includes itself", times("#undef A\n", 1000) + `#include "cuda.h"`, "included again and again"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse(input(prelude + c.text))
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestLongFlatHeadersAreNotMistakenForDeepOnes(t *testing.T) {
	release := mustParse(t, prelude+"typedef enum {"+chain("E%[2]d = (%[1]d),", 3000)+"} E;"+chain("static int f%d(void) { return %d; }", 3000))
	assert.Len(t, release.Types[0].Values, 3000)
}

func TestABudgetGivesUpOnAParseThatRunsAway(t *testing.T) {
	_, err := Spend(&Budget{Time: 30 * time.Millisecond}, "cuda.h", func() (turns int, _ error) {
		for t.Context().Err() == nil {
			turns++
		}
		return turns, nil
	})
	require.EqualError(t, err, "cuda.h: reading and parsing take longer than the limit of 30ms of CPU time")
}

// The heap keeps growing, since what other tests left in it may be freed meanwhile and hide a single allocation.
func TestABudgetGivesUpOnAParseThatKeepsGrowing(t *testing.T) {
	runtime.GC()
	_, err := Spend(&Budget{memory: 1 << 20}, "cuda.h", func() (held [][]byte, _ error) {
		for len(held) < 500 && t.Context().Err() == nil {
			held = append(held, make([]byte, 1<<20))
			time.Sleep(10 * time.Millisecond)
		}
		return held, nil
	})
	require.EqualError(t, err, "cuda.h: parsing takes more than the limit of 1 MiB of memory")
}

func TestTimeWithoutTheCPUDoesNotCount(t *testing.T) {
	got, err := Spend(&Budget{Time: 100 * time.Millisecond}, "cuda.h", func() (int, error) {
		time.Sleep(300 * time.Millisecond)
		return 7, nil
	})
	require.NoError(t, err)
	assert.Equal(t, 7, got)
}

func TestWorkOnOneSourceAddsUp(t *testing.T) {
	in := input(prelude + chain("int cuF%d(int a%d);", 2000))
	in.Budget = new(Budget)
	_, err := Parse(in)
	require.NoError(t, err)
	assert.Greater(t, in.Budget.limit(), baseTime+14000*tokenTime, "a long header has more time")
	in.Budget.Time = in.Budget.spent / 10
	require.Positive(t, in.Budget.Time)
	_, err = Parse(in)
	require.ErrorContains(t, err, "longer than the limit")
}
