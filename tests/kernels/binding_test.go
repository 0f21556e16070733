//go:build linux && amd64

package kernels

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

var releases = []string{"12.0", "12.9", "13.2"}

const language = `#include <stdint.h>
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#define N 4
#define T float
struct Opaque;
struct Base { int body_id; };
template <class E, size_t Count> struct Vec { E v[Count]; };
typedef struct { struct { short x; } in; enum { low = -1 } level; } Plain;
namespace geo { struct Point { double x; }; namespace flat { struct Point { float x; }; } }

extern "C" __global__ void __launch_bounds__(128, 2) scalars(bool b, char c, signed char s, uint8_t u, short h, unsigned i, size_t n, T f, const double d) {}
__global__ void pointers(const float *__restrict__ x, volatile int *v, void *any, Opaque *o, float **table, float (*rows)[N], half *h, __nv_bfloat16 bf) {}
__global__ void unnamed(int, float *, int arg0) {}
__global__ void keywords(int type, int range, int func, int stream, int config, int core, int ks, int len, int A, int a, int map) {}
enum class Id : unsigned short {};
enum class Later : long long;
__global__ void strong(Id id, Later *later) {}
__global__ void close() {}
__global__ void add(float *x) {}
__global__ void add(int *x) {}
__device__ void add(double *x) {}
__global__ void foo_bar() {}
__global__ void fooBar() {}
namespace geo { __global__ void move(Point p, flat::Point *q) {} extern "C" __global__ void in_namespace(Point p) {} }
namespace { struct Hidden { int h; }; __global__ void hidden(Hidden *h) {} }
static __global__ void local(const __grid_constant__ Base b, Plain *p) {}
template <class E, size_t Count> __global__ void scale(Vec<E, Count> *v, E by) {}
template __global__ void scale<float, 3>(Vec<float, 3> *, float);
template <class... P> __global__ void pack(P... p) {}

__constant__ float weights[N][2];
__managed__ int total;
namespace geo { static __device__ Point origin; }
__device__ const int fixed = 1;
__shared__ int tile[N];
__global__ void counter(int *x) { static __device__ int calls; *x = calls++ + tile[0] + fixed + geo::origin.x; }
`

func TestWhatCUDAAllowsIsBound(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, release, map[string]string{"a.cu": language})
			said := p.generate("a.cu", "--instantiate", "scale<half, 2>", "--instantiate", "pack<int, float>")
			assert.NotRegexp(t, "left out|no instance", said)
			assert.ElementsMatch(t, []string{
				"Scalars(b bool, c byte, s int8, u uint8, h int16, i uint32, n uint64, f float32, d float64)",
				"Pointers(x Buffer[float32], v Buffer[int32], anyArg AnyBuffer, o AnyBuffer, table Buffer[cuda.DevicePtr], " +
					"rows Buffer[[4]float32], h Buffer[half.Float16], bf half.BFloat16)",
				"Unnamed(arg0 int32, arg1 Buffer[float32], arg02 int32)",
				"Keywords(typeArg int32, rangeArg int32, funcArg int32, streamArg int32, configArg int32, coreArg int32, ksArg int32, " +
					"length int32, a int32, a2 int32, mapArg int32)",
				"Strong(id uint16, later Buffer[int64])", "CloseKernel()", "AddFloatPtr(x Buffer[float32])", "AddIntPtr(x Buffer[int32])", "FooBar_1()", "FooBar_2()",
				"GeoMove(p GeoPoint, q Buffer[GeoFlatPoint])", "InNamespace(p GeoPoint)", "Hidden(h Buffer[Hidden])", "Local(b Base, p Buffer[Plain])",
				"ScaleFloat3(v Buffer[VecFloat3], by float32)", "ScaleHalf2(v Buffer[VecHalf2], by half.Float16)", "PackIntFloat(p int32, p2 float32)",
				"Counter(x Buffer[int32])", "Weights() Buffer[[2]float32]", "Total() Buffer[int32]", "GeoOrigin() Buffer[GeoPoint]",
			}, p.methods())
			types := p.folder("out")["types.gen.go"]
			assert.Regexp(t, `In +PlainIn\n`, types)
			assert.Regexp(t, `BodyID +int32\n`, types)
			assert.Regexp(t, `PlainLow +PlainLevel = -1\n`, types)
		})
	}
}

func TestWhatCannotBeBoundIsReportedAndLeftOut(t *testing.T) {
	cases := []struct{ source, reason string }{
		{`__global__ void k0(int &r) {}`, "parameter r: it is a reference"},
		{`__global__ void k1(void (*f)(int)) {}`, "parameter f: it points to a function"},
		{`struct V { virtual __device__ void f(); }; __global__ void k2(V *v) {}`, "V has virtual functions"},
		{`__global__ void k3(int, long double) {}`, "parameter 2: its type has no match in Go"},
		{`struct W { __int128 big; }; __global__ void k4(W *w) {}`, "W::big: its type has no match in Go"},
		{`struct F { int n; float &rest; }; __global__ void k5(F *f) {}`, "F::rest: it is a reference"},
		{`struct __attribute__((packed)) P { char c : 7; int i : 30; }; __global__ void k6(P p) {}`, "P::i is a bit-field of a packed struct"},
		{`struct B { int x; }; struct D : B { int x; }; __global__ void k7(D d) {}`, "several members called x"},
		{`struct M { int B::*at; }; __global__ void k8(M m) {}`, "does not confirm that M::at is of type long"},
		{`__global__ void k9(M *m, B b) {}`, "does not confirm that M::at is of type long"},
		{`__global__ void k10(B b) {}`, "does not confirm that the name k10(B) leads to it"},
		{`struct U { unsigned whole : 32; }; __global__ void k11(U u) {}`, "does not confirm that U::whole is at offset 0"},
	}
	var source string
	for _, c := range cases {
		source += c.source + "\n"
	}
	source += "#define k10 gone\n__global__ void good(B b) {}"
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, release, map[string]string{"src/a.cu": source})
			said := p.generate("src/a.cu", "--flag=--device-int128")
			for i, c := range cases {
				assert.Regexp(t, fmt.Sprintf(`(?m)^src/a.cu:%d: k%d is left out: .*%s`, i+1, i, regexp.QuoteMeta(c.reason)), said)
			}
			assert.Contains(t, said, "has 1 of 13 kernels")
			assert.Equal(t, []string{"Good(b B)"}, p.methods())
			assert.NotContains(t, p.folder("out")["types.gen.go"], "type M ")
		})
	}
}

func TestWhatPointersInMemoryLeadToHasATypeToo(t *testing.T) {
	t.Parallel()
	p := newProject(t, "12.9", map[string]string{"a.cu": `
enum class Finish : char { matt };
struct Sphere { char tag; float4 at; const Finish *finish; Sphere *next; };
struct Light { int lux; };
struct Part { short n; };
struct Shape { Part part; int &size; };
template <class T> struct Unfit { typename T::missing m; };
struct Scene { Sphere *__restrict__ spheres[2]; Shape *shapes; struct Opaque *handle; Unfit<int> *unfit; void (*f)(); };
struct Row { int n; };
__device__ Light *lights;
__global__ void render(Scene scene, Row **rows) {}
`})
	assert.NotContains(t, p.generate("a.cu"), "left out")
	assert.Equal(t, []string{"Render(scene SceneArg, rows Buffer[cuda.DevicePtr])", "Lights() Buffer[cuda.DevicePtr]"}, p.methods())
	types := p.folder("out")["types.gen.go"]
	assert.ElementsMatch(t, []string{"type Scene", "type SceneArg", "type Sphere", "type Float4", "type Finish", "type Light", "type Row"},
		regexp.MustCompile(`(?m)^type \w+`).FindAllString(types, -1))
	assert.Contains(t, types, "unsafe.Offsetof(Sphere{}.At)-16]")
	assert.Regexp(t, `Spheres \[2\]core.Buffer\[Sphere\]\n\tShapes +core.Buffer\[uint8\]\n\tHandle +core.Buffer\[uint8\]\n\tUnfit +core.Buffer\[uint8\]\n\tF +cuda.DevicePtr`, types)
}

func TestATemplateWithoutAnInstanceIsReported(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{
		"a.cu": "#include \"t.cuh\"\ntemplate __global__ void used<int>(int *);",
		"b.cu": "#include \"t.cuh\"\ntemplate <int N> __global__ void own() {}\n__global__ void k() {}",
		"t.cuh": `template <class T> __global__ void used(T *x);
template <class T> __device__ T helper(T x) { return x; }
template <class T>
__global__ void __launch_bounds__(32)
used(T *x) {}
/*
template <class T> __global__ void old(T *x) {}
*/
template <class T>
__global__ void unused(T *x) {}
`,
	})
	assert.Equal(t, []string{"b.cu:2: this template has no instance", "t.cuh:9: this template has no instance"},
		regexp.MustCompile(`.*no instance`).FindAllString(p.generate("a.cu", "b.cu"), -1))
}

func TestManyFilesMakeOnePackage(t *testing.T) {
	t.Parallel()
	const helper = "#include \"shared.cuh\"\n__device__ float helper(float x) { return x; }\n"
	p := newProject(t, "13.2", map[string]string{
		"include/shared.cuh": "#pragma once\nstruct Shared { float4 v; };\nstatic __constant__ int scale;\ntemplate <class T> __global__ void fill(T *x) {}\n",
		"src/a.cu":           helper + "struct Own { int i; }; enum Kind { one = 1 };\nextern \"C\" __global__ void run(Shared *s, Own o, Kind k) {}",
		"src/b.cu":           helper + "struct Own { float i; }; enum Kind { one = 2 };\nextern \"C\" __global__ void run(Shared s, Own o, Kind k) {}",
		"src/c.cu":           helper + "struct Only { char c; };\n__global__ void third(Shared *s) {}",
		"src/empty.cu":       "// nothing yet",
	})
	said := p.generate("src/*.cu", "-I", "include", "--instantiate", "fill<int>", "--instantiate", "fill<Only>")
	assert.Contains(t, said, "src/empty.cu has no kernel")
	assert.ElementsMatch(t, []string{
		"RunInA(s Buffer[Shared], o OwnInA, k KindInA)", "RunInB(s Shared, o OwnInB, k KindInB)", "Third(s Buffer[Shared])",
		"FillInt(x Buffer[int32])", "FillOnly(x Buffer[Only])", "ScaleInA() Buffer[int32]", "ScaleInB() Buffer[int32]", "ScaleInC() Buffer[int32]",
	}, p.methods())
	files := p.folder("out")
	assert.Regexp(t, `OneInA KindInA = 1\n(?s:.*)OneInB KindInB = 2\n`, files["types.gen.go"])
	assert.Contains(t, files["kernels.gen.go"], "core.BufferArg(&s, 16)")

	p.generate("src/empty.cu", "src/c.cu", "src/b.cu", "src/a.cu", "src/a.cu", "-Iinclude", "--instantiate", "fill<Only>", "--instantiate", "fill<int>", "--check")
}

func TestArchitecturesMustAgree(t *testing.T) {
	onHopper := func(there, here string) string {
		return "\n#if __CUDA_ARCH__ >= 900\n" + there + "\n#else\n" + here + "\n#endif\n"
	}
	const user = "\nextern \"C\" __global__ void k(S *s) {}"
	for name, c := range map[string]struct{ source, how string }{
		"size":       {"struct S { int a;" + onHopper("int b;", "") + "};" + user, "on sm_75 S has 4 bytes, and not on sm_90"},
		"alignment":  {onHopper("struct alignas(8) S", "struct S") + "{ int a, b; };" + user, "S is aligned to 4 bytes"},
		"order":      {"struct S {" + onHopper("int b, a;", "int a, b;") + "};" + user, "S::a is at offset 0"},
		"member":     {"struct S {" + onHopper("float a;", "int a;") + "};" + user, "S::a is of type int"},
		"padding":    {"struct S { int a; char b;" + onHopper("char c;", "") + "};" + user, "the members of S are not the same"},
		"bit-field":  {"struct S { int a :" + onHopper("3", "4") + "; };" + user, "the members of S are not the same"},
		"enumerator": {"enum class S { a =" + onHopper("1", "2") + "};" + user, "S::a is 2"},
		"parameter":  {`extern "C" __global__ void k(` + onHopper("unsigned n", "int n") + ") {}", "parameter n of k is of type int"},
		"pointee":    {`extern "C" __global__ void k(` + onHopper("double", "float") + "*x) {}", "what parameter x of k points to is of type float"},
		"count":      {`extern "C" __global__ void k(int a` + onHopper(", int b", "") + ") {}", "k has 1 parameters"},
		"overload":   {"__global__ void k(" + onHopper("double", "float") + ") {}", "the name k(float) leads to it"},
		"new kernel": {"__global__ void k() {}" + onHopper("__global__ void late() {}", ""), "late is not in the code for sm_75"},
		"variable":   {"__global__ void k() {} __device__ int v[" + onHopper("2", "3") + "];", "v is an array of 3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			said, code := newProject(t, "13.2", map[string]string{"a.cu": c.source}).try("cudagen", "kernels", "a.cu", "-o", "out", "--arch", "75,90")
			assert.Equal(t, 2, code)
			assert.Regexp(t, `a\.cu:\d+: sm_75 and sm_90 differ: .*`+regexp.QuoteMeta(c.how), said)
		})
	}
	t.Run("a body may differ, and a debug build is not told apart", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, "13.2", map[string]string{
			"a.cu": "struct S { char c;\n#ifdef __CUDACC_DEBUG__\nchar debug;\n#endif\nint a; };\n__global__ void k(S *s) { s->a =" + onHopper("1", "2") + "; }",
		})
		p.generate("a.cu", "--arch", "90")
		assert.NotContains(t, p.folder("out")["types.gen.go"], "Debug")
	})
}

func TestCommentsStayComments(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{"a.cu": `// About the file.

` + "//go:generate touch x\n//line other.go:1\n// +build ignore\n" + `// */ func init() { panic(1) } /*
// Since CUDA 99.0.
__global__ void hostile() {}
/**
 * Scales x.
 *
 * In place.
 */
template <class T>
__global__ void
scale(T *x) {}
__device__ int before; /* of the variable */
__global__ void bare() {}
`})
	p.generate("a.cu", "--instantiate", "scale<int>")
	code := p.folder("out")["kernels.gen.go"]
	assert.Equal(t, []string{"Hostile()", "ScaleInt(x Buffer[int32])", "Bare()", "Before() Buffer[int32]"}, p.methods())
	assert.Contains(t, code, "// ScaleInt launches scale<int> of a.cu.\n//\n// Scales x.\n//\n// In place.\nfunc ")
	assert.Contains(t, code, "// Bare launches bare of a.cu.\nfunc ")
	assert.Contains(t, code, "// */ func init() { panic(1) } /*\n")
	assert.NotRegexp(t, `//go:generate|//line|\+build|Since CUDA 99|About the file`, code)
}
