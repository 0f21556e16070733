package kernels

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cudagen/cudagen/internal/kernelpack"
)

// project is the sources of one run, and how to compile them. The compiler knows each file by its path from the folder that
// the sources share, so that no image depends on where that is, or on the working folder.
type project struct {
	tools                *toolchain
	root                 string // absolute
	shown                string // root, as messages give it
	sources              []*source
	modules              []*module
	targets              []kernelpack.Target // oldest first
	flags                []string
	includeDirs, defines []string // the user's
	separate             bool     // the user says that the files use each other's code
	toolkit              []string // the folders of NVIDIA's headers
	texts                sync.Map // the lines of each file that has been read
}

func newProject(o Options, tools *toolchain) (p *project, err error) {
	p = &project{tools: tools, toolkit: tools.IncludeDirs, defines: o.Defines}
	if p.targets, err = chooseTargets(o.Archs, tools); err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range expand(o.Files) {
		path, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		if paths = append(paths, path); p.root == "" {
			p.root = filepath.Dir(path)
		}
		for !within(p.root, path) && p.root != filepath.Dir(p.root) {
			p.root = filepath.Dir(p.root)
		}
	}
	if p.shown = p.root; !filepath.IsAbs(o.Files[0]) {
		here, _ := os.Getwd()
		p.shown, _ = filepath.Rel(here, p.root)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		s := &source{project: p, name: p.relative(path), numbers: map[string]int{}, refused: map[subject]error{}, instances: map[string]bool{}, linkedAs: map[string]string{}}
		if err := p.checkName(s.name); err != nil {
			return nil, err
		}
		text, err := os.ReadFile(p.show(s.name))
		if err != nil {
			return nil, err
		} else if what := compiledKind(text); what != "" {
			return nil, fmt.Errorf("%s is %s, and no CUDA C++; give its source, or load it with Device.LoadModule", p.show(s.name), what)
		} else if s.text = string(text); strings.Contains(s.text, "\x00") {
			return nil, fmt.Errorf("%s holds NUL bytes, as UTF-16 does; save it as UTF-8", p.show(s.name))
		}
		p.sources = append(p.sources, s)
	}

	for _, dir := range o.Includes {
		path, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		if holdsToolkit(path) {
			p.toolkit = append(p.toolkit, path)
		} else {
			path = p.relative(path)
			p.includeDirs = append(p.includeDirs, path)
		}
		if err := p.checkName(path); err != nil {
			return nil, err
		}
		p.flags = append(p.flags, "--include-path="+path)
	}
	for _, define := range o.Defines {
		if p.tools.hosted && strings.ContainsAny(define, "$`\\") {
			return nil, fmt.Errorf("-D %s has a character that nvcc would hand to a shell; define the macro in a header", define)
		} else if p.tools.hosted { // or else nvcc starts another macro there
			define = strings.ReplaceAll(define, ",", `\,`)
		}
		p.flags = append(p.flags, "--define-macro="+define)
	}
	if i := slices.IndexFunc(o.Flags, outputFlag.MatchString); i >= 0 {
		return nil, fmt.Errorf("--flag %s changes what kind of code is made; the package has whole modules, for the architectures of --arch", o.Flags[i])
	}
	p.separate = slices.ContainsFunc(o.Flags, separateFlag.MatchString)
	p.flags = append(p.flags, slices.DeleteFunc(slices.Clone(o.Flags), separateFlag.MatchString)...)
	return p, nil
}

var (
	outputFlag   = regexp.MustCompile(`^--?(arch|gpu-architecture|code|gpu-code|gencode|generate-code|dlto|dlink-time-opt|optix-ir|o|output-file|c|compile|cubin|ptx|fatbin)($|[= ])`)
	separateFlag = regexp.MustCompile(`^--?(dc|device-c|(rdc|relocatable-device-code)=true)$`)
)

var ptxStart = regexp.MustCompile(`^(\s|//.*)*\.version \d`)

// compiledKind says what a file is, if that is compiled code.
func compiledKind(content []byte) string {
	switch {
	case bytes.HasPrefix(content, []byte(elf.ELFMAG)):
		return "a cubin or an object file"
	case bytes.HasPrefix(content, []byte("\x50\xed\x55\xba")):
		return "a fatbin"
	case ptxStart.Match(content):
		return "PTX"
	}
	return ""
}

// expand replaces each pattern with its matches. A name that is a file, or that matches none, stays.
func expand(names []string) (files []string) {
	for _, name := range names {
		matches, _ := filepath.Glob(name)
		if _, err := os.Stat(name); err == nil || len(matches) == 0 {
			matches = []string{name}
		}
		files = append(files, matches...)
	}
	return files
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func holdsToolkit(dir string) bool {
	return slices.ContainsFunc([]string{"cuda_runtime_api.h", "cuda/std", "crt/host_defines.h", "curand_kernel.h"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

func (p *project) relative(path string) string {
	if rel, err := filepath.Rel(p.root, path); err == nil {
		path = rel
	}
	return filepath.ToSlash(path)
}

// show returns the path by which the user knows a file.
func (p *project) show(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.shown, name)
}

// checkName refuses a name that the compiler would write, unescaped, into a string of its PTX or a command for a shell.
func (p *project) checkName(name string) error {
	if strings.Contains(name, `"`) {
		return fmt.Errorf("%s has a double quote in its name, which %s cannot take; rename it", p.show(name), p.tools.name)
	} else if i := strings.IndexAny(name, "$`,\\\n"); i >= 0 && p.tools.hosted {
		return fmt.Errorf("%s has %q in its name, which nvcc cannot take; rename it", p.show(name), name[i])
	}
	return nil
}

// owns reports whether a file is the user's, and not part of the compiler or the toolkit.
func (p *project) owns(file string) bool {
	return !filepath.IsAbs(file) ||
		!p.tools.hosted && !strings.HasPrefix(filepath.Base(file), "__nv_") && !slices.ContainsFunc(p.toolkit, func(dir string) bool { return within(pathKey(dir), pathKey(file)) })
}

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// lines returns the lines of a file of the project. Those of any other are not ours to quote.
func (p *project) lines(name string) []string {
	if lines, ok := p.texts.Load(name); ok {
		return lines.([]string)
	} else if name == "" || filepath.IsAbs(name) {
		return nil
	}
	text, err := os.ReadFile(p.show(name))
	if err != nil {
		return nil
	}
	lines := lineEnd.Split(strings.TrimPrefix(string(text), "\ufeff"), -1)
	p.texts.Store(name, lines)
	return lines
}

// unit returns the compile of a source with an appendix.
func (s *source) unit(target kernelpack.Target, more appendix) unit {
	return unit{dir: s.root, name: s.name, text: s.text, tail: prelude, checks: more.String(), target: target, flags: s.flags, names: s.names, relocatable: s.relocatable}
}

var remark = regexp.MustCompile(`(?m)^Remark: .*\n*`) // on how to suppress warnings

// A static kernel that only Go launches is not unused.
var unreferenced = regexp.MustCompile(`(?m)^.*: warning #177-D: function .*\n.*\b__global__\b.*\n( .*\n)*\n*`)

var logPosition = regexp.MustCompile(`(?m)^(\S[^(\n]*(?:\([^(\n]*)*?)\((\d+)\): `)

// showLog writes the positions in a compiler's log as Go's tools do, with paths that lead from the working folder.
func (p *project) showLog(log string) string {
	for _, noise := range []*regexp.Regexp{ourWarning, unreferenced, remark} {
		log = noise.ReplaceAllString(log, "")
	}
	return strings.TrimSpace(logPosition.ReplaceAllStringFunc(log, func(position string) string {
		match := logPosition.FindStringSubmatch(position)
		if _, err := os.Stat(p.show(match[1])); err == nil {
			match[1] = p.show(match[1])
		}
		return match[1] + ":" + match[2] + ": "
	}))
}

// each runs f for every item at once, since the compiler sets its own limit, and returns the errors in the items' order.
func each[T any](items []T, f func(int, T) error) []error {
	errs := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { errs[i] = f(i, item) })
	}
	group.Wait()
	return errs
}

// eachSource runs f for every source, and gives up after a screenful of errors: they may all be in one header.
func (p *project) eachSource(f func(*source) error) error {
	const shown = 5
	errs := slices.DeleteFunc(each(p.sources, func(_ int, s *source) error { return f(s) }), func(err error) bool { return err == nil })
	if len(errs) > shown {
		errs = append(errs[:shown], fmt.Errorf("and %d more sources fail", len(errs)-shown))
	}
	return errors.Join(errs...)
}
