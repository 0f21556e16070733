package bind

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cudagen/cudagen/internal/model"
)

const overridesFormat = 1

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
}

type typeOverride struct {
	Name   string
	Data   *string           // a callback's user data parameter, or "" if it has none
	String map[string]string // a callback's string parameters, each with its length parameter or ""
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

type origin struct {
	name string
	text []byte
}

// ParseOverrides reads an overrides file. Errors start with name and the line.
func ParseOverrides(name string, text []byte) (*Overrides, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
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
		return nil, fmt.Errorf("%s:%d: %s", name, line, strings.TrimPrefix(bad.Error(), "toml: "))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if o.file.Format != overridesFormat {
		return nil, fmt.Errorf("%s:1: an overrides file starts with the line format = %d", name, overridesFormat)
	}
	from := origin{name, text}
	record(o, from, "words", o.file.Words)
	record(o, from, "groups", o.file.Groups)
	record(o, from, "flags", o.file.Flags)
	record(o, from, "const", o.file.Const)
	record(o, from, "type", o.file.Type)
	record(o, from, "field", o.file.Field)
	record(o, from, "func", o.file.Func)
	o.origins["library."] = from
	return o, nil
}

func record[T any](o *Overrides, from origin, table string, entries map[string]T) {
	for key := range entries {
		o.origins[table+"."+key] = from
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
	pattern := `(?m)^[ \t]*(\[` + table + `\.?)?"?` + regexp.QuoteMeta(strings.ToValidUTF8(key, "")) + `"?[ \t]*[\].=]`
	if at := regexp.MustCompile(pattern).FindIndex(from.text); at != nil {
		return fmt.Sprintf("%s:%d", from.name, 1+bytes.Count(from.text[:at[0]], []byte("\n")))
	}
	return from.name
}
