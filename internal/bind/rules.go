package bind

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// rule gives a role to each pointer that it matches, and that neither its function's entry nor an earlier rule describes.
type rule struct {
	Func, Param, Type library.Pattern
	Role              string
	Count             library.Pattern // the parameter that counts an array; the rule needs the function to have one
	Capacity, Room    int
	As                string // the C type to give the parameter
	Optional, Text    bool
	KeepRaw           bool `toml:"keep_raw"`
	Note              string

	where    string
	fromUser bool
}

// PointerRole is the role that one pointer of a function got, and from where.
type PointerRole struct {
	Symbol string     `json:"symbol"`
	Param  string     `json:"param"` // "return" for the result
	Type   model.Type `json:"type"`
	Role   string     `json:"role"`            // a key of an override, "count", "data", or Unreviewed
	Count  string     `json:"count,omitempty"` // of an array
	From   string     `json:"from,omitempty"`  // the file and line of the rule or entry
}

// Unreviewed is the role of a pointer that nothing covers.
const Unreviewed = "unreviewed"

// singles returns the lists of the roles that have no count.
func (o *funcOverride) singles() map[string]*[]string {
	return map[string]*[]string{
		"out": &o.Out, "in": &o.In, "inout": &o.InOut, "string": &o.String, "image": &o.Image, "address": &o.Address, "keep": &o.Keep,
		"device": &o.Device, "scalar": &o.Scalar, "raw": &o.Raw,
	}
}

func (o *funcOverride) arrays() map[string]*map[string]string {
	return map[string]*map[string]string{"slice": &o.Slice, "fill": &o.Fill, "borrowed": &o.Borrowed}
}

func (r *rule) check() error {
	var o funcOverride
	_, isArray := o.arrays()[r.Role]
	switch {
	case !isArray && o.singles()[r.Role] == nil && r.Role != "text":
		roles := slices.AppendSeq(slices.AppendSeq([]string{"text"}, maps.Keys(o.singles())), maps.Keys(o.arrays()))
		slices.Sort(roles)
		return fmt.Errorf("%s: %q is not a role; give role as one of %s", r.where, r.Role, strings.Join(roles, ", "))
	case !isArray && !r.Count.IsZero(), r.Role != "fill" && r.Capacity != 0, r.Role != "out" && r.Room != 0:
		return fmt.Errorf("%s: count is for a slice, fill or borrowed, capacity for fill, and room for out; remove it, or change the role", r.where)
	}
	return nil
}

// match reports whether the rule is for a pointer of a function, and returns the name of its count.
func (r *rule) match(c *model.FunctionHistory, p model.Param) (count string, ok bool) {
	plain, _, _ := strings.Cut(p.Type.Base(), "@") // as its header spells it
	if !r.Param.Match(p.Name) || !r.Type.Match(string(p.Type.WithBase(plain))) || !r.Func.Match(c.Symbol) {
		return "", false
	}
	if ofResult := p.Name == resultKey; ofResult != (r.Role == "text") && r.Role != "address" && r.Role != "raw" {
		return "", false
	}
	if r.Count.IsZero() {
		return "", true
	}
	i := slices.IndexFunc(c.Params, func(q model.Param) bool { return q != p && r.Count.Match(q.Name) })
	if i < 0 {
		return "", false
	}
	return c.Params[i].Name, true
}

// apply adds what the rule says about a parameter to an override that shares its lists and maps with no other.
func (r *rule) apply(o *funcOverride, name, count string) {
	if list := o.singles()[r.Role]; list != nil {
		*list = append(*list, name)
	} else if counts := o.arrays()[r.Role]; counts != nil {
		overlay(counts, map[string]string{name: count})
	}
	if r.As != "" && o.Type[name] == "" {
		overlay(&o.Type, map[string]string{name: r.As})
	}
	if r.Room != 0 {
		overlay(&o.Room, map[string]int{name: r.Room})
	}
	if r.Optional {
		o.Optional = append(o.Optional, name)
	}
	if r.Text || r.Role == "text" {
		o.Text = append(o.Text, name)
	}
	if !strings.Contains(o.Note, r.Note) {
		o.Note = strings.TrimSpace(o.Note + " " + r.Note)
	}
	o.Capacity, o.KeepRaw, o.fromUser = cmp.Or(o.Capacity, r.Capacity), o.KeepRaw || r.KeepRaw, o.fromUser || r.fromUser
	o.ruled[name] = r
}

func (o *funcOverride) clone() *funcOverride {
	c := *o
	for _, list := range c.singles() {
		*list = slices.Clip(*list)
	}
	for _, counts := range c.arrays() {
		*counts = maps.Clone(*counts)
	}
	c.Room = maps.Clone(c.Room)
	c.Type, c.Optional, c.Text, c.ruled = maps.Clone(c.Type), slices.Clip(c.Optional), slices.Clip(c.Text), map[string]*rule{}
	return &c
}

// withRules returns a function's entry with what the rules say about the pointers that it leaves open. The library's own
// rules have been read against the releases up to the reviewed one, and say nothing about a newer function.
func (b *binder) withRules(c *model.FunctionHistory, entry *funcOverride) *funcOverride {
	if len(b.overrides.file.Rule) == 0 {
		return entry
	}
	type match struct {
		*rule
		param, count string
	}
	var matches []match
	for _, p := range b.undescribed(c, entry) {
		for _, r := range b.overrides.file.Rule {
			if count, ok := r.match(c, p); ok {
				matches = append(matches, match{r, p.Name, count})
				break
			}
		}
	}
	o := entry.clone()
	for _, m := range matches {
		if slices.ContainsFunc(matches, func(array match) bool { return array.count == m.param }) {
			continue
		}
		if b.usedRules[m.rule] = true; m.fromUser || c.In.First() <= b.Library.Reviewed {
			m.apply(o, m.param, m.count)
		}
	}
	return o
}

func (b *binder) checkRules() {
	for _, r := range b.overrides.file.Rule {
		if !b.usedRules[r] {
			b.errs = append(b.errs, fmt.Errorf("%s: this rule matches no pointer that earlier rules and entries leave; correct it, move it up or remove it", r.where))
		}
	}
}

// noteRoles records the role of each pointer of a function.
func (b *binder) noteRoles(f *Func) {
	o, described := f.given, f.given.described()
	for _, p := range b.undescribed(f.C, &funcOverride{}) {
		role := PointerRole{Symbol: f.key, Param: p.Name, Type: p.Type, Role: o.roleOf(p.Name), From: b.overrides.origins["func."+cmp.Or(o.takenFrom, f.key)]}
		for _, counts := range o.arrays() {
			for array, count := range *counts {
				if array == p.Name {
					role.Count = count
				} else if count == p.Name && o.ruled[array] != nil {
					role.From = o.ruled[array].where
				}
			}
		}
		if r := o.ruled[p.Name]; r != nil {
			role.From = r.where
		}
		if retyped := model.Type(o.Type[p.Name]); retyped.Valid() && !b.isPointer(retyped) {
			role.Role = "integer"
		} else if !slices.Contains(described, p.Name) {
			role.Role, role.From = Unreviewed, ""
		}
		b.Pointers = append(b.Pointers, role)
	}
}

// roleOf returns the key under which an override describes a pointer.
func (o *funcOverride) roleOf(name string) string {
	for role, list := range o.singles() {
		if slices.Contains(*list, name) {
			return role
		}
	}
	for role, counts := range o.arrays() {
		if _, ok := (*counts)[name]; ok {
			return role
		}
	}
	for callback, use := range o.Callback {
		switch name {
		case callback:
			return "callback"
		case use.Data:
			return "data"
		}
	}
	if name == resultKey {
		return "text"
	}
	return "count"
}
