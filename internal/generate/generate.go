// Package generate runs the pipeline: SOURCEs and options go in, and a Go package is written to a folder or compared with it.
package generate

import (
	"bytes"
	"cmp"
	"fmt"
	"go/token"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
)

// Options are the flags of `cudagen generate`.
type Options struct {
	API        string // a shipped library, or the path of a description
	Sources    []string
	Release    model.Version // of a header that does not state one
	Dir        string
	Package    string // by default the name of Dir, or the API's if that is no package name
	MaxVersion model.Version
	Overrides  string
	Ledger     string // a ledger to hold the output to and extend; it makes the run strict
	Docs       bool
	Shared     bool // for the packages of this module: see emit.Options
	Notes      io.Writer
}

// Bind works out the bindings, from the library's own releases and those of the sources.
func Bind(o Options) (*bind.Package, error) {
	b, err := load(o)
	if err != nil {
		return nil, err
	}
	return b.Package, nil
}

// bindings is a bound package, with what it was made from.
type bindings struct {
	*bind.Package
	known  *model.History // the library's own releases
	ledger []byte         // the text of Options.Ledger
}

func load(o Options) (*bindings, error) {
	l, err := library.Open(o.API)
	if err != nil {
		return nil, err
	}
	overrides, ledger, err := loadOverrides(l, o.Overrides)
	if err != nil {
		return nil, err
	}
	releases, err := l.Releases()
	if err != nil {
		return nil, err
	}
	known := len(releases)
	for _, arg := range o.Sources {
		release, err := source.Load(arg, source.Options{Library: l, Release: o.Release, Notes: o.Notes})
		if err != nil {
			return nil, err
		}
		releases = append(releases, release)
	}
	b := &bindings{}
	if o.Ledger != "" {
		if b.ledger, err = os.ReadFile(o.Ledger); err != nil {
			return nil, fmt.Errorf("%w; a new ledger is a file with the line \"# format 1\"", err)
		}
		own, err := bind.ParseLedger(o.Ledger, b.ledger)
		if err != nil {
			return nil, err
		}
		maps.Copy(ledger, own)
	}
	history := model.Merge(releases)
	if b.known = history; 0 < known && known < len(releases) { // with none known, nothing is news
		b.known = model.Merge(releases[:known])
	}
	b.Package, err = bind.Bind(history, overrides, ledger, bind.Options{MaxVersion: o.MaxVersion, Strict: o.Ledger != ""})
	return b, err
}

// Plan works out what the output should be, and touches nothing.
func Plan(o Options) (*Output, error) {
	loaded, err := load(o)
	if err != nil {
		return nil, err
	}
	bindings := loaded.Package
	name, err := packageName(o, bindings.Library.Name)
	if err != nil {
		return nil, err
	}
	if o.Docs && !slices.ContainsFunc(bindings.Funcs, func(f *bind.Func) bool { return f.C.Doc != "" }) {
		return nil, fmt.Errorf("--docs takes its text from your own %s; give that as a SOURCE, for example `installed`", bindings.Library.Header)
	}
	if err := checkFolder(o.Dir, name, bindings.Library.Header); err != nil {
		return nil, err
	}
	files, err := emit.Files(bindings, emit.Options{Package: name, Docs: o.Docs, Shared: o.Shared})
	if err != nil {
		return nil, err
	}
	output := NewOutput(o.Dir, files)
	if o.Ledger != "" {
		exported, err := emit.Exported(bindings, files)
		if err != nil {
			return nil, err
		}
		if output.ledger, err = bind.Extend(o.Ledger, loaded.ledger, exported); err != nil {
			return nil, err
		}
		output.ledgerPath = o.Ledger
	}
	output.stillValid = func() error {
		if now, err := os.ReadFile(o.Ledger); err == nil && !bytes.Equal(now, loaded.ledger) && !bytes.Equal(now, output.ledger) {
			return fmt.Errorf("%s was changed while this run worked, so nothing was written; run it again", o.Ledger)
		}
		return checkFolder(o.Dir, name, bindings.Library.Header)
	}
	report(o.Notes, bindings, loaded.known)
	return output, nil
}

func packageName(o Options, otherwise string) (string, error) {
	valid := func(name string) bool { return token.IsIdentifier(name) && name != "_" && name != "main" }
	if o.Package != "" && !valid(o.Package) {
		return "", fmt.Errorf("--package %q is not the name of a Go package that can be imported", o.Package)
	}
	dir, err := filepath.Abs(o.Dir)
	if name := filepath.Base(dir); valid(name) {
		return cmp.Or(o.Package, name), err
	}
	return cmp.Or(o.Package, otherwise), err
}

func loadOverrides(l *library.Library, name string) (*bind.Overrides, bind.Ledger, error) {
	overrides, ledger, err := bind.Defaults(l)
	if err != nil || name == "" {
		return overrides, ledger, err
	}
	text, err := library.ReadFile(name)
	if err != nil {
		return nil, nil, err
	}
	return overrides, ledger, overrides.Add(name, text)
}
