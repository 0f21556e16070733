package bind

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cudagen/cudagen/internal/model"
)

const (
	overridesFormat = 1
	// MaxOverridesSize is the size of the largest overrides file that is read.
	MaxOverridesSize = 1 << 20
)

// Overrides is what a header does not say: what each pointer means, and the names that the rules get wrong.
// docs/adding-a-release.md describes the file.
type Overrides struct {
	file    overridesFile
	origins map[string]origin // by table, as "func.cuInit"
}

type overridesFile struct {
	Format  int
	Library *Library
	Words   map[string]string // how a word is spelled in Go names
	Groups  map[string]string // the file of each group of the header
	Flags   map[string]string // a type to make, and the prefix of the macros that are its values
	Const   map[string]struct{ Name string }
	Type    map[string]typeOverride
	Field   map[string]struct{ Name, Type string }
	Func    map[string]*funcOverride
}

// Library describes the C library as a whole.
type Library struct {
	Header, Product, Noun string
	Prefixes              []string      // cut from C names, first match first
	Result                string        // the enum that functions return
	ErrorPrefix           string        `toml:"error_prefix"` // becomes Err
	Invalid               string        // the result for arguments that cannot be passed to C
	Version               string        // the function that reports the release
	Missing               string        // the Go name of the error that there is no library
	Advice                string        // what to do about that
	Linux, Windows        []string      // where to look for it
	Link                  string        // NVIDIA's page for a {group}
	Reviewed              model.Version // every pointer up to this release is described
	KeepRawAfter          model.Version `toml:"keep_raw_after"` // newer functions keep their Raw form once reviewed

	WithDriver     bool                            `toml:"with_driver"` // it is installed with the driver, and looked for nowhere else
	Neighbours     map[string][]string             // by file name, the files of its installation to load before it
	NeedsDriver    map[model.Version]model.Version `toml:"needs_driver"`    // from a release on, the oldest driver that suits
	ToolkitVersion bool                            `toml:"toolkit_version"` // its releases are the toolkit's
	VersionUnits   []int                           `toml:"version_units"`   // what a major and a minor count in a single number
	VersionMarker  string                          `toml:"version_marker"`  // a symbol with {major} and {minor}, for releases without the function
	VersionInit    []string                        `toml:"version_init"`    // the functions to call before and after it, if it fails without
}

type typeOverride struct {
	Name   string
	Data   *string           // a callback's user data parameter, or "" if it has none
	String map[string]string // a callback's string parameters, each with its length parameter or ""

	fromUser bool // the built-in overrides do not describe this callback
}

type funcOverride struct {
	Name, Note                                   string
	Type                                         map[string]string
	Out, In, InOut, String, Image, Address, Keep []string
	Slice, Fill, Borrowed                        map[string]string // each with its count
	Optional, Text, Releases                     []string
	CountFrom                                    string `toml:"count_from"`
	Capacity                                     int
	Callback                                     map[string]struct{ Data, Until, Stream, Handle string }

	fromUser bool // the built-in overrides say nothing about this function
}

// described returns the parameters that the override gives a role.
func (o *funcOverride) described() []string {
	names := slices.Concat(o.Out, o.In, o.InOut, o.String, o.Image, o.Address, o.Keep)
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
	names := slices.Concat(o.described(), o.Optional, o.Text, o.Releases, slices.Collect(maps.Keys(o.Type)))
	slices.Sort(names)
	return names
}

// origin is where an entry is written.
type origin struct {
	name string
	line int
}

var (
	mistyped = regexp.MustCompile(`^cannot decode TOML (.+) into (?:struct field .*\.(\w+) of type )?(.+)$`)
	oneWord  = regexp.MustCompile(`^\w+$`)
)

// explain words a value of the wrong kind without the names of this package's types.
func explain(err *toml.DecodeError) string {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	m := mistyped.FindStringSubmatch(message)
	if m == nil {
		return message
	}
	want := map[string]string{"string": "a string in quotes", "int": "a number", "[]string": `a list such as ["name"]`}[m[3]]
	return fmt.Sprintf("expected %s here, and found a TOML %s", cmp.Or(want, `a table such as { key = "value" }`), m[1])
}

// entryLines returns the line of each entry of a valid file, as "func.cuInit", and of each table, as "func.".
func entryLines(text []byte) map[string]int {
	lines, line, counted := map[string]int{}, 1, uint32(0)
	var parser unstable.Parser
	var table []string
	for parser.Reset(text); parser.NextExpression(); {
		var path []string
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			path = slices.Clone(table)
		}
		for keys := expression.Key(); keys.Next(); {
			at := keys.Node().Raw.Offset
			line, counted = line+bytes.Count(text[counted:at], []byte("\n")), at
			path = append(path, string(keys.Node().Data))
		}
		if expression.Kind != unstable.KeyValue {
			table = path[:min(len(path), 2)]
		}
		if key := strings.ToLower(path[0]) + "." + strings.Join(path[1:min(len(path), 2)], ""); lines[key] == 0 {
			lines[key] = line
		}
	}
	return lines
}

// ParseOverrides reads an overrides file. Errors start with name and the line.
func ParseOverrides(name string, text []byte) (*Overrides, error) {
	if len(text) > MaxOverridesSize {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB", name, MaxOverridesSize>>20)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s:1: the file is not UTF-8 text, which TOML has to be", name)
	}
	o := &Overrides{origins: map[string]origin{}}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&o.file)
	if o.file.Format > overridesFormat {
		return nil, fmt.Errorf("%s: the file has format %d and this cudagen reads format %d; upgrade cudagen", name, o.file.Format, overridesFormat)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var all []error
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			all = append(all, fmt.Errorf("%s:%d: unknown key %q", name, line, strings.Join(e.Key(), ".")))
		}
		return nil, errors.Join(all...)
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return nil, fmt.Errorf("%s:%d: %s", name, line, explain(bad))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if o.file.Format != overridesFormat {
		return nil, fmt.Errorf("%s:1: an overrides file starts with the line format = %d", name, overridesFormat)
	}
	lines := entryLines(text)
	from := func(table, key string) origin { return origin{name, cmp.Or(lines[table+"."+key], lines[table+"."], 1)} }
	for key, f := range o.file.Func {
		o.file.Func[key] = cmp.Or(f, &funcOverride{})
	}
	record(o, from, "words", o.file.Words)
	record(o, from, "groups", o.file.Groups)
	record(o, from, "flags", o.file.Flags)
	record(o, from, "const", o.file.Const)
	record(o, from, "type", o.file.Type)
	record(o, from, "field", o.file.Field)
	record(o, from, "func", o.file.Func)
	o.origins["library."] = from("library", "")
	return o, nil
}

func record[T any](o *Overrides, from func(table, key string) origin, table string, entries map[string]T) {
	for key := range entries {
		o.origins[table+"."+key] = from(table, key)
	}
}

// Add lays a user's overrides over o. An entry replaces the one of the same name, whole.
func (o *Overrides) Add(user *Overrides) error {
	if user.file.Library != nil {
		return fmt.Errorf("%s: [library] belongs to the built-in overrides; remove it", user.where("library", ""))
	}
	for name, f := range user.file.Func {
		f.fromUser = o.file.Func[name] == nil
	}
	for name, t := range user.file.Type {
		t.fromUser = o.file.Type[name].Data == nil
		user.file.Type[name] = t
	}
	overlay(&o.file.Words, user.file.Words)
	overlay(&o.file.Groups, user.file.Groups)
	overlay(&o.file.Flags, user.file.Flags)
	overlay(&o.file.Const, user.file.Const)
	overlay(&o.file.Type, user.file.Type)
	overlay(&o.file.Field, user.file.Field)
	overlay(&o.file.Func, user.file.Func)
	maps.Copy(o.origins, user.origins)
	return nil
}

func overlay[T any](base *map[string]T, top map[string]T) {
	if *base == nil {
		*base = map[string]T{}
	}
	maps.Copy(*base, top)
}

// where returns the file and line of an entry.
func (o *Overrides) where(table, key string) string {
	from := o.origins[table+"."+key]
	if from.name == "" { // there is no such entry, and that is the fault
		return o.origins["library."].name
	}
	return fmt.Sprintf("%s:%d", from.name, from.line)
}
