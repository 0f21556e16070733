package mirror

import (
	"maps"
	"regexp"
	"slices"

	"github.com/cudagen/cudagen/internal/model"
)

type rule struct {
	Func, Param, Type, Count pattern
	Role, As                 string
	Capacity, Room           int
	Optional, Text           bool
}

type pattern struct{ whole *regexp.Regexp }

func (p *pattern) UnmarshalText(text []byte) (err error) {
	p.whole, err = regexp.Compile("^(" + string(text) + ")$")
	return err
}

func (p pattern) matches(name string) bool { return p.whole == nil || p.whole.MatchString(name) }

func (o *override) lists() map[string]*[]string {
	return map[string]*[]string{
		"out": &o.Out, "in": &o.In, "inout": &o.InOut, "string": &o.String, "image": &o.Image,
		"address": &o.Address, "keep": &o.Keep, "device": &o.Device, "scalar": &o.Scalar, "raw": &o.Raw,
	}
}

func (o *override) arrays() map[string]*map[string]string {
	return map[string]*map[string]string{"slice": &o.Slice, "fill": &o.Fill, "borrowed": &o.Borrowed}
}

func (o *override) describes(name string) bool {
	for _, list := range o.lists() {
		if slices.Contains(*list, name) {
			return true
		}
	}
	for _, counts := range o.arrays() {
		if _, ok := (*counts)[name]; ok || slices.Contains(slices.Collect(maps.Values(*counts)), name) {
			return true
		}
	}
	return o.Type[name] != "" && !model.Type(o.Type[name]).IsPointer()
}

func set[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// applyRules gives each pointer that a function's entry leaves open to the first rule that matches it.
func (f *function) applyRules(rules []rule) {
	o := &f.override
	for _, p := range f.c.Params {
		if !p.Type.IsPointer() || o.describes(p.Name) {
			continue
		}
		for _, r := range rules {
			count := slices.IndexFunc(f.c.Params, func(q model.Param) bool { return q != p && r.Count.whole != nil && r.Count.matches(q.Name) })
			if r.Role == "text" || !r.Func.matches(f.Symbol) || !r.Param.matches(p.Name) || !r.Type.matches(string(p.Type)) || r.Count.whole != nil && count < 0 {
				continue
			}
			if list := o.lists()[r.Role]; list != nil {
				*list = append(*list, p.Name)
			} else if set(o.arrays()[r.Role], p.Name, ""); count >= 0 {
				set(o.arrays()[r.Role], p.Name, f.c.Params[count].Name)
			}
			if r.As != "" {
				set(&o.Type, p.Name, r.As)
			}
			if r.Optional {
				o.Optional = append(o.Optional, p.Name)
			}
			if r.Text {
				o.Text = append(o.Text, p.Name)
			}
			set(&o.Room, p.Name, r.Room)
			o.Capacity = max(o.Capacity, r.Capacity)
			break
		}
	}
}
