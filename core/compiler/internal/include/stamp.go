package include

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Stamp tells one state of a path from another. That of a path where nothing is has only the path.
type Stamp struct {
	Path                    string
	Size, Modified, Changed int64
}

// StampOf returns the present stamp of a path.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{Path: path}
	} else if info.IsDir() {
		return Stamp{Path: path, Size: -1}
	}
	return Stamp{path, info.Size() + 1, info.ModTime().UnixNano(), changeTime(info)}
}

// Unchanged reports whether every stamp still holds. A CUB kernel has about a thousand, so they are checked in parallel.
func Unchanged(stamps []Stamp) bool {
	var changed atomic.Bool
	var wg sync.WaitGroup
	for part := range slices.Chunk(stamps, 64) {
		wg.Go(func() {
			if slices.ContainsFunc(part, func(s Stamp) bool { return StampOf(s.Path) != s }) {
				changed.Store(true)
			}
		})
	}
	wg.Wait()
	return !changed.Load()
}

// watch follows the includes of the files that NVRTC reads from the disk.
type watch struct {
	plan    *Plan
	seen    map[string]Stamp
	stamps  []Stamp
	pending []string // files to read

	// Thrust chooses its back end with includes whose macro computes a folder and spells out the file.
	computed []string            // their operands
	macros   map[string][]string // the headers that each of its macros is defined as
	backEnds map[string][]string // the files of every back end, by their base names
}

// Stamps returns the stamp of each file that NVRTC may read from the disk, and of each place where a new file would be
// found before one of them. It reports whether those could be determined.
func (p *Plan) Stamps() ([]Stamp, bool) {
	w := watch{plan: p, seen: map[string]Stamp{}, macros: map[string][]string{}}
	for _, root := range p.Roots {
		w.visit(root)
	}
	for ok := !p.Opaque; ok; {
		switch {
		case len(w.pending) > 0:
			ok = w.read(pop(&w.pending))
		case len(w.computed) > 0:
			ok = w.followComputed(pop(&w.computed))
		default:
			return w.stamps, true
		}
	}
	return nil, false
}

func pop[T any](queue *[]T) T {
	first := (*queue)[0]
	*queue = (*queue)[1:]
	return first
}

var (
	headerMacro = regexp.MustCompile(`define\s+(\w+)[\s\\]+<([^>]+)>`)
	macroUse    = regexp.MustCompile(`^(\w*THRUST_\w+)(?:\(([\w.]+)\))?`)
)

func (w *watch) read(at string) bool {
	text, err := Read(nil, w.seen[at].Path)
	// Where times are coarse, a file that was just written can be written again under the same stamp.
	if err != nil || time.Since(time.Unix(0, w.seen[at].Modified)).Abs() < 2*time.Second {
		return false
	}
	if text = clean(text); strings.Contains(at, "thrust/") && strings.Contains(text, "_HEADER") {
		for _, m := range headerMacro.FindAllStringSubmatch(text, -1) {
			w.macros[m[1]] = append(w.macros[m[1]], m[2])
		}
	}
	for _, d := range scan(text) {
		if !d.computed {
			w.follow(at, d)
		} else if !d.probe { // a probe's macro is seen where it is used
			w.computed = append(w.computed, d.name)
		}
	}
	return true
}

// visit records a path, and reports whether it is a file.
func (w *watch) visit(at string) bool {
	s, seen := w.seen[at]
	if !seen {
		s = StampOf(Locate(w.plan.request.Dir, at))
		if w.seen[at] = s; s.Size > 0 {
			w.pending = append(w.pending, at)
		} else if dir := dirOf(at); dir != at && w.missing(dir) { // one missing folder stands for all that could be in it
			w.visit(dir)
			return false
		}
		w.stamps = append(w.stamps, s)
	}
	return s.Size > 0
}

func (w *watch) missing(dir string) bool {
	s, seen := w.seen[dir]
	if !seen {
		s = StampOf(Locate(w.plan.request.Dir, dir))
	}
	return s.Size == 0
}

func (w *watch) follow(from string, d directive) {
	if _, inMemory := w.plan.Headers[d.name]; inMemory && !d.probe {
		return
	}
	look := func(dir string) bool {
		if strings.Contains(d.name, "..") || filepath.IsAbs(d.name) {
			if at := w.plan.find(dir, d.name); at != "" {
				return w.visit(at)
			}
		}
		return w.visit(path.Join(dir, d.name))
	}
	if d.quoted && look(dirOf(from)) && !d.next {
		return
	}
	for _, f := range w.plan.folders {
		if w.plan.onDisk(f.path) && look(f.path) && !d.next {
			return
		}
	}
}

// followComputed takes the file that a macro of Thrust's spells from every back end. It gives up on any other macro.
func (w *watch) followComputed(operand string) bool {
	m := macroUse.FindStringSubmatch(operand)
	if m == nil {
		return false
	}
	if w.backEnds == nil {
		w.backEnds = map[string][]string{}
		for _, f := range w.plan.folders {
			_ = fs.WalkDir(os.DirFS(Locate(w.plan.request.Dir, f.path)), "thrust/system", func(name string, _ fs.DirEntry, _ error) error {
				w.backEnds[path.Base(name)] = append(w.backEnds[path.Base(name)], name)
				return nil
			})
		}
	}
	names := w.macros[m[1]]
	if m[2] != "" {
		names = []string{m[2]}
	}
	for _, name := range names {
		for _, candidate := range append([]string{name}, w.backEnds[path.Base(name)]...) {
			w.follow("", directive{name: candidate})
		}
	}
	return len(names) > 0
}
