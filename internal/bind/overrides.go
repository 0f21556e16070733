package bind

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// Library describes the C library as a whole.
type Library = library.Library

// Overrides is what a header does not say: what each pointer means, and the names that the rules get wrong.
// docs/overrides.md describes the file.
type Overrides struct {
	file    overridesFile
	library *Library          // nil unless the file is a description
	name    string            // of the file that the library's own overrides are in
	origins map[string]string // the file and line of each entry, by its table and key, as "func.foo"
}

type overridesFile struct {
	Words  map[string]string // how a word is spelled in Go names
	Groups map[string]string // the file of each group of the header
	Flags  map[string]string // a type to make, and the prefix of the macros that are its values
	Const  map[string]struct{ Name string }
	Type   map[string]typeOverride
	Field  map[string]struct{ Name, Type string }
	Func   map[string]*funcOverride
	Rule   []*rule
	Scalar []*scalarRule
}

type typeOverride struct {
	Name   string
	Status string            // the member of a struct that says whether a function that returns it has failed
	Stamp  map[string]string // the members of a struct that must be set, each with its constant
	Data   *string           // a callback's user data parameter, or "" if it has none
	String map[string]string // a callback's string parameters, each with its length parameter or ""

	fromUser bool // the built-in overrides do not describe this callback
}

type funcOverride struct {
	Name, Note                                    string
	Type                                          map[string]string
	Out, In, InOut, String, Image, Address, Keep  []string
	Device, Scalar, Raw                           []string
	Slice, Fill, Borrowed                         map[string]string // each with its count
	Optional, Text, Releases, Terminated, Message []string
	CountFrom                                     string         `toml:"count_from"`
	Room                                          map[string]int // the outputs that may be written as an array, each with its greatest length
	KeepRaw                                       bool           `toml:"keep_raw"`
	Since                                         model.Version
	Thread                                        string
	Recount                                       string
	Wider                                         *widerOverride
	Capacity                                      int
	Callback                                      map[string]struct{ Data, Until, Stream, Handle string }

	fromUser  bool             // the built-in overrides say nothing about this function
	ruled     map[string]*rule // the parameters that have their role from a rule
	takenFrom string           // the key of the earlier revision whose roles these are
}

// described returns the parameters that the override gives a role.
func (o *funcOverride) described() []string {
	names := slices.Concat(o.Out, o.In, o.InOut, o.String, o.Image, o.Address, o.Keep, o.Device, o.Scalar, o.Raw)
	if slices.Contains(o.Text, resultKey) {
		names = append(names, resultKey)
	}
	for _, arrays := range []map[string]string{o.Slice, o.Fill, o.Borrowed} {
		for name, count := range arrays {
			if names = append(names, name); count != "" {
				count, _, _ = strings.Cut(count, "-")
				names = append(names, count)
			}
		}
	}
	for name, use := range o.Callback {
		if names = append(names, name); use.Data != "" {
			names = append(names, use.Data)
		}
	}
	return names
}

// mentioned returns every parameter that the override names, sorted.
func (o *funcOverride) mentioned() []string {
	names := slices.Concat(o.described(), o.Optional, o.Text, o.Releases, o.Terminated, o.Message, slices.Collect(maps.Keys(o.Type)), slices.Collect(maps.Keys(o.Room)))
	slices.Sort(names)
	return names
}

// ParseOverrides reads an overrides file, or the overrides in a description. Errors start with name and the line.
func ParseOverrides(name string, text []byte) (*Overrides, error) {
	o, file, err := parseOverrides(name, text)
	if err == nil && file.Has("library") {
		o.library, err = library.Parse(name, text)
	}
	return o, err
}

func parseOverrides(name string, text []byte) (*Overrides, library.File, error) {
	o := &Overrides{name: name, origins: map[string]string{}}
	file, err := library.Decode(name, "an overrides file", text, &o.file, func(table string) bool { return table != "library" })
	if err != nil {
		return nil, file, err
	}
	for key, f := range o.file.Func {
		o.file.Func[key] = cmp.Or(f, &funcOverride{})
	}
	record(o, file, "words", o.file.Words)
	record(o, file, "groups", o.file.Groups)
	record(o, file, "flags", o.file.Flags)
	record(o, file, "const", o.file.Const)
	record(o, file, "type", o.file.Type)
	record(o, file, "field", o.file.Field)
	record(o, file, "func", o.file.Func)
	var errs []error
	for i, r := range o.file.Rule {
		if r.where = file.Where("rule", strconv.Itoa(i)); r.Count.String() == "" { // as in an entry, it says that there is none
			r.Count = library.Pattern{}
		}
		errs = append(errs, r.check())
	}
	for i, r := range o.file.Scalar {
		r.where = file.Where("scalar", strconv.Itoa(i))
		errs = append(errs, r.check())
	}
	if len(o.file.Scalar) > maxRules {
		errs = []error{fmt.Errorf("%s: the file has more than the limit of %d entries for scalars", o.file.Scalar[maxRules].where, maxRules)}
	}
	if len(o.file.Rule) > maxRules {
		errs = []error{fmt.Errorf("%s: the file has more than the limit of %d rules", o.file.Rule[maxRules].where, maxRules)}
	}
	return o, file, errors.Join(errs...)
}

// maxRules bounds a list that every pointer is held against.
const maxRules = 500

func record[T any](o *Overrides, file library.File, table string, entries map[string]T) {
	for key := range entries {
		o.origins[table+"."+key] = file.Where(table, key)
	}
}

// parseAddition reads overrides that go with a description.
func parseAddition(name string, text []byte) (*Overrides, error) {
	o, file, err := parseOverrides(name, text)
	if err == nil && file.Has("library") {
		err = fmt.Errorf("%s: [library] belongs to a description, which --api takes; remove it", file.Where("library", ""))
	}
	return o, err
}

// Defaults returns a library's own overrides, from its description and its folder, and the ledger in that folder.
func Defaults(l *Library) (*Overrides, Ledger, error) {
	o, _, err := parseOverrides(l.Source.Name, l.Source.Text)
	if err != nil {
		return nil, nil, err
	}
	o.library = l
	if name, text, err := l.File(library.OverridesFile); err == nil && name != l.Source.Name {
		more, err := parseAddition(name, text)
		if err != nil {
			return nil, nil, err
		}
		o.overlay(more)
		o.name = name
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	name, text, err := l.File(library.LedgerFile)
	if errors.Is(err, fs.ErrNotExist) {
		return o, Ledger{}, nil
	} else if err != nil {
		return nil, nil, err
	}
	ledger, err := ParseLedger(name, text)
	return o, ledger, err
}

// Add lays a user's overrides file over o. An entry replaces the one of the same name, whole, and the user's rules come first.
func (o *Overrides) Add(name string, text []byte) error {
	user, err := parseAddition(name, text)
	if err != nil {
		return err
	}
	for name, f := range user.file.Func {
		f.fromUser = o.file.Func[name] == nil
	}
	for name, t := range user.file.Type {
		t.fromUser = o.file.Type[name].Data == nil
		user.file.Type[name] = t
	}
	for _, r := range user.file.Rule {
		r.fromUser = true
	}
	o.overlay(user)
	return nil
}

func (o *Overrides) overlay(top *Overrides) {
	overlay(&o.file.Words, top.file.Words)
	overlay(&o.file.Groups, top.file.Groups)
	overlay(&o.file.Flags, top.file.Flags)
	overlay(&o.file.Const, top.file.Const)
	overlay(&o.file.Type, top.file.Type)
	overlay(&o.file.Field, top.file.Field)
	overlay(&o.file.Func, top.file.Func)
	o.file.Rule = slices.Concat(top.file.Rule, o.file.Rule)
	o.file.Scalar = slices.Concat(top.file.Scalar, o.file.Scalar)
	maps.Copy(o.origins, top.origins)
}

func overlay[T any](base *map[string]T, top map[string]T) {
	if *base == nil {
		*base = map[string]T{}
	}
	maps.Copy(*base, top)
}

// where returns the file and line of an entry, or just the file if the lack of one is the fault.
func (o *Overrides) where(table, key string) string { return cmp.Or(o.origins[table+"."+key], o.name) }
