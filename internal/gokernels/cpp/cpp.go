// Package cpp writes CUDA C++. A kernel in the form of package ir goes in, and out come its text and the places where it can panic.
// The text has no undefined behaviour: what Go defines and C++ does not is spelled out, unless it is proved not to arise.
package cpp

import (
	_ "embed" // the prelude
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// Device and then Prelude come before any kernel. A test that builds kernels for the host replaces the first.
var (
	//go:embed device.cuh
	Device string
	//go:embed prelude.cuh
	Prelude string
)

// Flags are those that NVRTC needs. Products are fused here, where Go's conversions are known, and faults.go explains the last two.
var Flags = []string{"--std=c++17", "--fmad=false", "--disable-warnings", "-Xnvvm=-Xopt", "-Xnvvm=-disable-LoopIndexSplitPass"}

// Site is a place where a kernel can panic. Its index is what the kernel reports.
type Site struct {
	File    string
	Line    int
	Message string // with the verbs of a Check
}

type writer struct {
	*ir.Func
	body     strings.Builder
	tables   strings.Builder
	memory   strings.Builder
	declared map[*ir.Value]string
	declare  map[string][]string // variables, by type
	sites    []Site
	numbers  map[Site]int
	file     string
	line     int

	labels  map[*ir.Block]int
	copies  map[*ir.Loop]int // which copy of each loop is being written
	counted int
	dropped map[*ir.Value]bool // the checks that guards have made needless here
}

// Kernel translates a function whose checks have been proved. It changes the function.
func Kernel(f *ir.Func) (text string, sites []Site) {
	shareDivisions(f)
	fuse(f)
	hideFromOptimizer(f)
	w := &writer{
		Func: f, declared: map[*ir.Value]string{}, declare: map[string][]string{}, numbers: map[Site]int{},
		labels: map[*ir.Block]int{}, copies: map[*ir.Loop]int{}, dropped: map[*ir.Value]bool{},
	}
	w.region(nil, f.Body, false)
	var out strings.Builder
	fmt.Fprintf(&out, "\n%s#line %d %s\nextern \"C\" __global__ void ", &w.tables, f.At.Line, quote(f.At.Source))
	if f.Blocks > 0 {
		fmt.Fprintf(&out, "__launch_bounds__(%d, %d) ", f.Threads, f.Blocks)
	} else if f.Threads > 0 {
		fmt.Fprintf(&out, "__launch_bounds__(%d) ", f.Threads)
	}
	out.WriteString(f.Symbol + "(")
	for _, p := range f.Params {
		fmt.Fprintf(&out, "%s %s, ", typeName(p.Type), p.Text)
	}
	fmt.Fprintf(&out, "go_report report) {\n  u32 go_spins = 0;\n%s", &w.memory)
	for _, t := range slices.Sorted(maps.Keys(w.declare)) {
		for names := range slices.Chunk(w.declare[t], 16) {
			fmt.Fprintf(&out, "  %s %s;\n", t, strings.Join(names, ", "+strings.Repeat("*", strings.Count(t, "*"))))
		}
	}
	fmt.Fprintf(&out, "%s\n}\n", strings.TrimPrefix(w.body.String(), "\n"))
	return out.String(), w.sites
}

var unusual = regexp.MustCompile(`[^\w./+@~-]`)

// quote writes a file's name with only what NVRTC can pass on to PTX.
func quote(name string) string { return `"` + unusual.ReplaceAllString(name, "_") + `"` }

// put adds to the current line, which stands for one line of Go.
func (w *writer) put(format string, args ...any) { fmt.Fprintf(&w.body, " "+format, args...) }

func (w *writer) moveTo(at *ir.Place) {
	switch at = at.User(); {
	case at.Source == w.file && at.Line == w.line:
		return
	case at.Source == w.file && at.Line == w.line+1:
		w.body.WriteString("\n ")
	case at.Source == w.file:
		fmt.Fprintf(&w.body, "\n#line %d\n ", at.Line)
	default:
		fmt.Fprintf(&w.body, "\n#line %d %s\n ", at.Line, quote(at.Source))
	}
	w.file, w.line = at.Source, at.Line
}

// name returns the C++ for a value, and declares it the first time. Names go by order, so that they depend on nothing unused.
func (w *writer) name(v *ir.Value) string {
	switch v.Op {
	case ir.Const:
		return constant(v)
	case ir.Param:
		return v.Text
	case ir.Register:
		return "(i64)" + v.Text
	case ir.String, ir.Closure:
		return "1" // only its being nil can matter by now
	}
	if w.declared[v] == "" {
		w.declared[v] = w.define(v, fmt.Sprint("v", len(w.declared)))
	}
	return w.declared[v]
}

func (w *writer) define(v *ir.Value, name string) string {
	switch {
	case v.Op == ir.Table:
		name = w.Symbol + "_" + name
		fmt.Fprintf(&w.tables, "static __device__ const u64 %s[] = {", name)
		for i, padded := 0, append([]byte(v.Text), make([]byte, 8)...); i < max(len(v.Text), 1); i += 8 {
			if i%64 == 0 {
				w.tables.WriteString("\n ")
			}
			fmt.Fprintf(&w.tables, " %#x,", binary.LittleEndian.Uint64(padded[i:]))
		}
		w.tables.WriteString("\n};\n")
	case v.Op == ir.Shared && v.Size < 0:
		return "go_dynamic"
	case v.Op == ir.Shared:
		fmt.Fprintf(&w.memory, "  __shared__ __align__(16) char %s[%d];\n", name, v.Size)
	case v.Op == ir.Local:
		fmt.Fprintf(&w.memory, "  __align__(8) u%d %s[%d];\n", 8*v.Int, name, v.Size/v.Int)
	default:
		t := typeName(v.Type)
		if w.declare[t] = append(w.declare[t], name); v.Op == ir.Phi {
			w.declare[t] = append(w.declare[t], name+"_next")
		}
		return name
	}
	return "(char *)" + name
}

func (w *writer) site(check *ir.Value) int {
	at := check.At.User()
	s := Site{at.Source, at.Line, check.Text}
	if _, ok := w.numbers[s]; !ok {
		w.numbers[s], w.sites = len(w.sites), append(w.sites, s)
	}
	return w.numbers[s]
}
