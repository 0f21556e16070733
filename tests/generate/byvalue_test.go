package generate

import (
	"fmt"
	"regexp"
	"strings"
)

// shapes are records that the calling conventions tell apart, each with its scalars. "b()" is one that Go reaches
// through an accessor.
var shapes = []struct{ name, declaration, scalars string }{
	{"One", "struct { char a; }", "a"},
	{"Three", "struct { char a[3]; }", "a[0] a[1] a[2]"},
	{"Six", "struct { short a, b, c; }", "a b c"},
	{"Float", "struct { float a; }", "a"},
	{"FloatInt", "struct { float a; int b; }", "a b"},
	{"Floats2", "struct { float a, b; }", "a b"},
	{"Ints3", "struct { int a, b, c; }", "a b c"},
	{"Floats3", "struct { float a[3]; }", "a[0] a[1] a[2]"},
	{"FloatsInt", "struct { float a, b; int c; }", "a b c"},
	{"Longs2", "struct { long long a, b; }", "a b"},
	{"Doubles2", "struct { double a, b; }", "a b"},
	{"IntDouble", "struct { int a; double b; }", "a b"},
	{"DoubleInt", "struct { double a; char b; }", "a b"},
	{"FloatDouble", "struct { float a; double b; }", "a b"},
	{"Nested", "struct { struct { float a, b; } p; struct { float a[2]; } q; }", "p.a p.b q.a[0] q.a[1]"},
	{"Straddling", "struct { int a; struct { int a; float b; } p; float b; }", "a p.a p.b b"},
	{"Floats5", "struct { float a[5]; }", "a[0] a[2] a[4]"},
	{"Doubles3", "struct { double a, b, c; }", "a b c"},
	{"Mixed24", "struct { long long a; double b; int c; }", "a b c"},
	{"Doubles4", "struct { double a[2][2]; }", "a[0][0] a[0][1] a[1][0] a[1][1]"},
	{"Doubles5", "struct { double a[5]; }", "a[0] a[2] a[4]"},
	{"Mixed40", "struct { char a; double b[3]; short c; }", "a b[0] b[2] c"},
	{"FloatUnion", "union { float a[2]; float b; }", "b()"},
	{"WideUnion", "union { float a[2]; double b; }", "b()"},
	{"MixedUnion", "union { int a; double b; }", "b()"},
	{"Packed", "struct __attribute__((packed)) { char a; int b; }", "a b()"},
}

// crowds are how many integers and doubles come before the record: none, all registers but one, and more than all.
// The last makes 26 arguments, as many as any function of cuSOLVER has.
var crowds = [][2]int{{0, 0}, {5, 7}, {7, 5}, {14, 9}}

// byValue writes, for each shape in each crowd, a prototype, a C function that checks every argument, and a Go call.
func byValue() (header, library, program string) {
	var h, c, g strings.Builder
	capital := func(path string) string {
		return regexp.MustCompile(`\.[a-z]`).ReplaceAllStringFunc(path, strings.ToUpper)
	}
	for _, shape := range shapes {
		fmt.Fprintf(&h, "typedef %s CUshape%s;\n", shape.declaration, shape.name)
		for i, crowd := range crowds {
			var params, args, checks, sets []string
			value := 0
			scalar := func(cType string) {
				value++
				params, args = append(params, fmt.Sprintf("%s x%d", cType, value)), append(args, fmt.Sprint(value))
				checks = append(checks, fmt.Sprintf("x%d == %[1]d", value))
			}
			for range crowd[0] {
				scalar("int")
			}
			for range crowd[1] {
				scalar("double")
			}
			params, args = append(params, "CUshape"+shape.name+" v"), append(args, "v")
			for _, path := range strings.Fields(shape.scalars) {
				value++
				member, indirect := strings.CutSuffix(path, "()")
				checks = append(checks, fmt.Sprintf("v.%s == %d", member, value))
				sets = append(sets, fmt.Sprintf("%sv%s = %d", map[bool]string{true: "*"}[indirect], capital("."+path), value))
			}
			scalar("long long") // these may take a register that the record could not use
			scalar("float")

			name := fmt.Sprintf("Pass%sIn%d", shape.name, i)
			prototype := fmt.Sprintf("CUresult cu%s(%s)", name, strings.Join(params, ", "))
			fmt.Fprintf(&h, "%s;\n", prototype)
			fmt.Fprintf(&c, "%s { return !(%s); }\n", prototype, strings.Join(checks, " && "))
			fmt.Fprintf(&g, "{ var v cuda.Shape%s; %s; ok(cuda.%s(%s)) }\n", shape.name, strings.Join(sets, "; "), name, strings.Join(args, ", "))
		}
	}
	return h.String(), c.String(), "package main\nimport \"example.com/user/cuda\"\nfunc byValue() {\n" + g.String() + "}\n"
}
