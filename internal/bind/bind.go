// Package bind decides what a Go package looks like. A history, the overrides and the ledger go in, and a Package comes
// out in which every name, signature and layout is settled, so that the emitter has no choice left to make.
package bind

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Package is the bindings of one API.
type Package struct {
	Library        Library
	Oldest, Newest model.Version // the releases that it covers
	Funcs          []*Func
	Types          []*Type
	Consts         []*Const
	Invalid        *Const        // the result for arguments that cannot be passed to C, if the library has one
	Status         *StatusStruct // nil unless the result is a member of a struct
	Wide           bool          // it uses wchar_t
	VersionCall    VersionCall
	Foreign        []*Type // the types of other packages that it uses
	DevicePointer  GoType  // the address in a Scalar; empty if no function takes one
	Questions      []*Question
	ScalarTypes    []ScalarType
	Pointers       []PointerRole

	LeftOut    []error  // the functions that cannot be bound, each with its reason
	Unreviewed []string // for each function that is bound only as Raw, the override that would improve it
	Inherited  []string // the new revisions that took the roles of an earlier one
	Warnings   []string
}

// Options says what to bind.
type Options struct {
	MaxVersion model.Version // leave out what is newer, if this is not 0
	// Strict makes an error of what a user's run works around: a name collision, a function that cannot be bound, and
	// an undescribed pointer in a reviewed release.
	Strict bool
}

type binder struct {
	Package
	Options
	history         *model.History
	abi             classifier
	overrides       *Overrides
	ledger          Ledger
	errs            []error
	matched         map[string]bool // the overrides that were applied, as "func.foo"
	usedRules       map[*rule]bool
	aliases         map[string]bool // the typedefs that have a Go name
	types           map[string]*Type
	constants       map[string]*model.ConstantHistory // made on first use
	usedScalarRules map[*scalarRule]bool
	unchecked       []string // the scalars that no rule covers
	pending         []*Type  // to be emitted, and not yet laid out

	revisions map[string][]*model.FunctionHistory // by name without the revision
	linuxOnly map[string]bool                     // see otherOnWindows
}

// Builtin binds the releases in a library's folder, and any others, with the library's own overrides.
func Builtin(l *Library, extra ...*model.Release) (*Package, error) {
	releases, err := l.Releases()
	if err != nil {
		return nil, err
	}
	overrides, ledger, err := Defaults(l)
	if err != nil {
		return nil, err
	}
	return Bind(model.Merge(append(releases, extra...)), overrides, ledger, Options{})
}

// Bind settles the bindings of a history. It reports every fault of the overrides in one error.
func Bind(history *model.History, overrides *Overrides, ledger Ledger, options Options) (*Package, error) {
	switch l := overrides.library; {
	case l == nil:
		return nil, fmt.Errorf("%s: a description needs a [library] table", overrides.name)
	case slices.Contains(runtimeNames, l.Missing):
		return nil, l.Fault("missing", "every package has a %s; choose another name", l.Missing)
	case len(history.Releases) == 0:
		return nil, fmt.Errorf("no release of %s is known; give its %s as a SOURCE, or write its spec with `cudagen import`", l.Name, l.Header)
	case len(overrides.file.Rule) > 0 && l.Reviewed == 0:
		return nil, l.Fault("reviewed", `rules hold only up to the release that they were read against; add it, as in reviewed = "%v"`, history.Newest())
	}
	b := &binder{
		Options: options, history: history, overrides: overrides, ledger: ledger,
		matched: map[string]bool{}, usedRules: map[*rule]bool{}, usedScalarRules: map[*scalarRule]bool{},
		aliases: map[string]bool{}, types: map[string]*Type{}, abi: newClassifier(history),
	}
	b.Library, b.Oldest = *overrides.library, history.Releases[0].Version
	b.MaxVersion, b.revisions = cmp.Or(b.MaxVersion, history.Newest()), recentRevisions(history)
	for _, r := range history.Releases {
		if r.Version <= b.MaxVersion {
			b.Newest = r.Version
		}
	}
	if b.Newest == 0 {
		return nil, fmt.Errorf("%v is older than %v, the oldest release known; give its header as a SOURCE", b.MaxVersion, b.Oldest)
	}

	if err := b.findStatus(); err != nil {
		return nil, err
	}

	// Everything is named before anything is left out, so that a name does not depend on MaxVersion.
	types, consts, funcs := b.declareTypes(), b.declareConsts(), b.declareFuncs()
	b.claimNames(funcs, types, consts)
	b.bindConsts(consts)
	b.linuxOnly = b.otherOnWindows()
	b.bindFuncs(funcs)
	b.bindTypes(types)
	b.stampedParams()

	b.checkLibrary()
	b.checkMatched()
	b.checkRules()
	b.checkInitializers()
	b.checkScalarRules()
	if b.Strict {
		b.errs = append(b.errs, b.LeftOut...)
	}
	if len(b.errs) > 0 {
		return nil, errors.Join(b.errs...)
	}
	return &b.Package, nil
}

// fault records a mistake in an override.
func (b *binder) fault(table, key, format string, args ...any) {
	b.faultAt(b.overrides.where(table, key), cmp.Or(key, table), format, args...)
}

func (b *binder) faultAt(where, subject, format string, args ...any) {
	if !plainKey.MatchString(subject) {
		subject = strconv.Quote(subject)
	}
	err := fmt.Errorf("%s: %s: %s", where, subject, fmt.Sprintf(format, args...))
	if last := len(b.errs) - 1; last < 0 || b.errs[last].Error() != err.Error() {
		b.errs = append(b.errs, err)
	}
}

// override returns an entry of the overrides, and notes that it matched something.
func override[T any](b *binder, table string, entries map[string]T, key string) T {
	b.matched[table+"."+key] = true
	return entries[key]
}

func (b *binder) checkLibrary() {
	l := &b.Library
	b.checkStatus()
	b.checkPatterns()
	b.checkPrefixes()
	if l.Version == "" {
		b.checkUnguarded()
		return
	}
	if len(b.history.Symbol(l.Version)) == 0 {
		b.errs = append(b.errs, l.Fault("version", "the header declares no function %s; name the one that reports the release, or list the file that declares it under own", l.Version))
		return
	}
	b.bindVersionCall()
}

// checkPrefixes finds a misspelled prefix in a user's description, which would otherwise show only as odd Go names.
func (b *binder) checkPrefixes() {
	l := &b.Library
	check := func(key, prefix string) {
		starts := func(name string) bool { return strings.HasPrefix(name, prefix) }
		if !slices.ContainsFunc(b.history.Functions, func(f *model.FunctionHistory) bool { return starts(f.Symbol) }) &&
			!slices.ContainsFunc(b.history.Types, func(t *model.TypeHistory) bool { return starts(t.Name) }) &&
			!slices.ContainsFunc(b.history.Constants, func(c *model.ConstantHistory) bool { return starts(c.Name) }) {
			b.errs = append(b.errs, l.Fault(key, "no name in any release starts with %q; correct it or remove it", prefix))
		}
	}
	if l.Folder() != "" {
		check("error_prefix", l.ErrorPrefix)
		for _, prefix := range l.Prefixes {
			check("prefixes", prefix)
		}
	}
}

func (b *binder) checkMatched() {
	for _, t := range b.history.Types {
		for _, f := range t.Fields {
			b.matched["field."+t.Name+"."+f.Name] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(b.overrides.origins)) {
		// A word may be in nothing but the fields and parameters that MaxVersion leaves out.
		if table, name := splitKey(key); !b.matched[key] && (table != "words" || b.Newest == b.history.Newest()) {
			b.fault(table, name, "this entry of [%s] matches nothing in any release; correct its C name or remove it", table)
		}
	}
}

// leftIn returns the release that dropped something from the header, or 0.
func (b *binder) leftIn(in model.Presence) model.Version {
	for _, r := range b.history.Releases {
		if r.Version > in.Last() && r.Version <= b.MaxVersion {
			return r.Version
		}
	}
	return 0
}

// since returns the release that added something, or 0 if the oldest has it.
func (b *binder) since(in model.Presence) model.Version {
	if in.First() == b.Oldest {
		return 0
	}
	return in.First()
}
