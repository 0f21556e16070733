package bind

import "slices"

// widerOverride is a library some of whose builds take a slice's elements to be larger than its header says.
type widerOverride struct {
	Bytes    int64
	Version  string   // the function that tells the build, as (char *, length)
	Prefixes []string // of what it says for those that may
}

// Wider is a [widerOverride] that is bound.
type Wider struct {
	Bytes    int64
	Version  *Question
	Prefixes []string
}

// countedSlice returns the one slice whose length goes in through a pointer, or nil.
func (b paramBinder) countedSlice(key string) *Param {
	all := slices.DeleteFunc(slices.Clone(b.f.Params), func(p *Param) bool { return p.Role != Slice || p.Count == nil || p.Count.Role != Written })
	if len(all) != 1 || b.f.Plain || all[0].Temp != "" {
		b.fault("func", b.f.key, "%s is for a function that returns a result code, and has one slice whose count is a pointer", key)
		return nil
	}
	return all[0]
}

// mendCounts binds what corrects a library that miscounts, or overruns, a slice.
func (b paramBinder) mendCounts() {
	if name := b.f.given.Recount; name != "" {
		i := slices.IndexFunc(b.Consts, func(c *Const) bool { return c.C.Name == name && c.Type == "Result" })
		if p := b.countedSlice("recount"); i < 0 {
			b.fault("func", b.f.key, "recount names the result for too short a slice, and %q is no result", name)
		} else if p != nil {
			p.Recount = b.Consts[i]
		}
	}
	w := b.f.given.Wider
	if w == nil {
		return
	}
	p, forms := b.countedSlice("wider"), b.history.Symbol(w.Version)
	if p == nil {
		return
	}
	elem := b.history.Underlying(p.cType).Elem()
	switch {
	case w.Bytes <= b.size(elem) || w.Bytes > maxSlot || b.abi.contents(elem).pointer || len(w.Prefixes) == 0:
		b.fault("func", b.f.key, "wider needs prefixes, and more bytes than the %d of %s, which must hold no pointer", b.size(elem), elem)
	case len(forms) != 1 || len(forms[0].Params) != 2 || forms[0].Params[0].Type != "char *" || !b.isInteger(forms[0].Params[1].Type):
		b.fault("func", b.f.key, "the version of wider must be a function that takes (char *, length)")
	default:
		p.Wider, p.Temp = &Wider{w.Bytes, b.ask(forms[0], 1), w.Prefixes}, b.temp(p)
	}
}
