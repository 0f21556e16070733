package header

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"modernc.org/cc/v4"

	"github.com/cudagen/cudagen/internal/model"
)

// macros reads the object-like macros: other names for functions, the initializers of structs, and constants.
func (r *reader) macros() {
	functions := map[string]*model.Function{}
	for i := range r.release.Functions {
		functions[r.release.Functions[i].Symbol] = &r.release.Functions[i]
	}
	macros := slices.SortedFunc(maps.Values(r.ast.Macros), func(a, b *cc.Macro) int {
		p, q := a.Position(), b.Position()
		return cmp.Or(cmp.Compare(p.Filename, q.Filename), cmp.Compare(p.Offset, q.Offset), cmp.Compare(a.Name.SrcStr(), b.Name.SrcStr()))
	})
	for _, m := range macros {
		name := m.Name.SrcStr()
		_, isEnumerator := r.enumOf[name]
		if !r.owns(m.Position()) || m.IsFnLike || strings.HasPrefix(name, "_") || isEnumerator {
			continue
		}
		if f := r.selected(m, functions); f != nil && f.Symbol != name {
			f.Macros = append(f.Macros, name)
			continue
		} else if functions[name] != nil {
			continue
		}
		if r.initialized(name) != nil {
			r.stamps = append(r.stamps, m)
			continue
		}
		c := model.Constant{Name: name, Value: number(m.Value()), Doc: r.memberDoc(m.Position())}
		if r.omits(name) || c.Value == "" {
			continue
		}
		if tokens := m.ReplacementList(); len(tokens) == 1 {
			c.Type = model.Type(r.enumOf[tokens[0].SrcStr()])
		} else if t := m.Type(); t.Kind() == cc.Ptr || t.Typedef() != nil {
			c.Type = r.spell(t, name, false)
		}
		r.release.Constants = append(r.release.Constants, c)
	}
}

// selected returns the function that a macro such as `#define foo SELECT(foo_v2)` stands for.
func (r *reader) selected(m *cc.Macro, functions map[string]*model.Function) *model.Function {
	const maxHops = 8
	for hops := 0; m != nil && hops < maxHops; hops++ {
		var last string
		for _, token := range m.ReplacementList() {
			if token.Ch == rune(cc.IDENTIFIER) {
				last = token.SrcStr()
			}
		}
		if f := functions[last]; f != nil {
			return f
		}
		m = r.ast.Macros[last]
	}
	return nil
}

// number returns a value as JSON writes it, or nothing if it is not a number.
func number(value cc.Value) json.Number {
	switch v := value.(type) {
	case cc.Int64Value:
		return json.Number(strconv.FormatInt(int64(v), 10))
	case cc.UInt64Value:
		return json.Number(strconv.FormatUint(uint64(v), 10))
	case cc.Float64Value:
		if !math.IsInf(float64(v), 0) && !math.IsNaN(float64(v)) {
			return json.Number(strconv.FormatFloat(float64(v), 'e', -1, 64))
		}
	}
	return ""
}
