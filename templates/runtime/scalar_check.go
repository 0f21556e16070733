package bindings

import (
	"fmt"
	"reflect"
	"strings"
)

// checkPlace refuses a scalar that is not where a setting says. A setting that says neither place leaves it unread.
func (s Scalar[T]) checkPlace(p *proc, name, setting string, host, device bool) error {
	return checkPlace(p, name, setting, s.host != nil && device, s.device != 0 && host)
}

func (s UntypedScalar) checkPlace(p *proc, name, setting string, host, device bool) error {
	return checkPlace(p, name, setting, len(s.host) > 0 && device, s.device != 0 && host)
}

func checkPlace(p *proc, name, setting string, wronglyOnHost, wronglyOnDevice bool) error {
	switch {
	case wronglyOnHost:
		return p.Invalid(name + " is on the host, and " + setting + " says the device")
	case wronglyOnDevice:
		return p.Invalid(name + " is on the device, and " + setting + " says the host")
	}
	return nil
}

// scalarType is a type as so many numbers of one kind. A complex number is two. It holds no pointer, or scalars would escape.
type scalarType struct {
	kind    scalarKind
	numbers uint32 // 0 if the type is not known
}

type scalarKind reflect.Kind

const (
	kindInt8, kindInt16, kindInt32, kindInt64     = scalarKind(reflect.Int8), scalarKind(reflect.Int16), scalarKind(reflect.Int32), scalarKind(reflect.Int64)
	kindUint8, kindUint16, kindUint32, kindUint64 = scalarKind(reflect.Uint8), scalarKind(reflect.Uint16), scalarKind(reflect.Uint32), scalarKind(reflect.Uint64)
	kindFloat32, kindFloat64                      = scalarKind(reflect.Float32), scalarKind(reflect.Float64)
	kindFloat16, kindBfloat16                     = scalarKind(100), scalarKind(101)
	kindMixed                                     = scalarKind(reflect.Struct)
)

func scalarTypeFor(t reflect.Type) scalarType {
	switch kind := t.Kind(); kind {
	case reflect.Complex64:
		return scalarType{kindFloat32, 2}
	case reflect.Complex128:
		return scalarType{kindFloat64, 2}
	case reflect.Int:
		return scalarType{kindInt64, 1}
	case reflect.Uint, reflect.Uintptr:
		return scalarType{kindUint64, 1}
	case reflect.Uint16: // Go has no floats of 16 bits, so their packages give them these names
		if strings.EqualFold(t.Name(), "float16") {
			return scalarType{kindFloat16, 1}
		} else if strings.EqualFold(t.Name(), "bfloat16") {
			return scalarType{kindBfloat16, 1}
		}
		return scalarType{kindUint16, 1}
	case reflect.Array:
		return scalarTypeFor(t.Elem()).times(uint32(t.Len()))
	case reflect.Struct:
		var all scalarType
		for i := range t.NumField() {
			field := scalarTypeFor(t.Field(i).Type)
			if all.numbers == 0 {
				all = field
			} else if all.numbers += field.numbers; field.numbers > 0 && field.kind != all.kind {
				all.kind = kindMixed
			}
		}
		return all
	default:
		return scalarType{scalarKind(kind), 1}
	}
}

func (t scalarType) times(n uint32) scalarType { return scalarType{t.kind, t.numbers * n} }

// complexIf returns the complex type of t's kind if other is complex.
func (t scalarType) complexIf(other scalarType) scalarType { return t.times(max(other.numbers, 1)) }

// orReal returns the real type of t's kind if s is real.
func (t scalarType) orReal(s UntypedScalar) scalarType {
	if s.typ.numbers == 1 {
		t.numbers = min(t.numbers, 1)
	}
	return t
}

func (t scalarType) String() string {
	name := reflect.Kind(t.kind).String()
	switch {
	case t == scalarType{kindFloat32, 2}:
		return "complex64"
	case t == scalarType{kindFloat64, 2}:
		return "complex128"
	case t.kind == kindMixed:
		return "a struct of several types"
	case t.kind == kindFloat16:
		name = "Float16"
	case t.kind == kindBfloat16:
		name = "BFloat16"
	}
	if t.numbers > 1 {
		return fmt.Sprintf("[%d]%s", t.numbers, name)
	}
	return name
}

// checkType refuses a scalar that the library would misread. A plain uint16 passes for the bits of a float. On the device, a
// scalar may be the first of several, and bytes say nothing.
func (s UntypedScalar) checkType(p *proc, name, setting string, want scalarType) error {
	have, onDevice := s.typ, len(s.host) == 0
	if have.kind == kindUint16 && (want.kind == kindFloat16 || want.kind == kindBfloat16) {
		have.kind = want.kind
	}
	if have == want || have.numbers == 0 || want.numbers == 0 || onDevice && (have.kind == want.kind || have.kind == kindUint8) {
		return nil
	}
	return p.Invalid(name + " is " + s.typ.String() + ", and " + setting + " calls for " + want.String())
}
