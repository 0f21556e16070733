package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Kind says what sort of declaration changed.
type Kind string

// The kinds, in the order of a report.
const (
	Function Kind = "function"
	Alias    Kind = "alias" // a macro that came or went, for a symbol that is in both releases
	Type     Kind = "type"
	Field    Kind = "field"
	Constant Kind = "constant" // an enumerator or a macro with a numeric value
)

// Action says what happened to a declaration.
type Action string

// The actions, in the order of a report.
const (
	Removed      Action = "removed"
	Repointed    Action = "repointed" // the name now selects another symbol, or another revision of a type
	Changed      Action = "changed"
	Deprecated   Action = "deprecated"
	Undeprecated Action = "undeprecated"
	Added        Action = "added"
)

// Change is one difference between two releases.
type Change struct {
	Kind   Kind   `json:"kind"`
	Change Action `json:"change"`
	Name   string `json:"name"` // as C spells it; Type.field for a field
	// Breaking reports that C code written for the old release may not compile with the new one, or may disagree
	// with it about a call, a layout or a value.
	Breaking bool   `json:"breaking"`
	Old      *Facts `json:"old,omitempty"`
	New      *Facts `json:"new,omitempty"`
	C        string `json:"c,omitempty"`  // why it is breaking or compatible, where that is not plain
	Go       string `json:"go,omitempty"` // what happens to a Go caller
}

// Facts is what one release says about a declaration. Only those that apply to its kind are set.
type Facts struct {
	Symbol    string      `json:"symbol,omitempty"`
	Prototype string      `json:"prototype,omitempty"` // of a function or a callback
	Kind      model.Kind  `json:"kind,omitempty"`
	Tag       string      `json:"tag,omitempty"`
	Aliases   []string    `json:"aliases,omitempty"` // the other names of a function or a type
	Type      model.Type  `json:"type,omitempty"`    // of a field or a constant, or what a typedef names
	Value     json.Number `json:"value,omitempty"`
	Offset    *int64      `json:"offset,omitempty"`
	Size      int64       `json:"size,omitempty"`
	Align     int64       `json:"align,omitempty"`
	Bits      int         `json:"bits,omitempty"`
	Shift     int         `json:"shift,omitempty"`
}

// Before returns the old facts as a line of text.
func (c Change) Before() string { return c.Old.text() }

// After returns the new facts as a line of text.
func (c Change) After() string { return c.New.text() }

func (f *Facts) text() string {
	if f == nil {
		return ""
	}
	if f.Prototype != "" {
		return f.Prototype
	}
	parts := []string{string(f.Value), strings.TrimSpace(string(f.Kind) + " " + f.Tag), string(f.Type)}
	if f.Offset != nil {
		parts = append(parts, fmt.Sprint("offset ", *f.Offset))
	}
	if f.Size != 0 {
		parts = append(parts, fmt.Sprint("size ", f.Size))
	}
	if f.Align != 0 {
		parts = append(parts, fmt.Sprint("alignment ", f.Align))
	}
	if f.Bits != 0 {
		parts = append(parts, fmt.Sprintf("bits %d to %d", f.Shift, f.Shift+f.Bits-1))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func (c Change) compare(other Change) int {
	if c.Breaking != other.Breaking {
		if c.Breaking {
			return -1
		}
		return 1
	}
	kinds := []Kind{Function, Alias, Type, Field, Constant}
	actions := []Action{Removed, Repointed, Changed, Deprecated, Undeprecated, Added}
	return cmp.Or(
		slices.Index(kinds, c.Kind)-slices.Index(kinds, other.Kind),
		slices.Index(actions, c.Change)-slices.Index(actions, other.Change),
		strings.Compare(c.Name, other.Name),
	)
}
