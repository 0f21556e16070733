package bind

import (
	"slices"

	"github.com/cudagen/cudagen/internal/model"
)

// otherOnWindows returns the names of the types that Windows lays out in another way than Linux, whose layout a spec
// holds, and of every type that leads to one. A function that takes such a type is refused on Windows.
func (b *binder) otherOnWindows() map[string]bool {
	users := map[string][]string{}
	queue := []string{"long", "unsigned long"}
	for _, t := range b.history.Types {
		used := append(typesOf(t.Signature), t.Target)
		for _, f := range t.Fields {
			used = append(used, f.Type)
		}
		for _, c := range used {
			users[c.Base()] = append(users[c.Base()], t.Name)
		}
		holdsWide := slices.ContainsFunc(t.Fields, func(f model.Field) bool { return b.holdsWide(f.Type) })
		if t.From == model.FromPOSIX && t.Kind != model.Opaque || holdsWide || b.sharesUnits(t) {
			queue = append(queue, t.Name)
		}
	}
	other := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !other[name] {
			other[name], queue = true, append(queue, users[name]...)
		}
	}
	return other
}

// holdsWide reports whether c is wchar_t or an array of it, which has half the size on Windows.
func (b *binder) holdsWide(c model.Type) bool {
	for !b.isWide(c) {
		if c = b.history.Underlying(c); !c.IsArray() {
			return false
		}
		c = c.Elem()
	}
	return true
}

// sharesUnits reports whether a bit-field of t is packed more tightly than Windows does it. There it takes a whole unit
// of its type, which only bit-fields of that size may share.
func (b *binder) sharesUnits(t *model.TypeHistory) bool {
	for i, f := range t.Fields {
		if f.Bits == 0 {
			continue
		}
		size := max(b.size(f.Type), 1)
		unit := (f.Offset + int64(f.Shift/8)) / size * size
		intrudes := func(g model.Field) bool {
			from, to := 8*g.Offset, 8*(g.Offset+g.Size)
			if g.Bits != 0 {
				from += int64(g.Shift)
				to = from + int64(g.Bits)
			}
			return from < 8*(unit+size) && to > 8*unit && (g.Bits == 0 || b.size(g.Type) != size) && t.Kind != model.Union
		}
		if t.Align < size || slices.ContainsFunc(t.Fields[max(i-1, 0):min(i+2, len(t.Fields))], intrudes) {
			return true
		}
	}
	return false
}

func typesOf(s model.Signature) []model.Type {
	types := []model.Type{s.Result}
	for _, p := range s.Params {
		types = append(types, p.Type)
	}
	return types
}
