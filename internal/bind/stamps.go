package bind

import (
	"maps"
	"regexp"
	"slices"

	"github.com/cudagen/cudagen/internal/model"
)

// stampName is what a member is called that holds a stamp, unless the description says.
var stampName = regexp.MustCompile(`(?i)version|size|magic`)

// stamp works out what a struct's constructor sets. Such a struct keeps the members that are newer than MaxVersion,
// since its stamp covers them.
func (b *binder) stamp(t *Type) {
	for _, value := range b.stampValues(t) {
		i := slices.IndexFunc(t.Slots, func(s Slot) bool { return s.C.Name == value.Name })
		if i < 0 || t.Slots[i].Kind == Pointer || t.Slots[i].C.Type.IsArray() || b.isRecord(t.Slots[i].C.Type) {
			b.errs = append(b.errs, b.Library.Fault("initializers", "%s sets %s.%s, which is no plain number in Go; leave this macro out", t.StampedBy, t.C.Name, value.Name))
			continue
		}
		t.Stamps = append(t.Stamps, Stamp{t.Slots[i].Name, string(value.Value)})
	}
}

func (b *binder) stampValues(t *Type) (values []model.Constant) {
	given := b.overrides.file.Type[t.C.Name].Stamp
	for _, member := range slices.Sorted(maps.Keys(given)) {
		c := b.constant(given[member])
		if c == nil || !slices.ContainsFunc(t.C.Fields, func(f model.Field) bool { return f.Name == member }) {
			b.fault("type", t.C.Name, "stamp needs a member of the struct and a constant, and has %q and %q", member, given[member])
			continue
		}
		t.StampedBy, values = c.Name, append(values, model.Constant{Name: member, Value: c.Value})
	}
	init := t.C.Init
	if len(given) > 0 || init == nil {
		return values
	}
	// A macro that is one number was given to the first member, whatever that is.
	for _, entry := range b.Library.Initializers {
		switch {
		case !entry.Macro.Match(init.Macro) || len(init.Values) != 1:
		case entry.Member != "" && entry.Member != init.Values[0].Name:
			return nil
		case entry.Member == "" && !stampName.MatchString(init.Values[0].Name):
			b.Warnings = append(b.Warnings, b.Library.Fault("initializers", "%s is not put in %s.%s, which is not named like a stamp; if it is one, add member = %[3]q to the entry",
				init.Macro, t.C.Name, init.Values[0].Name).Error())
			return nil
		}
	}
	t.StampedBy = init.Macro
	return init.Values
}

// stampedParams marks the parameters that are, or point to, a stamped struct. The types have been laid out.
func (b *binder) stampedParams() {
	for _, f := range b.Funcs {
		for _, p := range f.Params {
			if p.Result || !slices.Contains([]Role{Struct, In, InOut, Out}, p.Role) || !b.isRecord(p.held) {
				continue
			}
			if t := b.types[b.history.Underlying(p.held).Base()]; len(t.Stamps) > 0 {
				p.Stamped = t
			}
		}
	}
}

// checkInitializers refuses an entry that gave no struct a constructor.
func (b *binder) checkInitializers() {
	for _, given := range b.Library.Initializers {
		fills := func(t *model.TypeHistory) bool {
			return t.Init != nil && given.Macro.Match(t.Init.Macro) &&
				(given.Member == "" || slices.ContainsFunc(t.Init.Values, func(c model.Constant) bool { return c.Name == given.Member }))
		}
		if !slices.ContainsFunc(b.history.Types, fills) {
			b.errs = append(b.errs, b.Library.Fault("initializers", "no macro that matches %v has its struct %s in any release; correct the entry, and import any specs again", given.Macro, given.Type))
		}
	}
}
