// Package library reads what is particular to one C library. A description in TOML goes in, and a Library comes out that
// tells every stage of the pipeline what the header cannot. docs/libraries.md describes the file.
package library

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Library is the [library] table of a description.
type Library struct {
	Name                string // of its specs, and of its package unless the user says otherwise
	Product, Noun, Link string // for comments and messages; Link may hold {group}
	Redistrib           string // its key in the manifest of NVIDIA's redistributables
	Download            string // where its header is, if it has no such key

	// How its headers are read.
	Header        string
	Subfolder     string            `toml:"-"` // of an include folder, where the description puts one before Header
	Own           []string          // the files beside Header whose declarations are its own; "*" is all
	Defines       []string          // the macros to define first
	Real          []string          // the files that are read, where they exist, although they have a stand-in
	StandIns      map[string]string `toml:"stand_ins"`      // the text to read in place of a file
	VersionMacros []string          `toml:"version_macros"` // one number in VersionUnits, or the major and the minor
	ReleaseFrom   string            `toml:"release_from"`   // the library whose header, beside this one, states the release
	Typedefs      Typedefs          // of its functions, by release
	Handles       []Pattern         // pointer typedefs that are opaque, although what they point to is defined
	LeftOut       []LeftOut         `toml:"left_out"`
	Groups        []Group           // for a header that has no sections of its own
	Initializers  []Initializer     // the macros that fill in a struct
	Types         map[string]string // the Go type, from elsewhere, of a C type
	DevicePointer string            `toml:"device_pointer"` // the name in Types of an address on the device

	// How it is bound.
	Prefixes, Suffixes []string          // cut from C names, first match first
	Result             string            // the enum that functions return, or Struct.member for a struct that holds it; empty if there is none
	ScalarTypes        map[string]string `toml:"scalar_types"` // the type that each constant stands for
	ErrorPrefix        string            `toml:"error_prefix"` // becomes Err
	Invalid            string            // the result for arguments that cannot be passed to C
	Oldest             model.Version     // the oldest release that is called, if not the first of the oldest spec's major
	Reviewed           model.Version     // every pointer up to this release is described
	Retired            string            `toml:"keep_raw_after"` // a key of format 1 that has no effect

	// How it is loaded.
	Missing          string                   // the Go name of the error that there is no library
	Advice           string                   // what to do about that
	Linux, Windows   []string                 // its file names, newest first
	WithDriver       bool                     `toml:"with_driver"` // it is part of the driver, and is not searched for
	Neighbours       map[string][]string      // what each file needs from its own installation
	NeedsDriver      map[string]model.Version `toml:"needs_driver"`    // the oldest driver for its releases from each one on
	ToolkitVersion   bool                     `toml:"toolkit_version"` // its releases are the toolkit's
	Version          string                   // the function that reports the release, if there is one
	VersionUnits     []int                    `toml:"version_units"`     // what one major and one minor count in a single number
	VersionInit      []string                 `toml:"version_init"`      // the calls that go before and after Version
	VersionedSymbols string                   `toml:"versioned_symbols"` // how a release is written into a function's symbol

	Source File `toml:"-"`

	folder     fs.FS // holds its specs, overrides and ledger
	folderName string
	ownTypes   map[string]bool // those that the description says to declare in its package
	described  bool            // by a user
}

// Typedefs is a second header, with a typedef for each revision of each function.
type Typedefs struct {
	Header  string
	Define  string  // the macro that shows the older ones
	Pattern Pattern // its groups are the function's name and the release
}

// LeftOut is declarations that are not bound, and why.
type LeftOut struct {
	Name   Pattern
	Reason string
}

// Group is a section of the API, and the functions in it.
type Group struct {
	Name string
	Func Pattern
}

// Initializer links macros to the struct that each fills in. Type may refer to the groups of Macro, as ${1}.
type Initializer struct {
	Macro  Pattern
	Type   string
	Member string // that a lone number is for; a struct that starts with another has no stamp
}

// Parse reads a description. Tables other than [library] are overrides, which package bind reads from Source.
func Parse(name string, text []byte) (*Library, error) {
	defaults, err := readDefaults()
	if err != nil {
		return nil, err
	}
	var content struct{ Library *Library }
	source, err := Decode(name, "a description", text, &content, func(table string) bool { return table == "library" })
	if err != nil {
		return nil, err
	}
	l := content.Library
	if l == nil {
		return nil, fmt.Errorf("%s:1: a description needs a [library] table", name)
	}
	l.Source = source
	if folder, file, ok := strings.Cut(l.Header, "/"); ok && fileName.MatchString(folder) {
		l.Subfolder, l.Header = folder, file
	}
	if err := l.check(); err != nil {
		return nil, err
	}
	l.complete(&defaults.Library)
	return l, l.resolveTypes(defaults)
}

func (l *Library) complete(defaults *Library) {
	l.Name = cmp.Or(l.Name, l.nameFromHeader())
	l.Noun, l.Missing = cmp.Or(l.Noun, defaults.Noun), cmp.Or(l.Missing, defaults.Missing)
	l.Advice = cmp.Or(l.Advice, strings.ReplaceAll(defaults.Advice, "{product}", l.Product))
	l.DevicePointer = cmp.Or(l.DevicePointer, defaults.DevicePointer)
	own := l.ScalarTypes
	l.ScalarTypes = maps.Clone(defaults.ScalarTypes)
	maps.Copy(l.ScalarTypes, own)
	if l.Suffixes == nil {
		l.Suffixes = defaults.Suffixes
	}
	if l.VersionUnits == nil {
		l.VersionUnits = defaults.VersionUnits
	}
}

func (l *Library) nameFromHeader() string {
	return strings.ToLower(strings.TrimSuffix(l.Header, path.Ext(l.Header)))
}

// Fault returns an error at the line of a key of [library].
func (l *Library) Fault(key, format string, args ...any) error {
	return fmt.Errorf("%s: %s: %s", l.Source.Where("library", key), key, fmt.Sprintf(format, args...))
}

// Blame adds to an error about a header the key that may be at fault instead, if a user wrote the description.
func (l *Library) Blame(err error, key string) error {
	if !l.described {
		return err
	}
	return fmt.Errorf("%w; if the header is right, see to %s at %s", err, key, l.Source.Where("library", key))
}

var (
	word        = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	productName = regexp.MustCompile(`^[A-Za-z_][\w-]*( \w[\w-]*){0,3}$`)
	resultName  = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)?$`)
	goName      = regexp.MustCompile(`^[A-Z]\w*$`)
	fileName    = regexp.MustCompile(`^\w[\w.+-]*$`)
)

// check reports every key whose value cannot be right, whatever the header says.
func (l *Library) check() error {
	var errs []error
	need := func(key string, ok bool, fix string) {
		if !ok {
			errs = append(errs, l.Fault(key, "%s", fix))
		}
	}
	all := func(list []string, ok func(string) bool) bool {
		return !slices.ContainsFunc(list, func(s string) bool { return !ok(s) })
	}
	notRelease := func(v model.Version) bool { // TOML's integers come through as they are
		parsed, _ := model.ParseVersion(v.String())
		return parsed != v
	}
	need("header", fileName.MatchString(l.Header), `give the header's name as a program includes it, as in header = "widget.h"`)
	need("name", l.Header == "" || word.MatchString(cmp.Or(l.Name, l.nameFromHeader())), `give one word, as in name = "widget"`)
	need("product", productName.MatchString(l.Product), `give the library's name in up to four words, as in product = "Widget"`)
	need("result", resultName.MatchString(l.Result) || l.Result+l.Invalid+l.ErrorPrefix == "", `name the enum that the functions return, as in result = "widgetStatus_t"`)
	need("invalid", l.Invalid == "" || word.MatchString(l.Invalid), `name the result for a bad argument, as in invalid = "WIDGET_INVALID_VALUE"`)
	byRelease := l.VersionedSymbols != "" || l.ToolkitVersion || l.Oldest != 0 || len(l.VersionInit)+len(l.NeedsDriver) > 0
	const nameVersion = `name the function that reports the release, as in version = "widgetGetVersion"`
	need("version", word.MatchString(l.Version) || l.Version == "", nameVersion)
	need("version", l.Version != "" || !byRelease, nameVersion+"; oldest, needs_driver, toolkit_version, version_init and versioned_symbols need it")
	need("missing", l.Missing == "" || goName.MatchString(l.Missing), `give an exported Go name, as in missing = "ErrNoLibrary"`)
	need("linux", len(l.Linux)+len(l.Windows) > 0, `list the library's file names, newest first, as in linux = ["libwidget.so.2"]`)
	errs = append(errs, l.checkFiles()...)
	need("own", all(l.Own, func(name string) bool { return name == "*" || fileName.MatchString(name) }), `list file names without their folder, or "*" for all`)
	for i, v := range []model.Version{l.Oldest, l.Reviewed} {
		need([]string{"oldest", "reviewed"}[i], !notRelease(v), `give a release in quotes, such as "13.2"`)
	}
	need("defines", all(l.Defines, word.MatchString), `list names of macros, as in defines = ["WIDGET_EXTRAS"]`)
	need("version_macros", len(l.VersionMacros) <= 2 && all(l.VersionMacros, word.MatchString), "list one macro that holds the whole release, or two for its major and minor")
	need("version_units", l.VersionUnits == nil || len(l.VersionUnits) == 2 && l.VersionUnits[0] > l.VersionUnits[1] && l.VersionUnits[1] > 0 && l.VersionUnits[0] < 1<<24,
		"give what one major and one minor release count, as in version_units = [1000, 100]")
	need("version_init", len(l.VersionInit) == 0 || len(l.VersionInit) == 2, "list two functions: the one to call first, and the one that undoes it")
	need("versioned_symbols", l.VersionedSymbols == "" || all([]string{"{name}", "{major}", "{minor}"}, func(part string) bool { return strings.Count(l.VersionedSymbols, part) == 1 }),
		`use each part once, as in versioned_symbols = "{name}_{major}_{minor}"`)
	need("release_from", l.ReleaseFrom == "" || slices.Contains(Shipped(), l.ReleaseFrom), "name one of "+strings.Join(Shipped(), ", "))
	need("needs_driver", !slices.ContainsFunc(l.DriverNeeds(), func(n DriverNeed) bool { return n.From == 0 || notRelease(n.Driver) }),
		`map releases of the library to releases of the driver, as in needs_driver = { "2.0" = "12.0" }`)
	need("neighbours", all(slices.Collect(maps.Keys(l.Neighbours)), func(name string) bool { return slices.Contains(slices.Concat(l.Linux, l.Windows), name) }),
		"each key must be one of the file names under linux or windows")
	need("typedefs", l.Typedefs == Typedefs{} || fileName.MatchString(l.Typedefs.Header) && word.MatchString(l.Typedefs.Define) && l.Typedefs.Pattern.groups() == 2,
		"give a header, a macro to define, and a pattern with two groups: the function and the release")
	need("left_out", !slices.ContainsFunc(l.LeftOut, func(o LeftOut) bool { return o.Name.IsZero() || o.Reason == "" }), "give each entry a name and a reason")
	need("groups", !slices.ContainsFunc(l.Groups, func(g Group) bool { return !word.MatchString(g.Name) }), "give each entry a name that is one word")
	need("initializers", !slices.ContainsFunc(l.Initializers, func(i Initializer) bool { return i.Macro.IsZero() || i.Type == "" }), "give each entry a macro and a type")
	return errors.Join(errs...)
}

// DriverNeed is the oldest driver for a library's releases from one on.
type DriverNeed struct{ From, Driver model.Version }

// DriverNeeds returns NeedsDriver, oldest first.
func (l *Library) DriverNeeds() (needs []DriverNeed) {
	for text, driver := range l.NeedsDriver {
		from, _ := model.ParseVersion(text) // check refuses the 0 of a mistake
		needs = append(needs, DriverNeed{from, driver})
	}
	slices.SortFunc(needs, func(a, b DriverNeed) int { return cmp.Compare(a.From, b.From) })
	return needs
}

// Owns reports whether the declarations of a file other than the header are the library's own.
func (l *Library) Owns(file string) bool {
	return slices.Contains(l.Own, file) || slices.Contains(l.Own, "*")
}

// Omits reports whether a declaration is left out on purpose.
func (l *Library) Omits(name string) bool {
	return slices.ContainsFunc(l.LeftOut, func(o LeftOut) bool { return o.Name.Match(name) })
}

// ReleaseOf reads a release that is written as one number. What cannot be one gives 0.
func (l *Library) ReleaseOf(number int) model.Version {
	return model.NewVersion(number/l.VersionUnits[0], number%l.VersionUnits[0]/l.VersionUnits[1])
}
