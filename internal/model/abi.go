package model

import (
	"fmt"
	"slices"
)

// abi compares types as a compiled program sees them: const, names and signedness do not count.
type abi struct {
	known    map[string]*TypeHistory
	arriving map[string]*Decl // the release being merged
}

func (h *History) abi() abi { return abi{known: h.types} }

// shape returns a text that is equal for interchangeable types.
func (a abi) shape(t Type) string {
	const maxDepth = 256 // typedefs of pointers can form a circle
	var shape string
	for range maxDepth {
		switch {
		case t.IsArray():
			shape, t = shape+fmt.Sprintf("[%d]", t.Len()), t.Elem()
			continue
		case t.IsPointer():
			shape, t = shape+"*", t.Elem()
			continue
		}
		d := a.arriving[t.Base()]
		if known := a.known[t.Base()]; known != nil {
			d = &known.Decl
		}
		p, primitive := Primitives[t.Base()]
		switch {
		case primitive && p.IsFloat():
			return shape + p.Go
		case primitive:
			return shape + fmt.Sprint(p.Size)
		case d != nil && d.Kind == Enum:
			return shape + fmt.Sprint(d.Size)
		case d == nil || d.Kind != Typedef:
			return shape + t.Base()
		}
		t = d.Target
	}
	return shape
}

func (a abi) sameSignature(x, y Signature) bool {
	return x.Variadic == y.Variadic && a.shape(x.Result) == a.shape(y.Result) &&
		slices.EqualFunc(x.Params, y.Params, func(p, q Param) bool { return p.Type == q.Type || a.shape(p.Type) == a.shape(q.Type) })
}

// compatible reports whether code that uses the newer layout also works with a driver that expects the older one.
func (a abi) compatible(older, newer *Decl, strided bool) bool {
	if older.Kind != newer.Kind || older.Size > newer.Size || older.Size < newer.Size && (strided || !older.IsRecord()) {
		return false
	}
	if a.shape(older.Target) != a.shape(newer.Target) || !a.sameSignature(older.Signature, newer.Signature) {
		return false
	}
	index := fieldIndex(newer.Fields)
	for _, old := range older.Fields {
		same := func(f Field) bool {
			return f.Offset == old.Offset && f.Bits == old.Bits && f.Shift == old.Shift && a.shape(f.Type) == a.shape(old.Type)
		}
		i, kept := index[old.Name]
		switch {
		case old.Reserved():
		case kept && !same(newer.Fields[i]):
			return false
		case !kept && !old.Shared && !slices.ContainsFunc(newer.Fields, same): // gone, and not just renamed
			return false
		}
	}
	return true
}
