package kernels

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var templateName = regexp.MustCompile(`^[^<]*?(\w+)\s*(<|$)`)

// instantiate gives a name expression to each source that declares its template, or else to the first that includes it.
// The text only narrows down where to try, and the compiler decides.
func (p *project) instantiate(ctx context.Context, expression string) error {
	match := templateName.FindStringSubmatch(expression)
	if match == nil {
		return fmt.Errorf("--instantiate %q: write the name of a kernel and its template arguments, as in scale<float>", expression)
	}
	declares := regexp.MustCompile(`\b` + match[1] + `\s*(\(|$)`)
	var firstErr error
	try := func(s *source) bool {
		u := s.unit(p.targets[0], nil)
		u.names = []string{expression}
		_, err := s.compile(ctx, u)
		if err == nil {
			s.names = append(s.names, expression)
		}
		firstErr = cmp.Or(firstErr, s.failure(p.targets[0], err))
		return err == nil
	}
	found := false
	var others []*source
	for _, s := range p.sources {
		if s.mentions(declares, s.name) {
			found = try(s) || found
		} else if s.mentions(declares, s.includes...) || len(p.sources) == 1 {
			others = append(others, s)
		}
	}
	if found || slices.ContainsFunc(others, try) {
		return nil
	}
	return fmt.Errorf("--instantiate %q: %w", expression, cmp.Or(firstErr, fmt.Errorf("no source declares %s", match[1])))
}

// foreignKernels returns a note about the kernels of a source that come from NVIDIA's headers, as those that Thrust launches do.
func (s *source) foreignKernels() string {
	var names []string
	for _, e := range s.info.entities {
		if e.variable == nil && !s.offers(e) {
			name, _, _ := strings.Cut(parseSymbol(e.symbol).name, "<")
			names = append(names, name[strings.LastIndex(name, ":")+1:])
		}
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("%s: these kernels are not bound, since they belong to a library whose own host code launches them: %s", s.show(s.name), strings.Join(names, ", "))
}

// uninstantiated returns a note for each template of a kernel, in the sources' folder, that no source has an instance of.
// The compiler makes nothing of those, so they would be missing without a word.
func (p *project) uninstantiated() (notes []string) {
	var files []string
	instances := map[string][]int{}
	for _, s := range p.sources {
		files = append(append(files, s.name), s.includes...)
		for _, e := range s.info.entities {
			instances[e.file] = append(instances[e.file], e.line)
		}
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		if !filepath.IsLocal(file) {
			continue
		}
		for _, head := range kernelTemplates(p.lines(file)) {
			if !slices.ContainsFunc(instances[file], func(line int) bool { return head[0] <= line && line <= head[1] }) {
				notes = append(notes, fmt.Sprintf("%s:%d: this template has no instance to bind; name one with --instantiate", p.show(file), head[0]))
			}
		}
	}
	return notes
}
