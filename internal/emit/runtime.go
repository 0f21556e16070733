package emit

import (
	"bytes"
	"go/format"
	"go/scanner"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/templates"
)

const (
	templatePath = "github.com/cudagen/cudagen/templates/ffi"
	sharedPath   = "github.com/cudagen/cudagen/generated/internal/ffi"
)

// SharedFiles returns the package that holds the loader and the call path for the packages made with [Options.Shared].
func SharedFiles() (map[string][]byte, error) {
	sources, err := template("ffi")
	out := map[string][]byte{}
	for name, text := range sources {
		addCopy(out, name, text)
	}
	return out, err
}

func template(folder string) (map[string][]byte, error) {
	entries, err := fs.ReadDir(templates.Runtime, folder)
	sources := map[string][]byte{}
	for _, entry := range entries {
		if name := entry.Name(); err == nil && entry.Type().IsRegular() && !strings.HasSuffix(name, "_test.go") {
			sources[name], err = templates.Runtime.ReadFile(folder + "/" + name)
		}
	}
	return sources, err
}

func addCopy(out map[string][]byte, name string, text []byte) {
	extension := path.Ext(name)
	out[strings.TrimSuffix(name, extension)+".gen"+extension] = append([]byte(Marker+"\n\n"), text...)
}

var packageClause = regexp.MustCompile(`(?m)^package \w+$`)

// copyRuntime adds the hand-written files. Their names have an underscore, which no group's file has.
func (e *emitter) copyRuntime(out map[string][]byte) error {
	sources, err := template("runtime")
	if !e.options.Shared {
		sources, err = selfContained()
	}
	callbacks := e.anyParam(func(p *bind.Param) bool { return p.Releases }) || slices.ContainsFunc(e.Types, func(t *bind.Type) bool { return t.Callback != nil })
	capture := e.anyParam(func(p *bind.Param) bool { return p.Use != nil && p.Use.Stream != nil })
	unused := map[string]bool{"declared.go": true, "capture.go": !capture, "callback.go": !callbacks, "scalar.go": e.DevicePointer == ""}
	for name, text := range sources {
		if !unused[name] {
			text = bytes.Replace(text, []byte(templatePath), []byte(sharedPath), 1)
			addCopy(out, "runtime_"+name, packageClause.ReplaceAllLiteral(text, []byte("package "+e.options.Package)))
		}
	}
	return err
}

func (e *emitter) anyParam(is func(*bind.Param) bool) bool {
	return slices.ContainsFunc(e.Funcs, func(f *bind.Func) bool { return slices.ContainsFunc(f.Params, is) })
}

var exportedDecl = regexp.MustCompile(`(?m)^(?:func|type) ([A-Z]\w*)`)

// selfContained returns the two templates as the files of one package, in which ffi.Name is the private ffiName.
var selfContained = sync.OnceValues(func() (map[string][]byte, error) {
	sources, err := template("runtime")
	if err != nil {
		return nil, err
	}
	unqualify := strings.NewReplacer("\n\t\""+templatePath+"\"\n", "", "ffi.", "ffi")
	for name, text := range sources {
		sources[name] = []byte(unqualify.Replace(string(text)))
	}
	shared, err := template("ffi")
	if err != nil {
		return nil, err
	}
	delete(shared, "doc.go")
	exported := map[string]bool{}
	for _, text := range shared {
		for _, match := range exportedDecl.FindAllSubmatch(text, -1) {
			exported[string(match[1])] = true
		}
	}
	for name, text := range shared {
		if path.Ext(name) == ".go" {
			if text, err = format.Source(prefixed(text, exported)); err != nil {
				return nil, err
			}
		}
		sources["ffi_"+name] = text
	}
	return sources, nil
})

// prefixed puts ffi before each use of the names, and before one that starts a comment. A field that has such a name
// is left alone where it is declared, selected or set.
func prefixed(source []byte, names map[string]bool) (out []byte) {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(file, source, nil, scanner.ScanComments)
	copied, previous := 0, token.ILLEGAL
	for pos, kind, text := s.Scan(); kind != token.EOF; pos, kind, text = s.Scan() {
		at := file.Offset(pos)
		if kind == token.COMMENT && source[max(at-1, 0)] == '\n' {
			text, _, _ = strings.Cut(strings.TrimPrefix(text, "// "), " ")
			at += len("// ")
		}
		if names[text] && previous != token.PERIOD && !fieldName.Match(source[at-1:]) {
			out, copied = append(append(out, source[copied:at]...), "ffi"...), at
		}
		previous = kind
	}
	return append(out, source[copied:]...)
}

var fieldName = regexp.MustCompile(`^(\t\w+ +[*\w]|.\w+:)`)
