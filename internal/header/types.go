package header

import (
	"cmp"
	"fmt"
	"slices"

	"modernc.org/cc/v4"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// entity is a C type that gets a Decl, with every typedef that names it.
type entity struct {
	t      cc.Type
	names  []string
	tag    string
	target string // the typedef that this one renames, if it is a type of its own
	doc    string
	from   string // see model.Decl
	name   string // set once its definition has begun
}

var primitives = map[cc.Kind]model.Type{
	cc.Void: "void", cc.Bool: "bool", cc.Char: "char", cc.SChar: "signed char", cc.UChar: "unsigned char",
	cc.Short: "short", cc.UShort: "unsigned short", cc.Int: "int", cc.UInt: "unsigned int", cc.Long: "long", cc.ULong: "unsigned long",
	cc.LongLong: "long long", cc.ULongLong: "unsigned long long", cc.Float: "float", cc.Double: "double",
}

// record is a struct or a union.
type record interface {
	cc.Type
	Tag() cc.Token
	NumFields() int
	FieldByIndex(int) *cc.Field
}

// identify returns a key for a struct, union or enum that is the same through every typedef, and the type's tag.
func identify(t cc.Type) (key, tag string) {
	switch t := t.(type) {
	case record:
		token := t.Tag()
		tag, key = token.SrcStr(), fmt.Sprintf("%p", t.FieldByIndex(0))
		if t.NumFields() == 0 {
			key = fmt.Sprintf("%p", t)
		}
	case *cc.EnumType:
		token := t.Tag()
		if tag = token.SrcStr(); len(t.Enumerators()) > 0 {
			key = fmt.Sprintf("%p", t.Enumerators()[0])
		}
	}
	return cmp.Or(tag, key), tag
}

func (r *reader) entity(t cc.Type) *entity {
	key, tag := identify(t)
	if key == "" {
		return nil
	}
	if r.entities[key] == nil {
		r.entities[key] = &entity{t: t, tag: tag}
	}
	return r.entities[key]
}

// nameType records one typedef. A new name for a plain integer is a new type, unless it differs only in revision.
func (r *reader) nameType(declaration *cc.Declaration, d *cc.Declarator, doc string) {
	if _, standard := model.Primitives[d.Name()]; standard || r.typedefs[d.Name()] != nil || r.omits(d.Name()) {
		return
	}
	e := cmp.Or(r.entity(d.Type()), r.handle(d.Type()))
	if e == nil {
		target := renamed(declaration, d)
		if e = r.typedefs[target]; e == nil || stem(target) != stem(d.Name()) && d.Type().Kind() != cc.Ptr {
			e = &entity{t: d.Type(), target: target}
		}
	}
	e.from = cmp.Or(e.from, r.files.origin(d.Position()))
	e.names, e.doc = append(e.names, d.Name()), cmp.Or(e.doc, doc)
	r.typedefs[d.Name()], r.taken[d.Name()] = e, true
}

// handle returns the one type of every pointer to a struct that is never defined, const or not, as C converts among them.
func (r *reader) handle(t cc.Type) *entity {
	pointer, ok := t.(*cc.PointerType)
	if !ok || pointer.Elem().Kind() != cc.Struct || !pointer.Elem().IsIncomplete() {
		return nil
	}
	key, _ := identify(pointer.Elem())
	if key = "*" + key; r.entities[key] == nil {
		r.entities[key] = &entity{t: t}
	}
	return r.entities[key]
}

func stem(name string) string {
	base, _ := model.SplitRevision(name)
	return base
}

// renamed returns A for `typedef A B;`.
func renamed(declaration *cc.Declaration, d *cc.Declarator) string {
	if d.Pointer != nil || d.DirectDeclarator.Case != cc.DirectDeclaratorIdent {
		return ""
	}
	for s := declaration.DeclarationSpecifiers; s != nil; s = s.DeclarationSpecifiers {
		if s.TypeSpecifier != nil && s.TypeSpecifier.Case == cc.TypeSpecifierTypeName {
			return s.TypeSpecifier.Token.SrcStr()
		}
	}
	return ""
}

// standalone handles `struct tag {...};` and `enum {...};`.
func (r *reader) standalone(t cc.Type) {
	e := r.entity(t)
	if enum, ok := t.(*cc.EnumType); ok && e != nil && e.tag == "" {
		r.release.Constants = append(r.release.Constants, r.enumerators(enum, "")...)
	} else if e != nil && e.tag != "" && !t.IsIncomplete() {
		r.define(e)
	}
}

// spell returns t in the model's terms. A type with no name of its own is called hint.
func (r *reader) spell(t cc.Type, hint string, keepConst bool) model.Type {
	r.checkAttributes(t)
	var spelled model.Type
	if d := t.Typedef(); d != nil {
		spelled = r.spellTypedef(d.Name())
	}
	if spelled == "" {
		spelled = r.spellStructure(t, hint)
	}
	if a := t.Attributes(); !keepConst || a == nil || !a.IsConst() || spelled.IsConst() || spelled.IsArray() {
		return spelled
	}
	if spelled.IsPointer() {
		return spelled + "const"
	}
	return "const " + spelled
}

func (r *reader) spellTypedef(name string) model.Type {
	if _, ok := model.Primitives[name]; ok {
		return model.Type(name)
	}
	if e := r.typedefs[name]; e != nil {
		return model.Type(r.define(e))
	}
	if name == "va_list" {
		return model.Unsupported
	}
	return ""
}

func (r *reader) spellStructure(t cc.Type, hint string) model.Type {
	if t.VectorSize() > 0 {
		return model.Unsupported
	}
	switch t := t.(type) {
	case *cc.PointerType:
		function, ok := t.Elem().(*cc.FunctionType)
		if !ok {
			return r.spell(t.Elem(), hint, true).Pointer()
		}
		return r.spell(function, hint, false) // a callback Decl stands for the pointer
	case *cc.FunctionType:
		return model.Type(r.define(&entity{t: t, names: []string{hint}}))
	case *cc.ArrayType:
		if t.Len() > maxArrayLength {
			r.refuse(fmt.Sprintf("an array is longer than the limit of %d elements", maxArrayLength))
		}
		return r.spell(t.Elem(), hint, true).Array(max(t.Len(), 0))
	}
	if e := r.entity(t); e != nil {
		if len(e.names) == 0 && e.tag == "" {
			e.names = []string{hint}
		}
		return model.Type(r.define(e))
	}
	return cmp.Or(primitives[t.Kind()], model.Unsupported)
}

// define adds the Decl of e, after those that it holds, and returns its name.
func (r *reader) define(e *entity) string {
	if e == nil {
		return ""
	}
	if e.name != "" {
		return e.name
	}
	if r.depth++; r.depth > maxNesting {
		r.refuse(fmt.Sprintf("types refer to one another deeper than the limit of %d", maxNesting))
	}
	defer func() { r.depth-- }()
	switch {
	case len(e.names) == 0 && r.taken[e.tag]: // tags and typedefs are separate in C
		e.name = e.tag + "_tag"
	case len(e.names) == 0:
		e.name = e.tag
	case slices.Contains(e.names, stem(e.names[0])):
		e.name = stem(e.names[0])
	default:
		e.name = e.names[0]
	}
	d := model.Decl{Name: e.name, Tag: e.tag, From: e.from, Doc: e.doc, Size: max(e.t.Size(), 0)}
	d.Aliases = slices.DeleteFunc(slices.Clone(e.names), func(name string) bool { return name == e.name })

	t := e.t
	r.checkAttributes(t)
	if pointer, ok := t.(*cc.PointerType); ok && pointer.Elem().Kind() == cc.Function {
		t = pointer.Elem()
	}
	switch t := t.(type) {
	case record:
		r.record(&d, t)
	case *cc.EnumType:
		if hasAttribute(t, "packed") {
			r.refuse("packed enums are not supported") // cc gives them the size of an int
		}
		d.Kind, d.Values = model.Enum, r.enumerators(t, d.Name)
	case *cc.FunctionType:
		d.Kind, d.Size, d.Signature = model.Callback, 8, r.signature(t, d.Name)
	default:
		if pointer, ok := t.(*cc.PointerType); ok && (pointer.Elem().Kind() == cc.Struct && pointer.Elem().IsIncomplete() || r.isHandle(d.Name)) {
			d.Kind = model.Handle
			break
		}
		if d.Kind, d.Target = model.Typedef, r.spellTypedef(e.target); d.Target == "" {
			d.Target = r.spellStructure(t, d.Name+".elem")
		}
		if d.Target == model.Void {
			d.Size = 0
		}
	}
	r.add(d)
	return e.name
}

// isHandle reports whether the description makes a pointer opaque.
func (r *reader) isHandle(name string) bool {
	return slices.ContainsFunc(r.files.library.Handles, func(p library.Pattern) bool { return p.Match(name) })
}

// add appends d. A struct that is reached through a pointer from inside one that it holds by value is finished first,
// so it waits for the types that it holds.
func (r *reader) add(d model.Decl) {
	held := []model.Type{d.Target}
	for _, f := range d.Fields {
		held = append(held, f.Type)
	}
	for _, t := range held {
		for t.IsArray() {
			t = t.Elem()
		}
		if _, primitive := model.Primitives[t.Base()]; t != "" && !t.IsPointer() && !primitive && !r.added[t.Base()] {
			r.waiting[t.Base()] = append(r.waiting[t.Base()], d)
			return
		}
	}
	r.release.Types, r.added[d.Name] = append(r.release.Types, d), true
	for _, next := range r.waiting[d.Name] {
		r.add(next)
	}
}

func (r *reader) record(d *model.Decl, t record) {
	if t.IsIncomplete() {
		d.Kind, d.Size = model.Opaque, 0
		return
	}
	if t.NumFields() > 0 && t.FieldByIndex(0).Declarator() != nil { // it may have no typedef, or only a user's
		d.From = cmp.Or(d.From, r.files.origin(t.FieldByIndex(0).Declarator().Position()))
	}
	d.Kind, d.Align = model.Struct, int64(max(t.Align(), 1))
	if t.Kind() == cc.Union {
		d.Kind = model.Union
	}
	r.fields(d, t, 0, t.Kind() == cc.Union)
}

func (r *reader) fields(d *model.Decl, t record, base int64, shared bool) {
	for i := range t.NumFields() {
		f := t.FieldByIndex(i)
		if f.Name() == "" {
			if inner, ok := f.Type().(record); ok {
				r.fields(d, inner, base+f.Offset(), shared || inner.Kind() == cc.Union && inner.NumFields() > 1)
			}
			continue
		}
		// A type defined in place is known across releases by its parent's tag, which outlives a change of name.
		inner := f.Type()
		for array, ok := inner.(*cc.ArrayType); ok; array, ok = inner.(*cc.ArrayType) {
			inner = array.Elem()
		}
		if inner.VectorSize() > d.Align { // cc aligns it as one of its elements
			r.refuse(fmt.Sprintf("the member %s is a vector, which is not supported", f.Name()))
		}
		if e := r.entity(inner); e != nil && len(e.names) == 0 && e.tag == "" && d.Tag != "" {
			e.names, e.tag = []string{d.Name + "." + f.Name()}, d.Tag+"."+f.Name()
		}
		field := model.Field{
			Name: f.Name(), Type: r.spell(f.Type(), d.Name+"."+f.Name(), false),
			Offset: base + f.Offset(), Size: max(f.Type().Size(), 0), Shared: shared, Doc: r.memberDoc(f.Declarator().Position()),
		}
		if f.IsFlexibleArrayMember() {
			field.Size = 0
		}
		if f.IsBitfield() {
			field.Size, field.Bits, field.Shift = f.AccessBytes(), int(f.ValueBits()), f.OffsetBits()
		}
		d.Fields = append(d.Fields, field)
	}
}

func (r *reader) enumerators(t *cc.EnumType, enum string) (values []model.Constant) {
	for _, e := range t.Enumerators() {
		name := e.Token.SrcStr()
		r.enumOf[name] = enum
		values = append(values, model.Constant{Name: name, Value: number(e.Value()), Doc: r.memberDoc(e.Position())})
	}
	return values
}
