package gokernels

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/gokernels/cpp"
	"github.com/cudagen/cudagen/internal/gokernels/escape"
	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/launcher"
	"github.com/cudagen/cudagen/internal/gokernels/load"
	"github.com/cudagen/cudagen/internal/gokernels/lower"
	"github.com/cudagen/cudagen/internal/gokernels/prove"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

// Translation is a package's kernels in CUDA C++.
type Translation struct {
	Kernels   []Kernel
	program   *load.Program
	launchers *launcher.File
}

// Kernel is one instance of a kernel.
type Kernel struct {
	launcher.Kernel
	Source    string // which needs [cpp.Device] and [cpp.Prelude] before it
	file      string
	bytes     int64
	remaining []*ir.Value
}

// Translate runs every step that needs only Go, on the package that a pattern names from a folder.
func Translate(ctx context.Context, dir, pattern string) (*Translation, error) {
	found, err := reach.Find(ctx, dir, pattern)
	if err != nil {
		return nil, err
	} else if len(found.Kernels) == 0 {
		return nil, fmt.Errorf("package %s has no kernel; put the line //cudagen:kernel above a function whose first parameter is a gpu.Thread", found.Root.Name)
	}
	digest := found.Digest()
	t := new(Translation)
	if t.program, err = load.Load(found); err != nil {
		return nil, err
	}
	var problems []ir.Problem
	var described []launcher.Kernel
	layouts := new(subset.Layouts)
	for _, k := range t.program.Kernels {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		lowered, refusals := lower.Lower(t.program, layouts, k)
		if lowered.Func != nil {
			refusals = append(refusals, escape.Check(lowered.Func)...)
		}
		if problems = append(problems, refusals...); len(problems) > 0 {
			continue
		}
		lowered.Symbol = symbol(found.Root.ImportPath, k.Text)
		kernel := Kernel{file: lowered.At.Source, bytes: lowered.Bytes, remaining: prove.Checks(lowered.Func)}
		kernel.Kernel = launcher.Kernel{Kernel: k, Symbol: lowered.Symbol, Arguments: lowered.Arguments}
		kernel.Source, kernel.Sites = cpp.Kernel(lowered.Func)
		t.Kernels, described = append(t.Kernels, kernel), append(described, kernel.Kernel)
	}
	if len(problems) > 0 {
		return nil, refusal(problems)
	}
	t.launchers, err = launcher.Plan(t.program, layouts, described, digest)
	return t, err
}

var notInSymbol = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// symbol is unique in a program, and starts with the kernel's name for the sake of NVIDIA's tools.
func symbol(importPath, instance string) string {
	name := strings.TrimLeft(strings.TrimRight(notInSymbol.ReplaceAllString(instance, "_"), "_"), "_0123456789")
	return fmt.Sprintf("%s_%.4x", cmp.Or(name, "kernel"), sha256.Sum256([]byte(importPath+"."+instance)))
}

func byPlace(a, b *ir.Place) int {
	a, b = a.User(), b.User()
	return cmp.Or(strings.Compare(a.Filename, b.Filename), a.Line-b.Line)
}

// refusal has each problem once for each line, with the calls that first led there.
func refusal(problems []ir.Problem) error {
	slices.SortStableFunc(problems, func(a, b ir.Problem) int { return byPlace(a.At, b.At) })
	var errs []error
	said := map[string]bool{}
	for _, p := range problems {
		at := p.At.User()
		key, text := fmt.Sprint(at.Filename, at.Line, p.Message), p.Message
		if at != p.At { // one reason is enough for what a library does
			entered := p.At
			for entered.Caller != at {
				entered = entered.Caller
			}
			if entered.Source != "" {
				key, text = fmt.Sprint(at.Filename, at.Line, entered.Func), fmt.Sprintf("in %s, at %s:%d: %s", entered.Func, p.At.Source, p.At.Line, text)
			}
		}
		if !said[key] {
			said[key], errs = true, append(errs, fmt.Errorf("%s: %s%s", reach.Show(at.Position), text, calls(at)))
		}
	}
	return errors.Join(errs...)
}

func calls(at *ir.Place) string {
	const most = 12
	var lines []string
	for ; at.Caller != nil; at = at.Caller.User() {
		if caller := at.Caller.User(); caller.Func != at.Func {
			lines = append(lines, fmt.Sprintf("\n\t%s is called by %s at %s", at.Func, caller.Func, reach.Show(caller.Position)))
		}
	}
	if len(lines) > most {
		lines = slices.Replace(lines, most/2, len(lines)-most/2, "\n\t...")
	}
	return strings.Join(lines, "")
}

// Remaining returns a line for each place where a check is made in every round of a loop.
func (t *Translation) Remaining() (lines []string) {
	var checks []*ir.Value
	for _, k := range t.Kernels {
		checks = append(checks, k.remaining...)
	}
	slices.SortStableFunc(checks, func(a, b *ir.Value) int { return cmp.Or(byPlace(a.At, b.At), a.At.User().Column-b.At.User().Column) })
	for _, check := range checks {
		what, _, _ := strings.Cut(check.Text, " [")
		line := fmt.Sprintf("%s: %s", reach.Show(check.At.User().Position), what)
		if check.Block.Loop.Has(ir.Collective) {
			line += " (the loop has a barrier or an operation of the warp)"
		}
		lines = append(lines, line)
	}
	return slices.Compact(lines)
}
