// Package generate runs the pipeline: SOURCEs and options go in, and a Go package is written to a folder or compared with it.
package generate

import (
	"cmp"
	"fmt"
	"go/token"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/builtin"
	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
)

// Options are the flags of `cudagen generate`.
type Options struct {
	API        string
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

// Plan works out what the output should be, and touches nothing.
func Plan(o Options) (*Output, error) {
	name, err := packageName(o)
	if err != nil {
		return nil, err
	}
	releases, err := builtin.Releases(o.API)
	if err != nil {
		return nil, err
	}
	known := len(releases)
	for _, arg := range o.Sources {
		release, err := source.Load(arg, source.Options{API: o.API, Release: o.Release, Notes: o.Notes})
		if err != nil {
			return nil, err
		}
		releases = append(releases, release)
	}
	overrides, ledger, err := loadOverrides(o)
	if err != nil {
		return nil, err
	}
	var ledgerText []byte
	if o.Ledger != "" {
		if ledgerText, err = os.ReadFile(o.Ledger); err != nil {
			return nil, fmt.Errorf("%w; a new ledger is a file with the line \"# format 1\"", err)
		}
		own, err := bind.ParseLedger(o.Ledger, ledgerText)
		if err != nil {
			return nil, err
		}
		maps.Copy(ledger, own)
	}
	history := model.Merge(releases)
	bindings, err := bind.Bind(history, overrides, ledger, bind.Options{MaxVersion: o.MaxVersion, Strict: o.Ledger != ""})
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
		if output.ledger, err = bind.Extend(o.Ledger, ledgerText, exported); err != nil {
			return nil, err
		}
		output.ledgerPath = o.Ledger
	}
	before := history
	if len(releases) > known {
		before = model.Merge(releases[:known])
	}
	report(o.Notes, bindings, before)
	return output, nil
}

func packageName(o Options) (string, error) {
	valid := func(name string) bool { return token.IsIdentifier(name) && name != "_" && name != "main" }
	if o.Package != "" && !valid(o.Package) {
		return "", fmt.Errorf("--package %q is not the name of a Go package that can be imported", o.Package)
	}
	dir, err := filepath.Abs(o.Dir)
	if name := filepath.Base(dir); valid(name) {
		return cmp.Or(o.Package, name), err
	}
	return cmp.Or(o.Package, o.API), err
}

func loadOverrides(o Options) (*bind.Overrides, bind.Ledger, error) {
	overrides, ledger, err := bind.Defaults(o.API)
	if err != nil || o.Overrides == "" {
		return overrides, ledger, err
	}
	file, err := os.Open(o.Overrides)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, bind.MaxOverridesSize+1))
	if err != nil {
		return nil, nil, err
	}
	user, err := bind.ParseOverrides(o.Overrides, text)
	if err != nil {
		return nil, nil, err
	}
	return overrides, ledger, overrides.Add(user)
}
