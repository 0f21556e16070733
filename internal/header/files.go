package header

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/cudagen/cudagen/internal/library"
)

const (
	userDir   = "include"
	systemDir = "system"
	// macrosFile uses every macro that the files read so far define.
	macrosFile = "<macros>"
	// endFile follows the header, so an error in it means that the header is cut short.
	endFile = "<end>"
	// afterFile is what is parsed after the header.
	afterFile = "<after>"
	// enterPragma is put at the top of each file, because cc opens a file once however often it is included.
	enterPragma = "__cudagen_enter"
)

// text is one of the user's files, in UTF-8 with plain newlines.
type text struct {
	survey
	name    string
	bytes   []byte
	standIn bool
}

// files is the file system that the parser sees: the user's folder, read as text, the stand-ins and the standard headers.
type files struct {
	library   *library.Library
	main      string
	source    fs.FS
	dir       string
	texts     map[string]*text
	order     []*text
	withdrawn map[string]bool // see giveWay
	size      int
	tokens    int
	budget    *Budget
	err       error // the first refusal, which the parser would report as a missing file
}

func newFiles(in Input) *files {
	return &files{library: in.Library, main: in.File, source: in.FS, dir: in.Dir, budget: in.Budget, texts: map[string]*text{}, withdrawn: map[string]bool{}}
}

// owns reports whether the declarations of a file are the library's own.
func (f *files) owns(name string) bool {
	t := f.texts[name]
	return t != nil && !t.standIn && (t.name == f.main || f.library.Owns(name))
}

// guard returns a macro that is defined once one of the library's other headers has been read.
func (f *files) guard(name string) string {
	return fmt.Sprint(enterPragma, "_", slices.Index(f.library.Own, name)+1)
}

func (f *files) display(name string) string {
	if t := f.texts[name]; t != nil && t.standIn {
		return "the stand-in for " + name
	} else if t != nil {
		name = t.name
	}
	return filepath.Join(f.dir, name)
}

// alias makes name read as the file target, which has been read.
func (f *files) alias(name, target string) { f.texts[name] = f.texts[target] }

func (f *files) read(name string) (*text, error) {
	if t, ok := f.texts[name]; ok {
		return t, nil
	}
	file, err := f.source.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.display(name), cause(err))
	}
	defer file.Close()
	return f.add(name, file)
}

// include reads a file that the header includes, or its stand-in. It returns nil if there is neither.
func (f *files) include(name string) (*text, error) {
	standIn, fileFirst, hasStandIn := f.library.StandIn(name)
	switch {
	case f.texts[name] != nil || (fileFirst || !hasStandIn) && f.isRegular(name):
		return f.read(name)
	case !hasStandIn:
		return nil, nil
	}
	t, err := f.add(name, bytes.NewReader(standIn))
	if err != nil {
		return nil, f.library.Blame(err, "stand_ins")
	}
	t.standIn = true
	return t, nil
}

func (f *files) add(name string, file io.Reader) (*text, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	switch f.size += len(data); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", f.display(name), cause(err))
	case len(data) > MaxSize:
		return nil, fmt.Errorf("%s: the header is larger than the limit of %d MiB", f.display(name), MaxSize>>20)
	case f.size > MaxSize:
		return nil, fmt.Errorf("%s: the headers together are larger than the limit of %d MiB", f.display(name), MaxSize>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fmt.Errorf("%s: this is binary data or UTF-16, not a C header in UTF-8", f.display(name))
	}
	data = bytes.ToValidUTF8(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("?"))
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	t := &text{name: name, bytes: append(data, "\n\n"...)} // the first may follow a backslash
	var line int
	t.survey, line, err = surveyText(t.bytes)
	if f.tokens += t.tokens; err == nil && f.tokens > maxTokens {
		line, err = lastLine(t.bytes), errManyTokens
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", f.display(name), line, err)
	}
	f.budget.tokens.Store(max(f.budget.tokens.Load(), int64(f.tokens)))
	f.texts[name], f.order = t, append(f.order, t)
	return t, nil
}

// cause strips the path from a file error, since the caller knows a better one.
func cause(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // only the outermost layer is to go
		return pathErr.Err
	}
	return err
}

// Open implements fs.FS.
func (f *files) Open(path string) (fs.File, error) {
	var data []byte
	switch dir, name, _ := strings.Cut(filepath.ToSlash(path), "/"); {
	case f.err != nil:
		return nil, f.err
	case dir == macrosFile:
		data = f.macroUses()
	case dir == systemDir && systemHeaders[name] == name:
		data = f.standard(name)
	case dir == systemDir && systemHeaders[name] != "" && !f.isReplaced(name):
		data = fmt.Appendf(nil, "#include <%s>\n", systemHeaders[name])
	case dir == userDir && systemHeaders[name] == name:
		return nil, fs.ErrNotExist
	case dir == userDir:
		var t *text
		if t, f.err = f.include(name); t == nil {
			return nil, cmp.Or(f.err, fs.ErrNotExist)
		}
		if t.standIn && (systemHeaders[name] == standardC || name == "stdlib.h") { // a user's adds to what no header can do without
			data = fmt.Appendf(nil, "#include <%s>\n", standardC)
		}
		data = fmt.Appendf(data, "#pragma %s\n#define %s\n#line 1\n%s", enterPragma, f.guard(name), t.bytes)
	default:
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{"header": {Data: data}}.Open("header")
}

// isRegular keeps an #include from waiting on a pipe or a device.
func (f *files) isRegular(name string) bool {
	info, err := fs.Stat(f.source, name)
	return err == nil && info.Mode().IsRegular()
}

// macroUses expands each macro as an argument, which costs what evaluating it does, at the line of its definition.
func (f *files) macroUses() []byte {
	out := []byte("#define __cudagen_use(...) __VA_ARGS__;\n")
	for i, t := range f.order {
		for _, name := range t.macros {
			out = fmt.Appendf(out, "#line %d \"%s/%d\"\n__cudagen_use(%s)\n", name.line, macrosFile, i, name.text)
		}
	}
	return out
}
