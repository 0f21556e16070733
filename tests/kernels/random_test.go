//go:build linux && amd64

package kernels

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// scalar is the type of a leaf.
type scalar struct {
	c    string
	bits int // how wide a bit-field of it can be
}

var scalars = []scalar{
	{"signed char", 8}, {"unsigned char", 8}, {"short", 16}, {"int", 32}, {"unsigned", 32}, {"long long", 64}, {"unsigned long long", 64},
	{"float", 0}, {"double", 0}, {"Small", 0}, {"const float *", 0}, {"half", 0}, {"__nv_bfloat16", 0},
}

var vectors = []string{"char2", "uchar3", "short4", "int2", "float3", "float4", "double2"}

// leaf is a scalar somewhere in a struct.
type leaf struct {
	c string // the way to it
	scalar
	width int // of a bit-field
}

type record struct {
	name   string
	leaves []leaf
}

// layouts makes random structs: their C++ with a kernel for each, and the Go that fills and checks them.
type layouts struct {
	*rand.Rand
	records           []record
	types, kernels, g strings.Builder
	members           int
}

func randomLayouts(seed uint64, n int) *layouts {
	l := &layouts{Rand: rand.New(rand.NewPCG(seed, 0))}
	l.types.WriteString("#include <stddef.h>\n#include <cuda_fp16.h>\n#include <cuda_bf16.h>\nenum class Small : unsigned char { none };\n")
	l.kernels.WriteString(`#include "layouts.cuh"
template <class T> __device__ double number(T x) { return double(x); }
__device__ double number(half x) { return float(x); }
__device__ double number(__nv_bfloat16 x) { return float(x); }
__device__ double number(const float *x) { return size_t(x); }
// A member of a packed struct may be anywhere.
template <class T> __device__ __noinline__ double load(const volatile char *bytes) {
	T x;
	for (int i = 0; i < sizeof x; i++) ((char *)&x)[i] = bytes[i];
	return number(x);
}
#define LEAF(T, path) *out++ = (char *)&p->path - (char *)p, *out++ = load<T>((char *)&v.path), *out++ = load<T>((char *)&p[1].path);
#define BITS(path) *out++ = -1, *out++ = v.path, *out++ = p[1].path;
`)
	l.g.WriteString("package user\n\nimport (\n\"testing\"\n\"user/layouts\"\n)\n\nfunc TestLayouts(t *testing.T) {\n")
	for i := range n {
		l.record(fmt.Sprint("S", i))
	}
	l.g.WriteString("}\n")
	return l
}

func (l *layouts) record(name string) {
	r, packed := record{name: name}, l.IntN(6) == 0
	head := "struct " + name
	switch base := l.earlier(); {
	case packed:
		head = "#pragma pack(push, " + []string{"1", "2"}[l.IntN(2)] + ")\n" + head
	case l.IntN(6) == 0:
		head = "struct __attribute__((aligned(" + []string{"16", "32", "64"}[l.IntN(3)] + "))) " + name
	case l.IntN(5) == 0 && base != nil:
		head, r.leaves = head+" : "+base.name, base.leaves[:len(base.leaves):len(base.leaves)]
	}
	fmt.Fprintf(&l.types, "%s {\n", head)
	for range 1 + l.IntN(6) {
		r.leaves = append(r.leaves, l.member(packed)...)
	}
	if l.types.WriteString("};\n"); packed {
		l.types.WriteString("#pragma pack(pop)\n")
	}
	l.records = append(l.records, r)

	fmt.Fprintf(&l.kernels, "__global__ void report_%s(signed char, %[1]s v, const %[1]s *p, double *out) {\n*out++ = sizeof v;\n", name)
	fmt.Fprintf(&l.g, "check(t, %q, (*layouts.Kernels).Report%[1]s, []leaf{\n", name)
	for _, f := range r.leaves {
		value := 1 + l.IntN(100)
		if f.width > 0 {
			if value = l.IntN(1 << min(f.width-1, 7)); !strings.Contains(f.scalar.c, "unsigned") {
				value = -1 - value
			}
			fmt.Fprintf(&l.kernels, "BITS(%s)\n", f.c)
		} else {
			fmt.Fprintf(&l.kernels, "LEAF(%s, %s)\n", f.scalar.c, f.c)
		}
		fmt.Fprintf(&l.g, "{%q, %d},\n", f.c, value)
	}
	l.kernels.WriteString("}\n")
	l.g.WriteString("})\n")
}

func (l *layouts) earlier() *record {
	if len(l.records) == 0 {
		return nil
	} else if r := &l.records[l.IntN(len(l.records))]; len(r.leaves) <= 12 {
		return r
	}
	return nil
}

func (l *layouts) member(packed bool) (leaves []leaf) {
	l.members++
	name, s := fmt.Sprint("m", l.members), scalars[l.IntN(len(scalars))]
	typ, inner := s.c, []leaf{{scalar: s}}
	switch choice, nested := l.IntN(10), l.earlier(); {
	case choice < 2 && s.bits > 0 && !packed:
		width := 1 + l.IntN(s.bits-1)
		fmt.Fprintf(&l.types, "%s %s : %d;\n", s.c, name, width)
		return []leaf{{c: name, scalar: s, width: width}}
	case choice == 2 && s.c != "half" && s.c != "__nv_bfloat16":
		fmt.Fprintf(&l.types, "union { char %s_other[%d]; %s %[1]s; };\n", name, 1+l.IntN(12), s.c)
		return []leaf{{c: name, scalar: s}}
	case choice == 3 || choice == 4:
		typ, inner = vectors[l.IntN(len(vectors))], nil
		for _, axis := range "xyzw"[:typ[len(typ)-1]-'0'] {
			inner = append(inner, leaf{c: "." + string(axis), scalar: scalar{c: "decltype(" + typ + "::x)"}})
		}
	case choice < 7 && nested != nil:
		typ, inner = nested.name, nil
		for _, f := range nested.leaves {
			f.c = "." + f.c
			inner = append(inner, f)
		}
	}
	length, index := "", ""
	if l.IntN(4) == 0 {
		n := 1 + l.IntN(3)
		length, index = fmt.Sprintf("[%d]", n), fmt.Sprintf("[%d]", n-1)
	}
	fmt.Fprintf(&l.types, "%s %s%s;\n", typ, name, length)
	for _, f := range inner {
		f.c = name + index + f.c
		leaves = append(leaves, f)
	}
	return leaves
}
