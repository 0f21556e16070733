package emit

import (
	"io/fs"
	"path"
	"slices"
	"strings"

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

// copyRuntime adds the hand-written files. Their names have an underscore, which no group's file has.
func (e *emitter) copyRuntime(out map[string][]byte) error {
	sources, err := selfContained()
	if e.options.Shared {
		sources, err = onSharedFiles()
	}
	callbacks := e.anyParam(func(p *bind.Param) bool { return p.Releases }) || slices.ContainsFunc(e.Types, func(t *bind.Type) bool { return t.Callback != nil })
	capture := e.anyParam(func(p *bind.Param) bool { return p.Use != nil && p.Use.Stream != nil })
	asks := slices.ContainsFunc(e.Funcs, func(f *bind.Func) bool { return len(f.Asks) > 0 })
	unused := map[string]bool{
		"declared.go": true, "capture.go": !capture, "callback.go": !callbacks, "scalar.go": e.DevicePointer == "",
		"errors.go": e.Library.Result == "", "invalid.go": e.Invalid != nil, "status.go": e.Status == nil,
		"scalar_check.go": e.DevicePointer == "", "setting.go": !asks, "wider.go": !e.anyParam(func(p *bind.Param) bool { return p.Wider != nil }),
		"thread.go": !slices.ContainsFunc(e.Funcs, func(f *bind.Func) bool { return f.Thread != "" }),
		"wide.go":   !e.Wide, "wide_utf16.go": !e.Wide, "wide_utf32.go": !e.Wide,
	}
	for name, text := range sources {
		if !unused[name] {
			addCopy(out, "runtime_"+name, inPackage(text, e.options.Package))
		}
	}
	return err
}

func (e *emitter) anyParam(is func(*bind.Param) bool) bool {
	return slices.ContainsFunc(e.Funcs, func(f *bind.Func) bool { return slices.ContainsFunc(f.Params, is) })
}
