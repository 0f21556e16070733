//go:build linux

package api

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

var update = flag.Bool("update", false, "write api.txt anew, if the changelog names each line that goes")

const module = "github.com/cudagen/cudagen/"

func spell(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// shape spells a signature without the names of its parameters, which no caller depends on.
func shape(s *types.Signature) string {
	var parts [3][]string
	for p := range s.TypeParams().TypeParams() {
		parts[0] = append(parts[0], spell(p)+" "+spell(p.Constraint()))
	}
	for i, tuple := range []*types.Tuple{s.Params(), s.Results()} {
		for v := range tuple.Variables() {
			parts[i+1] = append(parts[i+1], spell(v.Type()))
		}
	}
	if s.Variadic() {
		parts[1] = append(parts[1], "...")
	}
	line := fmt.Sprintf("[%s](%s) (%s)", strings.Join(parts[0], ", "), strings.Join(parts[1], ", "), strings.Join(parts[2], ", "))
	return strings.TrimPrefix(line, "[]")
}

func typePromises(t types.Type) (lines []string) {
	name := spell(t)
	if s, ok := t.Underlying().(*types.Struct); ok {
		lines = append(lines, "type "+name+" struct")
		for field := range s.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), spell(field.Type())))
			}
		}
		if types.Comparable(t) && s.Field(0).Exported() {
			lines = append(lines, "comparable "+name)
		}
	} else { // an interface is one line, since a new method breaks those who implement it
		lines = append(lines, "type "+name+" "+spell(t.Underlying()))
	}
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			inherited := receiver != t && types.NewMethodSet(t).Lookup(method.Obj().Pkg(), method.Obj().Name()) != nil
			if method.Obj().Exported() && !inherited {
				lines = append(lines, fmt.Sprintf("method (%s) %s%s", spell(receiver), method.Obj().Name(), shape(method.Type().(*types.Signature))))
			}
		}
	}
	return lines
}

func packagePromises(t *testing.T) (lines []string) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes}, module+"core/...")
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(loaded))
	for _, p := range loaded {
		if strings.Contains(p.Types.Path(), "/internal/") {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			object, qualified := p.Types.Scope().Lookup(name), p.Types.Name()+"."+name
			if !object.Exported() {
				continue
			}
			switch o := object.(type) {
			case *types.Const:
				lines = append(lines, fmt.Sprintf("const %s %s = %s", qualified, spell(o.Type()), o.Val()))
			case *types.Func:
				lines = append(lines, "func "+qualified+shape(o.Signature()))
			case *types.TypeName:
				lines = append(lines, typePromises(o.Type())...)
			default:
				lines = append(lines, "var "+qualified+" "+spell(o.Type()))
			}
		}
	}
	return lines
}

func commandPromises(t *testing.T) (lines []string) {
	program := filepath.Join(t.TempDir(), "cudagen")
	out, err := exec.Command("go", "build", "-o", program, module+"cmd/cudagen").CombinedOutput()
	require.NoError(t, err, "%s", out)
	help := func(after, pattern string, args ...string) [][]string {
		out, err := exec.Command(program, append(args, "--help")...).Output()
		require.NoError(t, err)
		_, section, _ := strings.Cut(string(out), "\n"+after+":\n")
		return regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(section, -1)
	}
	for _, command := range help("Available Commands", `^  ([a-z]+) `) {
		for _, f := range help("Flags", `^ +((?:-\w, )?--[\w-]+)`, command[1]) {
			for name := range strings.SplitSeq(f[1], ", ") {
				lines = append(lines, "flag cudagen "+command[1]+" "+name)
			}
		}
	}
	return lines
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" || slices.Contains(others, line) })
}

// names reports whether a changelog has, as code, what a line is about or the type that it belongs to.
func names(changelog, line string) bool {
	subject := regexp.MustCompile(`^method \(\*?\w+\.(\w+)[^)]*\) (\w+)|^flag .* (\S+)$|^\w+ \w+\.(\w+)(?:\[.*?\])?(?:\.(\w+))?`).FindStringSubmatch(line)
	owner, member := subject[1]+subject[3]+subject[4], subject[2]+subject[5]
	return regexp.MustCompile("`(\\w+\\.)?" + regexp.QuoteMeta(owner) + `(\.` + member + ")?`").MatchString(changelog)
}

func TestAChangelogNamesALineByItsSubject(t *testing.T) {
	const changelog = "`Leak`, `Device.Compile` and `--old` are gone"
	for line, want := range map[string]bool{
		"type core.Leak struct": true, "field core.Leak.Size uint64": true, "method (*core.Device) Compile(string) (error)": true, "flag cudagen diff --old": true,
		"method (*core.Device) Close() (error)": false, "type core.LeakTracer struct": false, "flag cudagen diff --json": false,
	} {
		assert.Equal(t, want, names(changelog, line), line)
	}
}

func TestEveryPromiseIsKept(t *testing.T) {
	text, err := os.ReadFile("api.txt")
	require.NoError(t, err)
	promised, have := strings.Split(string(text), "\n"), append(packagePromises(t), commandPromises(t)...)
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	require.NoError(t, err)
	broken := without(promised, have)
	if *update {
		broken = slices.DeleteFunc(broken, func(line string) bool { return names(string(changelog), line) })
	}
	require.Empty(t, broken, "programs that use these would no longer work; name each in CHANGELOG.md, and run go test ./tests/api -update")
	if *update {
		slices.Sort(have)
		require.NoError(t, os.WriteFile("api.txt", []byte(strings.Join(have, "\n")+"\n"), 0o644))
		return
	}
	assert.Empty(t, without(have, promised), "these are new; to promise them for good, run go test ./tests/api -update")
}
