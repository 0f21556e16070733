package diff

import (
	"slices"

	"github.com/cudagen/cudagen/internal/model"
)

func functionFacts(f *model.Function) *Facts {
	return &Facts{Symbol: f.Symbol, Prototype: f.Prototype(f.Symbol), Aliases: f.Macros}
}

func (c *comparison) functions() {
	for symbol, was := range c.before.symbols {
		now := c.after.symbols[symbol]
		if now == nil {
			change := Change{Kind: Function, Change: Removed, Name: symbol, Breaking: true, Old: functionFacts(was)}
			if successor := c.after.selected[symbol]; successor != nil {
				change.C = "The name now selects " + successor.Symbol + "."
			}
			c.add(change)
			continue
		}
		both := Change{Kind: Function, Name: symbol, Old: functionFacts(was), New: functionFacts(now)}
		if v := c.signature(was.Signature, now.Signature); v != identical {
			change := both
			change.Change, change.Breaking, change.C = Changed, v > constAdded, v.reason()
			c.add(change)
		}
		if was.Deprecated != now.Deprecated {
			both.Change = Undeprecated
			if now.Deprecated {
				both.Change = Deprecated
			}
			c.add(both)
		}
	}
	for symbol, now := range c.after.symbols {
		if c.before.symbols[symbol] == nil {
			c.add(Change{Kind: Function, Change: Added, Name: symbol, New: functionFacts(now)})
		}
	}
}

// functionNames compares what each name selects. A macro that comes or goes with its symbol is no change of its own.
func (c *comparison) functionNames() {
	for name, was := range c.before.selected {
		switch now := c.after.selected[name]; {
		case now == nil && c.after.symbols[was.Symbol] != nil:
			c.add(Change{Kind: Alias, Change: Removed, Name: name, Breaking: true, Old: functionFacts(was)})
		case now != nil && now.Symbol != was.Symbol:
			change := Change{Kind: Function, Change: Repointed, Name: name, Old: functionFacts(was), New: functionFacts(now)}
			change.C = "Calls still compile, and now need a release that has " + now.Symbol + "."
			if v := c.signature(was.Signature, now.Signature); v > constAdded {
				change.Breaking, change.C = true, v.reason()
			}
			c.add(change)
		}
	}
	for name, now := range c.after.selected {
		if c.before.selected[name] == nil && c.before.symbols[now.Symbol] != nil {
			c.add(Change{Kind: Alias, Change: Added, Name: name, New: functionFacts(now)})
		}
	}
}

// verdict is how far apart two signatures or types are, nearest first.
type verdict int

const (
	identical verdict = iota
	respelled
	constAdded
	constRemoved
	different
)

func (v verdict) reason() string {
	return [...]string{
		respelled:    "Only names differ.",
		constAdded:   "Only const was added.",
		constRemoved: "A pointer's const changed, so old calls may not compile.",
		different:    "The signature differs.",
	}[v]
}

func (c *comparison) signature(was, now model.Signature) verdict {
	if was.Variadic != now.Variadic || len(was.Params) != len(now.Params) {
		return different
	}
	v := c.compareTypes(was.Result, now.Result)
	if v == constAdded { // the caller's variable may not be const
		v = constRemoved
	}
	for i, p := range was.Params {
		v = max(v, c.compareTypes(p.Type, now.Params[i].Type))
	}
	if !slices.Equal(was.Params, now.Params) {
		v = max(v, respelled)
	}
	return v
}

// compareTypes compares a type of the old release with one of the new, looking through typedefs.
func (c *comparison) compareTypes(was, now model.Type) verdict {
	const maxDepth = 256 // typedefs of pointers can form a circle
	v := identical
	if was != now {
		v = respelled
	}
	for depth := range maxDepth {
		var wasConst, nowConst bool
		was, wasConst = c.before.underlying(was)
		now, nowConst = c.after.underlying(now)
		switch {
		case wasConst == nowConst || depth == 0: // a value that is copied may be const or not
		case nowConst && depth == 1: // C adds const to what a pointer points to, and no deeper
			v = max(v, constAdded)
		default:
			v = constRemoved
		}
		switch {
		case was.IsPointer() != now.IsPointer(), was.IsArray() != now.IsArray(), was.IsArray() && was.Len() != now.Len():
			return different
		case was.IsPointer() || was.IsArray():
			was, now = was.Elem(), now.Elem()
		case c.sameBase(was.Base(), now.Base()):
			return v
		default:
			return different
		}
	}
	return v
}

func (c *comparison) sameBase(was, now string) bool {
	if d := c.before.types[was]; d != nil {
		return c.successor[d] != nil && c.successor[d] == c.after.types[now]
	}
	p, primitive := model.Primitives[was]
	return was == now || primitive && p == model.Primitives[now]
}

// underlying follows typedefs, and reports whether t or one of them is const.
func (s *side) underlying(t model.Type) (_ model.Type, isConst bool) {
	for {
		isConst = isConst || t.IsConst()
		d := s.types[t.Base()]
		if t.IsPointer() || t.IsArray() || d == nil || d.Kind != model.Typedef {
			return t, isConst
		}
		t = d.Target
	}
}
