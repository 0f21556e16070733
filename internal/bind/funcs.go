package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Func is a Go function that calls one C symbol.
type Func struct {
	Name     string
	C        *model.FunctionHistory
	CNames   []string // what Require knows it as
	File     string
	Raw      bool // it has pointers that nobody has described, and takes them as C does
	Note     string
	LeftIn   model.Version
	Errors   []*Const // the result codes that its documentation lists
	Siblings []*Func  // the functions for the other revisions and signatures of its name
	Forward  *Func    // it is a second name for this function

	Params    []*Param   // in C's order
	Frame     []*Param   // those that have a slot in the frame, most aligned first
	PadFrame  bool       // the frame needs help to be a multiple of 4 bytes long
	Result    *Value     // nil if it returns a result code, nothing, or a struct, which is the first of Params
	Plain     bool       // it does not return a result code
	Long      bool       // it takes long, or another type that Windows lays out in its own way
	Asks      []*Setting // the calls that its checks of scalars need
	Thread    string     // ThreadBegins, ThreadEnds or ""
	CountFrom *Func      // gives the length of what it fills
	Capacity  int        // or this does

	key    string // in the overrides
	given  *funcOverride
	names  scope
	inHand string // the parameter that is being bound
}

// What a function does with state that the library keeps for its thread, on which the goroutine stays meanwhile.
const (
	ThreadBegins = "begins"
	ThreadEnds   = "ends"
)

// Value is an integer, a float or a pointer.
type Value struct {
	Name    string
	Type    GoType
	Kind    ValueKind
	Wide    bool   // a string of wchar_t
	Through GoType // an integer type to convert to before widening, where an override changed the signedness
}

// ValueKind says how a Value becomes a machine word.
type ValueKind int

// The kinds of Value.
const (
	Integer ValueKind = iota
	Bool
	Float32
	Float64
	Pointer
	CString // a pointer to a string that the library owns
)

func (b *binder) declareFuncs() (declared []*Func) {
	for _, c := range b.history.Functions {
		if b.Library.Omits(c.Symbol) {
			continue
		}
		c.Since = max(c.Since, b.Library.Oldest)
		if err := b.abi.bindable(c); err != nil {
			if b.matched["func."+overrideKey(c)] = true; c.Since <= b.MaxVersion {
				b.LeftOut = append(b.LeftOut, err)
			}
			continue
		}
		declared = append(declared, b.declareFunc(c)...)
	}
	return declared
}

// declareFunc returns the Go functions of a symbol: the plain one, the Raw one or both, and one for each unrelated macro.
func (b *binder) declareFunc(c *model.FunctionHistory) (declared []*Func) {
	f := Func{C: c, CNames: []string{c.Symbol}, File: b.file(c.Group), LeftIn: b.leftIn(c.In)}
	base, revision := model.SplitRevision(c.Symbol)
	f.Name = b.exported(base)
	selected := b.history.Symbol(c.Symbol)[0].Selected
	if !slices.ContainsFunc(selected, func(m model.Meaning) bool { return m.Name == base }) {
		f.Name += fmt.Sprint("V", revision)
	} else if base != c.Symbol {
		f.CNames = append(f.CNames, base)
	}
	if c.Variant != 0 {
		f.Name += b.variantSuffix(c.Variant.String())
	}
	f.key = b.entryKey(c)
	entry := cmp.Or(override(b, "func", b.overrides.file.Func, f.key), &funcOverride{})
	f.given, c.Since = b.withRules(c, entry), max(c.Since, entry.Since)
	b.inherit(&f)
	f.Name, f.Note = b.named("func", f.key, f.given.Name, f.Name), f.given.Note

	for _, name := range entry.mentioned() {
		if name != resultKey && !slices.ContainsFunc(c.Params, func(p model.Param) bool { return p.Name == name }) {
			b.fault("func", f.key, "it has no parameter %q; it is %s", name, c.Prototype(c.Symbol))
			return nil
		}
	}

	open := b.undescribed(c, f.given)
	pointers := b.undescribed(c, &funcOverride{})
	if c.Since <= b.MaxVersion {
		b.noteRoles(&f)
	}
	onlyRaw := len(open) > 0 || len(f.given.Raw) > 0
	switch {
	case !onlyRaw:
		declared = append(declared, &f)
	case len(f.given.Raw) > 0:
	case len(entry.mentioned()) > 0 || entry.CountFrom != "" || entry.Capacity != 0:
		b.fault("func", f.key, "%s", b.advise(&f, open))
		return nil
	case b.Strict && c.In.First() <= b.Library.Reviewed:
		b.errs = append(b.errs, fmt.Errorf("%s: %s: %s", b.overrides.name, c.Symbol, b.advise(&f, open)))
		return nil
	case c.Since <= b.MaxVersion:
		b.Unreviewed = append(b.Unreviewed, strings.TrimPrefix(fmt.Sprintf("%s: %s: %s", c.Position, c.Symbol, b.advise(&f, open)), ": "))
	}
	if onlyRaw || len(pointers) > 0 && (f.given.KeepRaw || f.given.fromUser) {
		raw := f
		raw.Name, raw.Raw, raw.given, raw.CNames = f.Name+"Raw", true, &funcOverride{}, slices.Clone(f.CNames)
		if !onlyRaw {
			raw.Note = "" // it is about the reviewed form
		}
		declared = append(declared, &raw)
	}
	targets := declared
	for _, m := range c.Selected {
		if stem, _ := model.SplitRevision(m.Name); stem == base {
			continue
		}
		for _, target := range targets {
			name := b.exported(m.Name) + strings.TrimPrefix(target.Name, f.Name)
			declared = append(declared, &Func{Name: name, C: c, File: f.File, Raw: target.Raw, LeftIn: f.LeftIn, Forward: target})
			target.CNames = append(target.CNames, m.Name)
		}
	}
	return declared
}

func overrideKey(c *model.FunctionHistory) string {
	if c.Variant != 0 {
		return c.Symbol + "@" + c.Variant.String()
	}
	return c.Symbol
}

// entryKey returns the key of a function's entry. That of a second signature may name any release that has it, since the
// first to be known changes when an older spec is added.
func (b *binder) entryKey(c *model.FunctionHistory) string {
	for _, v := range slices.Backward(c.In) {
		if key := c.Symbol + "@" + v.String(); c.Variant != 0 && b.overrides.file.Func[key] != nil && !b.isVariant(c.Symbol, v) {
			b.matched["func."+overrideKey(c)] = true
			return key
		}
	}
	return overrideKey(c)
}

func (b *binder) isVariant(symbol string, v model.Version) bool {
	return slices.ContainsFunc(b.history.Symbol(symbol), func(c *model.FunctionHistory) bool { return c.Variant == v })
}

// resultKey names a function's result in an override.
const resultKey = "return"

// undescribed returns the pointers of a function that an override says nothing about.
func (b *binder) undescribed(c *model.FunctionHistory, o *funcOverride) (open []model.Param) {
	described := o.described()
	for _, p := range append(slices.Clip(c.Params), model.Param{Name: resultKey, Type: c.Result}) {
		if replaced := model.Type(o.Type[p.Name]); replaced.Valid() {
			p.Type = replaced
		}
		if b.isPointer(p.Type) && !slices.Contains(described, p.Name) {
			open = append(open, p)
		}
	}
	return open
}

func (b *binder) isPointer(c model.Type) bool {
	return b.history.Underlying(c).IsPointer() || b.kind(c) == model.Callback
}

// kind returns the kind of a declared type, and nothing for any other.
func (b *binder) kind(c model.Type) model.Kind {
	c = b.history.Underlying(c)
	if t := b.types[c.Base()]; t != nil && !c.IsPointer() && !c.IsArray() {
		return t.C.Kind
	}
	return ""
}

// maxSiblings bounds a list that every form of a name repeats.
const maxSiblings = 32

func (b *binder) bindFuncs(declared []*Func) {
	byBase, byKey := map[string][]*Func{}, map[string]*Func{}
	for _, f := range declared {
		if f.C.Since > b.MaxVersion {
			continue
		}
		b.Funcs = append(b.Funcs, f)
		if f.Forward == nil {
			b.bindParams(f)
			base, _ := model.SplitRevision(f.C.Symbol)
			if byBase[base] = append(byBase[base], f); !f.Raw {
				byKey[f.key] = f
			}
		}
	}
	consts := map[string]*Const{}
	for _, c := range b.Consts {
		consts[c.C.Name] = c
	}
	for _, f := range b.Funcs {
		if f.Forward != nil {
			continue
		}
		for _, name := range f.C.Errors {
			if c := consts[name]; c != nil {
				f.Errors = append(f.Errors, c)
			}
		}
		base, _ := model.SplitRevision(f.C.Symbol)
		forms := byBase[base]
		f.Siblings = slices.DeleteFunc(slices.Clone(forms[max(len(forms)-maxSiblings, 0):]), func(g *Func) bool { return g == f })
		if from := f.given.CountFrom; from != "" {
			if f.CountFrom = byKey[from]; f.CountFrom == nil || !counts(f.CountFrom, f) {
				b.fault("func", f.key, "count_from must name a function that takes the same arguments and has one integer output")
			}
		}
	}
}

// counts reports whether counter can be called with the arguments of f to give a length.
func counts(counter, f *Func) bool {
	outputs := counter.Outputs()
	return counter.Result == nil && len(outputs) == 1 && outputs[0].Role == Out && fits("0", outputs[0].Type) &&
		slices.EqualFunc(counter.Inputs(), f.Inputs(), func(p, q *Param) bool { return p.Type == q.Type })
}

// Inputs returns the parameters of the Go function.
func (f *Func) Inputs() []*Param {
	return slices.DeleteFunc(slices.Clone(f.Params), func(p *Param) bool { return p.Role > lastInput })
}

// Outputs returns the parameters that are results of the Go function.
func (f *Func) Outputs() []*Param {
	return slices.DeleteFunc(slices.Clone(f.Params), func(p *Param) bool { return p.Role <= lastInput || p.Role > lastOutput })
}
