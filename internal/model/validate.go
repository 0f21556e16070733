package model

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// MaxTypeSize bounds a type, so that no arithmetic on sizes overflows.
const MaxTypeSize = 1 << 30

// These keep every walk over a release quick and shallow. cuda.h is far below each.
const (
	maxEntries   = 100_000 // functions, parameters, types, fields and constants together
	maxName      = 4096
	maxParams    = 512
	maxTypeDepth = 200    // typedefs and records inside one another
	maxMembers   = 20_000 // of a record, counting those of the records in it
)

var errLongName = fmt.Errorf("a name is longer than the limit of %d bytes", maxName)

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	typeName   = regexp.MustCompile(`^[A-Za-z_]\w*(\.\w+)*$`)
)

// declError is a fault in the declaration whose JSON object starts with key and name.
type declError struct {
	key, name string
	error
}

func (e *declError) Error() string { return fmt.Sprintf("%.200q: %.400v", e.name, e.error) }

// Culprit returns the name of the declaration that an error from Validate is about, if it is about one.
func Culprit(err error) (name string, ok bool) {
	if bad, ok := errors.AsType[*declError](err); ok {
		return bad.name, true
	}
	return "", false
}

// Validate checks what later stages rely on: names are C identifiers and unique, every type resolves,
// no type holds itself, and fields lie inside their record.
func (r *Release) Validate() error {
	if !identifier.MatchString(r.API) || r.Version == 0 || len(r.Functions) == 0 {
		return errors.New(`a spec needs an "api", a "version" and at least one function`)
	}
	if r.entries() > maxEntries {
		return fmt.Errorf("it has more than the limit of %d functions, parameters, types, fields and constants", maxEntries)
	}
	v := validator{sizes: map[string]int64{}, extents: map[string]extent{}, declared: map[string]bool{}, resolved: map[Type]bool{}, values: map[string]bool{}}
	for _, d := range r.Types {
		if v.declared[d.Name] {
			return &declError{"name", d.Name, errors.New("declared twice")}
		}
		v.declared[d.Name] = true
	}
	for i := range r.Types {
		d := &r.Types[i]
		err := v.decl(d)
		if err == nil {
			err = v.measure(d)
		}
		if err != nil {
			return &declError{"name", d.Name, err}
		}
		v.sizes[d.Name] = d.Size
	}
	for _, f := range r.Functions {
		if err := v.function(f); err != nil {
			return &declError{"symbol", f.Symbol, err}
		}
	}
	for _, c := range r.Constants {
		if err := v.constant(c); err != nil {
			return &declError{"name", c.Name, err}
		}
	}
	return nil
}

func (r *Release) entries() int {
	n := len(r.Functions) + len(r.Types) + len(r.Constants)
	for _, f := range r.Functions {
		n += len(f.Params)
	}
	for _, d := range r.Types {
		n += len(d.Params) + len(d.Fields) + len(d.Values)
	}
	return n
}

// extent is how deep and how wide a type is when it is written out.
type extent struct{ depth, members int }

func (v *validator) measure(d *Decl) error {
	e := v.extents[d.Target.Base()]
	for _, f := range d.Fields {
		var inner extent
		if !strings.Contains(string(f.Type), "*") {
			inner = v.extents[f.Type.Base()]
		}
		e = extent{max(e.depth, inner.depth), e.members + inner.members + 1}
	}
	if e.depth++; e.depth > maxTypeDepth {
		return fmt.Errorf("its typedefs and records are nested deeper than the limit of %d", maxTypeDepth)
	}
	if e.members > maxMembers {
		return fmt.Errorf("it has more than the limit of %d members, counting nested ones", maxMembers)
	}
	v.extents[d.Name] = e
	return nil
}

type validator struct {
	extents  map[string]extent
	declared map[string]bool
	resolved map[Type]bool    // a few hundred types are spelled thousands of times
	sizes    map[string]int64 // of the types checked so far
	values   map[string]bool  // the names of functions and constants
}

func unique(seen map[string]bool, name string) error {
	if len(name) > maxName {
		return errLongName
	}
	if !identifier.MatchString(name) {
		return fmt.Errorf("%q is not a plain C identifier", name)
	}
	if seen[name] {
		return fmt.Errorf("%s is declared twice", name)
	}
	seen[name] = true
	return nil
}

func (v *validator) function(f Function) error {
	for _, name := range slices.Concat(f.Macros, f.Errors, strings.Fields(f.Group)) {
		if !identifier.MatchString(name) {
			return fmt.Errorf("%q is not a plain C identifier", name)
		}
	}
	if f.Group != "" && !identifier.MatchString(f.Group) {
		return fmt.Errorf("the group %q is not one word", f.Group)
	}
	return errors.Join(unique(v.values, f.Symbol), v.signature(f.Signature))
}

func (v *validator) signature(s Signature) error {
	if len(s.Params) > maxParams {
		return fmt.Errorf("it has more than the limit of %d parameters", maxParams)
	}
	seen := map[string]bool{}
	for _, p := range s.Params {
		if err := errors.Join(unique(seen, p.Name), v.resolve(p.Type)); err != nil {
			return err
		}
		if p.Type.IsArray() || !p.Type.IsPointer() && p.Type.Base() == "void" {
			return fmt.Errorf("parameter %s cannot have type %s", p.Name, p.Type)
		}
	}
	if s.Result.IsArray() {
		return fmt.Errorf("a result cannot have type %s", s.Result)
	}
	return v.resolve(s.Result)
}

func isBuiltin(name string) bool {
	_, ok := Primitives[name]
	return ok || name == "void" || name == Unsupported
}

func (v *validator) resolve(t Type) error {
	if v.resolved[t] {
		return nil
	}
	if strings.Count(string(t), "*")+strings.Count(string(t), "[") > 32 {
		return errors.New("a type has more than the limit of 32 levels of pointers and arrays")
	}
	if !t.Valid() || !isBuiltin(t.Base()) && !v.declared[t.Base()] {
		return fmt.Errorf("unknown type %.200q", t)
	}
	v.resolved[t] = true
	return nil
}

// size returns the size of a type that is held by value, or -1 where only C knows it.
func (v *validator) size(t Type) (int64, error) {
	if err := v.resolve(t); err != nil {
		return 0, err
	}
	count := int64(1)
	for ; t.IsArray(); t = t.Elem() {
		count = min(count*t.Len(), MaxTypeSize+1)
	}
	size, known := v.sizes[t.Base()]
	switch {
	case t.IsPointer():
		size = 8
	case t.Base() == Unsupported:
		return -1, nil
	case isBuiltin(t.Base()):
		size = Primitives[t.Base()].Size
	case !known:
		return 0, fmt.Errorf("%s is used before its definition", t.Base())
	}
	return count * size, nil
}

func (v *validator) decl(d *Decl) error {
	for _, name := range append([]string{d.Name}, d.Aliases...) {
		if len(name) > maxName {
			return errLongName
		}
		if !typeName.MatchString(name) || isBuiltin(name) {
			return fmt.Errorf("%q cannot name a type", name)
		}
	}
	if d.Tag != "" && !typeName.MatchString(d.Tag) {
		return fmt.Errorf("%q cannot be a tag", d.Tag)
	}
	if d.Size > MaxTypeSize {
		return fmt.Errorf("its size is over the limit of %d GiB", MaxTypeSize>>30)
	}
	if d.Size < 0 || d.Align > MaxTypeSize || d.Align < 0 || d.Align&(d.Align-1) != 0 {
		return fmt.Errorf("size %d with alignment %d is impossible", d.Size, d.Align)
	}
	if (len(d.Fields) > 0 || d.Init != nil) && !d.IsRecord() || len(d.Values) > 0 && d.Kind != Enum || d.Target != "" && d.Kind != Typedef ||
		(d.Result != "" || len(d.Params) > 0) && d.Kind != Callback {
		return fmt.Errorf("it has members that kind %q does not allow", d.Kind)
	}
	switch d.Kind {
	case Opaque:
		return d.wantSize(0)
	case Handle:
		return d.wantSize(8)
	case Callback:
		return errors.Join(d.wantSize(8), v.signature(d.Signature))
	case Typedef:
		size, err := v.size(d.Target)
		if err != nil || size < 0 {
			return err
		}
		if _, known := v.sizes[d.Target.Base()]; !known && d.Target.Base() == d.Name {
			return errors.New("it is defined as itself")
		}
		return d.wantSize(size)
	case Enum:
		return v.enum(d)
	case Struct, Union:
		return v.record(d)
	}
	return fmt.Errorf("unknown kind %q", d.Kind)
}

func (d *Decl) wantSize(size int64) error {
	if d.Size != size {
		return fmt.Errorf("its size is %d, not %d", size, d.Size)
	}
	return nil
}

func (v *validator) enum(d *Decl) error {
	if !slices.Contains([]int64{1, 2, 4, 8}, d.Size) {
		return fmt.Errorf("an enum cannot have size %d", d.Size)
	}
	for _, c := range d.Values {
		if err := v.constant(c); err != nil { // first, because big.Int is slow on a number of any length
			return err
		}
		if n, ok := new(big.Int).SetString(string(c.Value), 10); !ok || int64(n.BitLen()) > 8*d.Size {
			return fmt.Errorf("%s = %s does not fit an enum of %d bytes", c.Name, c.Value, d.Size)
		}
	}
	return nil
}

func (v *validator) record(d *Decl) error {
	if d.Align == 0 || d.Size%min(d.Align, 8) != 0 {
		return fmt.Errorf("size %d with alignment %d is impossible", d.Size, d.Align)
	}
	seen := map[string]bool{}
	for _, f := range d.Fields {
		size, err := v.size(f.Type)
		switch {
		case err != nil:
			return fmt.Errorf("field %s: %w", f.Name, err)
		case f.Offset < 0 || f.Size < 0 || f.Offset > d.Size || f.Size > d.Size-f.Offset:
			return fmt.Errorf("field %s, %d bytes at offset %d, lies outside the %d bytes of the type", f.Name, f.Size, f.Offset, d.Size)
		case f.Bits == 0 && size >= 0 && size != f.Size:
			return fmt.Errorf("field %s has size %d, not %d", f.Name, size, f.Size)
		case f.Bits != 0 && (f.Bits < 0 || f.Bits > 64 || f.Shift < 0 || f.Shift > 64 || f.Size > 8 || int64(f.Shift+f.Bits) > 8*f.Size):
			return fmt.Errorf("bit-field %s does not fit its %d bytes", f.Name, f.Size)
		}
		if err := unique(seen, f.Name); err != nil {
			return err
		}
	}
	if d.Init == nil {
		return nil
	}
	for _, c := range d.Init.Values {
		if _, err := c.Value.Float64(); err != nil || len(c.Value) > 64 || !seen[c.Name] {
			return fmt.Errorf("its initializer gives %.100q to %.100q, and must give a number to a field, once", c.Value, c.Name)
		}
		delete(seen, c.Name)
	}
	return unique(map[string]bool{}, d.Init.Macro)
}

func (v *validator) constant(c Constant) error {
	if _, err := c.Value.Float64(); err != nil || len(c.Value) > 64 {
		return fmt.Errorf("%s has no numeric value", c.Name)
	}
	if c.Type != "" {
		if err := v.resolve(c.Type); err != nil {
			return err
		}
	}
	return unique(v.values, c.Name)
}
