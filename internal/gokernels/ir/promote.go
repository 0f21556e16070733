package ir

import "slices"

// slot is part of a Local.
type slot struct {
	local  *Value
	offset int64
}

// slotOf returns the part of a Local that an address is, if that is constant, and its size.
func slotOf(address *Value) (s slot, size int64) {
	switch {
	case address.Op == Local:
		return slot{address, 0}, address.Size
	case address.Op == Field && address.Args[0].Op == Local:
		return slot{address.Args[0], address.Int}, address.Size
	}
	return slot{}, 0
}

// Stored returns the values that are stored at the constant part of a Local that an address is.
func (f *Func) Stored(address *Value) (values []*Value) {
	want, _ := slotOf(address)
	for _, b := range f.Body {
		for _, v := range b.Values {
			if v.Op == Store && want.local != nil {
				if s, _ := slotOf(v.Args[0]); s == want {
					values = append(values, v.Args[1])
				}
			}
		}
	}
	return values
}

// Promote turns into values the parts of variables that are only loaded and stored, and reports whether there were any.
// It needs a simplified function, and leaves one to simplify.
func (f *Func) Promote() (changed bool) {
	p := promoter{Func: f, exposed: f.exposed(), atEnd: map[slotIn]*Value{}, atStart: map[slotIn]*Value{}}
	type pending struct {
		load *Value
		slot slot
	}
	var loads []pending
	for _, b := range f.Body {
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool {
			if v.Op != Load && v.Op != Store {
				return false
			}
			s, _ := slotOf(v.Args[0])
			if s.local == nil || p.isExposed(s) {
				return false
			}
			if changed = true; v.Op == Store {
				p.atEnd[slotIn{s, b}] = v.Args[1]
			} else if v.replaced = p.atEnd[slotIn{s, b}]; v.replaced == nil {
				loads = append(loads, pending{v, s})
			}
			return true
		})
	}
	for _, l := range loads {
		l.load.replaced = p.before(l.slot, l.load.Block, l.load)
	}
	return changed
}

type span struct{ from, to int64 }

// exposed returns the bytes of each Local that something may reach other than by a load or a store of one number.
func (f *Func) exposed() map[*Value][]span {
	exposed := map[*Value][]span{}
	for _, b := range f.Body {
		for _, v := range b.Values {
			for i, arg := range v.Args {
				s, size := slotOf(arg)
				switch {
				case s.local == nil, v.Op == Field && arg.Op == Local:
					continue
				case v.Op == Load && v.Type.Kind != Array, v.Op == Store && i == 0 && v.Args[1].Type.Kind != Array:
					continue
				}
				if part := (span{s.offset, s.offset + size}); !slices.Contains(exposed[s.local], part) {
					exposed[s.local] = append(exposed[s.local], part)
				}
			}
		}
	}
	return exposed
}

type slotIn struct {
	slot
	block *Block
}

type promoter struct {
	*Func
	exposed        map[*Value][]span
	atStart, atEnd map[slotIn]*Value
}

func (p *promoter) isExposed(s slot) bool {
	return slices.ContainsFunc(p.exposed[s.local], func(part span) bool { return part.from <= s.offset && s.offset < part.to })
}

// before returns what a slot holds on entry to a block.
func (p *promoter) before(s slot, b *Block, load *Value) *Value {
	if v := p.atStart[slotIn{s, b}]; v != nil {
		return v
	}
	after := func(from *Block) *Value {
		if v := p.atEnd[slotIn{s, from}]; v != nil {
			return v
		}
		return p.before(s, from, load)
	}
	switch {
	case b == s.local.Block || len(b.Preds) == 0: // padding, or an index that a check has refused
		return p.Const(load.Type, 0)
	case len(b.Preds) == 1:
		v := after(b.Preds[0])
		p.atStart[slotIn{s, b}] = v
		return v
	}
	phi := p.New(Value{Op: Phi, Type: load.Type, Block: b, At: load.At})
	p.atStart[slotIn{s, b}] = phi
	for _, from := range b.Preds {
		phi.Args = append(phi.Args, after(from))
	}
	if phi.replaced = phi.onlyArgument(); phi.replaced == nil {
		b.Values = slices.Insert(b.Values, 0, phi)
	}
	return phi
}
