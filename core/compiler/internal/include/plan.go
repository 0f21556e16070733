// Package include works out what a compile of CUDA C++ reads. A source, its flags and the user's headers go in. Out come
// the texts to hand to NVRTC, and the stamps of the files that NVRTC reads by itself.
//
// NVRTC cannot list the files that it includes, refuses a byte-order mark, and matches a header in memory by its literal
// name alone, ahead of every folder. So the search is made here: each of the user's files is read, and each of its includes
// is rewritten to the one name of the file that it finds. The toolkit's files are left on disk.
package include

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Request is what the user asks to compile.
type Request struct {
	Name, Source string
	Flags        []string
	Headers      map[string]string
	FS           fs.FS    // where relative paths lead, in place of the working directory
	Dir          string   // where in there they start
	Toolkit      []string // the folders of NVIDIA's headers
}

// Plan is what to give to NVRTC.
type Plan struct {
	Source  string
	Flags   []string
	Headers map[string]string
	Files   []string // the user's, from the disk or the FS
	Roots   []string // the toolkit's files that those include
	// Opaque says that the result may depend on something that is neither here nor in the stamps.
	Opaque bool

	request Request
	folders []folder
	beside  bool // quotes look beside the includer
	files   map[string]*file
	once    map[int64][]*file // by size, those that must have one name whichever path finds them
	pending []*file
	askers  []asker
}

// file is a text of the user's.
type file struct {
	path   string // what its neighbours are relative to
	name   string // what NVRTC knows it by
	text   string
	folder int // the index of the folder that it was found in, or -1
	info   fs.FileInfo
}

// New makes the plan of a request. What cannot be found or read is left for the compiler to report, since it alone knows
// whether the file is needed.
func New(r Request) *Plan {
	p := &Plan{Headers: map[string]string{}, request: r, beside: true, files: map[string]*file{}, once: map[int64][]*file{}}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		p.pending = append(p.pending, &file{path: name, name: name, text: clean(r.Headers[name]), folder: -1})
	}
	p.readFlags()
	for _, name := range slices.Sorted(maps.Keys(standIns())) {
		if _, given := r.Headers[name]; given {
			continue
		}
		// An include in the toolkit, or in a stand-in, must find the user's header too.
		switch at, folder := p.search(name, 0, yielding[name]); {
		case at == "":
			p.Headers[name] = standIns()[name]
		case !p.folders[folder].toolkit || !yielding[name]:
			p.Headers[name] = "#" + spell(p.open(at, folder).name)
		}
	}
	p.Source = p.rewrite(&file{path: r.Name, text: clean(r.Source), folder: -1})
	if p.drain(); len(p.askers) > 0 {
		p.Flags = append(p.Flags, askingMacro)
	}
	return p
}

// An include that a macro names is rewritten to ask for "cudagen-named-N:" and then the macro's value, which no folder has.
// NVRTC's complaint so tells the name, and the Nth asker is the file that it is relative to.
const askingMacro = "--define-macro=CUDAGEN_NAMED(cudagen_n,...)=<cudagen-named-cudagen_n:__VA_ARGS__>"

var asked = regexp.MustCompile(`^cudagen-named-\s*(\d+):\s*(["<])(.*?)"?\s*$`)

// asker is an include that a macro names.
type asker struct {
	from *file
	next bool
}

// Supply adds a header that leads to the file that a macro named. It reports whether NVRTC missed such a one.
func (p *Plan) Supply(missing string) bool {
	m := asked.FindStringSubmatch(missing)
	if _, supplied := p.Headers[missing]; m == nil || supplied {
		return false
	}
	n, _ := strconv.Atoi(m[1])
	if n >= len(p.askers) {
		return false
	}
	p.Headers[missing] = "#include <" + m[3] + ">\n" // with quotes, NVRTC would look in the working directory
	if found, _ := p.resolve(p.askers[n].from, directive{name: m[3], quoted: m[2] == `"`, next: p.askers[n].next}); found != "" {
		p.Headers[missing] = "#" + spell(found) + "\n"
	}
	p.drain()
	return true
}

func (p *Plan) drain() {
	for len(p.pending) > 0 {
		f := pop(&p.pending)
		p.Headers[f.name] = p.rewrite(f)
	}
	slices.Sort(p.Files)
	slices.Sort(p.Roots)
	p.Roots = slices.Compact(p.Roots)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func clean(text string) string {
	// NVRTC takes the byte 255, which is a letter in Latin-1 and in Windows-1251, for the end of the text.
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\xff", `\377`)
	if strings.Contains(text, "\r") {
		return lineEnds.Replace(text)
	}
	return text
}

func spell(name string) string {
	if strings.Contains(name, `"`) {
		return "include <" + name + ">"
	}
	return `include "` + name + `"`
}

func readsClock(text string) bool {
	return strings.Contains(text, "__TIME") || strings.Contains(text, "__DATE__")
}

// elsewhere reports whether relative paths start in another place than the working directory, where NVRTC's own search starts them.
func (p *Plan) elsewhere() bool { return p.request.FS != nil || p.request.Dir != "" }

// unanswerable goes before a __has_include of a macro, which NVRTC would answer from the wrong files. That makes it an
// error, but only where the compiler gets to it.
const unanswerable = "cudagen_refuses"

func (p *Plan) rewrite(f *file) string {
	p.Opaque = p.Opaque || readsClock(f.text)
	var out strings.Builder
	done := 0
	for _, d := range scan(f.text) {
		if p.Opaque = p.Opaque || d.computed; d.macroEnd > 0 {
			fmt.Fprintf(&out, "%sinclude CUDAGEN_NAMED(%d,%s)", f.text[done:d.start], len(p.askers), f.text[d.end:d.macroEnd])
			p.askers, done = append(p.askers, asker{f, d.next}), d.macroEnd
		}
		if d.computed && d.asked && p.elsewhere() && strings.HasPrefix(f.text[d.start:], "__has_include") {
			out.WriteString(f.text[done:d.start] + unanswerable)
			done = d.start
		}
		if d.computed {
			continue
		}
		name, inToolkit := p.resolve(f, d)
		var with string
		switch {
		case d.probe && !strings.HasPrefix(f.text[d.start:], "__has_include"):
			continue
		case d.probe && (name != "" || inToolkit): // NVRTC 12.0 does not see headers in memory
			with = "1"
		case d.probe:
			with = "0"
		case name != "":
			with = spell(name)
		case p.elsewhere() || d.next: // with quotes, NVRTC would look in the working directory
			with = "include <" + d.name + ">"
		default:
			continue
		}
		out.WriteString(f.text[done:d.start] + with + strings.Repeat("\\\n", strings.Count(f.text[d.start:d.end], "\n")))
		done = d.end
	}
	return out.String() + f.text[done:]
}

// resolve returns the name in memory of what a directive finds, or else whether the toolkit has it.
func (p *Plan) resolve(from *file, d directive) (name string, inToolkit bool) {
	first := 0
	if _, given := p.request.Headers[d.name]; d.next {
		first = from.folder + 1
	} else if given {
		return d.name, false
	} else if d.quoted && p.beside {
		dir := dirOf(from.path)
		if _, given := p.request.Headers[path.Join(dir, d.name)]; given {
			return path.Join(dir, d.name), false
		} else if at := p.find(dir, d.name); at != "" {
			return p.open(at, -1).name, false
		}
	}
	text, standIn := standIns()[d.name]
	standard := standIn && !yielding[d.name] // which no toolkit has
	switch at, folder := p.search(d.name, first, !standard); {
	case at != "" && folder >= 0 && p.folders[folder].toolkit && !standard:
		if name := replaced[d.name]; name != "" {
			p.pending = append(p.pending, &file{path: name, name: name, text: standIns()[name], folder: -1})
			return name, false
		}
		p.Roots = append(p.Roots, at)
		return "", true
	case at != "":
		return p.open(at, folder).name, false
	case standIn && d.next: // the plain name is the includer's
		p.Headers["cudagen/"+d.name] = text
		return "cudagen/" + d.name, false
	case standIn:
		return d.name, false
	}
	return "", false
}

var pragmaOnce = regexp.MustCompile(`pragma\s+once`)

// open reads a file of the user's, unless that was done.
func (p *Plan) open(at string, folder int) *file {
	if f := p.files[at]; f != nil {
		return f
	}
	f := &file{path: at, name: at, folder: folder}
	var err error
	if f.text, err = Read(p.request.FS, Locate(p.request.Dir, at)); err != nil {
		f.text = fmt.Sprintf("#error %q\n", err)
	}
	if f.text = clean(f.text); p.onDisk(at) && strings.Contains(f.text, "once") && pragmaOnce.MatchString(f.text) {
		if same := p.sameFile(f); same != nil {
			p.files[at] = same
			return same
		}
	}
	_, standIn := standIns()[at]
	if _, given := p.request.Headers[at]; given || standIn || at == p.request.Name {
		f.name = "./" + at
	}
	p.files[at], p.Files, p.pending = f, append(p.Files, at), append(p.pending, f)
	return f
}
