package gokernels

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/gokernels/cpp"
)

// marks returns what follows a mark in a file's comments, by the file and line.
func (m module) marks(name, mark string) map[string]string {
	found := map[string]string{}
	for i, line := range strings.Split(m.read(name), "\n") {
		if _, rest, ok := strings.Cut(line, " // "+mark); ok {
			found[fmt.Sprint(name, ":", i+1)] = strings.TrimSpace(rest)
		}
	}
	return found
}

func (m module) place(message string) string {
	return regexp.MustCompile(`^[^:]*:\d+`).FindString(strings.ReplaceAll(strings.TrimPrefix(message, m.dir)[1:], `\`, "/"))
}

func TestAllThatIsRefusedIsReportedInOneRun(t *testing.T) {
	t.Parallel()
	m := newModule(t, "refused")
	_, err := m.translate()
	require.Error(t, err)
	want, said := m.marks("kernels.go", "want"), map[string]bool{}
	for place, pattern := range m.marks("lib/lib.go", "want") {
		want[place] = pattern
	}
	for _, problem := range err.(interface{ Unwrap() []error }).Unwrap() {
		place := m.place(problem.Error())
		if said[place] = true; assert.NotEmpty(t, want[place], problem) {
			assert.Regexp(t, want[place], problem.Error())
		}
	}
	for place := range want {
		assert.True(t, said[place], "nothing is said of %s", place)
	}
}

func TestChecksAreProvedOrHoistedOrReported(t *testing.T) {
	t.Parallel()
	m := newModule(t, "checks")
	translation, err := m.translate()
	require.NoError(t, err)
	for place, want := range m.marks("kernels.go", "") {
		got := "proved"
		for _, k := range translation.Kernels {
			if slices.ContainsFunc(k.Sites, func(s cpp.Site) bool { return fmt.Sprint(s.File, ":", s.Line) == place }) {
				got = "hoisted"
			}
		}
		if slices.ContainsFunc(translation.Remaining(), func(line string) bool { return m.place(line) == place }) {
			got = "remains"
		}
		assert.Equal(t, want, got, place)
	}
}

const header = "package user\n\nimport \"github.com/cudagen/cudagen/core/gpu\"\n\n"

// chain repeats a format for each of 1 to 60, with the number before it too.
func chain(format string) (text string) {
	for i := range 60 {
		text += fmt.Sprintf(format+"\n", i+1, i)
	}
	return text
}

func TestMistakesAndLimitsAreNamed(t *testing.T) {
	const kernel = "\nfunc k(t gpu.Thread, x []int) "
	const mark = "//cudagen:kernel"
	for want, source := range map[string]string{
		`package user has no kernel`:                        kernel + "{}",
		`k.go:5:1: //cudagen:kernel belongs directly above`: mark + "\n" + kernel + "{}",
		`k.go:5:1: //cudagen:kernal is no directive`:        "//cudagen:kernal" + kernel + "{}",
		`k.go:7:1: //cudagen:unroll belongs directly above`: mark + kernel + "{\n//cudagen:unroll\n\nfor range 2 {} }",
		`k.go:7:1: .* write //cudagen:unroll`:               mark + kernel + "{\n// cudagen:unroll\nfor range 2 {} }",
		`k.go:5:1: threads=2000 is not from 1 to 1024`:      mark + " threads=2000" + kernel + "{}",
		`k.go:5:1: cannot read "fast"`:                      mark + " fast" + kernel + "{}",
		`k.go:6:1: k is generic; list its instances`:        mark + "\nfunc k[T any](t gpu.Thread) {}",
		`k.go:5:\d+: bool does not satisfy int`:             mark + " [bool]\nfunc k[T int](t gpu.Thread) {}",
		`k.go:6:\d+: undefined: y`:                          mark + kernel + "{ x[0] = y }",
		`k.go:6:\d+: expected`:                              mark + kernel + "{ x[0] = }",
		`k.go:7:6: the launchers need the name Load`:        mark + kernel + "{}\nfunc Load() {}",
		`k.go:7:6: the launchers need the name error`:       mark + kernel + "{}\ntype error int",
		`k.go:5:8: .* import it without the dot`:            "import . \"github.com/cudagen/cudagen/core/gpu\"\n" + mark + kernel + "{ x[0] = WarpSize }",
		`(?s)k.go:7:1: .* user/lib/internal/own, which this package cannot import.*k.go:7:1: k takes a lib.hidden`: "import \"user/lib\"\n" + mark +
			"\nfunc k(t gpu.Thread, b lib.Batch) {}",
		`k.go:6:1: the method of close would be Close`:        mark + "\nfunc close(t gpu.Thread) {}",
		`k.go:6:6: .* k passes the limit of 300000 operation`: mark + kernel + "{ f60(x) }\nfunc f0(x []int) { x[0]++ }\n" + chain("func f%d(x []int) { f%d(x); f%[2]d(x) }"),
		`k.go:\d+:\d+: .* grow past the limit of 2000 parts`: mark + kernel + "{ f60[int]() }\ntype two[A, B any] struct{}\nfunc f0[T any]() {}\n" +
			chain("func f%d[T any]() { f%d[two[T, T]]() }"),
		`k.go:\d+:\d+: .* the limit of 20000 functions`: mark + kernel + "{ f60[int]() }\nfunc f0[T any]() {}\n" +
			chain("func f%d[T any]() { f%d[*T](); f%[2]d[[]T]() }"),
		`k.go:\d+:\d+: type t16 passes the limit of 100000 fields`: mark + kernel + "{ _ = t60{} }\ntype t0 struct{ c int8 }\n" +
			chain("type t%d struct{ a, b t%d; c int8 }"),
		`k.go:6:\d+: a type here passes the limit of 4096 fields`: mark + kernel + "{ var v t13; x[0] = int(v.c) }\ntype t0 struct{ c int8 }\n" +
			chain("type t%d struct{ a, b t%d; c int8 }"),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			m := newModule(t, "")
			m.write("k.go", header+source)
			m.write("lib/lib.go", "package lib\nimport \"user/lib/internal/own\"\ntype hidden int\ntype Batch struct{ A []own.T; B [2]hidden }")
			m.write("lib/internal/own/own.go", "package own\ntype T int")
			_, err := m.translate()
			require.Error(t, err)
			assert.Regexp(t, want, err.Error())
		})
	}
}
