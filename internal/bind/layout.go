package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Member is a member of a C struct or union that Go code can reach.
type Member struct {
	Name          string
	Setter        string // of a bit-field
	C             model.Field
	Type          GoType
	Kind          ValueKind
	Signed        bool // of a bit-field
	HoldsPointer  bool
	Since, LeftIn model.Version
}

// Slot is a field of a Go struct: a member, or else Size bytes under the name "_" or an unexported one.
type Slot struct {
	Member
	Filler bool
	Size   int64
}

// layOut makes a Go struct that matches a record byte for byte. A member is a field where Go can put one; a member of a
// union, a bit-field or a misaligned member is reached through a method.
func (b *binder) layOut(t *Type) {
	var fields []Member
	var covered []model.Field // bytes that matter though no field shows them, so that copying the struct must keep them
	names := taken{}
	// Where two members have come to overlap, the one that was released as a field stays so, and else the older.
	rank := map[string]model.Version{}
	for _, f := range t.C.Fields {
		name := cmp.Or(b.overrides.file.Field[t.C.Name+"."+f.Name].Name, b.identifier(f.Name))
		if rank[f.Name] = t.C.FieldIn[f.Name].First(); f.Bits == 0 && !f.Shared && strings.HasPrefix(b.ledger[t.Name+"."+name].Declaration, "field ") {
			rank[f.Name] = 0
		}
	}
	all := slices.SortedStableFunc(slices.Values(t.C.Fields), func(x, y model.Field) int { return cmp.Compare(rank[x.Name], rank[y.Name]) })
	for _, f := range all {
		m, ok := b.member(t, f, names)
		if !ok {
			if !f.Reserved() || strings.HasPrefix(f.Name, "_") {
				covered = append(covered, f)
			}
			continue
		}
		at, _ := slices.BinarySearchFunc(fields, f.Offset, func(m Member, offset int64) int { return cmp.Compare(m.C.Offset, offset) })
		overlaps := at > 0 && fields[at-1].C.Offset+fields[at-1].C.Size > f.Offset || at < len(fields) && fields[at].C.Offset < f.Offset+f.Size
		if align := b.align(f.Type); f.Shared || f.Bits != 0 || f.Size == 0 || overlaps || align > t.C.Align || f.Offset%align != 0 {
			t.Accessors, covered = append(t.Accessors, m), append(covered, f)
		} else {
			fields = slices.Insert(fields, at, m)
		}
	}

	end, align := int64(0), int64(1)
	fill := func(to int64) {
		if to == end {
			return
		}
		slot := Slot{Member: Member{Name: "_"}, Filler: true, Size: to - end}
		if slices.ContainsFunc(covered, func(f model.Field) bool { return f.Offset < to && f.Offset+f.Size > end }) {
			slot.Name = fmt.Sprint("bytes", end)
		}
		t.Slots = append(t.Slots, slot)
	}
	for _, m := range fields {
		fill(m.C.Offset)
		t.Slots = append(t.Slots, Slot{Member: m})
		end, align = m.C.Offset+m.C.Size, max(align, b.align(m.C.Type))
	}
	fill(t.C.Size)
	if want := min(t.C.Align, 8); want > align {
		t.AlignTo = GoType(fmt.Sprint("uint", 8*want))
	}
}

// member names and types a field, or reports that it is not exported.
func (b *binder) member(t *Type, f model.Field, names taken) (Member, bool) {
	key := t.C.Name + "." + f.Name
	given, in := b.overrides.file.Field[key], t.C.FieldIn[f.Name]
	if f.Reserved() && given.Name == "" || b.isVoid(f.Type) || in.First() > max(b.MaxVersion, t.C.In.First()) && t.C.Init == nil {
		return Member{}, false
	}
	if f.Bits != 0 && !b.isInteger(f.Type) && b.valueKind(f.Type) != Bool {
		return Member{}, false
	}
	if given.Type != "" {
		if replaced := model.Type(given.Type); b.resolves(replaced) && b.size(replaced) == f.Size && b.align(replaced) == b.align(f.Type) &&
			f.Bits == 0 && !b.isRecord(b.scalar(replaced)) && !b.isVoid(replaced) {
			f.Type = replaced
		} else {
			b.fault("field", key, "%q is not a C type, other than a struct, with the size and alignment of %s", given.Type, f.Type)
		}
	}
	m := Member{C: f, Kind: b.valueKind(f.Type), HoldsPointer: b.abi.contents(f.Type).pointer}
	if in.First() > t.C.In.First() {
		m.Since = in.First()
	}
	if in.Last() < t.C.In.Last() {
		m.LeftIn = b.leftIn(in)
	}
	if m.Type = b.goType(f.Type); f.Size == 0 && f.Type.IsArray() {
		m.Type = b.goType(f.Type.Elem()) // a flexible array: its accessor points at the first element
	}
	m.Name = names.take(b.named("field", key, given.Name, b.identifier(f.Name)), "Field")
	if f.Bits != 0 {
		m.Setter = names.take("Set"+m.Name, "Field")
		m.Signed = b.isSigned(f.Type)
	}
	return m, true
}

// isSigned reports whether C extends the sign of an integer. It does so for an enum that has a negative value.
func (b *binder) isSigned(c model.Type) bool {
	name := b.history.Underlying(c).Base()
	if t := b.types[name]; t != nil {
		return slices.ContainsFunc(t.Values, func(c *Const) bool { return c.Value[0] == '-' })
	}
	return strings.HasPrefix(model.Primitives[name].Go, "int")
}

func (b *binder) isInteger(c model.Type) bool {
	c = b.history.Underlying(c)
	p, primitive := model.Primitives[strings.TrimPrefix(string(c), "const ")]
	return primitive && !p.IsFloat() && p.Go != "bool" || b.kind(c) == model.Enum || b.kind(c) == model.Handle
}

// scalar returns what an array of any rank is made of.
func (b *binder) scalar(c model.Type) model.Type {
	for c = b.history.Underlying(c); c.IsArray(); {
		c = b.history.Underlying(c.Elem())
	}
	return c
}

func (b *binder) isRecord(c model.Type) bool {
	return b.kind(c) == model.Struct || b.kind(c) == model.Union
}

// resolves reports whether a C type that an override spells is well formed and known.
func (b *binder) resolves(c model.Type) bool {
	_, primitive := model.Primitives[c.Base()]
	return c.Valid() && (primitive || b.types[c.Base()] != nil || c.Base() == "void" && c.IsPointer())
}

func (b *binder) size(c model.Type) int64 {
	switch t := b.types[c.Base()]; {
	case c.IsArray():
		return min(c.Len()*b.size(c.Elem()), model.MaxTypeSize)
	case c.IsPointer():
		return 8
	case t != nil:
		return t.C.Size
	}
	return model.Primitives[c.Base()].Size
}

// cAlign returns the alignment that C gives c.
func (b *binder) cAlign(c model.Type) int64 {
	if c = b.scalar(c); b.isRecord(c) {
		return b.types[c.Base()].C.Align
	}
	return max(b.size(c), 1)
}

// align returns the alignment of c's Go type.
func (b *binder) align(c model.Type) int64 { return min(b.cAlign(c), 8) }
