package bind

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// arrays binds the arrays in the order of the parameters, so that the first slice that can sets its count.
func (b paramBinder) arrays() {
	o := b.f.given
	roles := []struct {
		role   Role
		counts map[string]string
	}{{Slice, o.Slice}, {Fill, o.Fill}, {Borrowed, o.Borrowed}}
	for _, r := range roles {
		position := func(name string) int { return slices.Index(b.f.Params, b.byName[name]) }
		order := slices.SortedFunc(maps.Keys(r.counts), func(x, y string) int { return cmp.Or(position(x)-position(y), strings.Compare(x, y)) })
		for _, name := range order {
			if p, elem := b.claim(name, r.role); p != nil {
				p.Optional = slices.Contains(o.Optional, name)
				b.element(p, elem)
				b.count(p, r.counts[name])
			}
		}
	}
	sized := o.CountFrom != "" || o.Capacity > 0
	for _, p := range b.f.Params {
		switch b.f.inHand = p.C.Name; {
		case (p.Role == Count || p.Role == Written) && (p.Source.Less != 0 || p.Source.Optional && b.arraysOf(p) > 1):
			b.wrong("count %q needs an array of that full length which is not optional", p.C.Name)
		case p.Role == Fill && (p.Count == nil || p.Count.Role == Count && p.Count.Source.Role == Fill) != sized:
			b.wrong("the length of %q must come from exactly one of: a pointer to its count, a slice, count_from, capacity", p.C.Name)
		}
	}
	if sized && len(o.Fill) == 0 || o.Capacity < 0 || o.Capacity > maxSlot || o.CountFrom != "" && o.Capacity != 0 {
		b.wrong("one of count_from and capacity (at most %d) goes with fill", maxSlot)
	}
}

func (b paramBinder) arraysOf(count *Param) (n int) {
	for _, p := range b.f.Params {
		if p.Count == count {
			n++
		}
	}
	return n
}

func (b paramBinder) element(p *Param, elem model.Type) {
	if p.Role == Borrowed {
		if elem = b.history.Underlying(elem); !elem.IsPointer() {
			b.wrong("parameter %q is not a pointer to a pointer", p.C.Name)
			elem = "void *"
		}
		elem = elem.Elem()
	}
	one := GoType("byte")
	if !b.isVoid(elem) {
		one = b.goType(elem)
	}
	if b.cAlign(elem) > 8 && p.Role != Borrowed {
		b.wrong("a Go slice cannot give %s its alignment; list %q under address", elem, p.C.Name)
	} else if !b.isVoid(elem) && b.size(elem) == 0 {
		b.wrong("%s has no size, so there is no array of it; list %q under address", elem, p.C.Name)
	}
	p.Type = "[]" + one
	switch {
	case p.Role == Borrowed:
		p.Slot, p.held, p.align = "*"+one, "void *", 8
	case p.Role == Slice && strings.HasPrefix(string(elem), "const char *") && one == "*byte":
		p.Role, p.Type, p.Temp = Strings, "[]string", b.temp(p)
	}
}

// count links an array to the count that the override gives for it: "n", "n-1", or "" where C has none.
func (b paramBinder) count(array *Param, spec string) {
	name, less, shorter := strings.Cut(spec, "-")
	if shorter {
		if array.Less, _ = strconv.Atoi(less); array.Less <= 0 || array.Less > maxSlot || array.Role != Slice {
			b.wrong("%q is not a count; write n, or n-1 for a slice", spec)
		}
	}
	if name == "" {
		if array.Role == Borrowed {
			b.wrong("%q needs a count", array.C.Name)
		}
		return
	}
	count := b.param(name)
	if b.f.inHand = array.C.Name; count == nil {
		return
	}
	integer, role := count.cType, Count
	if pointer := b.history.Underlying(integer); pointer.IsPointer() {
		integer, role = pointer.Elem(), map[Role]Role{Slice: Written, Strings: Written, Fill: Queried, Borrowed: Returned}[array.Role]
	}
	if !b.isInteger(integer) || b.kind(integer) == model.Handle || b.size(integer) < 4 || count.settled && count.Role != role || array.Role == Borrowed && role == Count {
		b.wrong("%q, of type %s, cannot be the count of %q", name, count.cType, array.C.Name)
		return
	}
	array.Count, count.Role, count.settled, count.Narrow = count, role, true, b.size(integer) < 8
	if role != Count {
		b.slot(count, integer)
		count.Type = "int"
	}
	if s := count.Source; s == nil || (s.Optional || s.Less != 0) && array.Role != Fill && !array.Optional && array.Less == 0 {
		count.Source = array
	}
}
