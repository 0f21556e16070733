// Package model holds an API as data: a Release is what one header declares, and a History is several releases merged.
// Releases go to and from JSON, the form of the files under spec/.
package model

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Release is the interface that one version of a header declares, in the header's order.
type Release struct {
	Format    int        `json:"format"`
	API       string     `json:"api"` // the name of its library
	Version   Version    `json:"version"`
	Functions []Function `json:"functions"`
	Types     []Decl     `json:"types"` // a type comes after those that it holds by value
	Constants []Constant `json:"constants"`
	// LeftOut is the names that the left_out of a user's description matched. It is nil where that was not recorded.
	LeftOut []string `json:"left_out"`
}

// Function is one exported C symbol.
type Function struct {
	Symbol string   `json:"symbol"`
	Macros []string `json:"macros,omitempty"` // the other names that select it: cuMemAlloc for cuMemAlloc_v2
	Signature
	PFN        Version  `json:"pfn,omitempty"`   // the version of its typedef in the library's header of typedefs, if that was read
	Group      string   `json:"group,omitempty"` // its section of the header: CUDA_MEM
	Deprecated bool     `json:"deprecated,omitempty"`
	Errors     []string `json:"errors,omitempty"` // the result codes that its documentation lists
	Doc        string   `json:"-"`                // NVIDIA's prose, which is never stored
	Position   string   `json:"-"`                // file:line, when read from a header
}

// Signature is the result and the parameters of a function or a callback.
type Signature struct {
	Result   Type    `json:"result,omitempty"`
	Params   []Param `json:"params,omitempty"`
	Variadic bool    `json:"variadic,omitempty"`
}

// Param is a parameter. One that the header leaves unnamed is called arg0, arg1 and so on.
type Param struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Prototype returns the C declaration of a function of this signature.
func (s Signature) Prototype(name string) string {
	params := make([]string, len(s.Params))
	for i, p := range s.Params {
		params[i] = p.Type.Declare(p.Name)
	}
	if s.Variadic {
		params = append(params, "...")
	} else if len(params) == 0 {
		params = []string{"void"}
	}
	return s.Result.Declare(name) + "(" + strings.Join(params, ", ") + ")"
}

// Kind says what a Decl declares.
type Kind string

// The kinds of Decl.
const (
	Enum     Kind = "enum"
	Struct   Kind = "struct"
	Union    Kind = "union"
	Opaque   Kind = "opaque"   // a struct that is never defined
	Handle   Kind = "handle"   // a typedef of a pointer to such a struct
	Callback Kind = "callback" // a pointer to a function
	Typedef  Kind = "typedef"  // another name for Target
)

// Decl is a named type.
type Decl struct {
	// Name is the typedef without a _vN suffix where there is one, or else the tag.
	// A type that is defined in place and has neither is called Parent.field.
	Name      string       `json:"name"`
	Kind      Kind         `json:"kind"`
	From      string       `json:"from,omitempty"` // FromC, FromPOSIX or a shipped library, if a stand-in of ours declared it
	Tag       string       `json:"tag,omitempty"`
	Aliases   []string     `json:"aliases,omitempty"`
	Size      int64        `json:"size,omitempty"`
	Align     int64        `json:"align,omitempty"`
	Target    Type         `json:"target,omitempty"`
	Signature              // of a callback
	Init      *Initializer `json:"init,omitempty"`
	// Fields lists the members of unnamed structs and unions as the record's own.
	Fields []Field    `json:"fields,omitempty"`
	Values []Constant `json:"values,omitempty"`
	Doc    string     `json:"-"`
}

// The standards that a Decl may be From.
const (
	FromC     = "C"
	FromPOSIX = "POSIX"
)

// WideChar is the one standard type whose size differs between platforms, and that is bound on each.
const WideChar = "wchar_t"

// IsWideChar reports whether d is C's wchar_t.
func (d *Decl) IsWideChar() bool { return d.Name == WideChar && d.From == FromC }

// IsImported reports whether d belongs to another library.
func (d *Decl) IsImported() bool { return d.From != "" && d.From != FromC && d.From != FromPOSIX }

// Initializer is a macro that stamps a struct with its size or version, by which the library knows its layout.
type Initializer struct {
	Macro  string     `json:"macro"`
	Values []Constant `json:"values"` // by field; the rest are zero
}

// IsRecord reports whether d is a struct or a union.
func (d *Decl) IsRecord() bool { return d.Kind == Struct || d.Kind == Union }

// Field is a member of a struct or a union.
type Field struct {
	Name   string `json:"name"`
	Type   Type   `json:"type"`
	Offset int64  `json:"offset"`
	Size   int64  `json:"size"`
	Shared bool   `json:"shared,omitempty"` // it shares its bytes with other members of a union
	// A bit-field is Bits wide and starts Shift bits into the Size bytes at Offset.
	Bits  int    `json:"bits,omitempty"`
	Shift int    `json:"shift,omitempty"`
	Doc   string `json:"-"`
}

var reservedPattern = regexp.MustCompile(`^(_*([rR]eserved|pad|padding)_?\d*|_.*)$`)

// Reserved reports whether f holds nothing that a caller may use, so that a later release may take its bytes.
func (f Field) Reserved() bool { return reservedPattern.MatchString(f.Name) }

// Constant is an enumerator or a macro with a numeric value.
type Constant struct {
	Name  string      `json:"name"`
	Type  Type        `json:"type,omitempty"` // of a macro that is cast, or that names an enumerator
	Value json.Number `json:"value"`
	Doc   string      `json:"-"`
}

var revisionPattern = regexp.MustCompile(`^(.+)_v(\d{1,6})(_\d+)?$`)

// SplitRevision splits foo_v2 into foo and 2, and foo_v2_64 into foo_64 and 2. A name without a suffix is revision 1.
func SplitRevision(name string) (base string, revision int) {
	m := revisionPattern.FindStringSubmatch(name)
	if m == nil {
		return name, 1
	}
	revision, _ = strconv.Atoi(m[2])
	return m[1] + m[3], revision
}
