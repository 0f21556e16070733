package kernels

import (
	"cmp"
	"crypto/sha256"
	"debug/dwarf"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// place is a use of a type.
type place struct {
	subject subject
	position
	what  string // in words
	label string // for the type, if it has no name
	path  string // the type, as an appendix can spell it
}

// knownType is a struct, a union or an enum that has been described.
type knownType struct {
	typ   model.Type
	name  string
	path  string
	align int64
	err   error
}

var errUndefined = errors.New("it is declared and never defined")

// typeOf returns the model of a type, and asserts that the place has it.
func (d *describer) typeOf(t dwarf.Type, at place) (model.Type, error) {
	is := func(letter byte, name string) {
		claim := "cudagen_is<%s, '%c', %d>::cudagen_value"
		if letter == 'i' || letter == 'u' { // the debug information has an integer for an enum without enumerators, such as std::byte
			claim += " || __is_enum(%[1]s) && sizeof(%[1]s) == %[3]d && (cudagen_signed<%[1]s>::cudagen_value ? 'i' : 'u') == '%[2]c'"
		}
		d.checks.assert(at, at.what+" is "+name, claim, at.path, letter, bare(t).Size())
	}
	switch t := bare(t).(type) {
	case *dwarf.PtrType:
		is('p', "a pointer")
		d.pointers = append(d.pointers, pointer{t, at})
		return model.DevicePointer, nil
	case *dwarf.ArrayType:
		if t.Count <= 0 {
			return "", errors.New("it is an array without a length")
		}
		is('a', fmt.Sprintf("an array of %d", t.Count))
		at.what, at.path = "an element of "+at.what, "cudagen_inner<"+at.path+">"
		elem, err := d.typeOf(t.Type, at)
		return elem.Array(t.Count), err
	case *dwarf.StructType, *dwarf.EnumType:
		return d.named(t, at)
	case *dwarf.UnsupportedType:
		if t.Tag == dwarf.TagReferenceType || t.Tag == dwarf.TagRvalueReferenceType {
			return "", errors.New("it is a reference; make it a pointer")
		}
	}
	letter, primitive := primitiveOf(bare(t))
	if _, ok := model.Primitives[primitive]; !ok {
		return "", fmt.Errorf("its type has no match in Go (%s, of %d bytes)", strings.ToLower(strings.Trim(bare(t).String(), "*")), bare(t).Size())
	}
	is(letter, "of type "+bare(t).String())
	return cmp.Or(handleOf(t), model.Type(primitive)), nil
}

// inner returns what a pointer points to, or the element of an array, or else nil.
func inner(t dwarf.Type) dwarf.Type {
	if array, ok := t.(*dwarf.ArrayType); ok {
		return bare(array.Type)
	}
	return pointee(t)
}

// primitiveOf goes by size, since a long is as wide as on the machine that compiles.
func primitiveOf(t dwarf.Type) (letter byte, name string) {
	name = fmt.Sprintf("int%d_t", 8*t.Size())
	switch t.(type) {
	case *dwarf.BoolType:
		return 'b', "bool"
	case *dwarf.FloatType:
		return 'f', map[int64]string{4: "float", 8: "double"}[t.Size()]
	case *dwarf.IntType, *dwarf.CharType:
		if t.String() == "char" {
			name = "char"
		}
		return 'i', name
	case *dwarf.UintType, *dwarf.UcharType:
		return 'u', "u" + name
	}
	return 0, ""
}

// builtinOf returns a struct that Go has a type for already: a 16-bit float, a tensor map, or the two numbers in a std::complex.
func builtinOf(t dwarf.Type) knownType {
	s, _ := t.(*dwarf.StructType)
	switch {
	case s == nil:
	case s.StructName == model.Half || s.StructName == model.BFloat16:
		return knownType{typ: model.Type(s.StructName), name: s.StructName, path: "::" + s.StructName, align: 2}
	case s.StructName == model.TensorMap:
		return knownType{typ: model.TensorMap, name: s.StructName, path: "::" + s.StructName, align: 64}
	case s.StructName == "_Complex_float" || s.StructName == "_Complex_double":
		part := strings.TrimPrefix(s.StructName, "_Complex_")
		return knownType{typ: model.Type(part).Array(2), name: part + " _Complex", path: part + " _Complex", align: s.Size() / 2}
	}
	return knownType{}
}

// handleOf returns the model of a texture or a surface object, which only a typedef tells from an integer.
func handleOf(t dwarf.Type) model.Type {
	switch t := t.(type) {
	case *dwarf.QualType:
		return handleOf(t.Type)
	case *dwarf.TypedefType:
		switch t.Name {
		case "cudaTextureObject_t", model.TexObject:
			return model.TexObject
		case "cudaSurfaceObject_t", model.SurfObject:
			return model.SurfObject
		}
		return handleOf(t.Type)
	}
	return ""
}

func (d *describer) alignOf(t dwarf.Type) int64 {
	t = bare(t)
	if array, ok := t.(*dwarf.ArrayType); ok {
		return d.alignOf(array.Type)
	}
	return cmp.Or(builtinOf(t).align, d.types[t].align, t.Size())
}

// ask probes the type of a place, which may be known, and returns the answer if this build has it.
func (d *describer) ask(key string, t dwarf.Type, at place) (probeResult, bool) {
	id := d.number(key)
	d.probes.probe(d.current, "the type of "+at.what+" can be described", id, at.path)
	probed, ok := d.info.probed[id]
	if !ok {
		probed, ok = d.info.probedTypes[t]
	}
	if !ok {
		d.unanswered = append(d.unanswered, d.probes[len(d.probes)-1])
	}
	return probed, ok
}

func (d *describer) named(t dwarf.Type, at place) (model.Type, error) {
	known, seen := d.types[t]
	if builtin := builtinOf(t); builtin.typ != "" {
		known, seen = builtin, true
	}
	if seen {
		d.checks.assert(at, at.what+" is of type "+known.name, "cudagen_same<%s, %s>::cudagen_value", at.path, known.path)
		return known.typ, known.err
	}

	// A type that has not been probed has no name yet, so a probe that fails counts against its kernel.
	use := t
	probed, ok := d.ask(at.path, t, at)
	if ok {
		t = probed.typ
	}
	known = knownType{name: cmp.Or(probed.name, at.label), path: at.path, align: probed.align}
	described := model.DeviceType{Decl: model.Decl{Name: known.name, Size: t.Size(), Align: probed.align}, Pointees: map[string]model.Pointee{}}
	decl := &described.Decl
	declared := d.info.declared[t]
	at = place{subject{typ: known.name}, declared, known.name, known.name, at.path}
	switch {
	case ok && probed.align == 0:
		known.err = errUndefined
		d.checks.assert(d.current, known.name+" is never defined", "!cudagen_align<%s>::cudagen_value", at.path)
	case d.refused[at.subject] != nil:
		known.err = d.refused[at.subject]
	case t.Size() >= model.MaxTypeSize:
		known.err = fmt.Errorf("%s has %d bytes, which is too many", known.name, t.Size())
	default:
		d.checks.assert(at, fmt.Sprintf("%s has %d bytes", known.name, decl.Size), "sizeof(%s) == %d", at.path, decl.Size)
		d.checks.assert(at, fmt.Sprintf("%s is aligned to %d bytes", known.name, decl.Align), "alignof(%s) == %d", at.path, decl.Align)
		if record, ok := t.(*dwarf.StructType); ok {
			known.err = d.record(&described, record, at)
		} else {
			d.enum(decl, t.(*dwarf.EnumType), probed.signed, at)
		}
	}
	if !ok {
		// Its members have been gone through all the same, so that one more build probes them too.
		known.err = nil
	}
	described.Origin = model.Origin{Source: d.name, Comment: commentAbove(d.lines(declared.file), declared.line)}
	described.Origin.Name, described.Length, described.Span = asSpan(*decl)
	text, _ := json.Marshal(decl)
	decl.Name = fmt.Sprintf("t%x", sha256.Sum256(text))
	known.typ = model.Type(decl.Name)
	if d.types[use] = known; known.err == nil {
		d.declared[decl.Name] = declared
		d.Types = append(d.Types, described)
	}
	return known.typ, known.err
}

func (d *describer) enum(decl *model.Decl, t *dwarf.EnumType, signed bool, at place) {
	decl.Kind, decl.Target = model.Enum, model.Type(fmt.Sprintf("uint%d_t", 8*decl.Size))
	if signed {
		decl.Target = decl.Target[1:]
	}
	d.checks.assert(at, fmt.Sprintf("%s is based on %s", at.what, decl.Target), "bool(cudagen_signed<%s>::cudagen_value) == %t", at.path, signed)
	spare := 64 - 8*decl.Size
	for _, v := range t.Val {
		name, bits := parseSymbol(v.Name).name, uint64(v.Val)<<spare>>spare
		value := strconv.FormatUint(bits, 10)
		if signed {
			bits = uint64(v.Val << spare >> spare)
			value = strconv.FormatInt(int64(bits), 10)
		}
		own := name[strings.LastIndex(name, ":")+1:]
		d.checks.assert(at, name+" is "+value, "(unsigned long long)%s::%s == %dull", at.path, own, bits)
		decl.Values = append(decl.Values, model.Constant{Name: name, Value: json.Number(value)})
	}
}

func (d *describer) record(decl *model.DeviceType, t *dwarf.StructType, at place) error {
	if decl.Kind = model.Struct; t.Kind == "union" {
		decl.Kind = model.Union
	}
	if err := d.members(decl, t, 0, false, at); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, f := range decl.Fields {
		if seen[f.Name] {
			return fmt.Errorf("%s and its base classes have several members called %s", at.what, f.Name)
		}
		seen[f.Name] = true
	}
	return nil
}

// members adds the members of t, which lies at an offset in the record: it is the record itself, a base class of it, or a
// struct or a union that has no member name.
func (d *describer) members(decl *model.DeviceType, t *dwarf.StructType, offset int64, shared bool, record place) error {
	shared = shared || t.Kind == "union"
	for _, m := range t.Field {
		inner, isRecord := bare(m.Type).(*dwarf.StructType)
		var err error
		switch {
		case m.Name == "__vptr":
			err = fmt.Errorf("%s has virtual functions or bases, which Go cannot set up", record.what)
		case isRecord && (m.Name == "" || strings.HasPrefix(m.Name, "__b_")):
			err = d.members(decl, inner, offset+m.ByteOffset, shared, record)
		case m.Name != "" && !strings.HasPrefix(m.Name, "__nv_no_debug_dummy"):
			err = d.member(decl, m, model.Field{Name: m.Name, Offset: offset + m.ByteOffset, Size: m.Type.Size(), Shared: shared}, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *describer) member(decl *model.DeviceType, m *dwarf.StructField, f model.Field, record place) (err error) {
	access := fmt.Sprintf("((%s *)0)->%s", record.path, f.Name)
	at := place{record.subject, record.position, record.what + "::" + f.Name, record.label + "." + f.Name, "cudagen_bare<decltype(" + access + ")>"}
	if f.Type, err = d.typeOf(m.Type, at); err != nil {
		return fmt.Errorf("%s: %w", at.what, err)
	}
	if declared := d.info.members[m]; declared != record.position { // or else the comment is the struct's
		f.Doc = commentOf(d.lines(declared.file), declared.line)
	}
	d.notePointer(decl.Pointees, f.Name, m.Type, at)
	if m.BitSize == 0 {
		// NVRTC has no offsetof, and 12.0 takes what stands for it as a length but not as a template argument.
		d.checks.assert(at, fmt.Sprintf("%s is at offset %d", at.what, f.Offset), "sizeof(char[1 + __INTADDR__(&%s)]) == 1 + %d", access, f.Offset)
	} else {
		// The offset counts from the most significant bit of a unit, which a field of a packed struct may straddle.
		shift := 8*m.ByteSize - m.BitOffset - m.BitSize
		if m.BitOffset < 0 || shift < 0 || m.ByteSize > decl.Align || f.Offset%max(m.ByteSize, 1) != 0 {
			return fmt.Errorf("%s is a bit-field of a packed struct", at.what)
		}
		f.Size, f.Shift, f.Bits = m.ByteSize, int(shift), int(m.BitSize)
	}
	decl.Fields = append(decl.Fields, f)
	return nil
}

// hasRoom reports whether a type could differ in a way that no assertion sees: by a member in its padding or beside
// others in a union, or in its bit-fields, whose places C++ cannot ask for.
func hasRoom(t model.DeviceType) bool {
	var size int64
	for _, f := range t.Fields {
		if size += f.Size; f.Shared || f.Bits != 0 {
			return true
		}
	}
	return t.IsRecord() && size != t.Size
}
