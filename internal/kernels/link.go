package kernels

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/internal/kernelpack"
)

// module is the sources that are loaded as one: a file that stands alone, or files that use each other's functions or variables.
type module struct {
	sources []*source
	images  [][]byte // for each target
}

var (
	launchRefused = regexp.MustCompile(`requires separate compilation|device-side kernel launch could not`)
	// The compilers give a file a variable of its own in place of another's, with only this warning.
	externVariable = regexp.MustCompile(`extern declaration of the entity .* is treated as a static definition`)

	errLaunches = errors.New("it launches kernels, or calls NVIDIA's device runtime in another way, which would have to be linked into the package")
)

// needsLinking reports whether the outcome of a debug build shows that a file cannot stand alone.
func needsLinking(info *debugInfo, err error) bool {
	if failed, ok := errors.AsType[*compiler.Error](err); ok {
		return !errors.Is(err, compiler.ErrHostCode) && launchRefused.MatchString(failed.Log)
	}
	return err == nil && slices.ContainsFunc(info.externs, func(symbol string) bool { return !inDriver.MatchString(symbol) })
}

// guessLinks marks the sources whose text seems to call a function of another, and those others, so that their first build
// is the one that they need.
func (p *project) guessLinks() {
	if len(p.sources) == 1 {
		return
	}
	users, definers := map[string][]*source{}, map[string][]*source{}
	for _, s := range p.sources {
		text := p.skim(s.likelyFiles())
		for name, hasBody := range text.hasBody {
			if hasBody {
				definers[name] = append(definers[name], s)
			} else if text.mentions[name] > 1 {
				users[name] = append(users[name], s)
			}
		}
	}
	for name := range users {
		if len(definers[name]) == 1 {
			for _, s := range append(users[name], definers[name]...) {
				s.relocatable, s.guessed = true, true
			}
		}
	}
}

// group sorts the sources into modules. Only if one seems to need others are all compiled to see what they define.
func (p *project) group(ctx context.Context) error {
	leader := make([]int, len(p.sources)) // of each source's module, as a forest
	for i := range leader {
		leader[i] = i
	}
	find := func(i int) int {
		for leader[i] != i {
			i = leader[i]
		}
		return i
	}
	if p.separate || slices.ContainsFunc(p.sources, func(s *source) bool { return s.relocatable || externVariable.MatchString(s.warnings) }) {
		files := make([]*ptxFile, len(p.sources))
		err := cmp.Or(each(p.sources, func(i int, s *source) error {
			if files[i] = s.symbols; s.symbols != nil {
				return nil
			}
			u := s.unit(p.targets[0], nil)
			u.relocatable, u.target.PTX = true, true
			image, err := s.compile(ctx, u)
			if err == nil {
				files[i] = parsePTX(s.name, i, image.Code)
			}
			return s.failure(p.targets[0], err)
		})...)
		if err != nil {
			return err
		}
		for user, definers := range providers(files) {
			for _, definer := range definers {
				a, b := find(user), find(definer)
				leader[max(a, b)] = min(a, b)
			}
		}
	}

	modules := map[int]*module{}
	for i, s := range p.sources {
		if modules[find(i)] == nil {
			modules[i] = new(module)
			p.modules = append(p.modules, modules[i])
		}
		s.module = modules[find(i)]
		s.place, s.module.sources = len(s.module.sources), append(s.module.sources, s)
	}
	return nil
}

// providers returns, for each file, those that define what it uses and lacks.
func providers(files []*ptxFile) [][]int {
	definers := map[string][]int{}
	for i, f := range files {
		for _, item := range f.items {
			if item.linkage != "" && item.linkage != ".extern" {
				definers[item.name] = append(definers[item.name], i)
			}
		}
	}
	found := make([][]int, len(files))
	for i, f := range files {
		lacks := map[string]bool{}
		for _, item := range f.items {
			lacks[item.name] = item.linkage == ".extern"
		}
		for _, item := range f.items {
			for _, name := range item.mentions {
				if lacks[name] && name != item.name {
					found[i], lacks[name] = append(found[i], definers[name]...), false
				}
			}
		}
	}
	return found
}

func (m *module) name() string {
	var names []string
	for _, s := range m.sources {
		names = append(names, s.name)
	}
	return strings.Join(names, "+")
}

// link makes the images of a module whose sources have been built. A source with a kernel that has to be left out is built again.
func (m *module) link(ctx context.Context) error {
	first := m.sources[0]
	if !first.relocatable {
		m.images = first.images
		return nil
	}
	m.images = make([][]byte, len(first.targets))
	for i := range first.targets {
		files := make([]*ptxFile, len(m.sources))
		for j, s := range m.sources {
			files[j] = parsePTX(s.show(s.name), j, s.images[i])
			s.noteLinkedNames(files[j])
		}
		var launching []*ptxItem
		var err error
		if m.images[i], launching, err = linkPTX(files); err != nil {
			return err
		}
		for _, s := range m.sources {
			if !s.leaveOut(launching) {
				continue
			} else if err := s.build(ctx); err != nil {
				return err
			}
		}
	}
	return cmp.Or(each(first.targets, func(i int, target kernelpack.Target) (err error) {
		if !target.PTX {
			if m.images[i], err = first.tools.assemble(ctx, m.images[i], first.unit(target, nil)); err != nil {
				return fmt.Errorf("%s cannot be linked for %v: %w", m.name(), target, err)
			}
		}
		return nil
	})...)
}

// noteLinkedNames records what each of the source's private symbols is called in its module.
func (s *source) noteLinkedNames(f *ptxFile) {
	names := map[string]bool{}
	for _, item := range f.items {
		names[item.name] = true
	}
	for _, e := range s.info.entities {
		if name := privateName(e.symbol, s.place); names[name] {
			s.linkedAs[e.symbol] = name
		}
	}
}

func (s *source) linkedName(symbol string) string { return cmp.Or(s.linkedAs[symbol], symbol) }

// leaveOut refuses those of the source's kernels that are among some, and reports whether there are any.
func (s *source) leaveOut(launching []*ptxItem) (found bool) {
	for _, k := range s.result.Kernels {
		if slices.ContainsFunc(launching, func(item *ptxItem) bool { return item.name == s.linkedName(k.Symbol) }) {
			found, s.refused[subject{symbol: k.Symbol}] = true, errLaunches
		}
	}
	return found
}
