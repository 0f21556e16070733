package include

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// folder is an entry of the include path.
type folder struct {
	path    string
	toolkit bool // it holds NVIDIA's headers, which are many, and which NVRTC reads itself
	system  bool // the stand-ins come before its headers, which would be the host's
}

// Read returns the text of a file of fsys, or of the disk if there is no fsys or the name is absolute.
func Read(fsys fs.FS, name string) (string, error) {
	var text []byte
	var err error
	if fsys == nil || filepath.IsAbs(name) {
		text, err = os.ReadFile(name)
	} else {
		text, err = fs.ReadFile(fsys, path.Clean(name))
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return string(text), fmt.Errorf("%s holds NUL bytes, as UTF-16 does; save it as UTF-8", name)
	}
	return string(text), err
}

// Locate returns the path of a name that is relative to a folder, if there is one.
func Locate(dir, name string) string {
	if dir == "" || filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

func dirOf(name string) string { return filepath.ToSlash(filepath.Dir(name)) }

func (p *Plan) onDisk(name string) bool {
	return p.request.FS == nil || filepath.IsAbs(Locate(p.request.Dir, name))
}

// find returns the path of a file in a folder, or nothing.
func (p *Plan) find(dir, name string) string {
	name = Locate(dir, name)
	cleaned, located := filepath.ToSlash(filepath.Clean(name)), Locate(p.request.Dir, name)
	if !p.onDisk(name) {
		if info, err := fs.Stat(p.request.FS, path.Clean(located)); err != nil || !info.Mode().IsRegular() {
			return ""
		}
		return cleaned
	}
	info, err := os.Stat(located)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if strings.Contains(name, "..") { // after a link, that leads elsewhere than it reads
		if other, err := os.Stat(Locate(p.request.Dir, cleaned)); err != nil || !os.SameFile(info, other) {
			cleaned, _ = filepath.EvalSymlinks(located)
			cleaned, _ = filepath.Abs(cleaned)
		}
	}
	return filepath.ToSlash(cleaned)
}

// search looks along the include path, from one folder on.
func (p *Plan) search(name string, first int, inSystem bool) (at string, folder int) {
	if filepath.IsAbs(name) {
		return p.find("", name), -1
	}
	for i := first; i < len(p.folders); i++ {
		if f := p.folders[i]; inSystem || !f.system {
			if at := p.find(f.path, name); at != "" {
				return at, i
			}
		}
	}
	return "", -1
}

// sameFile returns the file that was opened before through another path, or else remembers this one.
func (p *Plan) sameFile(f *file) *file {
	var err error
	if f.info, err = os.Stat(Locate(p.request.Dir, f.path)); err != nil {
		return nil
	}
	for _, other := range p.once[f.info.Size()] {
		if os.SameFile(f.info, other.info) {
			return other
		}
	}
	p.once[f.info.Size()] = append(p.once[f.info.Size()], f)
	return nil
}

// opaqueFlags are parts of the flags that make NVRTC read or write other files.
var opaqueFlags = []string{"pch", "-time", "-Xcudafe", "options-file", "apply-controls", "no-source-include"}

func (p *Plan) readFlags() {
	var preIncludes []string
	for rest := p.request.Flags; len(rest) > 0; {
		if dir, ok := cutFlag(&rest, "--include-path", "-I"); ok {
			disk, at := p.onDisk(dir), Locate(p.request.Dir, dir)
			p.folders = append(p.folders, folder{dir, disk && isToolkit(at), disk && holdsAny(at, "stdc-predef.h")})
		} else if name, ok := cutFlag(&rest, "--pre-include", "-include"); ok {
			preIncludes = append(preIncludes, name)
		} else {
			flag := rest[0]
			defines := strings.HasPrefix(flag, "-D") || strings.HasPrefix(flag, "--define-macro")
			p.Opaque = p.Opaque || readsClock(flag) || strings.Contains(flag, "has_include") ||
				!defines && slices.ContainsFunc(opaqueFlags, func(part string) bool { return strings.Contains(flag, part) })
			p.beside = p.beside && !strings.HasSuffix(flag, "-no-source-include")
			p.Flags, rest = append(p.Flags, flag), rest[1:]
		}
	}
	for _, dir := range p.request.Toolkit {
		p.folders = append(p.folders, folder{dir, true, true})
	}
	for _, f := range p.folders {
		if p.onDisk(f.path) {
			p.Flags = append(p.Flags, "--include-path="+Locate(p.request.Dir, f.path))
		}
	}
	for _, name := range preIncludes {
		if found, _ := p.resolve(&file{folder: -1}, directive{name: name, quoted: true}); found != "" {
			name = found
		}
		p.Flags = append(p.Flags, "--pre-include="+name)
	}
}

// cutFlag takes a flag from the front of a list, with its value: attached, after = or a space, or as the next flag.
func cutFlag(flags *[]string, names ...string) (value string, ok bool) {
	for _, name := range names {
		rest := (*flags)[1:]
		if value, ok = strings.CutPrefix(strings.TrimSpace((*flags)[0]), name); ok && value == "" && len(rest) > 0 {
			value, rest = rest[0], rest[1:]
		}
		if value = strings.TrimLeft(value, "= "); ok && value != "" {
			*flags = rest
			return value, true
		}
	}
	return "", false
}
