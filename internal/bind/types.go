package bind

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// GoType is a type as Go source spells it, but that a package is written as its import path.
type GoType string

// Qualified splits a named type of another package into its import path and its name.
func (t GoType) Qualified() (path, name string, ok bool) {
	dot := strings.LastIndex(string(t), ".")
	return string(t[:max(dot, 0)]), string(t[dot+1:]), dot >= 0
}

// The Go types that stand for `void *` and for a pointer to a function.
const (
	UnsafePointer GoType = "unsafe.Pointer"
	FuncPtr       GoType = "FuncPtr"
)

// wideChar is wchar_t, which the runtime declares for each platform.
const wideChar GoType = "WChar"

// Type is a Go type declaration.
type Type struct {
	Name          string
	C             *model.TypeHistory
	Aliases       []Alias
	Since, LeftIn model.Version // 0 if it is in the oldest release, and in the newest
	Inline        bool          // it is not declared: what it stands for is written in its place
	Foreign       GoType        // it is not declared: this type from elsewhere is written in its place
	Macros        string        // the prefix of its values, if it is a type that the overrides make for flags

	Underlying GoType   // of an enum, a handle or a typedef
	Values     []*Const // of an enum

	AlignTo     GoType   // an integer type that gives a record its alignment, where no field does
	Slots       []Slot   // the fields of a record's Go struct
	Accessors   []Member // the members that cannot be fields
	Constructor string   // for a record that is stamped, or that needs more alignment than Go gives
	Stamps      []Stamp  // what the constructor sets
	StampedBy   string   // the macro that does so in C

	Callback *Callback // nil until the overrides describe it: it is a FuncPtr then, and its Name ends in Raw
	RawName  string    // the name that a callback had until a user described it

	used bool
}

// Stamp is a field that a constructor sets.
type Stamp struct{ Field, Value string }

// Alias is another typedef of a type.
type Alias struct{ Name, C string }

// Const is a Go constant.
type Const struct {
	Name          string
	C             *model.ConstantHistory
	Type          GoType // empty if it is untyped
	Value         string
	Since, LeftIn model.Version
	InEnum        bool
}

func (b *binder) declareTypes() (declared []*Type) {
	for _, c := range b.history.Types {
		t := &Type{C: c, Since: b.since(c.In), LeftIn: b.leftIn(c.In)}
		b.types[c.Name], declared = t, append(declared, t)
	}
	for _, t := range declared {
		b.nameType(t)
	}
	b.declareDevicePointer()
	for _, name := range slices.Sorted(maps.Keys(b.overrides.file.Flags)) {
		c := &model.TypeHistory{Decl: model.Decl{Name: name, Kind: model.Enum, Size: 4}, In: model.Presence{b.Oldest}}
		t := &Type{Name: b.named("flags", name, name, "Flags"), C: c, Macros: b.overrides.file.Flags[name]}
		if b.types[name] != nil || t.Macros == "" {
			b.fault("flags", name, "a flags type needs a new name and the prefix of its macros")
			continue
		}
		b.types[name], declared = t, append(declared, t)
	}
	return declared
}

func (b *binder) nameType(t *Type) {
	if t.Name != "" {
		return
	}
	c := t.C
	for _, name := range append([]string{c.Name}, c.Aliases...) {
		if t.Foreign = GoType(b.Library.Types[name]); t.Foreign != "" {
			t.Name = c.Name
			return
		}
	}
	if t.Foreign = GoType(b.Library.Imported(&c.Decl)); t.Foreign != "" {
		t.Name = c.Name
		return
	}
	given := override(b, "type", b.overrides.file.Type, c.Name)
	if (given.Data != nil || given.String != nil) && (c.Kind != model.Callback || given.Data == nil) {
		b.fault("type", c.Name, "data is for a callback type, and string goes with data")
	}
	if c.Kind == model.Typedef {
		target := b.history.Underlying(c.Target)
		primitive, isPrimitive := model.Primitives[string(target)]
		if isPrimitive && (given.Name == primitive.Go || given.Name == "" && c.From != "") || target.IsPointer() || target.Base() == "void" || target.Base() == model.Unsupported {
			t.Name, t.Inline = c.Name, true
			return
		}
	}
	name := b.exported(c.Name)
	if c.Name == b.Library.Result {
		name = "Result"
	} else if b.Status != nil && c == b.Status.record {
		name = "Status"
	}
	// A type that is defined in place is named after its parent, however that is called.
	plain, variant, _ := strings.Cut(c.Name, "@")
	if dot := strings.LastIndex(plain, "."); dot >= 0 {
		if parent := b.types[plain[:dot]]; parent != nil && !parent.Inline {
			b.nameType(parent)
			name = parent.Name + b.camel(plain[dot+1:]) + b.variantSuffix(variant)
		}
	}
	t.Name = b.named("type", c.Name, given.Name, name)
	switch {
	case c.Kind == model.Callback && given.Data == nil:
		t.Name += "Raw"
		return
	case c.Kind == model.Callback && given.fromUser:
		t.RawName = t.Name + "Raw"
	case c.IsRecord() && (c.Align > 8 || c.Init != nil || len(given.Stamp) > 0):
		t.Constructor = "New" + t.Name
	}
	for _, alias := range c.Aliases {
		if base, _ := model.SplitRevision(alias); base == alias && alias != plain && b.types[alias] == nil && !strings.Contains(alias, ".") && variant == "" && !b.aliases[alias] {
			b.aliases[alias] = true // a typedef that moves on to a newer struct stays with the first
			if name := b.named("type", alias, override(b, "type", b.overrides.file.Type, alias).Name, b.exported(alias)); name != t.Name {
				t.Aliases = append(t.Aliases, Alias{name, alias})
			}
		}
	}
}

// goType returns the Go type with the layout of a C type, and makes sure that it is declared.
func (b *binder) goType(c model.Type) GoType {
	prefix := GoType("")
	for range 256 { // typedefs of pointers can form a circle
		switch t := b.types[c.Base()]; {
		case c.IsArray():
			prefix, c = prefix+GoType(fmt.Sprintf("[%d]", c.Len())), c.Elem()
		case c.IsPointer() && b.isVoid(c.Elem()):
			return prefix + UnsafePointer
		case c.IsPointer():
			prefix, c = prefix+"*", c.Elem()
		case t == nil:
			return prefix + GoType(model.Primitives[c.Base()].Go)
		case t.Foreign != "":
			if !t.used {
				t.used, b.Foreign = true, append(b.Foreign, t)
			}
			return prefix + t.Foreign
		case t.Inline && t.C.IsWideChar():
			b.Wide = true
			return prefix + wideChar
		case t.Inline:
			c = t.C.Target
		case t.C.Kind == model.Callback:
			return prefix + FuncPtr
		default:
			return prefix + GoType(b.use(t).Name)
		}
	}
	return UnsafePointer
}

// isWide reports whether c is wchar_t under any name, and notes that the package uses it.
func (b *binder) isWide(c model.Type) bool {
	for !c.IsPointer() && !c.IsArray() {
		t := b.history.Type(c.Base())
		if t == nil || t.Kind != model.Typedef {
			break
		}
		if c = t.Target; t.IsWideChar() {
			b.Wide = true
			return true
		}
	}
	return false
}

// isVoid reports whether Go has no type for c, so that a pointer to it is an unsafe.Pointer.
func (b *binder) isVoid(c model.Type) bool {
	for c = b.history.Underlying(c); c.IsArray(); c = b.history.Underlying(c.Elem()) {
		if b.size(c) >= model.MaxTypeSize {
			return true
		}
	}
	return !c.IsPointer() && (c.Base() == "void" || c.Base() == model.Unsupported)
}

func (b *binder) use(t *Type) *Type {
	if !t.used {
		t.used, b.pending = true, append(b.pending, t)
	}
	return t
}

// bindTypes lays out the types that MaxVersion has, and any newer one that those or its functions refer to: a function
// can be known to be from a release whose header is not.
func (b *binder) bindTypes(declared []*Type) {
	for _, t := range declared {
		if !t.Inline && t.Foreign == "" && t.C.In.First() <= b.MaxVersion && !t.C.IsImported() {
			b.use(t)
		}
	}
	for len(b.pending) > 0 {
		t := b.pending[0]
		b.pending = b.pending[1:]
		switch t.C.Kind {
		case model.Enum:
			t.Underlying = b.enumInteger(t)
		case model.Handle:
			t.Underlying = "uintptr"
		case model.Typedef:
			t.Underlying = b.goType(t.C.Target)
		case model.Callback:
			b.callback(t)
		case model.Struct, model.Union, model.Opaque:
			b.layOut(t)
			b.stamp(t)
		}
	}
	b.Types = slices.DeleteFunc(declared, func(t *Type) bool { return !t.used || t.Foreign != "" })
	for _, c := range b.Consts {
		b.dropTypeUnlessItFits(c)
	}
}

// enumInteger is signed, as C's enumerators are, unless a value needs the top bit. An enum that has been released as
// signed stays so, and such a value becomes the negative number with the same bits.
func (b *binder) enumInteger(t *Type) GoType {
	signed := GoType(fmt.Sprint("int", 8*t.C.Size))
	needsTopBit := func(c *Const) bool { return !fits(c.Value, signed) && fits(c.Value, "u"+signed) }
	released := b.ledger[t.Name] == Entry{t.C.Name, t.Name, "type " + string(signed)}
	if t.Macros != "" || !released && slices.ContainsFunc(t.Values, needsTopBit) {
		return "u" + signed
	}
	for _, c := range t.Values {
		if needsTopBit(c) {
			n, _ := new(big.Int).SetString(c.Value, 10)
			c.Value = n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*t.C.Size))).String()
		}
	}
	return signed
}

func fits(value string, integer GoType) bool {
	n, ok := new(big.Int).SetString(value, 10)
	name, unsigned := strings.CutPrefix(string(integer), "u")
	bits := map[string]int{"int8": 8, "int16": 16, "int32": 32, "int64": 64, "intptr": 64}[name]
	switch {
	case !ok || bits == 0:
		return false
	case unsigned:
		return n.Sign() >= 0 && n.BitLen() <= bits
	case n.Sign() < 0:
		return n.Not(n).BitLen() < bits
	}
	return n.BitLen() < bits
}

func (b *binder) declareConsts() (declared []*Const) {
	for _, c := range b.history.Constants {
		if t := b.types[string(c.Type)]; c.Enumerator && t != nil && (t.Foreign != "" || t.C.IsImported()) {
			continue
		}
		name := b.named("const", c.Name, override(b, "const", b.overrides.file.Const, c.Name).Name, b.constantName(c))
		value := string(c.ValueAt(b.MaxVersion))
		if value == "-0" {
			value = "0" // the emitter compares values as text
		}
		declared = append(declared, &Const{Name: name, C: c, Value: value, Since: b.since(c.In), LeftIn: b.leftIn(c.In)})
	}
	return declared
}

func (b *binder) bindConsts(declared []*Const) {
	flags := slices.Sorted(maps.Keys(b.overrides.file.Flags))
	for _, c := range declared {
		cType := c.C.Type
		for _, name := range flags {
			if cType == "" && strings.HasPrefix(c.C.Name, b.overrides.file.Flags[name]) && b.types[name] != nil {
				cType, b.matched["flags."+name] = model.Type(name), true
			}
		}
		if c.C.Name == b.Library.Invalid {
			b.Invalid = c
		} else if c.C.In.First() > b.MaxVersion {
			continue
		}
		b.Consts = append(b.Consts, c)
		if cType == "" {
			continue
		}
		if c.Type = b.goType(cType); b.history.Underlying(cType).IsPointer() || c.Type == FuncPtr {
			c.Type = "uintptr"
		}
		if t := b.types[string(cType)]; t != nil && t.C.Kind == model.Enum && t.Foreign == "" {
			t.Values, c.InEnum = append(t.Values, c), true
		}
	}
}

// dropTypeUnlessItFits leaves a constant untyped where C would have converted it silently.
func (b *binder) dropTypeUnlessItFits(c *Const) {
	integer := c.Type
	if t := b.types[string(b.history.Underlying(c.C.Type))]; t != nil {
		integer = cmp.Or(t.Underlying, integer)
	} else if p, ok := model.Primitives[string(b.history.Underlying(c.C.Type))]; ok {
		integer = GoType(p.Go)
	} else if c.InEnum {
		integer = "uint32"
	}
	if !fits(c.Value, integer) {
		c.Type = ""
	}
}
