package kernels

import (
	"debug/dwarf"
	"regexp"
	"strconv"

	"github.com/cudagen/cudagen/internal/model"
)

// pointer is one that lies in a struct or in the device's memory.
type pointer struct {
	typ dwarf.Type
	place
}

// pointerMember is a member that is a pointer, or an array of them.
type pointerMember struct {
	pointer
	name string
	of   map[string]model.Pointee // that of its struct
}

// pointedTo describes the structs and enums that pointers lead to, which a program needs to fill their buffers. No kernel
// depends on them, so one that cannot be bound is passed over.
func (d *describer) pointedTo() {
	const hops = 8 // a template can point to another instance of itself without end
	for range hops {
		pointers := d.pointers
		d.pointers = nil
		for _, p := range pointers {
			t, at := p.typ, p.place
			for next := inner(t); next != nil; next = inner(t) {
				t, at.path = next, "cudagen_inner<"+at.path+">"
			}
			at.what, at.subject = "what "+at.what+" points to", subject{pointee: at.path}
			if _, seen := d.types[t]; seen || d.refused[at.subject] != nil {
				continue
			}
			switch d.current = at; t.(type) {
			case *dwarf.StructType, *dwarf.EnumType:
				if _, err := d.named(t, at); err != nil {
					d.refused[at.subject] = err
				}
			}
		}
	}
	for _, m := range d.pointerMembers {
		m.of[m.name] = d.elements(m.pointer)
	}
}

// notePointer remembers a member if a buffer can stand for it.
func (d *describer) notePointer(of map[string]model.Pointee, name string, t dwarf.Type, at place) {
	for array, ok := bare(t).(*dwarf.ArrayType); ok; array, ok = bare(t).(*dwarf.ArrayType) {
		t, at.path = array.Type, "cudagen_inner<"+at.path+">"
	}
	if _, function := pointee(t).(*dwarf.FuncType); pointee(t) != nil && !function {
		d.pointerMembers = append(d.pointerMembers, pointerMember{pointer{t, at}, name, of})
	}
}

// elements returns what the buffer for a pointer holds, once all that it leads to has been described. That is bytes if Go has no type for it.
func (d *describer) elements(p pointer) model.Pointee {
	target, at := bare(p.typ).(*dwarf.PtrType).Type, p.place
	at.what, at.path = "what "+at.what+" points to", "cudagen_inner<"+at.path+">"
	at.subject = subject{pointee: "each of " + at.path}
	element := bare(target)
	for array, ok := element.(*dwarf.ArrayType); ok; array, ok = element.(*dwarf.ArrayType) {
		element = bare(array.Type)
	}
	_, seen := d.types[element]
	switch element.(type) {
	case *dwarf.StructType, *dwarf.EnumType:
		seen = seen || builtinOf(element).typ != ""
	default:
		seen = true
	}
	if d.current = at; seen && d.refused[at.subject] == nil {
		if t, err := d.typeOf(target, at); err == nil {
			return model.Pointee{Type: t, Align: d.alignOf(target)}
		}
	}
	return model.AnyPointee
}

var spanName = regexp.MustCompile(`^(cuda::std::(?:__\w+::)?span<.*), (\d+)ul+>$`)

// asSpan reports whether a struct is libcu++'s span, and returns a name for it and the length that it has, or -1 if it holds one.
func asSpan(decl model.Decl) (name string, length int64, ok bool) {
	m := spanName.FindStringSubmatch(decl.Name)
	if m == nil || len(decl.Fields) == 0 || decl.Fields[0].Type != model.DevicePointer {
		return decl.Name, 0, false
	}
	length, err := strconv.ParseInt(m[2], 10, 64)
	if err != nil {
		return m[1] + ">", -1, len(decl.Fields) == 2 && decl.Fields[1].Type == "uint64_t"
	}
	return decl.Name, length, len(decl.Fields) == 1
}
