package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Argument is the form that a struct with pointers has in a kernel's parameter, where buffers take their places.
type Argument struct {
	Name    string
	Layout  *Type
	Members []ArgumentMember // in the order of their offsets
}

// ArgumentMember is a member of an [Argument]. Without a Holder it is as it is in the layout.
type ArgumentMember struct {
	Member
	Accessor bool // the layout has a method for it, and no field
	Holder   *Holder
}

// Holder is a type that holds pointers: an array, a struct, or else what one buffer stands for.
type Holder struct {
	Count, Stride int64 // of an array
	Each          *Holder

	Argument *Argument

	Elem  GoType
	Align int64
	Span  *Type // its layout, if the buffer gives a length too
	// Length is what a span's type says that it is, or -1.
	Length int64
}

// argumentBinder works out the holders of a program's parameters.
type argumentBinder struct {
	*binder
	described map[string]model.DeviceType
	holders   map[string]*Holder
	arguments []*Argument
}

// holder returns nil for a type without pointers. A pointer itself leads to target, if a buffer can stand for it.
func (b *argumentBinder) holder(c model.Type, target model.Pointee) *Holder {
	switch {
	case c.IsArray():
		if each := b.holder(c.Elem(), target); each != nil {
			return &Holder{Count: c.Len(), Stride: b.size(c.Elem()), Each: each}
		}
		return nil
	case c == model.DevicePointer && target.Type != "":
		return &Holder{Elem: b.goType(target.Type), Align: target.Align, Length: -1}
	}
	h, seen := b.holders[string(c)]
	if described, ok := b.described[string(c)]; ok && !seen {
		h = b.record(described)
		b.holders[string(c)] = h
	}
	return h
}

func (b *argumentBinder) record(c model.DeviceType) *Holder {
	a := &Argument{Layout: b.types[c.Name]}
	if c.Span {
		h := b.holder(model.DevicePointer, c.Pointees[c.Fields[0].Name])
		h.Span, h.Length = a.Layout, c.Length
		return h
	}
	for _, s := range a.Layout.Slots {
		if !s.Filler {
			a.Members = append(a.Members, ArgumentMember{s.Member, false, b.holder(s.C.Type, c.Pointees[s.C.Name])})
		}
	}
	for _, m := range a.Layout.Accessors {
		a.Members = append(a.Members, ArgumentMember{m, true, b.holder(m.C.Type, c.Pointees[m.C.Name])})
	}
	if !slices.ContainsFunc(a.Members, func(m ArgumentMember) bool { return m.Holder != nil }) {
		return nil
	}
	slices.SortStableFunc(a.Members, func(x, y ArgumentMember) int { return int(x.C.Offset - y.C.Offset) })
	b.arguments = append(b.arguments, a)
	return &Holder{Argument: a}
}

// Number is a constant of the user's files.
type Number struct {
	Name string
	C    model.Number
	Type GoType // none for an integer or a bool
}

// nameTheRest names the arguments and the constants, which give way to the types and their enumerators.
func (b *argumentBinder) nameTheRest(p *KernelPackage, constants []model.Number) {
	names := taken{}
	for _, name := range kernelPackageNames {
		names[name] = 1
	}
	for _, t := range b.Types {
		names[t.Name] = 1
	}
	for _, c := range b.Consts {
		names[c.Name] = 1
	}
	p.Arguments = slices.SortedFunc(slices.Values(b.arguments), func(x, y *Argument) int { return strings.Compare(x.Layout.Name, y.Layout.Name) })
	for _, a := range p.Arguments {
		a.Name = names.take(a.Layout.Name+"Arg", "")
	}
	var wishes []wish
	for _, c := range constants {
		n := &Number{C: c}
		if c.Type != "" {
			n.Type = b.goType(c.Type)
		}
		p.Numbers, wishes = append(p.Numbers, n), append(wishes, b.wishFor(&n.Name, c.Origin, "Const", "", c.Value))
	}
	settle(wishes, slices.Collect(maps.Keys(names)))
}
