package generate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// randomRecord returns the members of a struct or a union, and the path of each scalar or array in it. Most are small and of
// few types, since that is where the calling conventions differ.
func randomRecord(r *rand.Rand, types []string, depth int) (members, leaves []string) {
	for i := range 1 + r.IntN(4-depth) {
		name := fmt.Sprint("m", i)
		if depth < 2 && r.IntN(5) == 0 {
			inner, paths := randomRecord(r, types, depth+1)
			members = append(members, fmt.Sprintf("%s { %s } %s;", []string{"struct", "struct", "union"}[r.IntN(3)], strings.Join(inner, " "), name))
			for _, path := range paths {
				leaves = append(leaves, name+"."+path)
			}
			continue
		}
		length := []string{"", "", "", "", "", "", "", "[1]", "[2]", "[3]", "[9]"}[r.IntN(11)]
		members, leaves = append(members, fmt.Sprintf("%s %s%s;", types[r.IntN(len(types))], name, length)), append(leaves, name)
	}
	return members, leaves
}

// returned is the text that goes with functions that return structs.
type returned struct {
	header, library, program, types strings.Builder
	count                           int
}

// add writes a function that checks its crowd of arguments, and returns a record filled with a pattern.
func (w *returned) add(declaration string, leaves []string, crowd [2]int, hasStatus bool) {
	w.count++
	name, salt := fmt.Sprint("Record", w.count), w.count%100
	params, args, checks := []string{"int salt"}, []string{fmt.Sprint(salt)}, []string{"1"}
	for i := range crowd[0] + crowd[1] {
		params = append(params, fmt.Sprintf("%s x%d", map[bool]string{true: "int", false: "double"}[i < crowd[0]], i))
		args, checks = append(args, fmt.Sprint(i+1)), append(checks, fmt.Sprintf("x%d == %d", i, i+1))
	}
	prototype := fmt.Sprintf("shape%s shapeMake%[1]s(%s)", name, strings.Join(params, ", "))
	fmt.Fprintf(&w.header, "typedef %s shape%s;\n%s;\n", declaration, name, prototype)
	fmt.Fprintf(&w.library, "%s { shape%s v; fill(&v, sizeof v, salt + !(%s));", prototype, name, strings.Join(checks, " && "))
	for _, leaf := range leaves {
		fmt.Fprintf(&w.library, " LEAF(%s);", leaf)
	}
	statusAt, fails := "-1", hasStatus && w.count%2 == 0
	if hasStatus {
		statusAt = fmt.Sprintf("int(unsafe.Offsetof(shape.%s{}.Code))", name)
		fmt.Fprintf(&w.library, " v.code = %s;", map[bool]string{true: "SHAPE_BUSY", false: "SHAPE_SUCCESS"}[fails])
		fmt.Fprintf(&w.types, "shape%s.status = \"code\"\n", name)
	}
	fmt.Fprintln(&w.library, " return v; }")
	fmt.Fprintf(&w.program, "check(%d, %s, %v, func() (shape.%s, error) { return shape.Make%[4]s(%s) })\n", salt, statusAt, fails, name, strings.Join(args, ", "))
}

func TestStructsAreReturnedAsGCCReturnsThem(t *testing.T) {
	t.Parallel()
	var w returned
	for i, shape := range shapes {
		w.add(shape.declaration, strings.Fields(strings.ReplaceAll(shape.scalars, "()", "")), crowds[i%len(crowds)], false)
	}
	palettes := [][]string{{"float"}, {"double"}, {"float", "double"}, {"float", "int"}, {"char", "short"}, {"char", "short", "int", "long long", "float", "double", "void *"}}
	r := rand.New(rand.NewPCG(20, 1))
	for i := range 200 {
		members, leaves := randomRecord(r, palettes[i%len(palettes)], 0)
		kind := []string{"struct", "struct", "struct", "struct", "struct", "union", "struct __attribute__((packed))", "struct __attribute__((aligned(16)))"}[r.IntN(8)]
		hasStatus := kind == "struct" && r.IntN(4) == 0
		if hasStatus {
			members = slices.Insert(members, r.IntN(len(members)+1), "shapeCode code;")
		}
		w.add(kind+" { "+strings.Join(members, " ")+" }", leaves, crowds[r.IntN(len(crowds))], hasStatus)
	}

	m := newModule(t)
	m.write("c/shape.h", read(t, "testdata/returned/shape.h")+w.header.String())
	m.write("c/library.c", read(t, "testdata/returned/library.c")+w.library.String())
	m.write("shape.toml", read(t, "testdata/returned/shape.toml")+w.types.String())
	m.write("main.go", read(t, "testdata/returned/main.go"))
	m.write("random.go", "package main\nimport (\"unsafe\"; shape \"example.com/user/cuda\")\nfunc random() {\n"+w.program.String()+"}\n")
	assert.Empty(t, m.generate("--api", "shape.toml", "c"))

	onEachPlatform(m, func(m module, p platform) {
		units, refused := 3, "3 false 2000000005 false"
		if p.goos == "windows" {
			units, refused = 4, "0 true 0 true"
		}
		out, allocations, _ := strings.Cut(p.build(m, "c/library.c")(""), "allocations ")
		assert.Equal(m.t, fmt.Sprintf(`version 2.3
%d structs
4 <nil>
4 true 77 shapeHalve cuda: shapeHalve: SHAPE_BAD_VALUE, with line = 77
[5 6] <nil>
[] cuda: shapeList: SHAPE_BUSY, with line = 78
%d "h\u00e9 \U0001f600" "\u00e9\U0001f600z" '\u00ea'
%s
`, w.count, units, refused), out)
		if p.goos == "linux" && p.tags == "" {
			assert.Equal(m.t, "0\n", allocations)
		}
	})
}
