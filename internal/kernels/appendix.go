package kernels

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/templates"
)

// appendix is the C++ that follows a source in a build: names for its kernels, probes, and assertions of all that the Go
// package takes for granted. It refers to a type by the way to it from a kernel or a variable, which needs no name.
type appendix []line

type line struct {
	code    string
	claim   string // what it asserts, in words
	subject subject
	position
}

const appendixName = "cudagen-checks"

// prelude starts with a blank line, which ends a last line that has no newline, or that ends in a backslash.
var prelude = "\n\n#line 1 \"cudagen-prelude\"\n" + templates.KernelPrelude

func (a *appendix) declare(at place, claim, code string) {
	*a = append(*a, line{code, claim, at.subject, at.position})
}

func (a *appendix) assert(at place, claim, format string, args ...any) {
	a.declare(at, claim, fmt.Sprintf("template struct cudagen_fact<%d, bool(%s)>;", len(*a), fmt.Sprintf(format, args...)))
}

func (a *appendix) probe(at place, claim string, id int, path string) {
	a.declare(at, claim, probeCode(id, path))
}

func probeCode(id int, path string) string {
	return fmt.Sprintf("template struct cudagen_probe<%d, cudagen_align<%[2]s>::cudagen_value, cudagen_signed<%[2]s>::cudagen_value, %[2]s>;", id, path)
}

func (a appendix) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "#line 1 %q\n", appendixName)
	for _, l := range a {
		text.WriteString(l.code + "\n")
	}
	return text.String()
}

var appendixLine = regexp.MustCompile(`(?m)^` + appendixName + `\((\d+)\): |at line (\d+) of "?` + appendixName)

// failed returns the lines that a compiler's log complains about, in order.
func (a appendix) failed(log string) (lines []line) {
	var numbers []int
	for _, match := range appendixLine.FindAllStringSubmatch(log, -1) {
		if n, _ := strconv.Atoi(match[1] + match[2]); 1 <= n && n <= len(a) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	for _, n := range numbers {
		lines = append(lines, a[n-1])
	}
	return lines
}
